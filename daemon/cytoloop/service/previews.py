"""Small pictures of the newest frames, made at most ten times a second however many ask."""

import math
import time

import cv2
import numpy as np

from cytoloop.service.experiment import Experiment
from cytoloop_client.messages import Positions
from cytoloop_client.replies import PreviewHeader
from cytoloop_client.wire import encode

FRESH_SECONDS = 0.1
MAX_KEPT = 32


class Previews:
    def __init__(self, experiment: Experiment) -> None:
        self._experiment = experiment
        self._kept: dict[tuple[str, str, int], tuple[float, Positions, np.ndarray]] = {}

    def get(self, positions: Positions, size: int) -> list[bytes]:
        """The reply for a stream whose newest positions are these."""
        now, key = time.monotonic(), (positions.run, positions.stream, size)
        made, shown, pixels = self._kept.pop(key, None) or self._make(positions, size)
        if shown.sequence == positions.sequence:
            shown = positions  # with any marks made since
        elif now - made > FRESH_SECONDS:
            made, shown, pixels = self._make(positions, size)
        self._kept[key] = made, shown, pixels
        if len(self._kept) > MAX_KEPT:
            del self._kept[next(iter(self._kept))]
        return [encode(PreviewHeader(pixels.dtype.name, pixels.shape, shown)), pixels.tobytes()]

    def _make(self, positions: Positions, size: int) -> tuple[float, Positions, np.ndarray]:
        image = self._experiment.engine.image(positions.stream)
        if image is None or image[0] != positions.frame:
            raise ValueError(f"there is no picture of {positions.stream!r} until its next frame")
        return time.monotonic(), positions, shrink(image[1], size)


def shrink(plane: np.ndarray, size: int) -> np.ndarray:
    """Bin by the least whole factor that leaves no side longer than `size`."""
    if plane.dtype not in (np.uint8, np.uint16, np.float32):
        plane = plane.astype(np.float32)
    step = math.ceil(max(plane.shape) / size)
    if step == 1:
        return plane
    rows, columns = (max(side // step, 1) for side in plane.shape)
    whole = plane[: rows * step, : columns * step]
    return cv2.resize(whole, (columns, rows), interpolation=cv2.INTER_AREA)
