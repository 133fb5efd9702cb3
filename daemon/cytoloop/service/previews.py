"""Small pictures of the newest frames, made at most ten times a second however many ask."""

import math
import time

import cv2
import numpy as np

from cytoloop.tracking import Engine
from cytoloop_client.messages import Positions
from cytoloop_client.replies import PreviewHeader
from cytoloop_client.wire import encode

FRESH_SECONDS = 0.1
MAX_KEPT = 8


class Previews:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._kept: dict[tuple[str, int], tuple[Positions, np.ndarray]] = {}
        self._expires = 0.0

    def get(self, positions: Positions, size: int) -> list[bytes]:
        """The reply for a stream whose newest positions are these."""
        if time.monotonic() > self._expires or len(self._kept) >= MAX_KEPT:
            self.clear()
        key = positions.stream, size
        if key not in self._kept:
            image = self._engine.image(positions.stream)
            if image is None or image[0] != positions.frame:
                raise ValueError(
                    f"there is no picture of {positions.stream!r} until its next frame"
                )
            self._kept[key] = positions, shrink(image[1], size)
        shown, pixels = self._kept[key]
        return [encode(PreviewHeader(pixels.dtype.name, pixels.shape, shown)), pixels.tobytes()]

    def clear(self) -> None:
        self._kept.clear()
        self._expires = time.monotonic() + FRESH_SECONDS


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
