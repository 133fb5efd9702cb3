"""Where each cell may be: particles with a position and a velocity, and a heavy-tailed kernel."""

from typing import NamedTuple

import numpy as np

from cytoloop.tracking import parameters
from cytoloop.tracking.detect.detections import Detections
from cytoloop.tracking.parameters import MOTION_RATE, PARTICLES, WIDENING
from cytoloop.tracking.table import Column, Table

_DEGREES = 3.0  # of the kernel, which is Student's t
_ERROR_SHARE = 0.7  # the kernel's width, over the mean length of a forecast's error

# Particles differ in how quickly their velocities take up a new step, and in how much more or
# less than their cell's usual persistence they keep going.
_UPTAKE = np.resize([1.0, 0.6, 0.3], PARTICLES).astype(np.float32)
_BOLDNESS = np.repeat([-0.5, -0.1, 0.1, 0.3], PARTICLES // 4).astype(np.float32)

_QUANTILES = (np.arange(PARTICLES, dtype=np.float32)[:, None] + 0.5) / PARTICLES
_MEAN = np.full(PARTICLES, 1 / PARTICLES, np.complex64)


class Forecast(NamedTuple):
    """Where the tracks are expected on a new frame, in pixels."""

    particles: np.ndarray
    centre: np.ndarray
    gap: np.ndarray  # intervals since each was seen
    spread: np.ndarray  # the kernel's width

    def kernel(self, rows: np.ndarray, places: np.ndarray) -> np.ndarray:
        """Each place's density under each particle of its track, over the kernel's highest."""
        distance = np.abs(self.particles[rows] - places[:, None]) / self.spread[rows, None]
        return (distance * distance / _DEGREES + 1) ** (-1 - _DEGREES / 2)


class Particles(Table):
    places = Column(np.complex64, PARTICLES)  # where the cell may have been when last seen
    velocities = Column(np.complex64, PARTICLES)  # pixels an interval
    persistence = Column()  # the share of its velocity that it usually keeps
    spread = Column()  # the usual error of a forecast one interval ahead, in sizes
    gap = Column()  # intervals since it was last seen
    steps = Column()  # how many it has been seen to take

    def starting(self, centres: np.ndarray) -> "Particles":
        """Particles for more cells, which are taken to move about as much as these do."""
        new = Particles(len(centres))
        new.places[:], new.persistence[:] = centres[:, None], 0.5
        weights = np.minimum(self.steps, 3)
        new.spread[:] = (1.3 * (self.spread @ weights) + parameters.FIRST_SPREAD) / (
            weights.sum() + 1
        )
        return new

    def move(self, zoom: float, offset: complex) -> None:
        self.places[:] = zoom * self.places + offset
        self.velocities[:] *= zoom

    def forecast(self, last: Detections, elapsed: float) -> Forecast:
        gap = self.gap + elapsed
        share = np.minimum(np.maximum(self.persistence[:, None] + _BOLDNESS, 0), 1)
        share *= np.minimum(gap, elapsed + parameters.COASTING)[:, None]
        particles = self.places + self.velocities * share
        spread = self.spread * gap**WIDENING + parameters.LEAST_SPREAD
        spread = np.hypot(spread, parameters.MITOTIC_SPREAD * last.mitosis) * last.size
        return Forecast(particles, particles @ _MEAN, gap, spread)

    def resample(
        self, expected: Forecast, rows: np.ndarray, seen: Detections, belief: np.ndarray
    ) -> None:
        """Weigh the particles of the tracks that were seen, and draw them anew.

        They gather on the chosen detection, but for a share as large as the doubt in that choice.
        """
        weights = expected.kernel(rows, seen.centre).cumsum(1)
        drawn = rows[:, None], (weights[:, None] >= weights[:, -1:, None] * _QUANTILES).argmax(2)
        gap, found, own = expected.gap[rows], seen.centre[:, None], self.take(rows)
        step, course = (found - self.places[drawn]) / gap[:, None], self.velocities[drawn]
        # The blur of two cells that meet tells nothing of either's course.
        clear = belief > parameters.CLEAR_LINK
        own.velocities[:] = course + clear[:, None] * _UPTAKE * (step - course)
        own.places[:] = np.where(belief[:, None] > _QUANTILES.T, found, expected.particles[drawn])

        kept_on = ((step @ _MEAN) / (course @ _MEAN + 1e-9)).real
        change = np.minimum(np.maximum(kept_on, -0.5), 1.3) - own.persistence
        own.persistence[:] += MOTION_RATE * clear * change
        error = np.abs(seen.centre - expected.centre[rows]) / (seen.size * gap**WIDENING)
        change = np.minimum(_ERROR_SHARE * error, 3 * own.spread + 0.1) - own.spread
        own.steps[:] += clear
        own.spread[:] += np.maximum(1 / (own.steps + 2), MOTION_RATE) * clear * change
        own.gap[:], self.gap[:] = 0, expected.gap
        self.put(rows, own)
