"""The virtual microscope as devices of a real MMCore. This module needs pymmcore-plus."""

import time
from collections.abc import Mapping

import numpy as np
from numpy.typing import DTypeLike
from pymmcore_plus.experimental.unicore import (
    SimpleCameraDevice,
    StageDevice,
    UniMMCore,
    XYStageDevice,
)

from cytoloop.virtual.microscope import VirtualMicroscope
from cytoloop.virtual.stage import VirtualStage


class Camera(SimpleCameraDevice):
    def __init__(self, microscope: VirtualMicroscope) -> None:
        super().__init__()
        self._microscope = microscope

    def get_exposure(self) -> float:
        return 1000 * self._microscope.exposure

    def set_exposure(self, exposure: float) -> None:
        self._microscope.exposure = exposure / 1000

    def sensor_shape(self) -> tuple[int, int]:
        return self._microscope.shape

    def dtype(self) -> DTypeLike:
        return np.uint16

    def snap(self, buffer: np.ndarray) -> Mapping:
        end = time.perf_counter() + self._microscope.exposure
        buffer[:] = self._microscope.snap().pixels
        time.sleep(max(end - time.perf_counter(), 0))
        return {}


class XYStage(XYStageDevice):
    def __init__(self, stage: VirtualStage) -> None:
        super().__init__()
        self._stage = stage

    def set_position_um(self, x: float, y: float) -> None:
        self._stage.move_to(x, y)

    def get_position_um(self) -> tuple[float, float]:
        return self._stage.position()

    def busy(self) -> bool:
        return self._stage.is_busy()

    def stop(self) -> None:
        self._stage.stop()

    def home(self) -> None:
        self._stage.move_to(0, 0)

    def set_origin_x(self) -> None:
        raise NotImplementedError("the virtual stage's origin is the middle of the dish")

    set_origin_y = set_origin_x


class FocusDrive(StageDevice):
    def __init__(self, microscope: VirtualMicroscope) -> None:
        super().__init__()
        self._microscope = microscope

    def set_position_um(self, z: float) -> None:
        self._microscope.z = z

    def get_position_um(self) -> float:
        return self._microscope.z

    def stop(self) -> None:
        """Its moves take no time."""

    def home(self) -> None:
        self._microscope.z = 0.0

    def set_origin(self) -> None:
        raise NotImplementedError("the virtual focus drive's origin is fixed")


def virtual_core(microscope: VirtualMicroscope) -> UniMMCore:
    """A core whose devices are this microscope's. Its stage must keep real time."""
    core = UniMMCore()
    core.loadPyDevice("Camera", Camera(microscope))
    core.loadPyDevice("XY", XYStage(microscope.stage))
    core.loadPyDevice("Z", FocusDrive(microscope))
    core.initializeAllDevices()
    core.setCameraDevice("Camera")
    core.setXYStageDevice("XY")
    core.setFocusDevice("Z")
    core.setAutoShutter(False)  # there is none
    core.definePixelSizeConfig("virtual")
    core.setPixelSizeUm("virtual", microscope.pixel_size)
    return core
