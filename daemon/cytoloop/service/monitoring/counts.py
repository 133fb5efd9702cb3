"""Counting what the frame loop does."""

import time
from collections import deque
from collections.abc import Iterable
from typing import get_args

import prometheus_client as prometheus

from cytoloop_client.messages import EventKind, Flaw, Positions

LATENCY_BOUNDS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 5.0, 20.0)
STAGES = ("wait", "track", "record", "publish")
RECENT_FRAMES = 200


class FrameCounts:
    """Written by the frame loop alone. What `status` shows too is kept in plain numbers."""

    def __init__(self) -> None:
        self.frames = 0
        self.rejected_frames = 0
        self.rejected_requests = 0
        self.last_frame_at = 0.0
        self.registry = registry = prometheus.CollectorRegistry()
        self._recent: deque[tuple[float, float]] = deque(maxlen=RECENT_FRAMES)
        prometheus.disable_created_metrics()
        self._latency = prometheus.Histogram(
            "cytoloop_frame_latency_seconds",
            "From a frame's arrival to the publication of its positions.",
            buckets=LATENCY_BOUNDS,
            registry=registry,
        )
        stages = prometheus.Summary(
            "cytoloop_stage_seconds",
            "The parts of a frame's latency.",
            ["stage"],
            registry=registry,
        )
        self._stages = [stages.labels(stage) for stage in STAGES]
        self._updates = prometheus.Counter(
            "cytoloop_model_updates", "Refits of a cell's model.", registry=registry
        )
        kinds, flaws = get_args(EventKind), get_args(Flaw)
        self._flaws = self._by("flaw", flaws, "frames_flawed", "Frames not fit to learn from.")
        self._events = self._by("event", kinds, "events", "Turns in cells' lives.")
        self._labelled_events = self._by("event", kinds, "labelled_events", "Those of named cells.")

    def count(
        self, positions: Positions, arrived: float, began: float, tracked: float, recorded: float
    ) -> None:
        """Count a frame that has just been published, given when each of its stages ended."""
        now = time.perf_counter()
        self.frames += 1
        self.last_frame_at = time.time()
        self._recent.append((now, now - arrived))
        self._latency.observe(now - arrived)
        seconds = began - arrived, tracked - began, recorded - tracked, now - recorded
        for stage, taken in zip(self._stages, seconds, strict=True):
            stage.observe(taken)
        if updates := sum([cell.updated for cell in positions.cells]):
            self._updates.inc(updates)
        for event in positions.events:
            self._events[event.event].inc()
            if event.label:
                self._labelled_events[event.event].inc()
        if positions.flaw:
            self._flaws[positions.flaw].inc()

    def frame_rate(self) -> float:
        """Recent frames a second. It sinks towards 0 once they stop."""
        if len(self._recent) < 2:
            return 0.0
        first, last = self._recent[0][0], self._recent[-1][0]
        return (len(self._recent) - 1) / max(last - first, time.perf_counter() - last)

    def latency(self) -> tuple[float, float]:
        """The mean and the 99th percentile of recent frames' latency."""
        latencies = sorted(latency for _, latency in self._recent) or [0.0]
        return sum(latencies) / len(latencies), latencies[int(0.99 * len(latencies))]

    def _by(
        self, label: str, values: Iterable[str], name: str, text: str
    ) -> dict[str, prometheus.Counter]:
        """A counter for each value, all there from the start so that the first rise shows."""
        counter = prometheus.Counter(f"cytoloop_{name}", text, [label], registry=self.registry)
        return {value: counter.labels(value) for value in values}
