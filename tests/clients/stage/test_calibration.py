import numpy as np
import pytest

from cytoloop.virtual import VirtualMicroscope, VirtualStage
from cytoloop_client.stage import measure_calibration
from cytoloop_client.stage.interface import claim
from cytoloop_models.simulator import Recipe, Specimen


def still_microscope(recipe=None, backlash=0.0, **camera):
    """Its stage takes a frame to start a move."""
    dish = Specimen(Recipe(**{"cells": 60, "diameter": 14, "world": (240, 240)} | (recipe or {})))
    microscope = VirtualMicroscope(dish, **{"shape": (112, 128)} | camera)
    microscope.stage = VirtualStage(1.5, backlash=backlash, clock=lambda: microscope.frames)
    microscope.pace = 0
    return microscope


@pytest.mark.parametrize(
    "setup",
    [
        {"angle": 90},
        {"mirrored": True, "recipe": {"modality": "phase"}},
        {"angle": 217, "mirrored": True, "backlash": 3, "recipe": {"modality": "dic"}},
        {"pixel_size": 0.07, "recipe": {"noise": 0.3}},
        {"pixel_size": 6.5, "recipe": {"modality": "brightfield"}},
    ],
    ids=str,
)
def test_any_camera_is_measured_and_the_stage_comes_home(setup):
    microscope = still_microscope(**setup)
    measured = measure_calibration(microscope.stage, microscope.snap)
    true = microscope.true_calibration()
    error = np.subtract(measured.calibration.matrix, true.matrix) / microscope.pixel_size
    assert np.abs(error).max() < 0.02
    assert measured.calibration.holds_for(microscope.snap().header)
    assert measured.backlash == pytest.approx(setup.get("backlash", 0), abs=microscope.pixel_size)
    assert microscope.stage.position() == (0, 0)


def test_dust_on_the_camera_and_uneven_light_do_not_hide_the_shift():
    microscope, rng = still_microscope(angle=30), np.random.default_rng(0)
    fixed = np.linspace(0, 8000, 128) + 20_000 * (rng.random((112, 128)) < 0.002)

    def snap():
        shot = microscope.snap()
        return shot._replace(pixels=shot.pixels + fixed)

    matrix = measure_calibration(microscope.stage, snap).calibration.matrix
    assert np.allclose(matrix, microscope.true_calibration().matrix, atol=0.01)


def test_an_empty_field_is_refused_before_any_move():
    microscope = still_microscope({"cells": 0, "noise": 1})
    with pytest.raises(ValueError, match="some detail"):
        measure_calibration(microscope.stage, microscope.snap)
    assert not microscope.stage.has_moved_since(-1)


@pytest.mark.parametrize(("gain", "reason"), [((0, 0), "hardly shifts"), ((1, 0), "axes")])
def test_a_stage_that_does_not_move_the_sample_is_refused(gain, reason):
    microscope = still_microscope()
    stage = microscope.stage
    stage.true_position = lambda: np.multiply(stage.position(), gain)
    with pytest.raises(ValueError, match=reason):
        measure_calibration(stage, microscope.snap, max_step=30)
    assert stage.position() == (0, 0)


@pytest.mark.parametrize("mishap", [KeyboardInterrupt, ValueError])
def test_the_stage_comes_home_after_a_mishap(mishap):
    microscope = still_microscope()

    def snap():
        shot = microscope.snap()
        if microscope.frames == 20 and mishap is KeyboardInterrupt:
            raise mishap
        if microscope.frames == 20:
            shot.header.optics = "another objective"
        return shot

    with pytest.raises(mishap):
        measure_calibration(microscope.stage, snap)
    assert microscope.stage.has_moved_since(-1)
    assert microscope.stage.position() == (0, 0)


def test_a_stage_in_use_is_left_alone():
    microscope = still_microscope()
    with claim(microscope.stage), pytest.raises(ValueError, match="another follower"):
        measure_calibration(microscope.stage, microscope.snap)
    assert not microscope.stage.has_moved_since(-1)
