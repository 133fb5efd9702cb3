"""What the lineage stage knows of each track."""

import numpy as np

from cytoloop.tracking.link.linker import Links
from cytoloop.tracking.parameters import BODY_POINTS
from cytoloop.tracking.table import Column, Table
from cytoloop_client.messages import Event, EventKind

TRAIL = 6  # frames

_GROWTH_RATE, _USUAL_RATE, _RUNNING_RATE = 0.12, 0.04, 0.6
_ROUNDED_MEMORY = 0.85


class Lives(Table):
    """A track with id 0 is hidden: a newcomer on trial, remains, a cell that the user dropped,
    or an unmarked neighbour, which is tracked so that no other takes its place.
    """

    cell = Column(np.int64)
    parent = Column(np.int64)
    pinned = Column(bool)  # the user cares for this very cell
    kept = Column(bool)  # it stays when finding is turned off
    dropped = Column(bool)
    dead = Column(bool)
    lost = Column(bool)  # as last announced
    leaving = Column(bool)  # it was at the edge of the field when last seen
    in_mitosis = Column(bool)

    mitosis = Column()  # its probability
    seeming = Column()  # the trunk's probability of mitosis, as a running mean
    rounded = Column()  # the highest of that lately, which reaches back from the daughters
    deadness = Column()  # the trunk's probability, as a running mean
    dying = Column()  # intervals for which it has looked dead
    grown_size = Column()  # a slow mean of its size while alive
    usual_stretch = Column()  # likewise
    usual_brightness = Column()
    birth_size = Column()  # 0 unless its birth was seen
    born_rounded = Column(bool)
    age = Column()  # intervals since its birth or, failing that, since its track began
    confidence = Column(np.float32, TRAIL)

    # On each of the last frames, the present one first
    centres = Column(np.complex64, TRAIL)
    sizes = Column(np.float32, TRAIL)
    stretches = Column(np.complex64, TRAIL)
    bodies = Column(np.complex64, TRAIL, BODY_POINTS)

    def extend(self, links: Links) -> None:
        """Add a row for each track that is new."""
        cells = links.cells.take(np.arange(len(self), len(links.cells)))
        new = Lives(len(cells))
        new.seeming[:], new.deadness[:], new.grown_size[:] = cells.mitosis, cells.dead, cells.size
        new.centres[:], new.sizes[:] = cells.centre[:, None], cells.size[:, None]
        new.stretches[:], new.bodies[:] = cells.stretch[:, None], cells.body[:, None]
        new.usual_stretch[:], new.usual_brightness[:] = np.abs(cells.stretch), cells.brightness
        new.confidence[:] = 1
        self.append(new)

    def record(self, links: Links, elapsed: float) -> None:
        cells = links.cells
        trails = self.centres, self.sizes, self.stretches, self.bodies, self.confidence
        news = cells.centre, cells.size, cells.stretch, cells.body, links.confidence
        for trail, now in zip(trails, news, strict=True):
            trail[:, 1:] = trail[:, :-1]
            trail[:, 0] = now
        self.rounded[:] = np.maximum(_ROUNDED_MEMORY * self.rounded, self.mitosis)
        self.seeming[:] += _RUNNING_RATE * (cells.mitosis - self.seeming)
        self.deadness[:] += _RUNNING_RATE * (cells.dead - self.deadness)
        growth = cells.size - self.grown_size
        rate = _USUAL_RATE * (1 - np.maximum(self.deadness, self.mitosis))
        rate *= (self.dying == 0) & ~self.dead
        self.grown_size[:] += np.maximum(_GROWTH_RATE * growth, rate * growth)
        self.usual_stretch[:] += 2 * rate * (np.abs(cells.stretch) - self.usual_stretch)
        self.usual_brightness[:] += 2 * rate * (cells.brightness - self.usual_brightness)
        self.age[:] += elapsed

    def move(self, zoom: float, offset: complex) -> None:
        self.centres[:] = zoom * self.centres + offset
        if zoom != 1:
            for lengths in (self.sizes, self.bodies, self.grown_size, self.birth_size):
                lengths *= zoom

    def events(self, kind: EventKind, rows: np.ndarray) -> list[Event]:
        """For the tracks with ids among those that a mask or a list of rows picks."""
        return [Event(kind, cell) for cell in self.cell[rows].tolist() if cell]


def in_intervals(limit: tuple[float, float], interval: float | None) -> float:
    """A limit of so many intervals, or of so many seconds if that is sooner."""
    return min(limit[0], limit[1] / interval) if interval else limit[0]
