"""One face for the three kinds of core: Java's, pycromanager's Python one, and pymmcore-plus's."""

import math
import os
import re
from collections.abc import Callable
from functools import cache, cached_property
from typing import Any, NamedTuple

from numpy.typing import NDArray

from cytoloop_client.micromanager.tags import OBJECTIVE, Tags, decode_pixels, read_header
from cytoloop_client.stage.calibration import Snapshot

ACQUIRING = (
    "Micro-Manager is running an acquisition, which would neither record nor keep our moves: "
    "run it from a script with an acquisition hook instead"
)


@cache
def _snake_case(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", "_", name).lower()


def bridge_name(port: int) -> str:
    return f"Micro-Manager on port {port}"


class Peek(NamedTuple):
    """An image in Live mode's buffer. Its pixels cross the bridge only when fetched."""

    tags: Tags
    fetch_pixels: Callable[[], NDArray | None]


class Microscope:
    """A core's camera and XY stage. It is a `Stage`.

    Args:
        acquisitions: The acquisition manager of Micro-Manager's window, if there is one.
        camera: Which of a Multi Camera device's cameras to follow; its first if None.
    """

    def __init__(self, core: Any, acquisitions: Any = None, *, camera: str | None = None) -> None:
        self.camera = camera
        self._core, self._acquisitions = core, acquisitions
        self._port: int | None = getattr(core, "_creation_port", None)  # only Java's has one
        self.name = bridge_name(self._port) if self._port else f"core {os.getpid()} {id(core)}"

    def call(self, method: str, *arguments: Any) -> Any:
        """Call a method of the core by its C++ name."""
        name = method if hasattr(self._core, method) else _snake_case(method)
        return getattr(self._core, name)(*arguments)

    @cached_property
    def stage_name(self) -> str:
        """Empty if there is no XY stage."""
        return self.call("getXYStageDevice")

    def position(self) -> tuple[float, float]:
        if not self.stage_name:
            raise ValueError("Micro-Manager's configuration has no XY stage")
        return float(self.call("getXPosition")), float(self.call("getYPosition"))

    def move_to(self, x: float, y: float) -> None:
        if not (math.isfinite(x) and math.isfinite(y)):  # the core would accept it
            raise ValueError(f"cannot move the stage to {x}, {y}")
        if self.is_acquiring():
            raise ValueError(ACQUIRING)
        self.call("setXYPosition", float(x), float(y))

    def is_busy(self) -> bool:
        return bool(self.call("deviceBusy", self.stage_name))

    def is_live(self) -> bool:
        return bool(self.call("isSequenceRunning"))

    def is_acquiring(self) -> bool:
        return self._acquisitions is not None and self._acquisitions.is_acquisition_running()

    def is_focus_locked(self) -> bool:
        return bool(self.call("isContinuousFocusEnabled"))

    def check_preset(self, group: str, name: str) -> None:
        if not self.call("isConfigDefined", group, name):
            raise ValueError(f"the group {group!r} has no preset {name!r}")

    def cameras(self) -> list[str]:
        """The camera in use, or those that a Multi Camera device stands for."""
        device = self.call("getCameraDevice")
        if not self.call("hasProperty", device, "Physical Camera 1"):
            return [device]
        count = self.call("getNumberOfCameraChannels")
        return [self.call("getCameraChannelName", index) for index in range(count)]

    def chosen_camera(self) -> tuple[int, str]:
        """Its index among `cameras`, and its name."""
        cameras = self.cameras()
        if self.camera and self.camera not in cameras:
            raise ValueError(f"the camera {self.camera!r} is not among those in use: {cameras}")
        index = cameras.index(self.camera) if self.camera else 0
        return index, cameras[index]

    def settings(self) -> dict[str, Any]:
        """The camera, lenses and channel in use, under the names of the Java core's tags."""
        camera, group = self.chosen_camera()[1], self.call("getChannelGroup")
        return {
            "Camera": camera,
            "Binning": self.call("getProperty", camera, "Binning"),
            "PixelSizeUm": self.call("getPixelSizeUm"),
            "Channel": self.call("getCurrentConfigFromCache", group) if group else "",
        } | {f"{lens}-Label": self.call("getProperty", lens, "Label") for lens in self._lenses}

    def buffered(self) -> int:
        """How many images Live mode's buffer holds. A full one starts again from none."""
        return self.call("getRemainingImageCount")

    def frame_format(self) -> tuple[int, int, int]:
        """The width, height and bytes to a pixel that the camera is set to."""
        width, height = self.call("getImageWidth"), self.call("getImageHeight")
        return width, height, self.call("getBytesPerPixel")

    def peek(self, back: int = 0) -> Peek | None:
        """The image so many before the buffer's newest. It stays there."""
        try:
            if self._port:
                image = self.call("getNBeforeLastTaggedImage", back)
                tags = image.tags
                return Peek(tags, lambda: decode_pixels(image.pix, tags))
            return self._peek_in_process(back)
        except Exception as error:  # the bridge raises nothing more specific
            if "buffer is empty" in str(error).lower():
                return None
            raise

    def snap(self) -> Snapshot:
        """Take one picture, for `measure_calibration`. Live mode must be off."""
        self.call("waitForDevice", self.stage_name)
        header = read_header(self.settings())
        header.stage_x, header.stage_y = self.position()
        self.call("snapImage")
        width, height, bytes_each = self.frame_format()
        kind = "RGB" if self.call("getNumberOfComponents") > 1 else "GRAY"
        tags = {"PixelType": f"{kind}{8 * bytes_each}", "Width": width, "Height": height}
        pixels = decode_pixels(self.call("getImage", self.chosen_camera()[0]), tags)
        if pixels is None:
            raise ValueError("the camera's settings changed during a picture")
        return Snapshot(header, pixels)

    def _peek_in_process(self, back: int) -> Peek:
        import pymmcore

        metadata = pymmcore.Metadata()
        pixels = self.call("getNBeforeLastImageMD", back, metadata)
        tags = {key: metadata.GetSingleTag(key).GetValue() for key in metadata.GetKeys()}
        return Peek(tags, lambda: decode_pixels(pixels, tags))

    @cached_property
    def _lenses(self) -> list[str]:
        devices = self.call("getLoadedDevices")
        if self._port:  # a Java vector cannot be iterated
            devices = [devices.get(index) for index in range(devices.size())]
        return [
            device
            for device in devices
            if OBJECTIVE.search(device) and self.call("hasProperty", device, "Label")
        ]
