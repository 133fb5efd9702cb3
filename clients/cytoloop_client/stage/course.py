"""A cell's course over the sample."""

import math

import numpy as np

from cytoloop_client.stage.geometry import Vector, length, shorten
from cytoloop_client.stage.trial import Trial

LEAST_SURPRISE = 0.01  # of the field
NOISE_RATE = 0.05
MEMORY = 0.4  # of the velocity, as a share of the loop's delay


class Course:
    """Works in pixels and frames, with the stage's position converted by the calibration.

    The cell's place on the sample is the stage's position plus its offset from the frame's
    centre. A move leaves that sum alone if the calibration is right, which `trial` tests.
    """

    def __init__(self, field: float, cell_size: float) -> None:
        self.velocity: Vector = np.zeros(2)
        self.trial = Trial(field)
        self._field = field
        self._noise = min(cell_size / 3, field / 40)  # of a prediction for the next frame
        self._samples = 2  # which that guess is worth
        self._last: tuple[int, Vector, Vector] | None = None

    def restart(self) -> None:
        """The label has passed to another cell, and the jump to it is no motion."""
        self._last = None
        self.velocity = np.zeros(2)

    def update(self, frame: int, stage: Vector, offset: Vector, delay: float) -> None:
        last, self._last = self._last, (frame, stage, offset)
        if last is None:
            return
        last_frame, last_stage, last_offset = last
        frames = max(frame - last_frame, 1)
        step = stage - last_stage
        miss = step + offset - last_offset - self.velocity * frames
        if self.trial.weigh(step, miss, self._noise * frames):
            return  # or a fault would come to pass for the cell's own speed

        # A jolt of the sample must not pass for speed.
        surprise = shorten(miss, max(3 * self._noise * frames, LEAST_SURPRISE * self._field))
        surprise = surprise / frames
        self.velocity = self.velocity - surprise * math.expm1(-frames / (MEMORY * delay))
        self._samples += 1
        rate = max(1 / self._samples, NOISE_RATE)
        self._noise = math.sqrt((1 - rate) * self._noise**2 + rate * length(surprise) ** 2)
