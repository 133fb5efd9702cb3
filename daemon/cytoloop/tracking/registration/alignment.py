"""The shift between two thumbnails."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from cytoloop.tracking.registration.thumbnail import Thumbnail
from cytoloop_client.registration import match_pictures

_USUAL_FALL = 0.12  # in correlation, within which the expected shift is taken to be about right
_SEARCH_SIDE = 128
_COARSE_CELL = 2.6  # pixels across a cell, at which a search still finds the shift
_SEVERAL, _CROWD = 3, 8  # cells: enough to confirm a move; and for their own steps to cancel
_LEAP = 1.7, 4.5  # diameters: too far for a lone cell to go, and too near for another to be new
_FAR = 1.5  # diameters
_SLIGHT = 0.1  # pixels of the thumbnail
_RIGID = 0.6  # the share of the change that a shift explains, if the whole picture has moved
_WORST_SCALE = 6
_LIKE_ENVELOPES = 0.55
_DERIVATIVE = np.array([[1, -8, 0, 8, -1]], np.float32) / 12


class Alignment(NamedTuple):
    shift: complex  # of the content, in the frame's pixels
    measured: bool  # False if it is only what was expected
    correlation: float  # at that shift
    best: float  # the highest correlation at any shift that was tried
    own: complex = 0j  # the part of the shift that is likelier the cells' own motion
    likeliest: complex = 0j  # the shift that gave `best`


def align(
    before: Thumbnail, after: Thumbnail, expected: complex, usual: float, moved: bool, fine: bool
) -> Alignment:
    """Cells move too, so `expected` stands unless several of them agree on something else.

    Args:
        usual: The correlation that the two should have.
        moved: Whether the stage is known to have moved. One cell is then enough.
        fine: Whether to look for a drift of under a pixel of the thumbnail.
    """
    guess = expected / after.binning
    shift, correlation = guess, _correlation(before.detail, after.detail, guess)
    best, jumped, found = correlation, False, guess
    if correlation < usual - _USUAL_FALL or (moved and (not expected or correlation < 0.6)):
        coarse = min(round(after.cell / _COARSE_CELL), 2)
        found = _search(before.detail, after.detail, 1 if fine else coarse)[0]
        found = _refined(before, after, found)[0]
        best = max(best, there := _correlation(before.detail, after.detail, found))
        support = after.support_of(np.multiply(*_overlap(before.detail, after.detail, found)))
        # Not even a wrong calibration makes a move go so much further than expected.
        by_stage = moved and (not guess or abs(found) < _WORST_SCALE * abs(guess) + after.cell)
        chance = 0.25 + (0 if by_stage else 1.1 / max(support, 0.1))
        leap = _LEAP[0] < abs(found - guess) / after.cell < _LEAP[1] and there > 0.9
        better = (
            there > correlation + 0.1 and (there > chance or leap) and (there > 0.45 or not moved)
        )
        # Among few cells some far shift lays one on another, while each has only moved a little.
        if better and support < _CROWD and abs(found - guess) > _FAR * after.cell:
            better = _correlation(_envelope(before), _envelope(after), guess) < _LIKE_ENVELOPES
        if better:
            shift, correlation, jumped = found, there, True
        elif moved and correlation < 0.45 and after.support > _CROWD:
            # Cells that all move fast spoil the fine match, but not that of where cells are.
            rough, likeness = _search(_envelope(before), _envelope(after), coarse)
            if likeness > _LIKE_ENVELOPES:
                return Alignment(rough * after.binning, True, correlation, max(best, usual))
    likeliest = (found if best > correlation else shift) * after.binning
    if not (fine or moved or jumped) or correlation < 0.25:
        return Alignment(shift * after.binning, jumped, correlation, best, likeliest=likeliest)
    support = after.support_of(np.multiply(*_overlap(before.detail, after.detail, shift)))
    measured = jumped or support > _CROWD or (moved and correlation > 0.45)
    if not jumped and (measured or support > _SEVERAL):
        refined, explained = _refined(before, after, shift, fine)
        measured = measured or explained > _RIGID
        shift = refined if measured else shift
    own = (shift - guess) * bool(
        expected and support < _SEVERAL and abs(shift - guess) < after.cell
    )
    return Alignment(
        shift * after.binning, measured, correlation, best, own * after.binning, likeliest
    )


def _overlap(
    before: np.ndarray, after: np.ndarray, shift: complex
) -> tuple[np.ndarray, np.ndarray]:
    """The parts of them that show the same place, to the nearest pixel."""
    rows, columns = after.shape
    x, y = round(shift.real), round(shift.imag)
    if abs(x) >= columns or abs(y) >= rows:
        return (nothing := np.zeros((1, 1), np.float32)), nothing
    first = before[max(-y, 0) : rows - max(y, 0), max(-x, 0) : columns - max(x, 0)]
    second = after[max(y, 0) : rows - max(-y, 0), max(x, 0) : columns - max(-x, 0)]
    return first, second


def _correlation(before: np.ndarray, after: np.ndarray, shift: complex) -> float:
    first, second = _overlap(before, after, shift)
    one, other = cv2.norm(first), cv2.norm(second)
    product = (one * one + other * other - cv2.norm(first, second, cv2.NORM_L2SQR)) / 2
    return product / (one * other + 1e-30)


def _search(before: np.ndarray, after: np.ndarray, binning: int) -> tuple[complex, float]:
    """The best of all shifts, with the pictures binned by at least so much."""
    factor = max(math.ceil(max(before.shape) / _SEARCH_SIDE), binning)
    if factor > 1 and min(before.shape) >= 4 * factor:
        before, after = (
            cv2.resize(each, None, None, 1 / factor, 1 / factor, cv2.INTER_AREA)
            for each in (before, after)
        )
    else:
        factor = 1
    match = match_pictures(before, after)
    return factor * match.shift, match.correlation


def _envelope(thumbnail: Thumbnail) -> np.ndarray:
    strength = cv2.GaussianBlur(np.abs(thumbnail.detail), (0, 0), 0.3 * thumbnail.cell)
    return strength - cv2.GaussianBlur(strength, (0, 0), 2 * thumbnail.cell)


def _refined(
    before: Thumbnail, after: Thumbnail, shift: complex, fine: bool = False
) -> tuple[complex, float]:
    """Lucas-Kanade steps from the nearest whole shift, and the share of the change they explain.

    A step overshoots by a twentieth or so. If `fine`, another corrects that.
    """
    explained = 0.0
    for _ in range(2):
        whole = complex(round(shift.real), round(shift.imag))
        first, second = _overlap(before.detail, after.detail, whole)
        if not (found := _step(first, second)):
            break
        step, explained = found[0], max(explained, found[1])
        shift = whole + step
        if max(abs(step.real), abs(step.imag)) < 0.6:
            if fine and abs(step) > _SLIGHT:
                rest = _step(_shifted(first, step / 2), _shifted(second, -step / 2))
                shift += rest[0] if rest else 0
            break
    return shift, explained


def _step(first: np.ndarray, second: np.ndarray) -> tuple[complex, float] | None:
    """The normal matrix multiplies one picture's gradient by the other's, so noise adds no bias."""
    if min(first.shape) < 12:
        return None
    first = first * np.float32(cv2.norm(second) / (cv2.norm(first) + 1e-30))
    kernels = _DERIVATIVE, _DERIVATIVE.T
    ones, others = (
        np.array([cv2.filter2D(each, -1, kernel)[3:-3, 3:-3].ravel() for kernel in kernels])
        for each in (first, second)
    )
    (xx, xy), (yx, yy) = (ones @ others.T).tolist()
    change = (first - second)[3:-3, 3:-3].ravel()
    x, y = ((ones @ change + others @ change) / 2).tolist()
    if (determinant := xx * yy - xy * yx) <= 0 or xx <= 0:
        return None
    step = complex(yy * x - xy * y, xx * y - yx * x) / determinant
    explained = (step.real * x + step.imag * y) / (float(change @ change) + 1e-30)
    return (step, explained) if abs(step) <= 2 else None


def _shifted(picture: np.ndarray, shift: complex) -> np.ndarray:
    """By under a pixel, with Lanczos's kernel."""
    offsets = np.arange(-3, 4) + np.array([[shift.real], [shift.imag]])
    across, down = np.sinc(offsets) * np.sinc(offsets / 4)
    return cv2.sepFilter2D(picture, -1, across / across.sum(), down / down.sum())
