"""OpenCV's general trackers, which a lab might use instead, for the benchmarks to compare with.

CSRT needs `opencv-contrib-python-headless` in place of `opencv-python-headless`. NanoTrack needs
$NANOTRACK to name a folder with the two ONNX files of `NanoTrack/models/nanotrackv2` in
https://github.com/HonglinChu/SiamTrackers.
"""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

PEERS = ("NanoTrack", "CSRT")
Box = tuple[float, float, float, float]  # the centre's x and y, width, height


class Peer:
    """Follows one box through frames that come from `as_colour_bytes`."""

    def __init__(self, name: str, frame: np.ndarray, box: Box) -> None:
        x, y, width, height = self.box = box
        corner = round(x - (width - 1) / 2), round(y - (height - 1) / 2)
        self._tracker = {"NanoTrack": _nanotrack, "CSRT": _csrt}[name]()
        self._tracker.init(frame, (*corner, round(width), round(height)))

    def update(self, frame: np.ndarray) -> bool:
        """Move `box` to the new frame if the target is found there, and say whether it was."""
        found = False
        with suppress(cv2.error):  # raised for a box that has left the image
            found, (left, top, width, height) = self._tracker.update(frame)
        if found:
            self.box = left + (width - 1) / 2, top + (height - 1) / 2, width, height
        return found


def grey_range(frames: Sequence[np.ndarray]) -> tuple[float, float]:
    low, high = np.percentile(np.stack(frames[::8])[:, ::2, ::2], [0.1, 99.9])
    return float(low), float(high)


def as_colour_bytes(frame: np.ndarray, low: float, high: float) -> np.ndarray:
    """A grey frame in the only form that these trackers take."""
    gain = 255 / (high - low)
    grey = cv2.addWeighted(frame, gain, frame, 0, -gain * low, dtype=cv2.CV_8U)
    return cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR)


def _nanotrack() -> cv2.Tracker:
    if "NANOTRACK" not in os.environ:
        raise SystemExit("Set NANOTRACK to the folder that holds NanoTrack's two ONNX files.")
    folder = Path(os.environ["NANOTRACK"])
    parameters = cv2.TrackerNano.Params()
    parameters.backbone = str(folder / "nanotrack_backbone_sim.onnx")
    parameters.neckhead = str(folder / "nanotrack_head_sim.onnx")
    return cv2.TrackerNano.create(parameters)


def _csrt() -> cv2.Tracker:
    if not hasattr(cv2, "TrackerCSRT"):
        raise SystemExit("CSRT needs: pip install opencv-contrib-python-headless")
    return cv2.TrackerCSRT.create()
