"""Moves that were ordered, but that no frame has shown yet."""

import math
from typing import NamedTuple

from cytoloop_client.stage.geometry import Vector, length

DELAY_RATE = 0.3
PROGRESS = 0.8  # of the way that was left


class Order(NamedTuple):
    target: Vector
    frame: int  # the one that it answers


class PendingMoves:
    """Matches the frames' stage positions with the orders given, and so measures the delay."""

    def __init__(self) -> None:
        self.orders: list[Order] = []
        self._reached: Vector | None = None  # where the frames last showed an order fulfilled
        self._delay: float | None = None
        self._way_left = math.inf  # to the oldest order's target, at the last sign of progress

    @property
    def delay(self) -> float:
        """Frames from the one that prompts a move to the first that shows it."""
        return self._delay or 1.0

    def add(self, order: Order, stage: Vector) -> None:
        if not self.orders:
            self._reached = stage
        self.orders.append(order)

    def settle(self, frame: int, stage: Vector) -> None:
        """Strike off every order up to the one that this frame was taken nearest to."""
        if self._reached is None:
            return
        places = [self._reached, *(order.target for order in self.orders)]
        done = min(range(len(places)), key=lambda index: length(places[index] - stage))
        if done:
            delay = max(frame - self.orders[done - 1].frame, 1)
            self._delay = self.delay + (delay - self.delay) * (DELAY_RATE if self._delay else 1)
            self._reached, self._way_left = places[done], math.inf
            del self.orders[:done]

    def is_nearer(self, stage: Vector | None) -> bool:
        """Whether a stage that is still on its way has made progress."""
        if stage is None or not self.orders:
            return False
        way_left = length(self.orders[0].target - stage)
        if progress := way_left < PROGRESS * self._way_left:
            self._way_left = way_left
        return progress

    def stray(self, stage: Vector) -> float:
        """How much further the stage has gone than the orders explain; 0 before the first."""
        if self._reached is None:
            return 0.0
        return length(stage - self._reached) - self.reach(self._reached)

    def reach(self, start: Vector) -> float:
        """How far from `start` these orders may have taken the stage."""
        return max((length(order.target - start) for order in self.orders), default=0.0)
