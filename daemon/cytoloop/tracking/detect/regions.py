"""Which grid points belong to which cell."""

from typing import NamedTuple

import numpy as np

from cytoloop.tracking.detect.fragments import Fragments, Merges
from cytoloop.tracking.detect.maps import CENTRED, PROBABILITY, Maps
from cytoloop.tracking.detect.windows import Grid
from cytoloop.tracking.parameters import FAINTEST_COVER, FAINTEST_PEAK, SMALLEST_REGION
from cytoloop.tracking.scorers import Scorer
from cytoloop_models import layout

_LEAST_COVER = int(PROBABILITY.searchsorted(FAINTEST_COVER))
_LEAST_HEAT = int(PROBABILITY.searchsorted(FAINTEST_PEAK))
_STEPS = np.rint(CENTRED * layout.OUTPUT_STEPS[layout.OFFSET.start] / layout.STRIDE).astype(np.intp)
_NEIGHBOURS = np.indices((3, 3)).reshape(2, -1).T - 1
_DOUBLINGS = 3  # a point climbs up to 2^3 steps


class Regions(NamedTuple):
    """Cells as sets of grid points."""

    grid: Grid
    labels: np.ndarray  # flat, for each grid point: its region, counting from 1, or 0
    cover: np.ndarray | None  # the trunk's foreground bytes; None if each point is all in or out
    points: np.ndarray  # those of region 1, then those of region 2, and so on
    starts: np.ndarray  # where each region begins in `points`, and where the last one ends
    merges: Merges | None = None  # of each region

    @classmethod
    def of(
        cls, grid: Grid, points: np.ndarray, owners: np.ndarray, cover: np.ndarray | None
    ) -> "Regions":
        """`owners` number the points' regions from 0, with none left out."""
        labels = np.zeros(grid.shape[0] * grid.shape[1], np.int32)
        labels[points] = owners + 1
        counts = np.bincount(owners)
        narrow = owners.astype(np.uint16) if len(counts) < 2**16 else owners  # sorted by radix
        starts = np.concatenate(([0], counts.cumsum()))
        return cls(grid, labels, cover, points.take(narrow.argsort(kind="stable")), starts)

    def own_points(self, index: int) -> np.ndarray:
        return self.points[self.starts[index] : self.starts[index + 1]]

    def united(self, labels: np.ndarray) -> tuple["Regions", np.ndarray]:
        """With region n + 1 made part of `labels[n]`; and each old label's new one."""
        (points,) = self.labels.nonzero()
        owners = labels.take(self.labels.take(points) - 1)
        renumbered = (np.bincount(owners, minlength=len(labels) + 1) > 0).cumsum()
        united = Regions.of(self.grid, points, renumbered.take(owners) - 1, self.cover)
        return united, renumbered


def check_labels(labels: np.ndarray, shape: tuple[int, ...]) -> None:
    if labels.shape != shape:
        raise ValueError(f"the labels have shape {labels.shape}, but the frame has {shape}")
    if labels.dtype.kind not in "bui" and (labels.dtype.kind != "f" or not (labels % 1 == 0).all()):
        raise ValueError(
            "labels must be whole numbers: 0 for the background, and one for each cell"
        )


def from_labels(labels: np.ndarray) -> Regions:
    """Another program's label image, numbered in any way."""
    padded = np.pad(labels, 1).ravel()
    (points,) = padded.nonzero()
    grid = Grid([-1 - 1j], [complex(labels.shape[1] + 2, labels.shape[0] + 2)], 1.0)
    values = padded.take(points)
    runs = np.concatenate(([True], values[1:] != values[:-1]))[: len(values)]
    owners = np.unique(values[runs], return_inverse=True)[1][runs.cumsum() - 1]
    return Regions.of(grid, points, owners, None)


def from_maps(maps: Maps, merge: Scorer) -> Regions:
    """Each foreground point follows its offset, and climbs the heat from there to a summit.

    The points of one summit are a fragment. Touching fragments merge if the scorer says so,
    which makes one cell of the several summits along a long one.
    """
    cover, columns = maps.plane(layout.FOREGROUND), maps.grid.shape[1]
    (points,) = (cover >= _LEAST_COVER).nonzero()
    if not len(points):
        return Regions.of(maps.grid, points, points, cover)
    values = maps.values.take(points, 0)
    heat, rank = np.zeros(len(cover), np.uint8), np.full(len(cover), -1, np.int32)
    heat[points], rank[points] = np.maximum(values[:, layout.HEAT], 1), np.arange(len(points))

    around = _NEIGHBOURS @ (columns, 1)
    uphill = rank.take(points + around.take(heat.take(points + around[:, None]).argmax(0)))
    x, y = values[:, layout.OFFSET].T
    aims = rank.take(points + _STEPS.take(x) + _STEPS.take(y) * columns, mode="clip")
    for _ in range(_DOUBLINGS):
        uphill = uphill.take(uphill)
    summits = np.where(aims < 0, uphill, uphill.take(aims))
    is_summit = np.zeros(len(points), bool)
    is_summit[summits] = True
    fragments, (summits,) = (is_summit.cumsum() - 1).take(summits), is_summit.nonzero()

    heights = values[:, layout.HEAT].take(summits)
    merges = Merges.none(1)
    if len(summits) > 1:
        merges = Fragments(points, values, fragments, summits, rank, columns).merged(merge, maps)
    # Cells too small or too faint for any track to take are left out.
    owners, kept = merges.cells.take(fragments), np.zeros(len(summits), bool)
    kept[merges.cells[heights >= _LEAST_HEAT]] = True
    kept &= np.bincount(owners, minlength=len(kept)) >= SMALLEST_REGION
    inside = kept.take(owners)
    regions = Regions.of(maps.grid, points[inside], (kept.cumsum() - 1).take(owners[inside]), cover)
    return regions._replace(merges=Merges(*[column[kept] for column in merges]))
