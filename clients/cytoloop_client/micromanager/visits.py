"""Gather a visit's channels and slices into one frame, and have it tracked in the background."""

import logging
from collections import Counter
from collections.abc import Hashable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cytoloop_client import Client
from cytoloop_client.messages import FrameHeader, Positions

log = logging.getLogger(__name__)

MOST_BACKLOG = 2**30  # bytes of images waiting for the daemon


class Shot(NamedTuple):
    """One image of an acquisition."""

    stream: str  # its stage position
    frame: int  # its time point
    channel: str
    plane: Hashable  # tells it from the visit's other images


@dataclass
class Visit:
    """One time point at one stage position."""

    header: FrameHeader
    images: dict[Shot, NDArray] = field(default_factory=dict)
    answer: Future[Positions | None] = field(default_factory=Future)


def stack_images(images: dict[Shot, NDArray], header: FrameHeader) -> NDArray:
    """Lay them out as CZYX, and say so in the header. A channel with fewer slices repeats them."""
    channels: dict[str, list[NDArray]] = {}
    for shot, image in images.items():
        channels.setdefault(shot.channel, []).append(image)
    depth = max(map(len, channels.values()))
    stack = np.array([[own[z % len(own)] for z in range(depth)] for own in channels.values()])
    header.axes = "CZYXS"[: stack.ndim]
    header.channels = tuple(channels) if all(channels) else ()
    return stack


class Courier:
    """Takes whole visits to the daemon, and never holds up or fails the acquisition."""

    def __init__(self, client: Client) -> None:
        self.failing = False
        self._client = client
        self._sizes: Counter[tuple[str, int]] = Counter()
        self._open: dict[tuple[str, int], Visit] = {}
        self._sent_bytes = self._done_bytes = 0  # each is written by one thread only
        self._worker = ThreadPoolExecutor(1, "cytoloop")

    def expect(self, shots: Iterable[Shot]) -> None:
        """Learn how many images each visit has. One that is not listed has a single image."""
        counts = Counter(shots)
        if repeated := next((shot for shot in counts if counts[shot] > 1), None):
            raise ValueError(f"two positions are called {repeated.stream!r}: name each differently")
        self._sizes = Counter((shot.stream, shot.frame) for shot in counts)

    def open(self, shot: Shot, header: FrameHeader) -> Visit:
        visit = self._open[shot.stream, shot.frame] = Visit(header)
        return visit

    def add(self, shot: Shot, image: NDArray) -> None:
        key = shot.stream, shot.frame
        if unfinished := self._open.pop((shot.stream, shot.frame - 1), None):
            log.warning("%s: time point %d lacks images", shot.stream, shot.frame - 1)
            unfinished.answer.set_result(None)
        if visit := self._open.get(key):
            visit.images.setdefault(shot, image.copy())
            if len(visit.images) >= self._sizes[key]:
                self._dispatch(self._open.pop(key))

    def finish(self) -> None:
        """Wait for the visits that are on their way."""
        self._worker.submit(lambda: None).result()

    def _dispatch(self, visit: Visit) -> None:
        if self._sent_bytes - self._done_bytes > (0 if self.failing else MOST_BACKLOG):
            self._give_up(visit, "the daemon is not keeping up")
            return
        size = sum(image.nbytes for image in visit.images.values())
        self._sent_bytes += size
        self._worker.submit(self._deliver, visit, size, self.failing)

    def _deliver(self, visit: Visit, size: int, is_probe: bool) -> None:
        try:
            if self.failing and not is_probe:
                raise TimeoutError("the daemon is away")
            pixels = stack_images(visit.images, visit.header)
            positions = self._client.track(pixels, visit.header)
        except Exception as error:  # whatever it is, the acquisition matters more
            self.failing = isinstance(error, TimeoutError)
            self._give_up(visit, str(error))
        else:
            self.failing = False
            visit.images.clear()
            visit.answer.set_result(positions)
        finally:
            self._done_bytes += size

    def _give_up(self, visit: Visit, reason: str) -> None:
        header = visit.header
        log.warning("%s: time point %s was not tracked: %s", header.stream, header.frame, reason)
        visit.images.clear()
        visit.answer.set_result(None)
