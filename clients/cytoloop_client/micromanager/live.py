"""Look on at a Live mode that someone else owns."""

import math
import time

from msgspec.structs import replace
from numpy.typing import NDArray

from cytoloop_client.messages import FrameHeader
from cytoloop_client.micromanager.clock import UnixClock
from cytoloop_client.micromanager.microscope import Microscope, Peek
from cytoloop_client.micromanager.tags import Tags, read_header

SETTLE = 0.03  # seconds for which a stage may still shake after it reports the end of a move
JITTER = 0.25  # micrometres by which a resting stage's reading may vary, or a pixel if more
SHORTEST_REST, LONGEST_REST = 0.001, 0.05
CALM = 0.3  # seconds without a peek after the frame's size changes, as more changes may follow
MOST_SCANNED = 32  # images looked through for one of the chosen camera
# Asking an objective turret for its state can take longer than a frame.
SETTINGS_SHARE = 0.1  # of the time, spent on reading the settings
OLDEST_SETTINGS = 0.5  # seconds


class Live:
    """Gives each new frame once. It never pops, snaps, starts or stops anything.

    Times are `perf_counter`'s: on Windows, `monotonic` ticks only every 15.6 ms.
    """

    def __init__(
        self, microscope: Microscope, settle: float = SETTLE, first_frame: int = 0
    ) -> None:
        self._microscope, self._settle = microscope, settle
        self._frame = first_frame - 1
        self._count: int | None = None  # of images in the buffer, at the last look
        self._format: tuple[int, int, int] | None = None
        self._seen: tuple[int, str] | None = None
        self._looked = self._came = time.perf_counter()
        self._interval = 0.0
        self._clock = UnixClock()
        self._settings: Tags = {}
        self._header = FrameHeader()
        self._settings_expire = self._calm_from = -math.inf
        self._anchor = (math.inf, math.inf)
        self._still_since = math.inf

    def poll(self) -> tuple[NDArray, FrameHeader] | None:
        """The newest frame if it has not been given yet, or else None after a short rest."""
        # The frame was not there at the last look, so it is no older than that.
        came, self._looked = self._looked, time.perf_counter()
        self._clock.compare()
        peek = self._peek() if self._has_new_image() else None
        gap = self._count_new(peek.tags) if peek else 0
        if peek is None or not gap:
            self._rest()
            return None
        previous, self._came = self._came, came
        self._interval = (came - previous) / gap
        self._frame += gap
        header = replace(self._header, frame=self._frame, time=self._clock.convert(came))
        if self._microscope.stage_name:
            header.stage_x, header.stage_y = self._read_stage()
            # This exposure may have begun as soon as the previous frame was out.
            header.moving = previous < self._still_since + self._settle
        pixels = peek.fetch_pixels()
        if pixels is None:
            return None
        header.axes = "YXS" if pixels.ndim == 3 else "YX"
        return pixels, header

    def forget(self) -> None:
        """Say that polling has paused, so that nothing seen before is relied on."""
        self._count, self._seen, self._still_since = None, None, math.inf

    def _has_new_image(self) -> bool:
        before, self._count = self._count, self._microscope.buffered()
        if before is not None and self._count < before:  # Live mode may have begun afresh
            self._settings_expire = -math.inf
        return self._count not in (0, before)

    def _peek(self) -> Peek | None:
        """The chosen camera's newest image, if it is safe to look.

        The core copies as many bytes as the camera's present format has, whatever the image's
        own. So a peek across a change of binning can crash Micro-Manager.
        """
        microscope = self._microscope
        if self._seen is None or time.perf_counter() > self._settings_expire:
            self._read_settings()
        before, self._format = self._format, microscope.frame_format()
        if before not in (None, self._format):
            self._calm_from = time.perf_counter() + CALM
        if time.perf_counter() < self._calm_from or microscope.is_acquiring():
            self._seen = None
            return None
        for back in range(min(self._count or 0, MOST_SCANNED)):
            peek = microscope.peek(back) if microscope.is_live() else None
            if peek is None or peek.tags["Camera"] == self._settings["Camera"]:
                return peek
        self._settings_expire = -math.inf  # another camera may be in use now
        return None

    def _read_settings(self) -> None:
        """Live mode's own tags say nothing of devices, so the core is asked, as by the hooks."""
        began = time.perf_counter()
        self._settings = self._microscope.settings()
        self._header = read_header(self._settings)
        now = time.perf_counter()
        self._settings_expire = now + min((now - began) / SETTINGS_SHARE, OLDEST_SETTINGS)

    def _count_new(self, tags: Tags) -> int:
        """Frames taken since the last one seen. The first seen may be of any age: it is not new."""
        now = int(tags["ImageNumber"]), tags.get("TimeReceivedByCore", "")
        before, self._seen = self._seen, now
        return 0 if before is None or before == now else max(now[0] - before[0], 1)

    def _read_stage(self) -> tuple[float, float]:
        busy, position = self._microscope.is_busy(), self._microscope.position()
        jitter = max(self._header.pixel_size or 0, JITTER)
        if busy or not math.dist(position, self._anchor) <= jitter:
            self._anchor, self._still_since = position, math.inf
        if not busy:
            self._still_since = min(self._still_since, time.perf_counter())
        return position

    def _rest(self) -> None:
        if self._microscope.stage_name and self._still_since == math.inf:
            self._read_stage()  # to learn early that a move has ended
        waited = time.perf_counter() - self._came
        time.sleep(min(max(max(self._interval, waited) / 6, SHORTEST_REST), LONGEST_REST))
