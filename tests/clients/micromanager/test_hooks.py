"""Both hooks on real acquisition engines, with a real daemon."""

import runpy
from pathlib import Path

import mm_test_adapters
import numpy as np
import pytest
from pycromanager import (
    Acquisition,
    Core,
    multi_d_acquisition_events,
    start_headless,
    stop_headless,
)
from useq import MDASequence

from cytoloop.virtual import VirtualMicroscope
from cytoloop_client import Calibration, FrameHeader, Mark
from cytoloop_client.micromanager import AcquisitionHook, Microscope
from cytoloop_client.micromanager.mda import RecentringEngine
from cytoloop_client.micromanager.tags import read_header
from cytoloop_client.micromanager.visits import Shot, stack_images
from cytoloop_client.stage import Limits
from cytoloop_models.simulator import Recipe, Specimen
from support.cores import demo_core, virtual_core

EXAMPLES = Path(__file__).parents[3] / "examples"
SIDE = 160
CENTRE = (SIDE - 1) / 2


def hand_over_calibration(client, core, scale=1.0):
    header = read_header(Microscope(core).settings())
    matrix = (scale, 0), (0, scale)
    client.calibrate(Calibration(matrix=matrix, optics=header.optics, pixel_size=header.pixel_size))


@pytest.fixture(scope="module")
def back_end():
    """pycromanager's Python one, which starts only once in a process, looking at beads."""
    adapters = mm_test_adapters.device_adapter_path()
    start_headless(adapters, "MMConfig_demo.cfg", python_backend=True, buffer_size_mb=16)
    core = Core()
    core.set_property("Camera", "Mode", "Fluorescent Beads")
    for axis in "XY":
        core.set_property("Camera", f"OnCameraCCD{axis}Size", SIDE)
    yield core
    stop_headless()


@pytest.fixture
def beads(back_end, client):
    hand_over_calibration(client, back_end)
    return back_end


def mark_a_bead(core, place):
    """The brightest that lies well off the centre, and off the edge."""
    microscope = Microscope(core)
    microscope.move_to(*place)
    pixels = microscope.snap().pixels
    reach = np.abs(np.indices(pixels.shape) - CENTRE).max(0)
    y, x = np.unravel_index((pixels * (reach > 15) * (reach < 60)).argmax(), pixels.shape)
    return Mark(x=float(x), y=float(y), width=10, height=10)


def off_centre(client, stream):
    [cell] = client.latest(stream).cells
    return max(abs(cell.x - CENTRE), abs(cell.y - CENTRE))


def test_the_pycromanager_example_centres_each_position(beads, client, tmp_path):
    positions = {"A": (0, 0), "B": (200, 100)}
    marks = {name: mark_a_bead(beads, place) for name, place in positions.items()}
    acquire = runpy.run_path(EXAMPLES / "time_lapse_pycromanager.py")["acquire"]
    acquire(beads, str(tmp_path), positions, 3, 0.05, client=client, marks=marks)
    assert [client.latest(name).frame for name in positions] == [2, 2]
    assert max(off_centre(client, name) for name in positions) < 4


@pytest.mark.parametrize("burst", [False, True])
def test_time_points_with_no_interval(beads, client, burst):
    events = multi_d_acquisition_events(num_time_points=4)
    marks = {"default": mark_a_bead(beads, (0, 0))}
    with (
        AcquisitionHook(beads, events, client=client, marks=marks) as hook,
        Acquisition(show_display=False, **hook.callbacks) as acquisition,
    ):
        acquisition.acquire(events if burst else hook.events)
    assert [positions.frame for positions in client.replay()] == [0, 1, 2, 3]
    assert (off_centre(client, "default") < 4) is not burst


def test_a_visits_channels_and_slices_are_one_frame(client):
    core = demo_core(exposure=1)
    hand_over_calibration(client, core)
    mark = Mark(x=32, y=32, width=16, height=16)
    core.mda.set_engine(RecentringEngine(core, client=client, marks={"1": mark}))
    channels = [{"config": "DAPI", "do_stack": False}, "FITC"]
    plans = {"time_plan": {"interval": 0, "loops": 2}, "z_plan": {"range": 2, "step": 1}}
    core.mda.run(MDASequence(stage_positions=[(0, 0), (9, 9)], channels=channels, **plans))
    frames = list(client.replay())
    assert [(each.frame, each.stream) for each in frames] == [(t, p) for t in (0, 1) for p in "01"]
    assert "FITC" in frames[1].cells[0].intensity


