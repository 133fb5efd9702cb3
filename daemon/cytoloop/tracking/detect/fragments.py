"""Which touching fragments of the foreground are one cell."""

import heapq
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from cytoloop.tracking.detect.maps import CENTRED, LOGIT, Maps
from cytoloop.tracking.parameters import PLAIN_MERGE
from cytoloop.tracking.scorers import Scorer
from cytoloop_models import layout

_OWN_PEAK = -1.0  # the logit of a fragment's heat, from which it may be a cell by itself
UNATTACHED = -8.0


class Merges(NamedTuple):
    """For each fragment. A split that is wrong can be mended later, and a merge cannot, so one of
    two peaks has to be plain.
    """

    cells: np.ndarray  # the fragment that stands for its cell
    groups: np.ndarray  # the same, by every merge that is likelier than not
    attachments: np.ndarray  # the highest log odds that its cell is one with a neighbour

    @classmethod
    def none(cls, count: int) -> "Merges":
        return cls(np.arange(count), np.arange(count), np.full(count, UNATTACHED, np.float32))


class Fragments(NamedTuple):
    points: np.ndarray  # the foreground's grid points
    values: np.ndarray  # the trunk's bytes at those
    fragments: np.ndarray  # of each of those
    summits: np.ndarray  # of each fragment, as an index into `points`
    rank: np.ndarray  # for each grid point, its index in `points`, or -1
    columns: int

    def merged(self, scorer: Scorer, maps: Maps) -> Merges:
        count, fragments = len(self.summits), self.fragments
        beside = self.rank.take(np.add.outer((1, self.columns), self.points))
        ways, here = ((beside >= 0) & (fragments.take(beside) != fragments)).nonzero()
        if not len(here):
            return Merges.none(count)
        sides = np.array((here, beside[ways, here]))
        ends = fragments.take(sides)
        keys, border = np.unique(np.minimum(*ends) * count + np.maximum(*ends), return_inverse=True)
        pairs = np.array(np.divmod(keys, count))
        heights = LOGIT.take(self.values[:, layout.HEAT].take(self.summits))
        swap = heights.take(pairs[0]) > heights.take(pairs[1])
        pairs = np.where(swap, pairs[::-1], pairs)  # the fainter one first
        subjects = maps.grid, self.points, fragments, pairs
        odds = scorer(features := self._features(sides, border, pairs, heights), *subjects)
        lengths, peaked = np.bincount(border), heights.take(pairs[0]) > _OWN_PEAK
        cells = groups = _join(count, pairs, odds, lengths)
        if (peaked & (odds > 0)).any():
            cells = _join(
                count, pairs, odds - PLAIN_MERGE * peaked * features["dip"].clip(0, 1), lengths
            )
        attachments, ends = Merges.none(count).attachments, cells.take(pairs)
        apart = ends[0] != ends[1]
        np.maximum.at(attachments, ends[:, apart].ravel(), np.tile(odds[apart], 2))
        return Merges(cells, groups, attachments)

    def _features(
        self, sides: np.ndarray, border: np.ndarray, pairs: np.ndarray, heights: np.ndarray
    ) -> dict[str, np.ndarray]:
        """`sides` are the points on either side of each step across a `border`."""
        values, length = self.values.take(sides, 0), np.bincount(border)

        def mean(each_step: np.ndarray) -> np.ndarray:
            return np.bincount(border, each_step) / length

        x, y = (values[0, :, layout.OFFSET].astype(np.float32) - values[1, :, layout.OFFSET]).T
        saddle = np.zeros(len(length), np.uint8)
        np.maximum.at(saddle, border, np.minimum(*values[..., layout.HEAT]))
        summits = self.summits.take(pairs)
        at_summits = self.values.take(summits, 0)
        widths = CENTRED.take(at_summits[..., layout.WIDTH]) * layout.OUTPUT_STEPS[layout.WIDTH]
        rows, columns = np.divmod(self.points.take(summits), self.columns)
        areas = np.log(np.bincount(self.fragments).take(pairs)) - 2 * widths[1]
        apart = np.hypot(rows[0] - rows[1], columns[0] - columns[1])
        fainter, brighter = heights.take(pairs)
        return {
            "contact": mean(np.maximum(*LOGIT.take(values[..., layout.CONTACT]))),
            "cover": mean(np.minimum(*LOGIT.take(values[..., layout.FOREGROUND]))),
            "offset step": np.log1p(mean(np.hypot(x, y))) - widths[1],
            "dip": fainter - LOGIT.take(saddle),
            "fainter peak": fainter,
            "brighter peak": brighter,
            "fainter area": areas[0],
            "brighter area": areas[1],
            "border": np.log(length) - widths[1],
            "distance": np.log1p(apart) - widths[1],
            "width": widths[1],
            "width ratio": widths[0] - widths[1],
        }


def _join(count: int, pairs: np.ndarray, odds: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Join the likeliest two groups, for as long as their whole border speaks for that.

    A border's log odds are the mean of its parts', by length. So one wrong part, or a sliver that
    touches two cells, does not join them.
    """
    owners, eager = np.arange(count), np.zeros(count, bool)
    eager[pairs[:, odds > 0]] = True
    (involved,) = eager[pairs].all(0).nonzero()
    borders: dict[int, dict[int, complex]] = defaultdict(dict)  # length times odds, + i length
    queue = []
    evidence = (lengths * (odds + 1j))[involved].tolist()
    for (one, other), border in zip(pairs.T[involved].tolist(), evidence, strict=True):
        borders[one][other] = borders[other][one] = border
        queue.append((-border.real / border.imag, one, other))
    heapq.heapify(queue)
    joined = []
    while queue and queue[0][0] < 0:
        rank, gone, kept = heapq.heappop(queue)
        if (border := borders[gone].get(kept)) is None or rank != -border.real / border.imag:
            continue
        joined.append((gone, kept))
        for third, part in borders.pop(gone).items():
            del borders[third][gone]
            if third != kept:
                border = borders[kept][third] = borders[third][kept] = part + borders[kept].get(
                    third, 0
                )
                heapq.heappush(queue, (-border.real / border.imag, third, kept))
    for gone, kept in reversed(joined):
        owners[gone] = owners[kept]
    return owners
