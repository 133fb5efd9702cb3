"""A small picture of a whole frame's structure, and the shift between two of them."""

import math
from functools import cached_property, lru_cache

import cv2
import numpy as np

from cytoloop_models.normalise import resample

_CELL = 6.0  # pixels across a cell, where the frame's size allows
_SHORTEST, _LONGEST = 64, 320  # sides
_NOISE_PEAK, _NOISE_SHARPNESS = 6.5, 2.5
_SAMPLES = 3  # along each side of a pixel: averaging more would cost more than it tells
_CROWD = 8  # cells, whose own steps cancel well enough to show a slight drift
_LEAP = 1.7, 4.5  # diameters: too far for a lone cell to go, and too near for another to be new
_WHITENING = 0.7  # 1 is phase correlation, which trusts noise; 0 is plain, which is broad


class Sketch:
    """A frame shrunk by `scale`, in which a cell is `cell` pixels across.

    Attributes:
        level: The mean brightness.
        clipped: The share of the frame that lies at its brightest value.
        contrast: The strength of structure about as large as a cell.
        sharpness: That of finer structure, relative to it.
    """

    def __init__(self, small: np.ndarray, scale: float, cell_size: float, clipped: float) -> None:
        self.small, self.scale, self.clipped = small, scale, clipped
        self.cell = max(cell_size * scale, 2.0)
        self.level = cv2.mean(small)[0]
        small = small - self.level
        unit = cv2.norm(small, cv2.NORM_INF)
        unit *= unit > 10 * float(np.finfo(small.dtype).eps) * abs(self.level)  # else it is flat
        small = cv2.addWeighted(small, unit and 1 / unit, small, 0, 0, dtype=cv2.CV_32F)
        smooth = cv2.GaussianBlur(small, (5, 5), 1)
        wide = 2 * round(self.cell * 0.75) + 1
        self.detail = smooth - cv2.blur(smooth, (wide, wide))
        strength = _strength(self.detail)
        self.contrast = strength * unit
        self.sharpness = _strength(small - smooth) / (strength + 1e-30)

    @classmethod
    def of(cls, image: np.ndarray, cell_size: float) -> "Sketch":
        scale = max(_CELL / cell_size, _SHORTEST / min(image.shape))
        binning = math.ceil(1 / min(scale, _LONGEST / max(image.shape), 1))
        stride = max(binning // _SAMPLES, 1)
        binning //= stride
        thinned, corner = image[::stride, ::stride], (binning - 1) / 2
        rows, columns = (max(side // binning, 1) for side in thinned.shape)
        small = resample(thinned, 1 / binning, (corner, corner), (rows, columns))
        some = image[:: max(image.shape[0] // 48, 1), :: max(image.shape[1] // 48, 1)]
        clipped = 1 - np.count_nonzero(some < np.fmax.reduce(some, None)) / some.size
        return cls(small, 1 / (binning * stride), cell_size, clipped)

    @property
    def peripheral(self) -> bool:
        """Whether its strongest feature lies at an edge."""
        rows, columns = self.detail.shape
        row, column = divmod(int(np.abs(self.detail).argmax()), columns)
        return min(row, column, rows - 1 - row, columns - 1 - column) < self.cell

    @property
    def featureless(self) -> bool:
        """Whether it is flat, or shows nothing but noise."""
        faint = cv2.norm(self.detail, cv2.NORM_INF) <= _NOISE_PEAK * _strength(self.detail)
        return not self.contrast or (faint and self.sharpness > _NOISE_SHARPNESS)

    @cached_property
    def support(self) -> float:
        """About how many cells' worth of the frame holds its structure."""
        return self.support_of(self.detail * self.detail)

    def support_of(self, energy: np.ndarray) -> float:
        side = 2 * round(self.cell) + 1
        pooled = cv2.blur(energy, (side, side), borderType=cv2.BORDER_CONSTANT)
        total = max(cv2.sumElems(pooled)[0], 0.0)
        return total**2 / (cv2.norm(pooled, cv2.NORM_L2SQR) + 1e-30) / (1.7 * side**2)

    @property
    def padded_shape(self) -> list[int]:
        return [cv2.getOptimalDFTSize(side * 9 // 8) for side in self.detail.shape]

    @cached_property
    def spectrum(self) -> np.ndarray:
        rows, columns = self.detail.shape
        padded = np.zeros(self.padded_shape, "f4")
        np.multiply(self.detail, _taper(rows, columns), out=padded[:rows, :columns])
        return np.fft.rfft2(padded)


def measure_shift(
    before: Sketch, after: Sketch, expected: complex, moved: bool
) -> tuple[complex, float]:
    """How far the field moved, in the frame's pixels, and how alike the two are then.

    Cells move too, so `expected` stands unless several of them agree on something else. If the
    stage is known to have `moved`, one is enough.
    """
    measured = _correlation_peak(before, after)
    likeness, product = _agreement(before, after, measured)
    support = after.support_of(product)
    unchanged, _ = _agreement(before, after, expected * after.scale)
    off = abs(measured - expected * after.scale)
    if off < 1.5:
        better = support > _CROWD and likeness > unchanged - 0.02
    else:
        better = likeness > unchanged + 0.1
    chance = 0.25 + (0 if moved and not expected else 1.1 / max(support, 0.1))
    leap = _LEAP[0] < off / after.cell < _LEAP[1]
    if better and (likeness > chance or (leap and likeness > 0.9)):
        return measured / after.scale, likeness
    return expected, unchanged


def _correlation_peak(before: Sketch, after: Sketch) -> complex:
    cross = after.spectrum * before.spectrum.conj()
    strength = np.abs(cross)
    cross *= (strength + (0.1 * strength.mean() + 1e-30)) ** -_WHITENING
    shape = after.padded_shape
    surface = np.fft.irfft2(cross, shape, (0, 1))
    row, column = divmod(int(surface.argmax()), shape[1])
    return complex(_vertex(surface[row], column), _vertex(surface[:, column], row))


def _vertex(line: np.ndarray, index: int) -> float:
    """The signed place of a peak on a circular line, by a parabola through three values."""
    left, middle, right = line.take([index - 1, index, index + 1], mode="wrap").tolist()
    place = index + 0.5 * (right - left) / (2 * middle - left - right + 1e-30)
    return place - len(line) if place > len(line) / 2 else place


def _agreement(before: Sketch, after: Sketch, shift: complex) -> tuple[float, np.ndarray]:
    """The correlation where the two overlap after a shift, and their product there."""
    rows, columns = after.detail.shape
    x, y = round(shift.real), round(shift.imag)
    if abs(x) > columns - 4 or abs(y) > rows - 4:
        return 0.0, np.zeros((1, 1), np.float32)
    first = before.detail[max(-y, 0) : rows - max(y, 0), max(-x, 0) : columns - max(x, 0)]
    second = after.detail[max(y, 0) : rows - max(-y, 0), max(x, 0) : columns - max(-x, 0)]
    product = first * second
    likeness = cv2.sumElems(product)[0] / (cv2.norm(first) * cv2.norm(second) + 1e-30)
    return likeness, product


def _strength(image: np.ndarray) -> float:
    return cv2.norm(image) / math.sqrt(image.size)


@lru_cache(maxsize=8)
def _taper(rows: int, columns: int) -> np.ndarray:
    """Fades the outermost pixels, whose edges would otherwise match at no shift."""
    down, across = (
        np.minimum(np.arange(n), np.arange(n)[::-1]).clip(0, 4) for n in (rows, columns)
    )
    return np.outer(down + 1, across + 1).astype(np.float32) / 25
