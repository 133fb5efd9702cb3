"""Look on at a Live mode that someone else owns."""

import math
import time

from numpy.typing import NDArray

from cytoloop_client.messages import DEFAULT_STREAM, FrameHeader
from cytoloop_client.micromanager.microscope import Microscope
from cytoloop_client.micromanager.tags import Tags, read_header

SETTLE = 0.03  # seconds for which a stage may still shake after it reports the end of a move
JITTER = 0.25  # micrometres by which a resting stage's reading may vary, or a pixel if more
SHORTEST_REST, LONGEST_REST = 0.001, 0.05


class Live:
    """Gives each new frame once. It never pops, snaps, starts or stops anything."""

    def __init__(
        self, microscope: Microscope, settle: float = SETTLE, first_frame: int = 0
    ) -> None:
        self._microscope, self._settle = microscope, settle
        self._frame = first_frame - 1
        self._seen: tuple[str, int, str] | None = None
        self._peeked = self._came = time.monotonic()
        self._interval = 0.0
        self._anchor = (math.inf, math.inf)
        self._still_since = math.inf
        self._jitter = JITTER

    def poll(self) -> tuple[NDArray, FrameHeader] | None:
        """The newest frame if it has not been given yet, or else None after a short rest."""
        # The frame was not there at the last peek, so it is no older than that.
        came, self._peeked = self._peeked, time.monotonic()
        peek = self._microscope.peek()
        gap = self._count_new(peek[0]) if peek else 0
        if peek is None or not gap:
            self._rest()
            return None
        (tags, fetch_pixels), previous, self._came = peek, self._came, came
        self._interval = (came - previous) / gap
        self._frame += gap
        header = self._describe(tags)
        header.time = time.time() - (time.monotonic() - came)
        if self._microscope.stage_name:
            header.stage_x, header.stage_y = self._read_stage()
            # This exposure may have begun as soon as the previous frame was out.
            header.moving = previous < self._still_since + self._settle
        pixels = fetch_pixels()
        if pixels is None:
            return None
        header.axes = "YXS" if pixels.ndim == 3 else "YX"
        return pixels, header

    def forget(self) -> None:
        """Say that polling has paused, so that nothing seen before is relied on."""
        self._seen, self._still_since = None, math.inf

    def _count_new(self, tags: Tags) -> int:
        """Frames taken since the last one seen. The first seen may be of any age: it is not new."""
        now = tags["Camera"], int(tags["ImageNumber"]), tags.get("TimeReceivedByCore", "")
        before, self._seen = self._seen, now
        if before is None or before == now:
            return 0
        return max(now[1] - before[1], 1) if now[0] == before[0] else 1

    def _describe(self, tags: Tags) -> FrameHeader:
        header = read_header(tags)
        header.frame = self._frame
        # The cameras of a Multi Camera device take turns in one buffer.
        is_main = tags["Camera"] == tags.get("Core-Camera", tags["Camera"])
        header.stream = DEFAULT_STREAM if is_main else tags["Camera"]
        self._jitter = max(header.pixel_size or 0, JITTER)
        return header

    def _read_stage(self) -> tuple[float, float]:
        busy, position = self._microscope.is_busy(), self._microscope.position()
        if busy or not math.dist(position, self._anchor) <= self._jitter:
            self._anchor, self._still_since = position, math.inf
        if not busy:
            self._still_since = min(self._still_since, time.monotonic())
        return position

    def _rest(self) -> None:
        if self._microscope.stage_name and self._still_since == math.inf:
            self._read_stage()  # to learn early that a move has ended
        waited = time.monotonic() - self._came
        time.sleep(min(max(max(self._interval, waited) / 6, SHORTEST_REST), LONGEST_REST))
