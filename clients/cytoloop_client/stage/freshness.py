"""How old a position is, and how old it may be."""

import math
import statistics
from collections import deque

from cytoloop_client.messages import Positions

FRESH_INTERVALS = 3
ALWAYS_FRESH = 0.05  # seconds: computers are no more punctual than this
UNIX_TIMES = 1e9  # a stamp above this counts from 1970
CLOCK_DRIFT = 1e-3  # how much slower than ours a camera's clock may run


class Freshness:
    """Judges the newest of one stream's positions. Times are on one steady clock, unless Unix."""

    def __init__(self) -> None:
        self.arrived = math.nan
        self._gaps: deque[float] = deque(maxlen=9)
        self._age_on_arrival = math.inf
        self._stamp = -math.inf
        self._least_lag = math.inf

    @property
    def interval(self) -> float | None:
        return statistics.median_low(self._gaps) if self._gaps else None

    def note(self, positions: Positions, arrived: float, unix_time: float) -> None:
        gap = arrived - self.arrived
        if gap > 0:
            self._gaps.append(gap)
            self._least_lag += CLOCK_DRIFT * gap
        self.arrived = arrived
        self._age_on_arrival = max(positions.latency, self._lag(positions.time, unix_time))

    def age(self, now: float) -> float:
        return self._age_on_arrival + now - self.arrived

    def is_fresh(self, now: float) -> bool:
        return self.age(now) <= max(FRESH_INTERVALS * (self.interval or 0), ALWAYS_FRESH)

    def _lag(self, stamp: float | None, unix_time: float) -> float:
        """How late the frame's own stamp shows it to be."""
        if stamp is None:
            return 0.0
        if stamp > UNIX_TIMES:
            return unix_time - stamp
        # On a clock with an unknown start, the promptest frame so far counts as on time.
        if stamp <= self._stamp:
            self._least_lag = math.inf
        self._stamp = stamp
        self._least_lag = min(self._least_lag, self.arrived - stamp)
        return self.arrived - stamp - self._least_lag
