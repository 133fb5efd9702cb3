"""Where the trunk's grid points lie in a frame. Places are x + iy, in the frame's pixels."""

from collections.abc import Sequence

import numpy as np

from cytoloop.tracking.compiled import compiled, helper
from cytoloop.tracking.table import Column, Floats, Indices, Places, Row, Table


class Grid(Table):
    """A row for each window. They are stacked one below another, and their points numbered.

    A window's outermost points hold no cell, so every other point has all its neighbours.
    """

    origin = Column(np.complex128)  # the place of its first point
    width = Column(np.int64)  # in points
    height = Column(np.int64)
    first = Column(np.int64)  # the number of its first point
    # The same for all
    stride = Column(np.int64)  # points in a row of the stack
    step = Column(np.float64)  # pixels from one point to the next

    @classmethod
    def of(cls, windows: Sequence[tuple[complex, int, int]], step: float) -> "Grid":
        """From each window's origin, width and height."""
        grid, stride, first = cls(len(windows)), max([window[1] for window in windows]), 0
        for index, window in enumerate(windows):
            grid[index] = *window, first, stride, step
            first += window[2] * stride
        return grid


@compiled
def depths(grid: Grid, places: Places, zoom: float, offset: complex) -> Floats:
    """How far within a window each place lies: negative if in none.

    The places are those of a later frame, in which the grid's z lies at `zoom * z + offset`.
    """
    found = np.full(len(places), np.float32(-1))
    for index in range(len(places) if len(grid) else 0):
        place = (places[index] - offset) / zoom
        found[index] = depth_in(grid[window_at(grid, place)], place)
    return found


@compiled
def nearest_points(grid: Grid, places: Places) -> Indices:
    found = np.empty(len(places), np.intp)
    for index, place in enumerate(places):
        found[index] = point_at(grid[window_at(grid, place)], place)
    return found


@compiled
def places_of(grid: Grid, points: Indices) -> Places:
    found = np.empty(len(points), np.complex64)
    for index, point in enumerate(points):
        found[index] = place_of(grid[window_with(grid, point)], point)
    return found


@helper
def window_at(grid: Grid, place: complex) -> int:
    """The one that the place lies deepest within."""
    best = 0
    for index in range(1, len(grid)):
        if depth_in(grid[index], place) > depth_in(grid[best], place):
            best = index
    return best


@helper
def window_with(grid: Grid, point: int) -> int:
    index = len(grid) - 1
    while grid[index].first > point:
        index -= 1
    return index


@helper
def depth_in(window: Row, place: complex) -> float:
    off = place - window.origin
    right, bottom = (window.width - 1) * window.step, (window.height - 1) * window.step
    return min(off.real, off.imag, right - off.real, bottom - off.imag)


@helper
def point_at(window: Row, place: complex) -> int:
    """The nearest point, which is an outermost one for a place beyond the window."""
    off = place - window.origin
    column = min(max(int(off.real / window.step + 0.5), 0), window.width - 1)
    row = min(max(int(off.imag / window.step + 0.5), 0), window.height - 1)
    return window.first + row * window.stride + column


@helper
def place_of(window: Row, point: int) -> complex:
    row, column = divmod(point - window.first, window.stride)
    return window.origin + complex(column * window.step, row * window.step)
