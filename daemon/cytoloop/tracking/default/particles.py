"""Where each cell may be: particles with a position and a velocity, and a heavy-tailed kernel."""

from typing import NamedTuple

import numpy as np

from cytoloop.tracking.default.tracks import PARTICLES, Tracks

# The kernel: Student's t, as wide as a share of the cell's usual error, and wider in mitosis.
_DEGREES = 3.0
_LEAST_SPREAD, _ERROR_SHARE, _MITOTIC_SPREAD = 0.1, 0.7, 0.2
_WIDENING = 0.6  # the power of time by which errors grow
_COASTING = 3.0  # frames for which an unseen cell is thought to keep its course
_CLEAR = 0.75  # the belief in a sighting that its motion may be learnt from
_SPREAD_RATE, _PERSISTENCE_RATE = 0.15, 0.25

# Particles differ in how quickly their velocities take up a new step, and in how much more or
# less than their cell's usual persistence they keep going.
_UPTAKE = np.resize([1.0, 0.6, 0.3], PARTICLES)
_BOLDNESS = np.repeat([-0.5, -0.1, 0.1, 0.3], PARTICLES // 4)

_QUANTILES = (np.arange(PARTICLES)[:, None] + 0.5) / PARTICLES
_MEAN = np.full(PARTICLES, 1 / PARTICLES)


class Forecast(NamedTuple):
    """Where the tracks are expected on a new frame."""

    particles: np.ndarray
    centre: np.ndarray
    gap: np.ndarray  # time since each was seen
    spread: np.ndarray  # the kernel's width
    shift: complex  # of the field, which the positions above include

    def kernel(self, rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
        """The density of each position under each particle of its track."""
        variance = self.spread.take(rows)[:, None] ** 2
        distance = np.abs(self.particles.take(rows, 0) - positions[:, None])
        tail = (distance * distance / variance + _DEGREES) ** (-1 - _DEGREES / 2)
        return tail * (_DEGREES ** (1 + _DEGREES / 2) / (2 * np.pi) / variance)

    def density(self, rows: np.ndarray, positions: np.ndarray) -> np.ndarray:
        return self.kernel(rows, positions) @ _MEAN


def forecast(tracks: Tracks, elapsed: float, shift: complex) -> Forecast:
    gap = tracks.gap + elapsed
    share = np.minimum(np.maximum(tracks.persistence[:, None] + _BOLDNESS, 0), 1)
    share *= np.minimum(gap, elapsed + _COASTING)[:, None]
    particles = tracks.particles + tracks.velocities * share
    if shift:
        particles += shift
    adrift = elapsed + tracks.peakless * ~tracks.blind
    spread = tracks.spread * np.maximum(gap, adrift) ** _WIDENING
    spread = np.hypot(spread + _LEAST_SPREAD, _MITOTIC_SPREAD * tracks.dividing)
    return Forecast(particles, particles @ _MEAN, gap, spread, shift)


def advance(tracks: Tracks, expected: Forecast) -> None:
    """Put every track where it is expected, until `resample` says where it was seen."""
    if expected.shift:
        tracks.move(expected.shift)
    tracks.position, tracks.gap = expected.centre.copy(), expected.gap.copy()


def resample(
    tracks: Tracks, expected: Forecast, rows: np.ndarray, positions: np.ndarray, belief: np.ndarray
) -> None:
    """Weigh the particles of the tracks that were seen at `positions`, and draw them anew.

    They gather on the chosen peak, but for a share as large as the doubt in that choice.
    """
    weights = expected.kernel(rows, positions).cumsum(1)
    drawn = (weights[:, None] >= weights[:, -1:, None] * _QUANTILES).argmax(2)
    drawn += (rows * PARTICLES)[:, None]
    gap, found = expected.gap.take(rows), positions[:, None]
    step = (found - tracks.particles.take(drawn)) / gap[:, None]
    clear = belief > _CLEAR  # the blur of two cells that meet tells nothing of either's course
    course = tracks.velocities.take(drawn)
    tracks.velocities[rows[clear]] = (course + _UPTAKE * (step - course))[clear]
    gathering = belief[:, None] > _QUANTILES.T
    tracks.particles[rows] = np.where(gathering, found, expected.particles.take(drawn))
    tracks.position[rows], tracks.gap[rows] = positions, 0

    kept_on = ((step @ _MEAN) / (course @ _MEAN + 1e-9)).real
    error = np.abs(positions - expected.centre.take(rows)) * gap**-_WIDENING
    _adapt(tracks, rows, clear, kept_on, error)


def _adapt(
    tracks: Tracks, rows: np.ndarray, clear: np.ndarray, kept_on: np.ndarray, error: np.ndarray
) -> None:
    """Learn from the clear sightings how steadily and how predictably each cell moves."""
    persistence = tracks.persistence.take(rows)
    change = np.minimum(np.maximum(kept_on, -0.5), 1.3) - persistence
    tracks.persistence[rows] = persistence + _PERSISTENCE_RATE * clear * change

    spread = tracks.spread.take(rows)
    change = np.minimum(_ERROR_SHARE * error, 3 * spread + 0.1) - spread
    rate = np.maximum(1 / (tracks.age.take(rows) + 3), _SPREAD_RATE)
    tracks.spread[rows] = spread + rate * clear * change
