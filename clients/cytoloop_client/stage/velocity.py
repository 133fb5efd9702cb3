"""A cell's velocity over the sample, by which moves lead it."""

import math

import numpy as np

from cytoloop_client.stage.geometry import Vector, length, shorten

LEAST_SURPRISE = 0.01  # of the field
NOISE_RATE = 0.05
MEMORY = 0.4  # of the velocity, as a share of the loop's delay


class Velocity:
    """A running mean of a cell's steps, in micrometres a frame along the stage's axes."""

    def __init__(self, field: float, cell_size: float) -> None:
        self.value: Vector = np.zeros(2)
        self._field = field
        self._noise = min(cell_size / 3, field / 40)  # of a prediction for the next frame
        self._samples = 2  # which that guess is worth
        self._last: tuple[int, Vector] | None = None

    def update(self, frame: int, place: Vector, is_linked: bool, delay: float) -> None:
        """Unless `is_linked`, the step to this place was a jump to another cell."""
        last, self._last = self._last, (frame, place)
        if last is None or not is_linked:
            self.value = np.zeros(2)
            return
        frames = max(frame - last[0], 1)
        miss = (place - last[1]) / frames - self.value
        # Clipped, so that a jolt of the sample does not pass for speed.
        surprise = shorten(miss, max(3 * self._noise, LEAST_SURPRISE * self._field / frames))
        self.value = self.value - surprise * math.expm1(-frames / (MEMORY * delay))
        self._samples += 1
        rate = max(1 / self._samples, NOISE_RATE)
        self._noise = math.sqrt((1 - rate) * self._noise**2 + rate * length(surprise) ** 2)
