"""Counting what the frame loop does, in plain numbers that cost it next to nothing."""

import bisect
import time
from collections import deque
from typing import get_args

from cytoloop_client.messages import EventKind, Flaw, Positions

LATENCY_BOUNDS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 5.0, 20.0)
STAGES = ("wait", "track", "record", "publish")
RECENT_FRAMES = 200


class FrameCounts:
    """Written by the frame loop alone."""

    def __init__(self) -> None:
        self.frames = 0
        self.rejected_frames = 0
        self.rejected_requests = 0
        self.model_updates = 0
        self.last_frame_at = 0.0
        self.events = dict.fromkeys(get_args(EventKind), 0)
        self.labelled_events = self.events.copy()
        self.flaws = dict.fromkeys(get_args(Flaw), 0)
        self.latency_counts = [0] * (len(LATENCY_BOUNDS) + 1)
        self.stage_seconds = [0.0] * len(STAGES)
        self._recent: deque[tuple[float, float]] = deque(maxlen=RECENT_FRAMES)

    def count(
        self, positions: Positions, arrived: float, began: float, tracked: float, recorded: float
    ) -> None:
        """Count a frame that has just been published, given when each of its stages ended."""
        now = time.perf_counter()
        self.frames += 1
        self.last_frame_at = time.time()
        self.latency_counts[bisect.bisect_left(LATENCY_BOUNDS, now - arrived)] += 1
        self._recent.append((now, now - arrived))
        seconds = self.stage_seconds
        seconds[0] += began - arrived
        seconds[1] += tracked - began
        seconds[2] += recorded - tracked
        seconds[3] += now - recorded
        for cell in positions.cells:
            self.model_updates += cell.updated
        for event in positions.events:
            self.events[event.event] += 1
            self.labelled_events[event.event] += event.label is not None
        if positions.flaw:
            self.flaws[positions.flaw] += 1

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
