"""A frame with its overlay. Pages share previews, and the daemon is asked for few of them."""

import asyncio
import math
import time
import zlib
from dataclasses import dataclass, field

import msgspec

from cytoloop_client import DaemonAway, Positions, RequestError
from cytoloop_client.dashboard.link import Link
from cytoloop_client.dashboard.picture import Picture
from cytoloop_client.dashboard.trails import Trails

SHORTEST_PAUSE = 0.1  # seconds between two previews of a stream
PIXEL_RATE = 6e6  # preview pixels a second; large previews come less often
LONGEST_PAUSE = 2.0  # between frames, only another client's marks can change the view
MEMORY = 2**26  # bytes of previews kept
TREND_POINTS = 120

Levels = tuple[float, float]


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


@dataclass
class Shot:
    positions: Positions
    picture: Picture
    fingerprint: int
    taken: float = field(default_factory=time.monotonic)
    rendered: tuple[str, bytes] = ("", b"")  # the last view made of it, and its key


class Views:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._shots: dict[tuple[str, int], Shot] = {}
        self._taking = asyncio.Lock()

    async def shot(self, stream: str, size: int) -> Shot:
        """A recent preview, or the last one if the daemon has none to give."""
        async with self._taking:
            shot = self._shots.get((stream, size))
            if shot and not await self._is_outdated(shot):
                return shot
            try:
                return await self._take(stream, size)
            except (DaemonAway, RequestError):
                if shot is None or shot.positions.run != self._link.story.run:
                    raise
                shot.taken = time.monotonic()
                return shot

    async def render(
        self, stream: str, size: int, levels: Levels | None, seen: str
    ) -> bytes | None:
        """A `View` as JSON, or None if it is still the one with the key `seen`."""
        shot = await self.shot(stream, size)
        trails = self._link.story.trails.get(stream, Trails())
        has_trails = self._link.story.after >= shot.positions.sequence
        key = f"{shot.fingerprint}/{size}/{levels}/{has_trails}"
        if key == seen:
            return None
        if shot.rendered[0] != key:
            shot.rendered = key, msgspec.json.encode(_compose(key, shot, size, levels, trails))
        return shot.rendered[1]

    def expire(self) -> None:
        """Have every preview taken again, because the cells on it have been changed."""
        for shot in self._shots.values():
            shot.taken = -math.inf

    async def _is_outdated(self, shot: Shot) -> bool:
        age = time.monotonic() - shot.taken
        if age < max(SHORTEST_PAUSE, shot.picture.pixels.size / PIXEL_RATE):
            return False
        await self._link.read_news()
        story, shown = self._link.story, shot.positions
        trails = story.trails.get(shown.stream)
        is_newest = story.run == shown.run and trails and trails.sequence == shown.sequence
        return age > LONGEST_PAUSE or not is_newest

    async def _take(self, stream: str, size: int) -> Shot:
        positions, pixels = await self._link.ask(lambda client: client.preview(stream, size))
        shot = Shot(positions, Picture(pixels), zlib.crc32(msgspec.json.encode(positions)))
        await self._link.read_news(reach=positions.sequence)
        self._shots.pop((stream, size), None)
        while sum(kept.picture.pixels.nbytes for kept in self._shots.values()) > MEMORY:
            del self._shots[next(iter(self._shots))]
        self._shots[stream, size] = shot
        return shot


def _compose(key: str, shot: Shot, size: int, levels: Levels | None, trails: Trails) -> View:
    picture = shot.picture
    counts = trails.counts()
    return View(
        key=key,
        jpeg=picture.jpeg(levels or picture.levels),
        step=math.ceil(max(shot.positions.shape) / size),
        positions=shot.positions,
        trails=trails.behind(shot.positions),
        counts=counts[:: len(counts) // TREND_POINTS + 1],
        levels=levels or picture.levels,
        extent=picture.extent,
        histogram=picture.histogram,
    )
