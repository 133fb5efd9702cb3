"""Showing pixels of any number type on a screen."""

import numpy as np


def stretch(pixels: np.ndarray, black: float, white: float) -> np.ndarray:
    """Spread the values between two levels over a byte's range. NaN is black."""
    with np.errstate(all="ignore"):
        grey = (pixels.astype(np.float32) - black) * (255 / (white - black or 1.0))
    np.fmin(np.fmax(grey, 0, out=grey), 255, out=grey)  # unlike clip, these remove NaN
    return grey.astype(np.uint8)
