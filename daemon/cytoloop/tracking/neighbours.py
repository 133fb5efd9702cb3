"""Which points lie near which, in time linear in their number."""

import numpy as np

from cytoloop_client.outlines import ranges

_FEW_PAIRS = 4000  # up to here, trying every pair is quicker


def near_pairs(
    points: np.ndarray, others: np.ndarray, reach: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Indices of each point, ascending, and of the others that lie within its own reach."""
    if len(points) * len(others) <= _FEW_PAIRS:
        first, second = (np.abs(points[:, None] - others) < reach[:, None]).nonzero()
        return first, second
    # Sorted by horizontal band and then by x, the others near a point form a run in each band.
    points, others, band = points.astype(complex), others.astype(complex), float(reach.mean())
    width = 2 * (np.abs(others.real).max() + np.abs(points.real).max() + reach.max())
    keys = np.floor(others.imag / band) * width + others.real
    order = keys.argsort()
    keys = keys[order]
    top, bottom = (np.floor((points.imag + side * reach) / band).astype(int) for side in (-1, 1))
    owners, bands = np.arange(len(points)).repeat(bottom + 1 - top), ranges(top, bottom + 1)
    middles, reaches = bands * width + points.real[owners], reach[owners]
    starts, stops = keys.searchsorted(middles - reaches), keys.searchsorted(middles + reaches)
    first, second = owners.repeat(stops - starts), order[ranges(starts, stops)]
    near = np.abs(points[first] - others[second]) < reach[first]
    return first[near], second[near]


def best_pairs(first: np.ndarray, second: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Indices of the pairs that a greedy one-to-one choice makes, in order of `first`."""
    chosen: dict[int, int] = {}
    taken = set()
    order = (-scores).argsort()
    for pair, i, j in zip(
        order.tolist(), first[order].tolist(), second[order].tolist(), strict=True
    ):
        if i not in chosen and j not in taken:
            chosen[i] = pair
            taken.add(j)
    return np.array(sorted(chosen.values()), np.intp)
