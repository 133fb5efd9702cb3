"""Looking on at the Live mode of a real MMCore."""

import time

import numpy as np
import pytest

from cytoloop.virtual import VirtualMicroscope, VirtualStage
from cytoloop_client.micromanager import Live, Microscope
from cytoloop_client.micromanager.clock import UnixClock
from cytoloop_client.micromanager.tags import decode_pixels, read_header
from cytoloop_client.stage import measure_calibration
from cytoloop_models.simulator import Recipe, Specimen
from support.cores import demo_core, is_noise, two_camera_core, virtual_core
from support.waiting import wait_until


@pytest.fixture
def core():
    core = demo_core()
    yield core
    core.stopSequenceAcquisition()


def test_an_empty_buffer_is_no_frame_yet(core):
    assert Live(Microscope(core)).poll() is None


def test_a_frame_left_from_earlier_is_never_given(core):
    core.startContinuousSequenceAcquisition(0)
    wait_until(core.getRemainingImageCount)
    core.stopSequenceAcquisition()
    live = Live(Microscope(core))
    assert [live.poll() for _ in range(3)] == [None] * 3


def test_frames_count_on_through_gaps_and_restarts_and_stay_in_the_buffer(core):
    live = Live(Microscope(core), first_frame=100)
    core.startContinuousSequenceAcquisition(0)
    _, first = wait_until(live.poll)
    held = core.getRemainingImageCount()
    wait_until(lambda: core.getRemainingImageCount() >= held + 5)
    _, later = wait_until(live.poll)
    assert core.popNextImageAndMD()[1]["ImageNumber"] == "0"
    core.stopSequenceAcquisition()
    core.startContinuousSequenceAcquisition(0)
    _, restarted = wait_until(live.poll)
    assert 100 <= first.frame <= later.frame - 5 < restarted.frame - 5
    assert first.time < later.time < restarted.time


def test_the_optics_name_the_objective_and_binning(core):
    microscope = Microscope(core)
    before = read_header(microscope.settings())
    core.setProperty("Camera", "Binning", 2)
    binned = read_header(microscope.settings())
    core.setState("Objective", 0)
    turned = read_header(microscope.settings())
    assert len({before.optics, binned.optics, turned.optics}) == 3
    assert binned.pixel_size == 2 * before.pixel_size


def test_a_frame_that_is_called_still_was_taken_where_it_says():
    stage = VirtualStage(delay=0.03, speed=300)
    virtual = VirtualMicroscope(Specimen(Recipe(cells=0)), stage, shape=(8, 8), exposure=0.02)
    # The picture shows where the stage was when its exposure began.
    virtual.specimen.render = lambda view: np.full((8, 8), round(stage.position()[0]))
    core = virtual_core(virtual)
    core.startContinuousSequenceAcquisition(0)
    live, frames = Live(Microscope(core)), []
    try:
        for x in (0, 40, 80):
            core.setXYPosition(x, 0)
            while not frames or frames[-1][1].moving or frames[-1][1].stage_x != x:
                frames.append(wait_until(live.poll))
    finally:
        core.stopSequenceAcquisition()
    assert sum(header.moving for _, header in frames) >= 3
    assert all(header.moving or pixels[0, 0] == header.stage_x for pixels, header in frames)


def test_pixels_that_disagree_with_their_tags_are_dropped():
    tags = {"PixelType": "GRAY16", "Width": 4, "Height": 4}
    assert decode_pixels(np.zeros(64, np.uint16), tags) is None


def test_colour_comes_out_as_red_green_blue():
    tags = {"PixelType": "RGB32", "Width": 1, "Height": 1}
    assert decode_pixels(np.array([3, 2, 1, 0], np.uint8), tags).tolist() == [[[1, 2, 3]]]


def test_the_core_is_never_given_a_target_that_is_no_number(core):
    with pytest.raises(ValueError, match="cannot move"):
        Microscope(core).move_to(np.nan, 0)


