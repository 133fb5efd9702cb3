import mm_test_adapters
import pytest
from pycromanager import Core, start_headless, stop_headless

from support.hooks import SIDE, hand_over_calibration


@pytest.fixture(scope="session")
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
