"""Points and steps in a plane, as arrays of x and y."""

import math

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Point = tuple[float, float]


def length(vector: Vector) -> float:
    return math.hypot(*vector.tolist())


def shorten(vector: Vector, limit: float) -> Vector:
    """The same direction, and no longer than `limit`."""
    return vector if length(vector) <= limit else vector * (limit / length(vector))


def as_point(vector: Vector) -> Point:
    """Built-in floats, since the Java bridge refuses NumPy's."""
    x, y = vector.tolist()
    return x, y
