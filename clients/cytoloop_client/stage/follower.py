"""The live loop: a daemon's positions in, stage moves out."""

import logging
import threading
import time
from contextlib import nullcontext

from cytoloop_client import Subscription
from cytoloop_client.messages import Calibration, Positions
from cytoloop_client.stage.freshness import Freshness
from cytoloop_client.stage.geometry import length
from cytoloop_client.stage.interface import Stage, claim
from cytoloop_client.stage.limits import Limits
from cytoloop_client.stage.metrics import FollowerMetrics
from cytoloop_client.stage.reporting import Reporter
from cytoloop_client.stage.steering import PATIENCE_FRAMES, Steering, Stopped
from cytoloop_client.stage.validity import stage_position

log = logging.getLogger(__name__)

POLL = 0.02  # seconds


class Follower:
    """Keeps the cell with a label centred, in `stream` or the first stream that has it."""

    def __init__(
        self,
        label: str,
        stage: Stage,
        calibration: Calibration | None,
        limits: Limits | None = None,
        *,
        stream: str | None = None,
        dry_run: bool = False,
        metrics: FollowerMetrics | None = None,
        reporter: Reporter | None = None,
    ) -> None:
        self.steering = Steering(label, calibration, limits)
        self.metrics = metrics or FollowerMetrics()
        self.moves = 0
        self._stage, self._stream, self._dry_run = stage, stream, dry_run
        self._reporter = None if dry_run else reporter  # a dry run is not the stream's follower
        self._freshness = Freshness()
        self._newest: Positions | None = None
        self._other: Positions | None = None  # of another stream, and not yet checked
        self._emptied = 0.0  # when the subscription was last seen to hold nothing
        self._logged: str | None = None
        self._ending = threading.Event()

    def run(self, subscription: Subscription) -> None:
        """Follow until `end` is called. Raises `Stopped` as soon as it is not safe to go on."""
        with nullcontext() if self._dry_run else claim(self._stage):
            try:
                self._follow(subscription)
            except Exception as error:  # a stage's failure ends following too
                self.steering.stop(str(error))
                raise
            finally:
                self._report()

    def end(self) -> None:
        """Make `run` return. Any thread may call this."""
        self._ending.set()

    def _follow(self, subscription: Subscription) -> None:
        self._log(f"waiting for a cell labelled {self.steering.label}")
        self._report()
        subscription.newest(0)  # whatever was waiting is of unknown age
        self._emptied = time.perf_counter()
        while not self._ending.is_set():
            if self._catch_up(subscription):
                self._steer()
            else:
                self._check_silence(subscription.silence)

    def _catch_up(self, subscription: Subscription) -> bool:
        """Observe everything that has come, and say whether any of it was of our stream."""
        before, wait = self._newest, POLL
        while positions := subscription.receive(wait):
            wait = 0
            if positions.edits and self._newest is None:
                continue  # it amends a frame of unknown age
            if self._stream is None and self._has_label(positions):
                self._stream = positions.stream
            if positions.stream == self._stream:
                self._observe(positions)
            else:
                self._other = positions
            if self._other and self._newest:
                self._check_other_stream(self._newest, self._other)
                self._other = None
        self._emptied = time.perf_counter()
        return self._newest is not before

    def _has_label(self, positions: Positions) -> bool:
        return any(cell.label == self.steering.label for cell in positions.cells)

    def _observe(self, positions: Positions) -> None:
        now = time.perf_counter()
        # If this process was held up, the message may have been waiting all the while.
        waited = max(now - self._emptied - POLL, 0)
        if not positions.edits:
            self._freshness.note(positions, now - waited, time.time() - waited)
        self.steering.observe(positions, now)
        self._newest = positions

    def _check_other_stream(self, ours: Positions, other: Positions) -> None:
        """Another camera on the same stage is no harm, but another stage position is."""
        here, there = stage_position(ours), stage_position(other)
        if here is None or there is None:
            return
        if length(there - here) > self.steering.pending.reach(here) + self.steering.field / 2:
            raise Stopped(
                f"an acquisition is taking the stage to other positions, such as {other.stream!r}: "
                "use an acquisition hook to follow cells in it"
            )

    def _steer(self) -> None:
        steering = self.steering
        target = steering.propose(self._stage.position)
        now = time.perf_counter()  # after reading the stage, which may be slow
        if steering.state == "following" and not self._freshness.is_fresh(now):
            steering.pause("the positions come too late to steer by")
        elif target is not None:
            self._move(*target)
        self.metrics.update(steering, self._freshness.age(now))
        self._report()
        reason = steering.reason
        self._log(f"{steering.state}: {reason}" if reason else f"following {steering.label}")

    def _move(self, x: float, y: float) -> None:
        assert self._newest is not None
        try:
            if not self._dry_run:
                self._stage.move_to(x, y)
                self.steering.commit((x, y))
                self.metrics.count_move()
                self.moves += 1
        finally:  # after the move, lest a blocked terminal delay it; and even if it failed
            verb = "would move" if self._dry_run else "move"
            log.info("frame %d: %s to %.2f, %.2f um", self._newest.frame, verb, x, y)

    def _check_silence(self, silence: float) -> None:
        timeout, interval = self.steering.limits.timeout, self._freshness.interval
        if silence > timeout:
            raise Stopped(f"the daemon has been silent for {timeout:g} s")
        gap = time.perf_counter() - self._freshness.arrived
        if interval is not None and gap > max(timeout, PATIENCE_FRAMES * interval):
            raise Stopped(f"no frame has come for {gap:.0f} s")

    def _report(self) -> None:
        if self._reporter and self._stream is not None:
            self._reporter.report(self._stream, self.steering)

    def _log(self, news: str) -> None:
        if news != self._logged:
            log.info("%s", news)
        self._logged = news
