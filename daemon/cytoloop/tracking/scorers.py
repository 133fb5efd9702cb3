"""The fitted scorers: small networks from named features to log odds.

`python -m cytoloop.fitting` fits them on simulated movies.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np
from safetensors.numpy import load_file

from cytoloop_models.layout import SHIPPED_WEIGHTS

SHIPPED_SCORERS = SHIPPED_WEIGHTS.with_name("scorers.safetensors")

Features = Mapping[str, np.ndarray]  # each with a value for each case


class Scorer(Protocol):
    def __call__(self, features: Features, *subjects: object) -> np.ndarray:
        """The log odds of each case. `subjects` say what the cases are, for fitting to judge."""


class Perceptron(NamedTuple):
    """One hidden layer. Features are clipped to the range that it was fitted on."""

    names: tuple[str, ...]
    low: np.ndarray  # (features, 1)
    high: np.ndarray
    hidden: np.ndarray  # (units, features)
    hidden_bias: np.ndarray  # (units, 1)
    output: np.ndarray  # (units,)
    output_bias: np.ndarray

    def __call__(self, features: Features, *subjects: object) -> np.ndarray:
        inputs = np.array([features[name] for name in self.names], np.float32)
        inputs = np.minimum(np.maximum(inputs, self.low), self.high)
        return (
            self.output @ np.maximum(self.hidden @ inputs + self.hidden_bias, 0) + self.output_bias
        )


class Scorers(NamedTuple):
    merge: Scorer  # two touching fragments are one cell
    link: Scorer  # a detection is a track's cell, against neither having a partner
    hold: Scorer  # a track's cell is still there, although it has no detection of its own
    identity: Scorer  # a track is on the cell that it was on when last sure
    arrival: Scorer  # a hidden track is a living cell, and no other track's
    division: Scorer  # two tracks are the daughters of the older one's cell
    mitosis: Scorer  # a cell is in mitosis now
    death: Scorer

    @classmethod
    def load(cls, path: Path = SHIPPED_SCORERS) -> "Scorers":
        arrays = load_file(path)

        def read(scorer: str) -> Perceptron:
            names, *layers = (arrays[f"{scorer}.{part}"] for part in Perceptron._fields)
            return Perceptron(tuple(names.tobytes().decode().split(",")), *layers)

        return cls(*map(read, cls._fields))


def probability(log_odds: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)
