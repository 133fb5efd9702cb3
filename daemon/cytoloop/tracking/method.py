"""Where a tracking method plugs in: it supplies a `Tracker` for each stream."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple, Protocol

import numpy as np

from cytoloop_client.messages import Cell, Event, Flaw


class Box(NamedTuple):
    """A centre and a size, in pixels."""

    x: float
    y: float
    width: float
    height: float


class Scene(Protocol):
    """One frame, and how it relates to the one before."""

    image: np.ndarray  # 2-D, of any real type; floats may hold NaN
    elapsed: float  # in usual frame intervals
    shift: complex  # how far the whole field moved: x + iy, in pixels
    flaw: Flaw | None  # a flawed frame must teach nothing, and leave no cell `tracking`
    diameter: float | None  # the size of the cells to find unaided, if that is wanted

    def look_again(self) -> bool:
        """Check a frame that was only glanced at. True if that changed `shift` or `flaw`."""


class Outcome(NamedTuple):
    """What happened on a frame. Of two daughters, the first takes her mother's label."""

    events: list[Event]
    untracked: int = 0
    cells_show: bool = True  # on a flawed frame: well enough to track, should the flaw last


class Tracker(Protocol):
    """The cells of one stream. Labels, stage positions and intensities are not its job."""

    def step(self, scene: Scene) -> Outcome:
        """Follow every cell into a new frame."""

    def cells(self) -> list[Cell]:
        """Every current cell, rounded for publication and without its label."""

    def start(self, image: np.ndarray, boxes: Mapping[int, Box]) -> None:
        """Follow these boxes of the newest frame. An id in use moves, and keeps its parent."""

    def put(self, cells: Sequence[Cell]) -> None:
        """Take up cells as published, to be fitted on the next frame. An id in use starts over."""

    def pin(self, cells: Collection[int], pinned: bool) -> None:
        """Say whether the user cares for these very cells, as for those that `start` was given."""

    def drop(self, cells: Collection[int]) -> None: ...

    def patches(self, cell: int) -> list[tuple[np.ndarray, float]]:
        """The cell's queue as 8-bit pictures with their confidences, newest first."""

    def checkpoint(self) -> dict[str, np.ndarray]:
        """Copies of whatever is worth keeping over a restart."""

    def restore(self, cells: Sequence[Cell], checkpoint: Mapping[str, np.ndarray]) -> None:
        """Carry on with exactly these cells. Models that the checkpoint lacks are fitted anew."""


# Makes a stream's tracker, given the source of ids for the cells that it finds by itself.
Method = Callable[[Callable[[], int]], Tracker]
