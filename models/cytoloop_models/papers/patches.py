"""The square patches that both papers' networks look at.

Boxes are rows of (x, y, width, height), with (x, y) the centre.
"""

import cv2
import numpy as np

SIDE = 32
_QUIET = 0.01  # of an image's variance: keeps the noise in an empty patch from being blown up


def cut_patches(
    image: np.ndarray, boxes: np.ndarray, angles: np.ndarray | float = 0.0, margin: int = 0
) -> np.ndarray:
    """Resize each box of a float32 image to `SIDE`, turned by its angle, with a margin round it."""
    side = SIDE + 2 * margin
    across = (np.arange(side, dtype=np.float32) - (side - 1) / 2) / SIDE
    down = across[:, None]
    x, y, width, height = boxes.T.astype(np.float32)[..., None, None]
    turn = np.asarray(angles, np.float32)[..., None, None]
    cos, sin = np.cos(turn), np.sin(turn)
    columns = (x + width * cos * across) - height * sin * down
    rows = (y + width * sin * across) + height * cos * down
    maps = columns.reshape(len(boxes), -1), rows.reshape(len(boxes), -1)
    patches = cv2.remap(image, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return patches.reshape(-1, side, side)


def standardise_image(image: np.ndarray) -> np.ndarray:
    """As float32 of zero mean and, unless the image is flat, unit variance."""
    return ((image - image.mean()) / (image.std() or 1.0)).astype(np.float32, copy=False)


def standardise_patches(patches: np.ndarray) -> np.ndarray:
    """Zero mean and nearly unit variance for each patch of a standardised image."""
    detail = patches - patches.mean((1, 2), keepdims=True)
    variance = np.einsum("nij,nij->n", detail, detail) / detail[0].size
    detail /= np.sqrt(variance + _QUIET)[:, None, None]
    return detail
