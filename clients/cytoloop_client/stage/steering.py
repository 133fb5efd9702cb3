"""Where the stage should go next, if anywhere. No clocks, sockets or hardware."""

import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np

from cytoloop_client.messages import Calibration, Cell, Positions
from cytoloop_client.stage.course import Course
from cytoloop_client.stage.flight import Flight, Order
from cytoloop_client.stage.geometry import Point, Vector, as_point, length, shorten
from cytoloop_client.stage.validity import (
    NO_POSITION,
    check_calibration,
    describe_change,
    stage_position,
)

State = Literal["following", "paused", "lost"]

PATIENCE_FRAMES = 5

# Shares of the field's shorter side.
STEP = 0.5
DEAD_BAND = 0.02
MOST_LEAD = 0.25
MISPLACED = 0.05  # between the stage and the frame's account of it
TAKEN_OVER = 0.25  # a move by someone else

LATE = (
    "the frames do not show the stage where it was sent: it is stuck or at its limit, "
    "or they carry an old position"
)
FATES = {"left": "has left the field", "died": "has died", "ended": "is no longer tracked"}


class Stopped(ValueError):
    """Following has ended, for the reason given. The stage stays where it is."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    """What a follower may do.

    Attributes:
        max_step: The longest move, in micrometres; half the field if None.
        travel: How far the stage may go from where following began, in micrometres.
        dead_band: The shortest move, in micrometres; 2% of the field if None.
        timeout: Seconds for which a lost cell, a late stage or a silent daemon is waited for.
    """

    max_step: float | None = None
    travel: float = 2000.0
    dead_band: float | None = None
    timeout: float = 10.0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if value is not None and not value > 0:
                raise ValueError(f"{name.replace('_', ' ')} must be above 0, not {value}")


class Steering:
    """Keeps one label of one stream centred.

    `observe` every frame's positions; after the newest, `propose` a move, and `commit` it if it
    was sent to the stage. The first two raise `Stopped`, and go on doing so.
    """

    def __init__(
        self, label: str, calibration: Calibration | None, limits: Limits | None = None
    ) -> None:
        self._calibration = check_calibration(calibration)
        self._matrix = np.array(self._calibration.matrix, float)
        self._inverse = np.linalg.inv(self._matrix)
        self.label, self.limits = label, limits or Limits()
        self.state: State = "paused"
        self.reason = "no frame has come yet"
        self.offset = 0.0  # of the cell from the centre, in fields
        self.travelled = 0.0  # micrometres from the start
        self.field = 0.0  # its shorter side, in micrometres
        self.flight = Flight()
        self._stopped = False
        self._first: Positions | None = None
        self._course: Course | None = None
        self._cell: int | None = None
        self._start: Vector | None = None
        self._aim: tuple[Vector, Vector] | None = None  # the frame's stage position, the target
        self._frame, self._now = 0, 0.0
        self._troubles: dict[str, tuple[float, int]] = {}

    def observe(self, positions: Positions, now: float) -> None:
        """Take in a frame that came at `now`, in seconds on any steady clock."""
        if self._stopped:
            raise Stopped(self.reason)
        self._aim, self._frame, self._now = None, positions.frame, now
        self._check_setup(positions)
        waiting = len(self.flight.orders)
        stage = self._stage_of(positions)
        cell = self._find_cell(positions)
        if len(self.flight.orders) < waiting:
            self._troubles.pop("late", None)
            if self._course and not positions.flaw and (cell is None or cell.state != "tracking"):
                self._course.trial.upset()
        if self.flight.orders and self._has_lasted("late"):
            raise self._stop(LATE)
        if cell is None:
            return
        offset = np.array([cell.x, cell.y]) - (np.array(positions.shape[::-1]) - 1) / 2
        if positions.flaw or stage is None:
            self._hold("paused", f"the frame is {positions.flaw}")
        elif cell.state != "tracking" or not math.isfinite(length(offset)):
            self._hold("paused", f"{self.label} is uncertain")
        else:
            self._take_aim(cell, stage, offset, min(positions.shape))

    def propose(self, locate: Callable[[], Point]) -> Point | None:
        """The target for the last frame. `locate` reads the stage, and is called only to move."""
        if self._stopped:
            raise Stopped(self.reason)
        if self._aim is None or self._course is None or self._start is None:
            return None
        (stage, target), orders = self._aim, self.flight.orders
        # A wrong calibration must show itself before moves are allowed to overlap.
        if orders and not self._course.trial.cleared:
            return None
        heading = orders[-1].target if orders else stage
        if length(target - heading) < (self.limits.dead_band or DEAD_BAND * self.field):
            return None
        here = np.array(locate(), float)
        if not self._is_in_place(here, stage):
            return None
        target = stage + self._matrix @ self._course.trial.temper(self._inverse @ (target - stage))
        for anchor in (stage, heading, here):
            target = anchor + shorten(target - anchor, self.limits.max_step or STEP * self.field)
        if not length(target - self._start) <= self.limits.travel:
            raise self._stop(
                f"{self.label} is beyond the travel range of {self.limits.travel:g} um"
            )
        return as_point(target)

    def commit(self, target: Point) -> None:
        """Record that the move just proposed was sent to the stage."""
        assert self._aim is not None
        self.flight.add(Order(np.array(target), self._frame), self._aim[0])
        self._aim = None

    def _check_setup(self, positions: Positions) -> None:
        if change := describe_change(self._calibration, positions):
            raise self._stop(change)
        if self._first is None:
            self._first = positions
            self.field = min(positions.shape) * self._calibration.scale
        if positions.run != self._first.run:
            raise self._stop("the daemon has begun another run")
        if positions.shape != self._first.shape:
            raise self._stop("the frame's size has changed")

    def _stage_of(self, positions: Positions) -> Vector | None:
        """Where the frame was taken, checked against the orders. None if the stage was moving."""
        if positions.flaw == "moving":
            return None
        if (stage := stage_position(positions)) is None:
            raise self._stop(NO_POSITION)
        if self.flight.stray(stage) > TAKEN_OVER * self.field:
            raise self._stop("something else has moved the stage")
        self.flight.land(self._frame, stage)
        return stage

    def _find_cell(self, positions: Positions) -> Cell | None:
        cell = next((cell for cell in positions.cells if cell.label == self.label), None)
        if cell is None and self._cell is not None:
            fates = [event.event for event in positions.events if event.cell == self._cell]
            fate = next((FATES[kind] for kind in FATES if kind in fates), FATES["ended"])
            raise self._stop(f"{self.label} {fate}")
        if cell is None:
            self._hold("paused", f"no cell is labelled {self.label}")
        elif cell.state == "lost":
            self._hold("lost", f"{self.label} is lost")
            if self._has_lasted("lost"):
                raise self._stop(f"{self.label} has been lost for over {self.limits.timeout:g} s")
            return None
        return cell

    def _take_aim(self, cell: Cell, stage: Vector, offset: Vector, field: int) -> None:
        if self._course is None or self._start is None:
            self._course, self._start = Course(field, math.sqrt(cell.width * cell.height)), stage
        if cell.cell != self._cell:
            self._course.restart()
        self._cell = cell.cell
        self._troubles.pop("lost", None)
        self._course.update(self._frame, self._inverse @ stage, offset, self.flight.delay)
        if self._course.trial.condemns(offset):
            raise self._stop("corrections make the error grow: calibrate again")
        lead = shorten(self._course.velocity * self.flight.delay, MOST_LEAD * field)
        self._aim = stage, stage + self._matrix @ (offset + lead)
        self.state, self.reason = "following", ""
        self.offset, self.travelled = length(offset) / field, length(stage - self._start)

    def _is_in_place(self, here: Vector, stage: Vector) -> bool:
        """An absolute target is safe only if the frame and the stage agree on where it is."""
        if length(here - stage) <= self.flight.reach(stage) + MISPLACED * self.field:
            self._troubles.pop("misplaced", None)
            return True
        self._hold("paused", "the stage is not where the frame was taken")
        if self._has_lasted("misplaced"):
            raise self._stop(f"the stage is at {here} um, but the frames say {stage}")
        return False

    def _has_lasted(self, trouble: str) -> bool:
        """Count one more frame of a trouble. Frames count too, for the sake of a time-lapse."""
        began, frames = self._troubles.get(trouble, (self._now, 0))
        self._troubles[trouble] = began, frames + 1
        return self._now - began > self.limits.timeout and frames >= PATIENCE_FRAMES

    def _hold(self, state: State, reason: str) -> None:
        self.state, self.reason = state, reason

    def _stop(self, reason: str) -> Stopped:
        self._stopped, self._aim, self.reason = True, None, reason
        return Stopped(reason)
