"""Unix time with a fine tick. On Windows, `time.time` itself ticks every 15.6 ms."""

import time

DRIFT = 1e-4  # seconds a second, by which the two clocks may part
STEP = 0.05  # seconds: a larger difference means that the system's clock was set back


class UnixClock:
    """Turns readings of `perf_counter` into Unix time."""

    def __init__(self) -> None:
        self._offset = self._compared = 0.0

    def compare(self) -> None:
        """Read both clocks. A coarse one only ever lags, so the largest difference is truest."""
        unix, now = time.time(), time.perf_counter()
        known = self._offset - DRIFT * (now - self._compared)
        self._offset = known if 0 < known - (unix - now) < STEP else unix - now
        self._compared = now

    def convert(self, moment: float) -> float:
        return moment + self._offset
