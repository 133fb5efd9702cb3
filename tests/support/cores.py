"""Real MMCores with Micro-Manager's demo devices."""

import os

os.environ["PYMM_LOG_FILE"] = os.devnull  # or it logs to the user's data folder

from pymmcore_plus import CMMCorePlus

from cytoloop.virtual.devices import virtual_core

__all__ = ["demo_core", "virtual_core"]


def demo_core(side=64, exposure=20):
    core = CMMCorePlus()
    core.loadSystemConfiguration()
    core.setCircularBufferMemoryFootprint(16)
    for axis in "XY":
        core.setProperty("Camera", f"OnCameraCCD{axis}Size", side)
    core.setExposure(exposure)
    return core
