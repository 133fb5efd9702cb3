"""A motorised stage that answers late, takes time and has play in its gears."""

import math
import os
import threading
import time
from collections import deque
from collections.abc import Callable

import numpy as np

from cytoloop_client.stage.geometry import Point, Vector, as_point, length, shorten


class VirtualStage:
    """A `Stage` that any thread may use.

    Args:
        delay: Seconds before a move starts.
        speed: Micrometres a second.
        backlash: Micrometres that an axis turns idle when it reverses.
        clock: Tells the time, which need not be the real one.
    """

    def __init__(
        self,
        delay: float = 0.0,
        speed: float = math.inf,
        backlash: float = 0.0,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self.name = f"virtual {os.getpid()} {id(self)}"
        self.clock = clock
        self._delay, self._speed, self._backlash = delay, speed, backlash
        self._orders: deque[tuple[float, Vector]] = deque()
        self._target: Vector = np.zeros(2)
        self._motor: Vector = np.zeros(2)
        self._table: Vector = np.zeros(2)
        self._time, self._moved_until = clock(), -math.inf
        self._lock = threading.Lock()

    def position(self) -> Point:
        """What the motors report, which knows nothing of the backlash."""
        self._catch_up()
        return as_point(self._motor)

    def true_position(self) -> Point:
        self._catch_up()
        return as_point(self._table)

    def move_to(self, x: float, y: float) -> None:
        self._orders.append((self.clock() + self._delay, np.array([x, y], float)))

    def stop(self) -> None:
        self._catch_up()
        with self._lock:
            self._orders.clear()
            self._target = self._motor

    def is_busy(self) -> bool:
        self._catch_up()
        return bool(self._orders) or length(self._target - self._motor) > 0

    def has_moved_since(self, moment: float) -> bool:
        self._catch_up()
        return self._moved_until > moment

    def _catch_up(self) -> None:
        with self._lock:
            now = self.clock()
            while self._orders and self._orders[0][0] <= now:
                start, target = self._orders.popleft()
                self._drive(until=start)
                self._target = target
            self._drive(until=now)

    def _drive(self, until: float) -> None:
        way, span = self._target - self._motor, max(until - self._time, 0)
        if length(way):
            needed = length(way) / self._speed
            arrives = needed <= span
            self._motor = (
                self._target if arrives else self._motor + shorten(way, self._speed * span)
            )
            self._moved_until = self._time + min(needed, span)
            play = self._backlash / 2
            self._table = self._table.clip(self._motor - play, self._motor + play)
        self._time += span