def test_the_demo_cameras_beads_calibrate_to_a_micrometre_a_pixel():
    core = demo_core(side=160, exposure=5)
    core.setProperty("Camera", "Mode", "Fluorescent Beads")
    microscope = Microscope(core)
    measured = measure_calibration(microscope, microscope.snap)
    assert np.allclose(measured.calibration.matrix, np.eye(2), atol=0.03)
    assert microscope.position() == pytest.approx((0, 0), abs=0.05)


class Counted(Microscope):
    peeks = 0

    def peek(self, back=0):
        self.peeks += 1
        return super().peek(back)


def take(live, count):
    return [wait_until(live.poll) for _ in range(count)]


def test_there_is_at_most_one_peek_for_each_image(core):
    microscope = Counted(core)
    live, polls = Live(microscope), 0
    core.setExposure(60)
    core.startContinuousSequenceAcquisition(0)
    while polls < 30 or microscope.peeks < 2:
        live.poll()
        polls += 1
    assert microscope.peeks <= core.getRemainingImageCount()


@pytest.mark.parametrize("restarts", [False, True])
def test_there_is_no_peek_across_a_change_of_binning(core, restarts):
    microscope = Counted(core)
    live = Live(microscope)
    core.setProperty("Camera", "Binning", 4)
    core.startContinuousSequenceAcquisition(0)
    take(live, 1)
    held, peeks = core.getRemainingImageCount(), microscope.peeks
    wait_until(lambda: core.getRemainingImageCount() > held)
    core.stopSequenceAcquisition()
    core.setProperty("Camera", "Binning", 1)
    if restarts:
        core.startContinuousSequenceAcquisition(0)
        wait_until(core.getRemainingImageCount)
    assert live.poll() is None
    assert microscope.peeks == peeks
    if restarts:
        [(pixels, header)] = take(live, 1)
        assert pixels.shape == (64, 64)
        assert "binning 1" in header.optics


@pytest.mark.parametrize("camera", [None, "Second"])
def test_one_camera_of_a_multi_camera_is_followed_and_none_of_its_frames_missed(camera):
    core = two_camera_core()
    microscope = Microscope(core, camera=camera)
    snapped = microscope.snap()
    live = Live(microscope)
    core.startContinuousSequenceAcquisition(0)
    try:
        frames = take(live, 1)
        for _ in range(8):  # whichever camera's image is the newest, one look finds ours
            held = newest_number(core, camera or "Camera")
            wait_until(lambda held=held: newest_number(core, camera or "Camera") > held)
            frames.append(live.poll())
    finally:
        core.stopSequenceAcquisition()
    assert (
        {is_noise(pixels) for pixels, _ in frames} == {is_noise(snapped.pixels)} == {bool(camera)}
    )
    assert {(header.stream, header.optics) for _, header in frames} == {
        ("default", snapped.header.optics)
    }
    assert snapped.header.optics.startswith(camera or "Camera")


def newest_number(core, camera):
    peeks = map(Microscope(core).peek, range(core.getRemainingImageCount()))
    return next(int(peek.tags["ImageNumber"]) for peek in peeks if peek.tags["Camera"] == camera)


def test_a_camera_that_is_not_in_use_is_named(core):
    with pytest.raises(ValueError, match=r"'Left' is not among those in use: \['Camera'\]"):
        Microscope(core, camera="Left").settings()


def test_stamps_are_fine_on_a_coarse_clock_and_follow_it_when_it_is_set(monkeypatch):
    clock, errors = UnixClock(), []
    for now in np.arange(0, 2, 0.003):
        true = 1.8e9 + now - 3600 * (now > 1)
        with monkeypatch.context() as patch:
            patch.setattr(time, "perf_counter", lambda now=now: now)
            patch.setattr(time, "time", lambda true=true: true - true % (1 / 64))
            clock.compare()
        if now % 1 > 0.2:
            errors.append(clock.convert(now) - true)
    assert np.abs(errors).max() < 0.001
