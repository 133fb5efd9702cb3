"""Pixels to save as a movie, and what is read back."""

import numpy as np


def noise(*shape, dtype=np.uint16):
    return np.random.default_rng(0).integers(0, 250, shape).astype(dtype)


def pixels_of(movie):
    return np.array([pixels for pixels, _ in movie])


def headers_of(movie):
    return [header for _, header in movie]
