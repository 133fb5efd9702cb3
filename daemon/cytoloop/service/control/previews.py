"""Pictures of the newest frames, made at most ten times a second however many ask."""

import time

from cytoloop.service.runs.run import Latest
from cytoloop.tracking import Engine
from cytoloop.tracking.recent import shrink
from cytoloop_client.requests import GetPreview
from cytoloop_client.text import listed
from cytoloop_client.wire import encode, without_outlines

FRESH_SECONDS = 0.1
MAX_KEPT = 8


class Previews:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._kept: dict[tuple[str, int, str | None], tuple[bytes, bytes]] = {}
        self._expires = 0.0

    def get(self, query: GetPreview, latest: Latest) -> list[bytes]:
        """A `PreviewHeader`, with the positions as they were encoded, and the pixels."""
        if time.monotonic() > self._expires or len(self._kept) >= MAX_KEPT:
            self.clear()
        key = query.stream, query.size, query.channel
        if key not in self._kept:
            self._kept[key] = self._make(query, latest)
        head, pixels = self._kept[key]
        return [head if query.outlines else without_outlines(head), pixels]

    def clear(self) -> None:
        self._kept.clear()
        self._expires = time.monotonic() + FRESH_SECONDS

    def _make(self, query: GetPreview, latest: Latest) -> tuple[bytes, bytes]:
        frame = self._engine.picture(query.stream, query.size)
        if frame is None or frame.number != latest.positions.frame:
            raise ValueError(f"there is no picture of {query.stream!r} until its next frame")
        plane = frame.image if query.channel is None else frame.planes.get(query.channel)
        if plane is None:
            kept = listed(frame.planes) or "none until its next frame"
            raise ValueError(f"{query.stream!r} has no channel {query.channel!r}; it has {kept}")
        pixels = shrink(plane, query.size)
        layout = {"dtype": pixels.dtype.name, "shape": pixels.shape}
        return encode(layout | {"positions": latest.entry.positions}), pixels.tobytes()