def test_a_channel_with_fewer_slices_repeats_them():
    shots = [Shot("A", 0, "phase", 0), Shot("A", 0, "GFP", 0), Shot("A", 0, "GFP", 1)]
    header = FrameHeader()
    stack = stack_images({shot: np.full((1, 1), index) for index, shot in enumerate(shots)}, header)
    assert stack[..., 0, 0].tolist() == [[0, 0], [1, 2]]
    assert (header.axes, header.channels) == ("CZYX", ("phase", "GFP"))


class Lapse:
    """One cell, 30 pixels right of the centre, under pymmcore-plus."""

    def __init__(self, client, scale=0.5):
        dish = Specimen(Recipe(cells=0, speed=0, world=(400, 400)))
        cell = dish.add(229.5, 199.5)
        virtual = VirtualMicroscope(dish, shape=(SIDE, SIDE), exposure=0.001)
        self.core, self.client, self.saved = virtual_core(virtual), client, []
        self.marks = {"default": virtual.locate(cell)}
        hand_over_calibration(client, self.core, scale)
        self.core.mda.events.frameReady.connect(lambda _, event: self.saved.append(event.x_pos))

    def run(self, loops=4, **options):
        self.engine = RecentringEngine(self.core, client=self.client, marks=self.marks, **options)
        self.core.mda.set_engine(self.engine)
        self.core.mda.run(MDASequence(time_plan={"interval": 0, "loops": loops}))
        return self.saved


def test_the_saved_positions_are_the_shifted_ones(client):
    assert Lapse(client).run() == pytest.approx([0, 15, 15, 15], abs=1.5)


def test_a_dry_run_keeps_to_the_plan(client):
    assert Lapse(client).run(dry_run=True) == [0, 0, 0, 0]


def test_a_position_that_stops_is_still_imaged(client):
    lapse = Lapse(client)
    assert lapse.run(limits=Limits(travel=5)) == [0, 0, 0, 0]
    assert "travel range" in lapse.engine.stopped["default"]


def test_the_acquisition_outlives_the_daemon(start_daemon, caplog):
    daemon = start_daemon()
    with daemon.client() as client:
        lapse = Lapse(client)

        @lapse.core.mda.events.eventStarted.connect
        def crash(event):
            if event.index["t"] == 0:
                client.timeout = 0.3
                daemon.kill()

        assert lapse.run(loops=6) == [0] * 6
    assert caplog.text.count("was not tracked") == 6


def test_a_late_result_is_dropped(client, caplog):
    core = demo_core()
    hand_over_calibration(client, core)
    events = [{"axes": {"time": time}, "x": 0, "y": 0} for time in range(3)]
    marks = {"default": Mark(x=100, y=100, width=20, height=20)}
    pixels = Specimen(Recipe(world=(SIDE, SIDE))).render()
    limits = Limits(timeout=0.05)
    with AcquisitionHook(core, events, client=client, marks=marks, limits=limits) as hook:
        hook.steer(events[0])
        hook.steer(events[1])
        hook.process(pixels, {"Axes": {"time": 0}})
        assert hook.steer(events[2]) == {"axes": {"time": 2}, "x": 0, "y": 0}
    assert client.latest().cells[0].state == "tracking"
    assert "time point 0 is not back in time" in caplog.text


def test_mistakes_show_before_the_acquisition_starts(client):
    core = demo_core()
    event = {"axes": {"position": "A"}}
    with pytest.raises(ValueError, match="not calibrated"):
        AcquisitionHook(core, [event], client=client)
    hand_over_calibration(client, core)
    with pytest.raises(ValueError, match="two positions are called 'A'"):
        AcquisitionHook(core, [event, event], client=client)
    with pytest.raises(ValueError, match="no position is called 'a'"):
        AcquisitionHook(core, [event], client=client, marks={"a": Mark(x=1, y=1)})
    core.setProperty("Camera", "Binning", 2)
    with pytest.raises(ValueError, match="binning has changed"):
        AcquisitionHook(core, [event], client=client)


def test_the_pymmcore_plus_example_runs(client, capsys):
    runpy.run_path(EXAMPLES / "time_lapse.py")["main"](client)
    for name in ("left", "right"):
        [cell] = client.latest(name).cells
        assert (cell.x, cell.y) == pytest.approx((127.5, 127.5), abs=20)
