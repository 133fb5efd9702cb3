"""Real MMCores with Micro-Manager's demo devices."""

import os

os.environ["PYMM_LOG_FILE"] = os.devnull  # or it logs to the user's data folder

import numpy as np
from pymmcore_plus import CMMCorePlus

from cytoloop.virtual.devices import virtual_core

__all__ = ["demo_core", "is_noise", "two_camera_core", "virtual_core"]


def demo_core(side=64, exposure=20):
    core = CMMCorePlus()
    core.loadSystemConfiguration()
    core.setCircularBufferMemoryFootprint(16)
    for axis in "XY":
        core.setProperty("Camera", f"OnCameraCCD{axis}Size", side)
    core.setExposure(exposure)
    return core


def two_camera_core():
    """A Multi Camera device over "Camera" and "Second", whose picture alone is noise."""
    core = demo_core()
    core.loadDevice("Second", "DemoCamera", "DCam")
    core.setParentLabel("Second", "DHub")
    core.initializeDevice("Second")
    settings = {"OnCameraCCDXSize": 64, "OnCameraCCDYSize": 64, "PixelType": "16bit"}
    for name, value in (settings | {"Exposure": 20, "Mode": "Noise"}).items():
        core.setProperty("Second", name, value)
    core.loadDevice("Multi Camera", "Utilities", "Multi Camera")
    core.initializeDevice("Multi Camera")
    core.setProperty("Multi Camera", "Physical Camera 1", "Camera")
    core.setProperty("Multi Camera", "Physical Camera 2", "Second")
    core.setCameraDevice("Multi Camera")
    return core


def is_noise(pixels):
    """Neighbours in the first camera's sine waves are alike."""
    return np.corrcoef(pixels[:, 1:].ravel(), pixels[:, :-1].ravel())[0, 1] < 0.5
