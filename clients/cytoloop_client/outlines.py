"""From cells' outlines to the pixels that they cover."""

from collections.abc import Iterable, Sequence

import numpy as np

Outline = Sequence[Sequence[float]]  # a polygon's [x, y] corners


def covered_pixels(
    outlines: Sequence[Outline], shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """The pixels whose centres lie inside each outline, by the even-odd rule.

    Returns each pixel's outline, as an index in ascending order, and its flat index in `shape`.
    """
    if not outlines:
        return np.empty(0, np.intp), np.empty(0, np.intp)
    height, width = shape
    counts = np.array([len(outline) for outline in outlines])
    x, y = np.concatenate(outlines, dtype=float).T
    following = np.arange(1, len(x) + 1)
    following[counts.cumsum() - 1] -= counts
    row_below = np.ceil(y).clip(0, height).astype(np.intp)
    sides, rows = _ranges(*np.sort([row_below, row_below[following]], 0))
    ends = following[sides]
    crossings = x[sides] + (rows - y[sides]) * (x[ends] - x[sides]) / (y[ends] - y[sides])
    owners = np.arange(len(counts)).repeat(counts)[sides]
    # Sorted along each row of each outline, crossings alternate between entering and leaving.
    keys = (owners * height + rows) * (width + 1) + np.ceil(crossings).clip(0, width).astype(int)
    lines, columns = np.divmod(np.sort(keys), width + 1)
    owners, rows = np.divmod(lines[::2], height)
    runs, pixels = _ranges(rows * width + columns[::2], rows * width + columns[1::2])
    return owners[runs], pixels


def label_image(
    outlines: Sequence[Outline], ids: Iterable[int], shape: tuple[int, ...]
) -> np.ndarray:
    """An image with each outline's id on its pixels, and 0 elsewhere. Later ones lie on top."""
    owners, pixels = covered_pixels(outlines, shape)
    labels = np.zeros(shape, np.uint32)
    labels.put(pixels, np.fromiter(ids, np.uint32)[owners])
    return labels


def _ranges(starts: np.ndarray, stops: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Every integer in each range, after the index of its range."""
    counts = stops - starts
    owners = np.arange(len(counts)).repeat(counts)
    return owners, np.arange(len(owners)) + (stops - counts.cumsum())[owners]
