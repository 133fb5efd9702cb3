"""Smooth random patterns that can be read at any place, so that they move with what bears them."""

from functools import cache

import cv2
import numpy as np

from cytoloop_models.simulator.view import Floats

SIDE = 512
FINE, COARSE = 1.0, 3.0  # the patterns' feature sizes, in their own pixels


def blur(image: Floats, sigma: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(image, (0, 0), sigma), np.float32)


@cache
def _patterns() -> Floats:
    rng = np.random.default_rng(0)
    layers = [
        blur(rng.standard_normal((SIDE, SIDE), np.float32), sigma)
        for sigma in (FINE, FINE, COARSE, COARSE)
    ]
    return np.dstack([layer / layer.std() for layer in layers])


def read_patterns(x: Floats, y: Floats) -> list[Floats]:
    """Two fine patterns and two coarse ones, each of unit variance, at the given places."""
    values = cv2.remap(_patterns(), x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return [np.asarray(layer, np.float32) for layer in cv2.split(values)]


def read_backdrop(view_to_pattern: Floats, shape: tuple[int, int]) -> Floats:
    """One coarse pattern over a whole view, given the affine map from its pixels."""
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    values = cv2.warpAffine(
        _backdrop(), view_to_pattern, shape[::-1], flags=flags, borderMode=cv2.BORDER_REFLECT
    )
    return np.asarray(values, np.float32)


@cache
def _backdrop() -> Floats:
    return _patterns()[..., 2] + 0.3 * _patterns()[..., 0]
