"""Put the calibration on trial: do moves shift the picture as it says, or in some other way?"""

import math

import numpy as np

from cytoloop_client.stage.geometry import Vector, length, shorten

# Shares of the field's shorter side.
BACKLASH = 0.015  # a miss this small proves nothing
HARMLESS = 0.05
MOST_NOISE = 0.08
MOST_PROBE = 0.06
WARY_STEP = 0.15

# Logarithms of a fault's odds against the calibration.
MOST_EVIDENCE = 5.0  # from one move, which may have met with a jolt
GUILTY = 7.5
SUSPECT = 3.0
CLEARED = -2.0
FLOOR = -8.0

MOST_UPSETS = 3


def _faults() -> Vector:
    """For each way of being wrong, the matrix from a step to the jump that the cell then seems
    to make. The camera may be turned, mirrored, blind to this stage, or more highly magnified."""
    angles = np.radians(np.arange(0, 360, 15))
    cos, sin = np.cos(angles), np.sin(angles)
    turns = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)
    gains = np.multiply.outer([0, 2.5, 4], np.eye(2))
    return np.eye(2) - np.concatenate([turns[4:-3], turns * [1, -1], gains])


FAULTS = _faults()


class Trial:
    """A sequential test of the calibration against every fault at once. Lengths are pixels."""

    def __init__(self, field: float) -> None:
        self._field = field
        self._odds = np.zeros(len(FAULTS))
        self._noise = 0.0
        self._moves = self._upsets = 0

    @property
    def cleared(self) -> bool:
        return bool(self._odds.max() < CLEARED)

    @property
    def suspect(self) -> bool:
        return bool(self._odds.max() > SUSPECT)

    def condemns(self, offset: Vector) -> bool:
        """Whether to stop, with the cell this far off centre. Backlash alone keeps it close."""
        is_astray = length(offset) > HARMLESS * self._field
        return self._upsets >= MOST_UPSETS or bool(is_astray and self._odds.max() > GUILTY)

    def upset(self) -> None:
        """A move threw the tracker off the cell. A wrong calibration sends it to the wrong place,
        where it may settle on a look-alike that makes the move seem right."""
        self._upsets += not self.cleared

    def weigh(self, step: Vector, miss: Vector, noise: float) -> bool:
        """After a `step` of the stage, the cell was `miss` away from where it was expected.
        Without a step, it is usually `noise` away. Returns whether a fault may be the cause."""
        self._noise = min(noise, MOST_NOISE * self._field)
        if length(step) < BACKLASH * self._field / 2:
            return False
        self._moves += 1
        scale = 2 * self._noise**2 + (2 * BACKLASH * self._field) ** 2 + (0.3 * length(step)) ** 2
        # Student's t, since cells now and then turn sharply or are shoved.
        unexplained = np.square(miss - FAULTS @ step).sum(1)
        evidence = 3 * np.log((scale + miss @ miss) / (scale + unexplained))
        self._odds = np.maximum(self._odds + evidence.clip(max=MOST_EVIDENCE), FLOOR)
        if miss @ miss > 2 * scale:
            self.upset()
        elif self.cleared:
            self._upsets = 0
        return self.suspect and bool(evidence[self._odds.argmax()] > SUSPECT)

    def temper(self, step: Vector) -> Vector:
        """Keep a step short while a fault is suspected, and make it tell on one not yet cleared."""
        if self.suspect:
            step = shorten(step, WARY_STEP * self._field)
        if self.cleared or self._moves < 2:
            return step
        # A mirror is right along one direction. A lively cell may hide it by running that way.
        telling = np.linalg.svd(FAULTS[self._odds.argmax()]).Vh[0]
        along = float(step @ telling)
        lacking = max(min(3 * self._noise, MOST_PROBE * self._field) - abs(along), 0)
        return step + telling * math.copysign(lacking, along)
