"""What is known of each cell, as columns."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cytoloop.tracking import queue
from cytoloop.tracking.default.maps import FEATURES, PICTURE_SIDE, TAPS, Spots
from cytoloop_client.messages import Event, EventKind

PARTICLES = 12
TRAIL = 4
SAMPLE = TAPS * FEATURES
FIRST_SPREAD = 0.2
FIRST_LIKENESS = 0.9
RECENCY = 0.5
EVEN_HEAT = 0.3  # a peak of this height is no evidence either way
ESTABLISHED = 10  # the standing of a cell that is surely its own

_WEAK = 0.75
_HALVES = np.full(2, 0.5, np.float32)


@dataclass
class Tracks:
    """A row for each cell. Those with id 0 are hidden: newcomers on trial, and the unmarked
    neighbours of marked cells, which are tracked so that they hold their own places.
    """

    cell: np.ndarray
    parent: np.ndarray
    pinned: np.ndarray  # marked by the user
    position: np.ndarray
    size: np.ndarray  # log width and log height
    trail: np.ndarray  # the position on each of the last frames, newest first
    grown_size: np.ndarray  # the mean of `size`, slow to change, and only while it looks well

    particles: np.ndarray  # where it may have been when last seen
    velocities: np.ndarray  # of each particle
    persistence: np.ndarray  # the share of its velocity that it usually keeps
    spread: np.ndarray  # the usual error of a prediction one frame ahead

    head: np.ndarray  # zero until it is first fitted
    latest: np.ndarray  # its sample when last seen
    likeness: np.ndarray  # the head's usual response to its cell
    updated: np.ndarray  # the head was fitted on this frame
    pictures: np.ndarray  # of the samples in its queue

    blind: np.ndarray  # a marked thing that the trunk does not take for a cell
    height: np.ndarray  # of its peak on this frame, or 0
    heat: np.ndarray  # its peak's usual height, counting 0 for none
    dividing: np.ndarray  # the recent probability of mitosis
    rounded: np.ndarray  # the same with a longer memory, which reaches back from daughters
    evidence: np.ndarray  # that it is a cell at all: its peaks' heights over EVEN_HEAT, summed
    doubt: np.ndarray  # left by recent choices between peaks
    confidence: np.ndarray

    age: np.ndarray  # frames since it was first seen
    standing: np.ndarray  # frames on which it had a peak
    gap: np.ndarray  # time since it was last seen
    peakless: np.ndarray  # frames since it had a peak of its own
    unseen: np.ndarray  # frames since even its head found it
    still: np.ndarray  # frames for which it has looked dead
    leaving: np.ndarray  # it was at the edge of the field when last seen
    dead: np.ndarray

    @classmethod
    def at(cls, spots: Spots, pictures: np.ndarray, spread: float) -> "Tracks":
        """Hidden tracks that begin at these spots."""
        count = len(spots.position)
        ids, counters = np.zeros((2, count), np.int64), np.zeros((5, count), np.int32)
        flags, levels = np.zeros((5, count), bool), np.zeros((3, count), np.float32)
        return cls(
            cell=ids[0],
            parent=ids[1],
            pinned=flags[0],
            position=spots.position,
            size=spots.size,
            trail=spots.position[:, None].repeat(TRAIL, 1),
            grown_size=spots.size @ _HALVES,
            particles=spots.position[:, None].repeat(PARTICLES, 1),
            velocities=np.zeros((count, PARTICLES), complex),
            persistence=levels[0] + 0.5,
            spread=levels[0] + spread,
            head=spots.sample,
            latest=spots.sample.copy(),
            likeness=levels[0] + FIRST_LIKENESS,
            updated=flags[1],
            pictures=pictures[:, None].repeat(queue.LENGTH, 1),
            blind=flags[3],
            height=spots.heat.copy(),
            heat=spots.heat.copy(),
            dividing=spots.dividing,
            rounded=spots.dividing.copy(),
            evidence=spots.heat - EVEN_HEAT,
            doubt=levels[1],
            confidence=1 - (1 - spots.heat) ** 2,
            age=counters[0],
            standing=counters[4],
            gap=levels[2],
            peakless=counters[1],
            unseen=counters[2],
            still=counters[3],
            leaving=flags[4],
            dead=flags[2],
        )

    @classmethod
    def unfitted(cls, boxes: np.ndarray) -> "Tracks":
        """Tracks of which nothing is known but x, y, width and height."""
        count = len(boxes)
        spots = Spots(
            point=np.zeros(count, np.intp),
            position=boxes[:, 0] + 1j * boxes[:, 1],
            size=np.log(boxes[:, 2:], dtype=np.float32),
            heat=np.full(count, 0.5, np.float32),
            dividing=np.zeros(count, np.float32),
            sample=np.zeros((count, SAMPLE), np.float32),
        )
        pictures = np.zeros((count, PICTURE_SIDE, PICTURE_SIDE), np.uint8)
        tracks = cls.at(spots, pictures, FIRST_SPREAD)
        tracks.likeness[:] = 0
        return tracks

    def __len__(self) -> int:
        return len(self.cell)

    @property
    def shown(self) -> int:
        """How many have ids."""
        return int(np.count_nonzero(self.cell))

    @property
    def mean_size(self) -> np.ndarray:
        return self.size @ _HALVES

    @property
    def template(self) -> np.ndarray:
        """What each cell should look like next: as its head has learnt, and as it last did."""
        return self.head + RECENCY * (self.latest - self.head)

    @property
    def weak(self) -> np.ndarray:
        """Which have a peak well below their usual one."""
        return self.height < _WEAK * self.heat

    @property
    def usual_spread(self) -> float:
        """What a newcomer's spread is taken to be, going by the others'."""
        return (1.3 * float(np.add.reduce(self.spread)) + FIRST_SPREAD) / (len(self) + 1)

    def events(self, kind: EventKind, rows: np.ndarray) -> list[Event]:
        return [Event(kind, cell) for cell in self.cell.take(rows).tolist() if cell]

    def adopt(self, ids: Sequence[int], pinned: bool) -> None:
        """Take all these tracks as cells beyond doubt."""
        self.cell[:], self.pinned[:] = ids, pinned
        self.standing[:], self.confidence[:] = ESTABLISHED, 1

    def add(self, others: "Tracks") -> None:
        columns = vars(self)
        for name, column in vars(others).items():
            columns[name] = np.concatenate((columns[name], column))

    def keep(self, rows: np.ndarray) -> None:
        columns = vars(self)
        for name, column in columns.items():
            columns[name] = column.take(rows, 0)

    def magnify(self, factor: float) -> None:
        """Change the unit of length."""
        for lengths in (self.position, self.trail, self.particles, self.velocities, self.spread):
            lengths *= factor
        self.size += math.log(factor)
        self.grown_size += math.log(factor)

    def move(self, step: complex, rows: int | slice = slice(None)) -> None:
        self.position[rows] += step
        self.trail[rows] += step
        self.particles[rows] += step
