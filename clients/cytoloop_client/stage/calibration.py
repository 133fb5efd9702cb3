"""Measure how the camera lies on the stage, from small moves."""

import logging
import math
import time
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from cytoloop_client import Client
from cytoloop_client.messages import DEFAULT_STREAM, Calibration, FrameHeader
from cytoloop_client.registration import band_pass, bin_to_grey, match_pictures
from cytoloop_client.stage.geometry import Point, Vector, as_point, length
from cytoloop_client.stage.interface import Stage, claim
from cytoloop_client.stage.validity import NO_POSITION, stage_position

log = logging.getLogger(__name__)

FIRST_STEP = 2.0  # micrometres
MAX_STEP = 200.0
WANTED_SHIFT = 1 / 6  # of the field's shorter side
TOLERANCE = 0.1
LEAST_CORRELATION = 0.3
PICTURE_SIZE = 384
TIMEOUT = 10.0  # seconds
PATIENCE_FRAMES = 10


class Snapshot(NamedTuple):
    header: FrameHeader
    pixels: NDArray
    binning: int = 1  # the frame's pixels along one side of each of these


Snap = Callable[[], Snapshot]


class Measurement(NamedTuple):
    calibration: Calibration
    error: float  # of a check move, as a share of its length
    backlash: float  # micrometres

    def __str__(self) -> str:
        (a, b), (c, d) = self.calibration.matrix
        turn = math.degrees(math.atan2(c, a))
        return (
            f"{self.calibration.scale:.4g} um a pixel, turned {turn:.1f} "
            f"degrees{', mirrored' if a * d < b * c else ''}; backlash {self.backlash:.1f} um; "
            f"a check move was {self.error:.1%} off"
        )


class _Picture(NamedTuple):
    stage: Vector
    detail: NDArray
    binning: int


def calibrate(
    stage: Stage, client: Client, stream: str = DEFAULT_STREAM, max_step: float = MAX_STEP
) -> Measurement:
    """Measure from the frames that a daemon is receiving, and hand it the result."""

    def snap() -> Snapshot:
        seen, deadline = client.latest(stream).sequence, time.monotonic() + TIMEOUT
        while time.monotonic() < deadline:
            positions, pixels = client.preview(stream, PICTURE_SIZE)
            if positions.sequence > seen:
                header = FrameHeader(
                    stage_x=positions.stage_x,
                    stage_y=positions.stage_y,
                    pixel_size=positions.pixel_size,
                    optics=positions.optics,
                    moving=positions.flaw == "moving",
                )
                return Snapshot(header, pixels, round(positions.shape[1] / pixels.shape[1]))
            time.sleep(0.02)
        raise ValueError("the daemon is getting no frames: start Live mode, or the camera's feed")

    measurement = measure_calibration(stage, snap, max_step)
    client.calibrate(measurement.calibration)
    return measurement


def measure_calibration(stage: Stage, snap: Snap, max_step: float = MAX_STEP) -> Measurement:
    """`snap` gives a new frame at each call. The stage ends where it began."""
    if not 0 < max_step < math.inf:
        raise ValueError(f"max step must be above 0, not {max_step}")
    with claim(stage), closing(_Survey(stage, snap)) as survey:
        step = survey.find_step(max_step)
        along_x, along_y = np.eye(2) * step
        (x_rate, x_slack), (y_rate, y_slack) = survey.sweep(along_x), survey.sweep(along_y)
        # The picture moves against the stage.
        rates = -np.column_stack([x_rate, y_rate])
        if not np.linalg.cond(rates) < 1 + 2 * TOLERANCE:
            raise ValueError(
                "the stage's axes do not move the picture equally and at right angles: check "
                "that both work, and calibrate on a sample that keeps still"
            )
        matrix = np.linalg.inv(rates)
        moved, shift = survey.hop(0.7 * (along_x + along_y))
        error = length(matrix @ shift + moved) / length(moved)
        if error > TOLERANCE:
            raise ValueError(
                f"a check move was {error:.0%} off: calibrate on a sample that keeps still"
            )
        calibration = Calibration(
            matrix=(as_point(matrix[0]), as_point(matrix[1])),
            optics=survey.optics,
            pixel_size=survey.pixel_size,
        )
        return Measurement(calibration, error, max(x_slack, y_slack))


