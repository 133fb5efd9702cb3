"""Small pictures of the newest frames, made at most ten times a second however many ask."""

import time

import numpy as np

from cytoloop.tracking import Engine
from cytoloop.tracking.recent import shrink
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
            frame = self._engine.picture(positions.stream, size)
            if frame is None or frame.number != positions.frame:
                raise ValueError(
                    f"there is no picture of {positions.stream!r} until its next frame"
                )
            self._kept[key] = positions, shrink(frame.image, size)
        shown, pixels = self._kept[key]
        return [encode(PreviewHeader(pixels.dtype.name, pixels.shape, shown)), pixels.tobytes()]

    def clear(self) -> None:
        self._kept.clear()
        self._expires = time.monotonic() + FRESH_SECONDS
