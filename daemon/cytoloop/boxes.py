"""Geometry of boxes, given along the last axis as (x, y, width, height) with (x, y) the centre."""

import numpy as np


def overlaps(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Intersection over union."""
    size, other = first[..., 2:], second[..., 2:]
    reach = (size + other) / 2 - np.abs(first[..., :2] - second[..., :2])
    shared = reach.clip(0, np.minimum(size, other)).prod(-1)
    return shared / (size.prod(-1) + other.prod(-1) - shared)
