"""Which points lie near which, in time linear in their number."""

import numpy as np

_FEW_PAIRS = 4000  # up to here, trying every pair is quicker
_BAND = 2.0


def near_pairs(
    points: np.ndarray, others: np.ndarray, reach: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Indices of each point, ascending, and of the others that lie within its own reach."""
    if len(points) * len(others) <= _FEW_PAIRS:
        first, second = (np.abs(points[:, None] - others) < reach[:, None]).nonzero()
        return first, second
    # Sorted by horizontal band and then by x, the others near a point form a run in each band.
    width = 2 * (np.abs(others.real).max() + np.abs(points.real).max() + reach.max())
    keys = np.floor(others.imag / _BAND) * width + others.real
    order = keys.argsort()
    keys = keys[order]
    top, bottom = (np.floor((points.imag + side * reach) / _BAND).astype(int) for side in (-1, 1))
    owners, bands = _expand(top, bottom + 1)
    middles, reaches = bands * width + points.real[owners], reach[owners]
    runs, ranks = _expand(
        keys.searchsorted(middles - reaches), keys.searchsorted(middles + reaches)
    )
    first, second = owners[runs], order[ranks]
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


def _expand(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every integer in each range, after the index of its range."""
    counts = stops - starts
    owners = np.arange(len(counts)).repeat(counts)
    return owners, np.arange(len(owners)) + (stops - counts.cumsum())[owners]
