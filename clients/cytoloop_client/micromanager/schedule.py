"""Fit the events that a script adds into the gaps of an acquisition's plan."""

import logging
import math
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Generic, NamedTuple, Protocol

from cytoloop_client.messages import Positions
from cytoloop_client.micromanager.additions import Addition, TrackedVisit
from cytoloop_client.micromanager.shots import Event, EventFormat, count_images, split_visits

log = logging.getLogger(__name__)

PLAN_FIRST = 2  # seconds that a waiting plan gets, for each that an addition has delayed it
POLL = 0.02  # seconds: the longest sleep on a real clock, since another thread may add events


class Clock(Protocol):
    def now(self) -> float:
        """Seconds into the acquisition."""

    def sleep(self, seconds: float) -> bool:
        """Wait for this long at most. False if the acquisition has been cancelled."""


class Batch(NamedTuple, Generic[Event]):
    """Events to run together, and how many images their visit has: 0 if they are not tracked."""

    events: list[Event]
    visit_size: int


@dataclass
class _Position(Generic[Event]):
    """A stage position, as of its latest visit."""

    planned_time_point: int | None
    time_point: int  # counts repeats too
    began: float
    is_repeat: bool = False
    planned: list[Event] = field(default_factory=list)
    waiting: list[Addition[Event]] = field(default_factory=list)

    def drop_waiting(self) -> None:
        while self.waiting:
            self.waiting.pop().dropped = True


class Schedule(Generic[Event]):
    """Runs every planned event, in order. Additions get the gaps, and a third of the other time."""

    def __init__(
        self, form: EventFormat[Event], on_visit: Callable[[TrackedVisit[Event]], object] | None
    ) -> None:
        self._form, self._on_visit = form, on_visit
        self._positions: dict[str, _Position[Event]] = {}
        self._lock = threading.Lock()
        self._held_until = -math.inf

    def run(
        self, plan: Iterable[Event], clock: Clock, await_visit: Callable[[str], object]
    ) -> Iterator[Batch[Event]]:
        """Yield each batch when it is due. Ask for the next once its images are taken.

        Args:
            plan: It is gone through twice.
            await_visit: Waits until a position's latest visit has been through `tell`.
        """
        form = self._form
        shots = (shot for shot in map(form.read, plan) if shot.is_image)
        sizes = Counter((shot.stream, shot.time_point) for shot in shots)
        for events in split_visits(plan, form):
            first = form.read(events[0])
            stream, planned = first.stream, first.time_point
            yield from self._fill_until(first.start or -math.inf, clock)
            position = self._positions.get(stream)
            if position is None or planned is None or position.planned_time_point != planned:
                await_visit(stream)
                yield from self._finish_visit(stream)
                position = self._begin_planned(stream, planned, clock.now())
            position.planned += events
            size = count_images(events, form) if planned is None else sizes[stream, planned]
            time_point = position.time_point
            yield Batch([form.renumber(each, time_point, at_once=False) for each in events], size)
        for stream in self._positions:
            await_visit(stream)
            yield from self._finish_visit(stream)

    def tell(self, positions: Positions, time_point: int | None) -> None:
        """Give a tracked visit to the script, and queue what it adds. Any thread may call this."""
        if self._on_visit is None:
            return
        with self._lock:
            at = self._positions.get(positions.stream) or _Position(None, 0, 0.0)
            visit = TrackedVisit(positions, self._form, at.planned, at.began, at.is_repeat)
        try:
            self._on_visit(visit)
        finally:
            self._accept(visit, time_point)

    def stop(self) -> None:
        with self._lock:
            for position in self._positions.values():
                position.drop_waiting()
            self._positions, self._held_until = {}, -math.inf

    def _accept(self, visit: TrackedVisit[Event], time_point: int | None) -> None:
        stream, additions = (
            visit.positions.stream,
            [each for each in visit.additions if each.events],
        )
        with self._lock:
            position = self._positions.get(stream)
            if position and position.time_point == time_point:
                position.waiting += additions
                return
        for addition in additions:  # the stage may have been shifted, and the cells have moved on
            log.warning("%s: added events are dropped, as the next visit has begun", stream)
            addition.dropped = True

    def _fill_until(self, start: float, clock: Clock) -> Iterator[Batch[Event]]:
        """Run additions, the most overdue first, until the next planned event may start."""
        while True:
            now = clock.now()
            with self._lock:
                waiting = [(each, at) for at in self._positions.values() for each in at.waiting]
            waiting.sort(key=lambda pair: (pair[0].due, pair[0].is_repeat))
            due = waiting[0][0].due if waiting else math.inf
            if due <= now and (now < start or now >= self._held_until):
                yield self._begin_addition(*waiting[0], now)
                if (end := clock.now()) > start:
                    self._held_until = end + PLAN_FIRST * (end - max(now, start))
            elif now >= start or not clock.sleep(min(due, start) - now):
                return

    def _finish_visit(self, stream: str) -> Iterator[Batch[Event]]:
        """Run what must come before the position is shifted again."""
        if position := self._positions.get(stream):
            for addition in [each for each in position.waiting if not each.is_repeat]:
                yield self._begin_addition(addition, position, position.began)

    def _begin_addition(
        self, addition: Addition[Event], position: _Position[Event], now: float
    ) -> Batch[Event]:
        with self._lock:
            position.waiting.remove(addition)
            if addition.is_repeat:
                position.drop_waiting()
                position.time_point += 1
                position.began, position.is_repeat = now, True
        renumber, time_point = self._form.renumber, position.time_point
        events = [renumber(event, time_point, at_once=True) for event in addition.events]
        return Batch(events, addition.exposures if addition.is_repeat else 0)

    def _begin_planned(self, stream: str, planned: int | None, now: float) -> _Position[Event]:
        with self._lock:
            time_point = planned or 0
            if last := self._positions.get(stream):
                last.drop_waiting()
                time_point = last.time_point + max(time_point - (last.planned_time_point or 0), 1)
            position = self._positions[stream] = _Position(planned, time_point, now)
            return position