class _Survey:
    """Hops about the starting point, and measures how each hop shifts the picture."""

    def __init__(self, stage: Stage, snap: Snap) -> None:
        self._stage, self._snap = stage, snap
        self._home = self._target = np.array(stage.position(), float)
        if not math.isfinite(length(self._home)):
            raise ValueError(f"the stage reports its position as {self._home}")
        header = snap().header
        self.optics, self.pixel_size = header.optics, header.pixel_size
        self._last = self._shoot(tolerance=FIRST_STEP / 2)
        self._field = min(self._last.detail.shape) * self._last.binning
        self._shift_to(self._shoot(tolerance=FIRST_STEP / 2))  # is there anything to see?
        self._has_moved = False

    def close(self) -> None:
        if self._has_moved:
            self._move_to(as_point(self._home))
            self._shoot(tolerance=FIRST_STEP / 2)

    def find_step(self, max_step: float) -> float:
        """Go out along -x in growing hops, until the picture has moved far enough."""
        step, shifted = min(FIRST_STEP, max_step), 0.0
        while True:
            shifted += length(self.hop(np.array([-step, 0]))[1])
            growth = WANTED_SHIFT * self._field / max(shifted, 1)
            if growth < 1.25 or (step == max_step and growth < 4):
                return step
            if step == max_step:
                raise ValueError(
                    f"a move of {step:g} um hardly shifts the picture: is this the camera's "
                    "stage? At low magnification, allow a longer step"
                )
            step = min(step * min(growth, 2), max_step)

    def sweep(self, step: Vector) -> tuple[Vector, float]:
        """The shift for a micrometre along one axis, and that axis's backlash.

        Only hops that go on in the same direction are measured, since a turn loses the backlash.
        Opposite hops cancel a steady drift of the sample.
        """
        self.hop(-step)
        self.hop(0 * step)
        out, out_shift = self.hop(step)
        turn, turn_shift = self.hop(0 * step)
        back, back_shift = self.hop(-step)
        self.hop(0 * step)
        rate = (out_shift - back_shift) / length(out - back)
        return rate, max(length(turn) - length(turn_shift) / max(length(rate), 1e-9), 0)

    def hop(self, offset: Vector) -> tuple[Vector, Vector]:
        """Go to an offset from home. Returns the stage's step and the picture's shift."""
        before, target = self._last.stage, self._home + offset
        distance = length(target - self._target)
        if distance:
            self._move_to(as_point(target))
        shift = self._shift_to(self._shoot(tolerance=distance / 4 or FIRST_STEP))
        return self._last.stage - before, shift

    def _move_to(self, target: Point) -> None:
        log.info("move to %.2f, %.2f um", *target)
        self._target, self._has_moved = np.array(target), True
        self._stage.move_to(*target)

    def _shoot(self, tolerance: float) -> _Picture:
        """The second of two frames in a row that were taken at rest at the target."""
        deadline, previous = time.monotonic() + TIMEOUT, np.full(2, np.nan)
        frames = 0
        while frames < PATIENCE_FRAMES or time.monotonic() < deadline:
            header, pixels, binning = self._snap()
            if (header.optics, header.pixel_size) != (self.optics, self.pixel_size):
                raise ValueError("the camera, objective or binning changed during the calibration")
            if (stage := stage_position(header)) is None:
                raise ValueError(NO_POSITION)
            arrived = not header.moving and length(stage - self._target) <= tolerance
            if arrived and length(stage - previous) <= tolerance / 2:
                factor = math.ceil(max(pixels.shape) / PICTURE_SIZE)
                return _Picture(stage, band_pass(bin_to_grey(pixels, factor)), binning * factor)
            previous, frames = stage, frames + 1
        raise ValueError(f"the stage should rest at {self._target} um; the frames say {previous}")

    def _shift_to(self, picture: _Picture) -> Vector:
        shift, correlation = match_pictures(self._last.detail, picture.detail)
        if correlation < LEAST_CORRELATION:
            raise ValueError("the pictures do not match: focus on a still sample with some detail")
        self._last = picture
        return np.array([shift.real, shift.imag]) * picture.binning
