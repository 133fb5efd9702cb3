"""A frame with its overlay. Pages share previews, and the daemon is asked for few of them."""

import asyncio
import math
import time
import zlib
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec

from cytoloop_client import DaemonAway, Positions, RequestError
from cytoloop_client.dashboard.history import RunHistory
from cytoloop_client.dashboard.link import Link
from cytoloop_client.dashboard.picture import Picture
from cytoloop_client.dashboard.stage_path import StagePath
from cytoloop_client.dashboard.trails import Trails, version_of
from cytoloop_client.stage.geometry import Point

SHORTEST_PAUSE = 0.1  # seconds between two previews of a stream
PIXEL_RATE = 6e6  # preview pixels a second; large previews come less often
MEMORY = 2**26  # bytes of previews kept
THUMBNAIL = 256  # pixels on its longer side, at most
TREND_POINTS = 120

Levels = tuple[float, float]


class Subject(NamedTuple):
    """What a preview is of."""

    stream: str
    size: int
    channel: str | None = None  # None for the picture that is tracked


class View(msgspec.Struct, kw_only=True):
    """What the page draws. Image and overlay travel together, so they cannot disagree."""

    key: str
    jpeg: bytes
    step: int  # frame pixels to one pixel of the image
    positions: Positions
    trails: list[list[float]]  # in the order of the cells
    counts: list[int]
    levels: Levels
    extent: Levels
    histogram: list[int]
    stage_path: list[Point]
    stage_distance: float


@dataclass
class SharedPreview:
    positions: Positions
    picture: Picture
    fingerprint: int
    taken: float = field(default_factory=time.monotonic)
    rendered: tuple[str, bytes] = ("", b"")  # the last view made of it, and its key


class Views:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._previews: dict[Subject, SharedPreview] = {}
        self._taking = asyncio.Lock()

    async def thumbnail(self, stream: str) -> bytes:
        picture = (await self._preview(Subject(stream, THUMBNAIL))).picture
        return picture.jpeg(picture.levels)

    async def render(self, subject: Subject, levels: Levels | None, seen: str) -> bytes | None:
        """A `View` as JSON, or None if it is still the one with the key `seen`."""
        preview = await self._preview(subject)
        has_trails = self._version(subject.stream) >= version_of(preview.positions)
        key = f"{preview.fingerprint}/{levels}/{has_trails}"
        if key == seen:
            return None
        if preview.rendered[0] != key:
            view = _compose(key, preview, levels, self._link.history)
            preview.rendered = key, msgspec.json.encode(view)
        return preview.rendered[1]

    def expire(self) -> None:
        """Have previews taken again without the usual pause, as their cells have been edited."""
        for preview in self._previews.values():
            preview.taken = -math.inf

    async def _preview(self, subject: Subject) -> SharedPreview:
        """A recent preview, or the last one if the daemon has none to give."""
        async with self._taking:
            preview = self._previews.get(subject)
            if preview and not await self._is_outdated(preview):
                return preview
            try:
                return await self._take(subject)
            except (DaemonAway, RequestError):
                if preview is None or preview.positions.run != self._link.history.run:
                    raise
                preview.taken = time.monotonic()
                return preview

    def _version(self, stream: str) -> tuple[int, int]:
        return self._link.history.trails.get(stream, Trails()).version

    async def _is_outdated(self, preview: SharedPreview) -> bool:
        pause = max(SHORTEST_PAUSE, preview.picture.pixels.size / PIXEL_RATE)
        if time.monotonic() - preview.taken < pause:
            return False
        await self._link.read_news()
        shown = preview.positions
        return shown.run != self._link.history.run or self._version(shown.stream) != version_of(
            shown
        )

    async def _take(self, subject: Subject) -> SharedPreview:
        stream, size, channel = subject
        positions, pixels = await self._link.ask(
            lambda client: client.preview(stream, size, channel=channel)
        )
        fingerprint = zlib.crc32(msgspec.json.encode((subject, positions)))
        preview = SharedPreview(positions, Picture(pixels), fingerprint)
        await self._link.read_news(at_once=self._version(stream) < version_of(positions))
        self._previews.pop(subject, None)
        while sum(kept.picture.pixels.nbytes for kept in self._previews.values()) > MEMORY:
            del self._previews[next(iter(self._previews))]
        self._previews[subject] = preview
        return preview


def _compose(key: str, preview: SharedPreview, levels: Levels | None, history: RunHistory) -> View:
    positions, picture = preview.positions, preview.picture
    trails = history.trails.get(positions.stream, Trails())
    path = history.stage_paths.get(positions.stream, StagePath())
    counts = trails.counts()
    return View(
        key=key,
        jpeg=picture.jpeg(levels or picture.levels),
        step=max(positions.shape) // max(picture.pixels.shape),
        positions=positions,
        trails=trails.behind(positions),
        counts=counts[:: len(counts) // TREND_POINTS + 1],
        levels=levels or picture.levels,
        extent=picture.extent,
        histogram=picture.histogram,
        stage_path=path.points,
        stage_distance=path.distance,
    )
