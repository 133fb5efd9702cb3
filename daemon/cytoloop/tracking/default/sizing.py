"""How large cells are, measured by showing the trunk a frame at several magnifications."""

import math

import numpy as np

from cytoloop.tracking.default.maps import Maps, Spots
from cytoloop.tracking.default.windows import extent_of, window_at
from cytoloop.tracking.method import Box
from cytoloop.tracking.settings import MIN_DIAMETER
from cytoloop_models.normalise import WORKING_DIAMETER
from cytoloop_models.runtime import Runner

_TRIALS = 6 * math.sqrt(2) ** np.arange(14)  # diameters up to 540 pixels
_FIELD_REACH = 16.0  # diameters about the middle of the frame
_CLEAR_PEAK, _CERTAIN_PEAK = 0.4, 0.7
_UNKNOWN_DIAMETER = 20.0


def typical_diameter(run: Runner, image: np.ndarray) -> float | None:
    """The median size of the frame's cells, or None if it shows none."""
    _, diameter = max(_survey(run, image, trial) for trial in _trials(image))
    for _ in range(2 if diameter else 0):
        diameter = _survey(run, image, diameter)[1] or diameter
    return round(max(diameter, MIN_DIAMETER), 1) if diameter else None


def _survey(run: Runner, image: np.ndarray, trial: float) -> tuple[float, float]:
    """How well the frame bears out a diameter, and the median size of its cells at that scale."""
    peaks = _peaks(run, image, trial, complex(*image.shape[::-1]) / 2, _FIELD_REACH)
    peaks = peaks.take(np.flatnonzero(peaks.heat > _CLEAR_PEAK))
    if not len(peaks.heat) or peaks.heat.max() < _CERTAIN_PEAK:
        return 0, 0
    # Specks and parts of cells also look like cells at some scale, but they fill less room.
    viewed = np.minimum(np.array(image.shape) / trial, 2 * _FIELD_REACH).prod()
    score = (peaks.heat**6 * _plausibility(peaks)).sum() / viewed
    return score, trial * math.exp(np.median(peaks.size.mean(1)))


def box_at(run: Runner, image: np.ndarray, x: float, y: float, hint: float | None) -> Box:
    """The box of the cell under a click. `hint` is the size of other cells in this field."""
    best, box = 0.0, Box(x, y, *[hint or _UNKNOWN_DIAMETER] * 2)
    for trial in [hint] if hint else _trials(image):
        peaks = _peaks(run, image, trial, complex(x, y), 2.5)
        centres, sizes = peaks.position * trial, np.exp(peaks.size) * trial
        off = np.hypot((centres.real - x) / sizes[:, 0], (centres.imag - y) / sizes[:, 1])
        scores = peaks.heat * _plausibility(peaks) * (off < 0.6) * (1 - off)
        if len(scores) and scores.max() > best:
            best, index = scores.max(), scores.argmax()
            box = Box(
                float(centres[index].real), float(centres[index].imag), *sizes[index].tolist()
            )
    return box_at(run, image, x, y, None) if hint and best < 0.1 else box


def _trials(image: np.ndarray) -> list[float]:
    return _TRIALS[: max(_TRIALS.searchsorted(min(image.shape) / 1.5), 1)].tolist()


def _peaks(run: Runner, image: np.ndarray, diameter: float, centre: complex, reach: float) -> Spots:
    side = min(2 * reach, max(image.shape) / diameter + 1) * WORKING_DIAMETER
    window = window_at(centre / diameter, side, extent_of(image, diameter))
    return Maps(run, image, diameter, window).peaks()


def _plausibility(peaks: Spots) -> np.ndarray:
    """The trunk is surest of cells near the size that it was told."""
    return np.exp(-((peaks.size.mean(1) / 0.45) ** 2))
