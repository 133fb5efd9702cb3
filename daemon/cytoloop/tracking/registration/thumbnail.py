"""A small picture of a whole frame's structure."""

import math
from functools import cached_property

import cv2
import numpy as np

from cytoloop_models.normalise import as_finite_floats

_CELL = 5  # pixels across a cell, where the frame's size allows
_SHORTEST_SIDE = 48
_NOISE_PEAK = 6.5  # standard deviations


class Thumbnail:
    """A frame of `shape`, binned. `cell` is a cell's size in the thumbnail's pixels.

    Attributes:
        level: The mean brightness.
        detail: Structure about as large as a cell, with a mean of zero.
        contrast: Its standard deviation, in the frame's units.
        peak: Its greatest magnitude, likewise.
    """

    def __init__(
        self, small: np.ndarray, shape: tuple[int, ...], binning: int, cell_size: float
    ) -> None:
        self.small, self.shape, self.binning = small, shape, binning
        self.cell_size, self.cell = cell_size, max(cell_size / binning, 2.0)
        self.level, spread = (each.item() for each in cv2.meanStdDev(small))
        if small.itemsize > 4:  # the squares in that lose a small spread on a high level
            spread = float(small.std())
        self._unit = spread * (spread > 10 * float(np.finfo(small.dtype).eps) * abs(self.level))
        gain = self._unit and 1 / self._unit
        self._centred = cv2.addWeighted(small, gain, small, 0, -gain * self.level, dtype=cv2.CV_32F)
        smooth, wide = cv2.GaussianBlur(self._centred, (5, 5), 1), 2 * round(self.cell * 0.75) + 1
        self.detail = smooth - cv2.blur(smooth, (wide, wide))
        self.contrast = cv2.norm(self.detail) / math.sqrt(small.size) * self._unit
        self.peak = cv2.norm(self.detail, cv2.NORM_INF) * self._unit

    @classmethod
    def of(
        cls, image: np.ndarray, cell_size: float, binning: int, quick: bool = False
    ) -> "Thumbnail":
        """A pixel is the mean of about 3x3 of the frame's, or of 2x2 if `quick`."""
        direct = quick and image.dtype in (np.uint8, np.uint16)
        stride = 1 if direct else max(binning // (2 if quick else 3), 1)
        side = binning // stride
        rows, columns = (max(length // (side * stride), 1) for length in image.shape)
        some = image[: rows * side * stride : stride, : columns * side * stride : stride]
        small: np.ndarray
        if direct:
            small = cv2.resize(some, (columns, rows)).astype(np.float32)
        else:
            some = as_finite_floats(some, np.float32 if image.itemsize <= 2 else np.float64)
            small = cv2.resize(some, (columns, rows), interpolation=cv2.INTER_AREA)
        return cls(small, image.shape, side * stride, cell_size)

    def redrawn(self, like: "Thumbnail", zoom: float) -> "Thumbnail":
        """As it would look with the other's frame and binning, magnified about the centre."""
        step = like.binning / (zoom * self.binning)
        y, x = (
            (own / 2 - (theirs - like.binning) / (2 * zoom)) / self.binning - 0.5
            for own, theirs in zip(self.shape, like.shape, strict=True)
        )
        small = cv2.warpAffine(
            cv2.GaussianBlur(self.small, (0, 0), 0.4 * step) if step > 1.2 else self.small,
            np.array(((step, 0, x), (0, step, y))),
            like.small.shape[::-1],
            flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
            borderMode=cv2.BORDER_REPLICATE,
        )
        return Thumbnail(small, like.shape, like.binning, like.cell_size)

    @cached_property
    def sharpness(self) -> float | None:
        """Fine structure over coarser, from 0.06 for a smear to 1; None if noise drowns both.

        With E(k) the mean square of second differences k pixels apart, it is
        (E(2) - E(1)) / (E(4) - E(1)). White noise adds the same to each, and so cancels.
        """
        near, middle, far = self._curvatures
        return (middle - near) / (far - near) if far - near > 0.3 * near else None

    @property
    def fineness(self) -> float:
        """The strength of the fine structure, the root of E(2) - E(1), in the frame's units."""
        near, middle, _ = self._curvatures
        return math.sqrt(max(middle - near, 0) / self.small.size) * self._unit

    @cached_property
    def _curvatures(self) -> list[float]:
        return [self._curvature(lag) if min(self.small.shape) > 8 else 0.0 for lag in (1, 2, 4)]

    def _curvature(self, lag: int) -> float:
        """Down the columns and along the rows, since a long cell may lie either way."""
        picture, total = self._centred, 0.0
        before, middle, after = (slice(4 + at, at - 4 or None) for at in (-lag, 0, lag))
        for one, other in (
            (picture[before, middle], picture[after, middle]),
            (picture[middle, before], picture[middle, after]),
        ):
            sides = cv2.addWeighted(one, 0.5, other, 0.5, 0)
            total += cv2.norm(sides, picture[middle, middle], cv2.NORM_L2SQR)
        return total

    @property
    def featureless(self) -> bool:
        """Whether it is flat, or shows nothing but noise."""
        return not self.contrast or (
            self.peak <= _NOISE_PEAK * self.contrast and self.sharpness is None
        )

    @property
    def peripheral(self) -> bool:
        """Whether its strongest feature lies at an edge."""
        rows, columns = self.detail.shape
        row, column = divmod(int(np.abs(self.detail).argmax()), columns)
        return min(row, column, rows - 1 - row, columns - 1 - column) < self.cell

    @cached_property
    def support(self) -> float:
        """About how many cells' worth of the frame holds its structure."""
        return self.support_of(self.detail * self.detail)

    @property
    def several(self) -> bool:
        """Whether it shows more than one cell on a blank ground."""
        return self.support > 1.5 and self.sharpness is not None

    def support_of(self, energy: np.ndarray) -> float:
        side = 2 * round(self.cell) + 1
        pooled = cv2.blur(energy, (side, side), borderType=cv2.BORDER_CONSTANT)
        total = max(cv2.sumElems(pooled)[0], 0.0)
        return total**2 / (cv2.norm(pooled, cv2.NORM_L2SQR) + 1e-30) / (1.7 * side**2)


def binning_for(shape: tuple[int, ...], cell_size: float, longest_side: int = 256) -> int:
    suited = min(round(cell_size / _CELL), min(shape) // _SHORTEST_SIDE)
    return min(max(math.ceil(max(shape) / longest_side), suited, 1), min(shape))
