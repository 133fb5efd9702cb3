"""Polygons, and the shapes that they have. Corners are x + iy, in pixels."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cytoloop.tracking.arithmetic import length, square
from cytoloop.tracking.compiled import compiled, helper
from cytoloop.tracking.table import Column, Corners, Indices, Table


class Shapes(Table):
    """Rounded for publication."""

    x = Column(np.float64)  # of the centroid
    y = Column(np.float64)
    width = Column(np.float64)  # of the box
    height = Column(np.float64)
    area = Column(np.float64)
    major_axis = Column(np.float64)  # of the ellipse with the same second moments
    minor_axis = Column(np.float64)
    orientation = Column(np.float64)  # of the major axis, in degrees


class Polygons(NamedTuple):
    corners: Corners  # of one after another
    starts: Indices  # where each begins, and where the last one ends

    def outlines(self) -> list[list[tuple[float, float]]]:
        """Each one's (x, y) corners. As lists, they would keep the garbage collector busy."""
        corners = list(zip(self.corners.real.tolist(), self.corners.imag.tolist(), strict=True))
        return [corners[start:stop] for start, stop in pairwise(self.starts.tolist())]

    def shapes(self) -> Shapes:
        _measure(shapes := Shapes(len(self.starts) - 1), *self)
        return shapes


@helper
def signed_area(polygon: Corners) -> float:
    """Positive if it runs clockwise on the screen."""
    doubled = 0.0
    for corner in range(2, len(polygon)):
        z, w = polygon[corner - 1] - polygon[0], polygon[corner] - polygon[0]
        doubled += (z.conjugate() * w).imag
    return doubled / 2


@compiled
def _measure(shapes: Shapes, corners: Corners, starts: Indices) -> None:
    """By the shoelace formulas for the means of z, z^2 and |z|^2."""
    for index, shape in enumerate(shapes):
        polygon = corners[starts[index] : starts[index + 1]]
        middle, squares, power = 0j, 0j, 0.0
        left, right, top, bottom = 0.0, 0.0, 0.0, 0.0
        for corner in range(1, len(polygon)):
            z, w = polygon[corner - 1] - polygon[0], polygon[corner] - polygon[0]
            product = z.conjugate() * w
            middle += product.imag * (z + w)
            squares += product.imag * (z * z + z * w + w * w)
            power += product.imag * (square(z) + product.real + square(w))
            left, right = min(left, w.real), max(right, w.real)
            top, bottom = min(top, w.imag), max(bottom, w.imag)
        area = signed_area(polygon) + 1e-9
        middle /= 6 * area
        excess, total = squares / (12 * area) - middle**2, power / (12 * area) - square(middle)
        centre = polygon[0] + middle
        shape.x, shape.y = _rounded(centre.real, 100), _rounded(centre.imag, 100)
        shape.width, shape.height = _rounded(right - left, 10), _rounded(bottom - top, 10)
        shape.area = _rounded(abs(area), 10)
        shape.major_axis = _rounded(np.sqrt(8 * max(total + length(excess), 0)), 100)
        shape.minor_axis = _rounded(np.sqrt(8 * max(total - length(excess), 0)), 100)
        shape.orientation = _rounded(np.arctan2(excess.imag, excess.real) * 90 / np.pi, 10)


@helper
def _rounded(value: float, parts: int) -> float:
    return np.rint(value * parts) / parts
