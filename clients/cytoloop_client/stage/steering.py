"""Where the stage should go next, if anywhere. No clocks, sockets or hardware."""

import math
from collections.abc import Callable

import numpy as np

from cytoloop_client.messages import Calibration, Cell, FollowerState, Positions
from cytoloop_client.stage.calibration_check import CalibrationCheck
from cytoloop_client.stage.focus import FocusKeeper, middle
from cytoloop_client.stage.geometry import Point, Vector, as_point, length, shorten
from cytoloop_client.stage.limits import Limits
from cytoloop_client.stage.pending_moves import Order, PendingMoves
from cytoloop_client.stage.validity import (
    NO_POSITION,
    check_calibration,
    describe_change,
    describe_method,
    stage_position,
)
from cytoloop_client.stage.velocity import Velocity

PATIENCE_FRAMES = 5
RESIZED = 2.5  # a cell that grows or shrinks by this factor at once may be under another objective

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
MISCALIBRATED = "the picture does not move as the calibration says: calibrate again"
UNCONFIRMED = "a whole field's travel has not shown the calibration to be right: calibrate again"
FATES = {"left": "has left the field", "died": "has died", "ended": "is no longer tracked"}


class Stopped(ValueError):
    """Following has ended, for the reason given. The stage stays where it is."""


