"""What is known of each cell, as columns."""

from dataclasses import dataclass

import numpy as np

from cytoloop.tracking import queue
from cytoloop.tracking.default.maps import FEATURES, PICTURE_SIDE, TAPS, Spots

PARTICLES = 12
TRAIL = 4
SAMPLE = TAPS * FEATURES
FIRST_SPREAD = 0.2
FIRST_LIKENESS = 0.8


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
    grown_size: np.ndarray  # the mean of `size`, and slow to change

    particles: np.ndarray  # where it may have been when last seen
    velocities: np.ndarray  # of each particle
    spread: np.ndarray  # the usual error of a prediction one frame ahead

    head: np.ndarray  # zero until it is first fitted
    likeness: np.ndarray  # the head's usual response to its cell
    updated: np.ndarray  # the head was fitted on this frame
    pictures: np.ndarray  # of the samples in its queue

    heat: np.ndarray  # its peak's usual height, counting 0 for none
    dividing: np.ndarray  # the recent probability of mitosis
    evidence: np.ndarray  # that it is a cell at all, summed over its frames
    doubt: np.ndarray  # left by recent choices between peaks
    confidence: np.ndarray

    age: np.ndarray  # frames since it was first seen
    gap: np.ndarray  # time since it was last seen
    peakless: np.ndarray  # frames since it had a peak of its own
    unseen: np.ndarray  # frames since even its head found it
    still: np.ndarray  # frames for which it has looked dead
    dead: np.ndarray

    @classmethod
    def at(cls, spots: Spots, pictures: np.ndarray, spread: float) -> "Tracks":
        """Hidden tracks that begin at these spots."""
        count = len(spots.position)
        ids, counters = np.zeros((2, count), np.int64), np.zeros((4, count), np.int32)
        flags, levels = np.zeros((3, count), bool), np.zeros((4, count), np.float32)
        return cls(
            cell=ids[0],
            parent=ids[1],
            pinned=flags[0],
            position=spots.position,
            size=spots.size,
            trail=spots.position[:, None].repeat(TRAIL, 1),
            grown_size=spots.size.sum(1) / 2,
            particles=spots.position[:, None].repeat(PARTICLES, 1),
            velocities=np.zeros((count, PARTICLES), complex),
            spread=levels[0] + spread,
            head=spots.sample,
            likeness=levels[0] + FIRST_LIKENESS,
            updated=flags[1],
            pictures=pictures[:, None].repeat(queue.LENGTH, 1),
            heat=spots.heat,
            dividing=spots.dividing,
            evidence=levels[1],
            doubt=levels[2],
            confidence=spots.heat.copy(),
            age=counters[0],
            gap=levels[3],
            peakless=counters[1],
            unseen=counters[2],
            still=counters[3],
            dead=flags[2],
        )

    @classmethod
    def unfitted(cls, position: np.ndarray, size: np.ndarray) -> "Tracks":
        """Tracks of which nothing is known but their boxes."""
        count = len(position)
        heat, dividing = np.full(count, 0.5, np.float32), np.zeros(count, np.float32)
        spots = Spots(heat, position, size, heat, dividing, np.zeros((count, SAMPLE), np.float32))
        return cls.at(spots, np.zeros((count, PICTURE_SIDE, PICTURE_SIDE), np.uint8), FIRST_SPREAD)

    def __len__(self) -> int:
        return len(self.cell)

    def add(self, others: "Tracks") -> None:
        columns = vars(self)
        for name, column in vars(others).items():
            columns[name] = np.concatenate((columns[name], column))

    def keep(self, rows: np.ndarray) -> None:
        columns = vars(self)
        for name, column in columns.items():
            columns[name] = column.take(rows, 0)

    def move(self, shift: complex) -> None:
        """Go along with the whole field."""
        self.position += shift
        self.trail += shift
        self.particles += shift
