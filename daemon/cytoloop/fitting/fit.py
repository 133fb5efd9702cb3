"""Rounds of tracking with the scorers so far, and fitting them to all the cases seen."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file

from cytoloop.fitting.judge import Cases, Judge
from cytoloop.fitting.movies import Movie
from cytoloop.fitting.perceptrons import fit_perceptron
from cytoloop.fitting.replay import Mode
from cytoloop.tracking.scorers import Scorers
from cytoloop_models.runtime import Runner

_MODES: tuple[Mode, ...] = ("all", 1, "all", "given", "all", 3, "all", 12, "given")

# The first round has to track somehow.
FIRST_GUESS = Scorers(
    merge=lambda cases, *_: -1 - cases.contact - cases.dip.clip(0),
    link=lambda cases, *_: 5 + cases.density + 3 * cases.overlap - 10 * cases.head_fall,
    hold=lambda cases, *_: 2 * cases.on_cells - cases.undetected - 5 * cases.head_fall,
    identity=lambda cases, *_: -cases.link_doubt,
    arrival=lambda cases, *_: cases.score - 0.4,
    division=lambda cases, *_: -3 - 3 * cases.off_centre - 5 * cases.unevenness,
    mitosis=lambda cases, *_: cases.mitosis,
    death=lambda cases, *_: cases.mean_dead - 0.7,
)


def fit_scorers(
    movies: Sequence[Movie], run: Runner, rounds: int, seed: int, start: Scorers = FIRST_GUESS
) -> Scorers:
    """Each round sees the mistakes that the last one's scorers make, and fits to two rounds."""
    rng, scorers = np.random.default_rng(seed), start
    torch.manual_seed(seed)
    earlier: dict[str, list[Cases]] = defaultdict(list)
    for number in range(rounds):
        cases: dict[str, list[Cases]] = defaultdict(list)
        for index, movie in enumerate(movies[:: 3 if scorers is FIRST_GUESS else 1]):
            judge = Judge(movie, _MODES[(index + 4 * number) % len(_MODES)], run, scorers)
            for name, found in judge.cases().items():
                cases[name] += found
        fitted = Scorers(
            *(fit_perceptron(name, cases[name] + earlier[name], rng) for name in Scorers._fields)
        )
        earlier, scorers = defaultdict(list) if scorers is FIRST_GUESS else cases, fitted
    return scorers


def save_scorers(scorers: Scorers, path: Path) -> None:
    arrays: dict[str, np.ndarray] = {}
    for name, scorer in scorers._asdict().items():
        parts = scorer._replace(names=np.frombuffer(",".join(scorer.names).encode(), np.uint8))
        arrays |= {
            f"{name}.{part}": np.ascontiguousarray(each) for part, each in parts._asdict().items()
        }
    save_file(arrays, path)