class Steering:
    """Keeps one labelled cell of one stream centred and, with `keep_focus`, in focus.

    `observe` every frame's positions; after the newest, `propose` a move, and `commit` it if it
    was sent to the stage. `observe` and the proposals raise `Stopped`, and go on doing so.
    """

    def __init__(
        self,
        label: str,
        calibration: Calibration | None,
        limits: Limits | None = None,
        *,
        keep_focus: bool = False,
    ) -> None:
        self._calibration = check_calibration(calibration)
        self._matrix = np.array(self._calibration.matrix, float)
        self.label, self.limits = label, limits or Limits()
        self.cell: int | None = None
        self.state: FollowerState = "paused"
        self.reason = "no frame has come yet"
        self.position: Point | None = None  # of the stage, at the last frame taken at rest
        self.height: float | None = None  # of the middle of the last stack
        self.offset = 0.0  # of the cell from the centre, in fields
        self.travelled = 0.0  # micrometres from the start
        self.field = 0.0  # its shorter side, in micrometres
        self.pending = PendingMoves()
        self._check = CalibrationCheck()
        self._focus = FocusKeeper(self.limits) if keep_focus else None
        self._first: Positions | None = None
        self._velocity: Velocity | None = None
        self._start: Vector | None = None
        self._aimed_at: int | None = None  # the cell of the last aim, unless since corrected
        self._size = 0.0  # of that cell, in micrometres
        self._aim: tuple[Vector, Vector] | None = None  # the frame's stage position, the target
        self._frame, self._now = 0, 0.0
        self._troubles: dict[str, tuple[float, int]] = {}

    @property
    def focus_note(self) -> str:
        """Why the cell's focus is not held, or may not be. Empty if all is well."""
        return self._focus.note if self._focus else ""

    def observe(self, positions: Positions, now: float) -> None:
        """Take in a frame that came at `now`, in seconds on any steady clock."""
        self._refuse_if_stopped()
        self._aim, self._frame, self._now = None, positions.frame, now
        if self._focus:
            self._focus.forget()
        if any(cell.corrected and cell.cell == self.cell for cell in positions.cells):
            self._aimed_at = None
        if positions.edits:  # an amended frame is no new exposure
            self._find_cell(positions)
            return
        self._check_setup(positions)
        stage = self._stage_of(positions)
        self.position = self.position if stage is None else as_point(stage)
        self.height = middle(positions.slices) if positions.slices else None
        cell = self._find_cell(positions)
        offset = self._offset_of(cell, positions) if cell else None
        is_linked = self.cell == self._aimed_at
        self._check_calibration(positions, stage, offset, is_linked)
        if cell and offset is not None and stage is not None:
            self._take_aim(cell, stage, offset, is_linked)
            if self._focus:
                self._focus.observe(cell, positions.slices)

    def propose(self, locate: Callable[[], Point]) -> Point | None:
        """The target for the last frame. `locate` reads the stage, and is called only to move."""
        self._refuse_if_stopped()
        if self._aim is None or self._start is None:
            return None
        (stage, target), orders = self._aim, self.pending.orders
        # A wrong calibration must show itself before moves are allowed to overlap.
        if orders and not self._check.confirmed:
            return None
        heading = orders[-1].target if orders else stage
        if length(target - heading) < (self.limits.dead_band or DEAD_BAND * self.field):
            return None
        here = np.array(locate(), float)
        if not self._is_in_place(here, stage):
            return None
        target = stage + self.field * self._check.adjust((target - stage) / self.field)
        for anchor in (stage, heading, here):
            target = anchor + shorten(target - anchor, self.limits.max_step or STEP * self.field)
        if not length(target - self._start) <= self.limits.travel:
            raise self.stop(f"{self.label} is beyond the travel range of {self.limits.travel:g} um")
        if not self._check.allows(target / self.field):
            raise self.stop(UNCONFIRMED)
        return as_point(target)

    def commit(self, target: Point) -> None:
        """Record that the move just proposed was sent to the stage."""
        assert self._aim is not None
        self.pending.add(Order(np.array(target), self._frame), self._aim[0])
        self._aim = None

    def propose_focus(self, is_locked: Callable[[], bool]) -> float | None:
        """Where the middle of the next stack should be, if not where the last one's was.

        `is_locked` says whether a hardware focus lock is on, and is called only to move.
        """
        self._refuse_if_stopped()
        return self._focus.propose(is_locked) if self._focus and self.state == "following" else None

    def pause(self, reason: str) -> None:
        """Make no move for the last frame."""
        self._aim = None
        self._hold("paused", reason)

    def stop(self, reason: str) -> Stopped:
        """End following for good. Returns the exception for the caller to raise."""
        self._hold("stopped", reason)
        return Stopped(reason)

    def _refuse_if_stopped(self) -> None:
        if self.state == "stopped":
            raise Stopped(self.reason)

    def _check_setup(self, positions: Positions) -> None:
        if fault := (
            describe_change(self._calibration, positions)
            or describe_method(positions.method, self.limits)
        ):
            raise self.stop(fault)
        if self._first is None:
            self._first = positions
            self.field = min(positions.shape) * self._calibration.scale
        if positions.run != self._first.run:
            raise self.stop("the daemon has begun another run")
        if positions.shape != self._first.shape:
            raise self.stop("the frame's size has changed")

    def _stage_of(self, positions: Positions) -> Vector | None:
        """Where the frame was taken, checked against the orders. None if the stage was moving."""
        stage, waiting = None, len(self.pending.orders)
        if positions.flaw != "moving":
            if (stage := stage_position(positions)) is None:
                raise self.stop(NO_POSITION)
            if self.pending.stray(stage) > TAKEN_OVER * self.field:
                raise self.stop("something else has moved the stage")
            self.pending.settle(self._frame, stage)
        has_arrived = len(self.pending.orders) < waiting
        # Under a much stronger objective, a first move carries the whole picture away.
        if has_arrived and positions.flaw == "different_field" and not self._check.confirmed:
            raise self.stop(MISCALIBRATED)
        if has_arrived or self.pending.is_nearer(stage_position(positions)):
            self._troubles.pop("late", None)
        if self.pending.orders and self._has_lasted("late"):
            raise self.stop(LATE)
        return stage

    def _check_calibration(
        self, positions: Positions, stage: Vector | None, offset: Vector | None, is_linked: bool
    ) -> None:
        self._check.add_shift(self._matrix @ positions.shift / self.field)
        if stage is not None and not positions.flaw:
            offset = None if offset is None else offset / self.field
            self._check.see(
                self._frame, stage / self.field, positions.shift_measured, offset, is_linked
            )
        if self._check.failed:
            raise self.stop(MISCALIBRATED)

    def _find_cell(self, positions: Positions) -> Cell | None:
        """The cell with the label or, if that is gone, the same cell under a new name."""
        named = [cell for cell in positions.cells if cell.label]
        cell = next((cell for cell in named if cell.label == self.label), None)
        if cell is None and self.cell is not None:
            cell = next((cell for cell in named if self.cell in (cell.cell, cell.parent)), None)
        if cell and cell.label:
            self.cell, self.label = cell.cell, cell.label
        fates = [event.event for event in positions.events if event.cell == self.cell]
        if "died" in fates or (cell is None and self.cell is not None):
            fate = next((FATES[kind] for kind in FATES if kind in fates), FATES["ended"])
            raise self.stop(f"{self.label} {fate}")
        if cell is None:
            self.pause(f"no cell is labelled {self.label}")
        elif cell.state == "lost":
            self._hold("lost", f"{self.label} is lost")
            if self._has_lasted("lost"):
                raise self.stop(f"{self.label} has been lost for over {self.limits.timeout:g} s")
            return None
        return cell

    def _offset_of(self, cell: Cell, positions: Positions) -> Vector | None:
        """The move that would centre the cell, if it is safe to steer by."""
        offset = np.array([cell.x, cell.y]) - (np.array(positions.shape[::-1]) - 1) / 2
        if positions.flaw == "different_field":
            self.pause("the frame shows a different field")
        elif positions.flaw == "moving" and self.pending.orders:
            pass  # a move of its own is part of following, and no pause
        elif positions.flaw:
            self.pause(f"the frame is {positions.flaw}")
        elif cell.state != "tracking" or not math.isfinite(length(offset)):
            self.pause(f"{self.label} is uncertain")
        else:
            return self._matrix @ offset
        return None

    def _take_aim(self, cell: Cell, stage: Vector, offset: Vector, is_linked: bool) -> None:
        self._aimed_at = cell.cell
        size = math.sqrt(cell.width * cell.height) * self._calibration.scale
        if self._velocity is None or self._start is None:
            self._velocity, self._start = Velocity(self.field, size), stage
        elif not self._size / RESIZED < size < self._size * RESIZED:
            self._check.reopen()
        self._size = size
        self._troubles.pop("lost", None)
        self._velocity.update(self._frame, stage + offset, is_linked, self.pending.delay)
        lead = shorten(self._velocity.value * self.pending.delay, MOST_LEAD * self.field)
        self._aim = stage, stage + offset + lead
        self._hold("following", "")
        self.offset, self.travelled = length(offset) / self.field, length(stage - self._start)

    def _is_in_place(self, here: Vector, stage: Vector) -> bool:
        """An absolute target is safe only if the frame and the stage agree on where it is."""
        if length(here - stage) <= self.pending.reach(stage) + MISPLACED * self.field:
            self._troubles.pop("misplaced", None)
            return True
        self.pause("the stage is not where the frame was taken")
        if self._has_lasted("misplaced"):
            raise self.stop(f"the stage is at {here} um, but the frames say {stage}")
        return False

    def _has_lasted(self, trouble: str) -> bool:
        """Count one more frame of a trouble. Frames count too, for the sake of a time-lapse."""
        began, frames = self._troubles.get(trouble, (self._now, 0))
        self._troubles[trouble] = began, frames + 1
        return self._now - began > self.limits.timeout and frames >= PATIENCE_FRAMES

    def _hold(self, state: FollowerState, reason: str) -> None:
        self.state, self.reason = state, reason
