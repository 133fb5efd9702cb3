"""What an acquisition's events ask for, whichever engine they are written for."""

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

Event = TypeVar("Event")


@dataclass(frozen=True)
class Shot:
    """One event. The first five fields tell it from any other of the same acquisition."""

    stream: str  # its stage position
    time_point: int | None
    channel: str = ""
    slice: Hashable = None
    channel_index: int | None = None  # one preset may be taken twice
    x: float | None = field(default=None, compare=False)
    y: float | None = field(default=None, compare=False)
    z: float | None = field(default=None, compare=False)
    exposure: float | None = field(default=None, compare=False)  # milliseconds
    start: float | None = field(default=None, compare=False)  # seconds into the acquisition
    is_image: bool = field(default=True, compare=False)
    is_autofocus: bool = field(default=False, compare=False)

    @property
    def is_aside(self) -> bool:
        """Whether it is of no visit at all, like a move to a dispenser."""
        return not self.is_image and self.time_point is None

    @property
    def is_whole_visit(self) -> bool:
        """Whether nothing suggests that other channels or slices belong with it."""
        return not self.channel and self.slice is None and self.channel_index is None


class EventFormat(Protocol[Event]):
    """Reads and copies the events of one acquisition engine."""

    def read(self, event: Event) -> Shot: ...

    def renumber(self, event: Event, time_point: int, *, at_once: bool) -> Event:
        """A copy for another time point; `at_once` drops its start time."""

    def in_channel(self, event: Event, name: str, exposure: float | None, index: int) -> Event:
        """A copy in another preset of the same group. Raises if the core has no such preset."""

    def relocate(self, event: Event, other: Event) -> Event:
        """A copy at the other's stage position, and at its z unless it has its own."""


def count_images(events: Iterable[Event], form: EventFormat[Event]) -> int:
    return sum(form.read(event).is_image for event in events)


def split_visits(events: Iterable[Event], form: EventFormat[Event]) -> Iterator[list[Event]]:
    """Runs of events at one position and time point. An image asked for again starts a new run."""
    run: list[Event] = []
    images: set[Shot] = set()
    place = None
    for event in events:
        shot = form.read(event)
        is_again = shot.is_image and shot in images
        if run and (is_again or place != (shot.stream, shot.time_point)):
            yield run
            run, images = [], set()
        run.append(event)
        place = shot.stream, shot.time_point
        if shot.is_image:
            images.add(shot)
    if run:
        yield run
