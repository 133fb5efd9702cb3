"""How large cells are, measured by showing the trunk a frame at several magnifications."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from cytoloop.tracking.default.maps import Maps
from cytoloop.tracking.default.windows import extent_of, window_at
from cytoloop.tracking.method import Box
from cytoloop.tracking.settings import MIN_DIAMETER
from cytoloop.tracking.sketch import Sketch
from cytoloop_models.normalise import WORKING_DIAMETER
from cytoloop_models.runtime import Runner

_TRIALS = 6 * math.sqrt(2) ** np.arange(14)  # diameters up to 540 pixels
_FIELD_SIDE, _CLICK_SIDE = 24.0, 8.0  # of the windows surveyed, in diameters
_CERTAIN_PEAK = 0.7
_FAINTEST_MATCH = 0.05
_UNKNOWN_DIAMETER = 20.0


class _Survey(NamedTuple):
    """The peaks in one window at one trial diameter, measured in the frame's pixels."""

    trial: float
    share: float  # of the frame that the window shows
    centres: np.ndarray
    sizes: np.ndarray
    heat: np.ndarray

    @property
    def diameters(self) -> np.ndarray:
        return np.sqrt(self.sizes.prod(1))

    @property
    def typical(self) -> float:
        weights = self.heat**4
        return math.exp(np.log(self.diameters) @ weights / weights.sum())

    @property
    def plausibility(self) -> np.ndarray:
        """The trunk is surest of cells near the size that it was told."""
        return _likeness(self.diameters, self.trial, 0.45)

    @property
    def support(self) -> float:
        """At the right scale, peaks are many and each is clear.

        Granules are many but faint, and clumps clear but few. The weights were chosen on
        simulated and real fields.
        """
        clear = self.heat**4 @ self.plausibility
        decisiveness = clear / (self.heat.sum() + 1)
        return clear * math.sqrt(self.trial / self.share) * decisiveness**2


def typical_diameter(run: Runner, image: np.ndarray) -> float | None:
    """The size of the frame's cells, or None if it shows none."""
    sketches = {trial: Sketch.of(image, trial) for trial in _trials(image)}
    if all(sketch.featureless for sketch in sketches.values()):
        return None
    surveys = [
        _survey(run, image, trial, _busiest_place(sketch), _FIELD_SIDE)
        for trial, sketch in sketches.items()
    ]
    best = max(surveys, key=lambda survey: survey.support)
    if best.heat.max(initial=0) < _CERTAIN_PEAK:
        return None
    return round(max(best.typical, MIN_DIAMETER), 1)


def boxes_at(
    run: Runner, image: np.ndarray, points: Sequence[tuple[float, float]], hint: float | None
) -> list[Box]:
    """The box of the cell under each click. `hint` is the size of other cells in this field."""
    return [_box_at(run, image, x, y, hint) for x, y in points]


def _box_at(run: Runner, image: np.ndarray, x: float, y: float, hint: float | None) -> Box:
    trials = [hint] if hint else _trials(image)
    surveys = [_survey(run, image, trial, complex(x, y), _CLICK_SIDE) for trial in trials]
    surveys = [survey for survey in surveys if len(survey.heat)]
    best, box = 0.0, Box(x, y, *[hint or _UNKNOWN_DIAMETER] * 2)
    # A click lies on a granule, a cell and a clump at once. Its neighbours say which is meant.
    usual = max(surveys, key=lambda survey: survey.support).typical if surveys else 0
    for survey in surveys:
        (width, height), centres = survey.sizes.T, survey.centres
        off = np.hypot((centres.real - x) / width, (centres.imag - y) / height)
        scores = survey.heat * survey.plausibility * (off < 0.6) * (1 - off)
        scores *= _likeness(survey.diameters, usual, 0.8)
        if scores.max() > best:
            best, index = scores.max(), scores.argmax()
            centre = complex(centres[index])
            box = Box(centre.real, centre.imag, *survey.sizes[index].tolist())
    return _box_at(run, image, x, y, None) if hint and best < _FAINTEST_MATCH else box


def _trials(image: np.ndarray) -> list[float]:
    return _TRIALS[: max(_TRIALS.searchsorted(min(image.shape) / 1.5), 1)].tolist()


def _busiest_place(sketch: Sketch) -> complex:
    """Where structure of a cell's size is strongest, so that a sparse field's cells are seen."""
    *_, place = cv2.minMaxLoc(cv2.blur(sketch.detail**2, (9, 9)))
    return complex(*place) / sketch.scale


def _survey(run: Runner, image: np.ndarray, trial: float, centre: complex, side: float) -> _Survey:
    side = min(side, max(image.shape) / trial + 1)
    window = window_at(centre / trial, side * WORKING_DIAMETER, extent_of(image, trial))
    peaks = Maps(run, image, trial, window).peaks()
    share = math.prod(min(side * trial / length, 1) for length in image.shape)
    return _Survey(trial, share, peaks.position * trial, np.exp(peaks.size) * trial, peaks.heat)


def _likeness(diameters: np.ndarray, other: float, tolerance: float) -> np.ndarray:
    return np.exp(-((np.log(diameters / other) / tolerance) ** 2))
