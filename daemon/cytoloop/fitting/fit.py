"""Rounds of tracking with the scorers so far, and fitting them to all the cases seen."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from safetensors.numpy import save_file
from torch.nn import functional

from cytoloop.fitting.judge import UNKNOWN, Cases, Judge
from cytoloop.fitting.movies import Movie
from cytoloop.fitting.replay import Mode
from cytoloop.tracking.link.matching import marginals
from cytoloop.tracking.scorers import Perceptron, Scorers
from cytoloop_models.runtime import Runner

logger = logging.getLogger(__name__)

_MODES: tuple[Mode, ...] = ("all", 1, "all", "given", "all", 3, "all", 12, "given")
_UNITS, _STEPS, _BATCH, _FRAMES_A_BATCH = 48, 3000, 1024, 8
_NOISE = 0.1  # in each feature's standard deviations, since real movies differ from these
_WEIGHT_DECAY = 0.05

# The first round has to track somehow.
FIRST_GUESS = Scorers(
    merge=lambda features, *_: -1 - features["contact"] - features["dip"].clip(0),
    link=lambda features, *_: (
        5 + features["density"] + 3 * features["overlap"] - 10 * features["head fall"]
    ),
    hold=lambda features, *_: (
        2 * features["on cells"] - features["undetected"] - 5 * features["head fall"]
    ),
    identity=lambda features, *_: -features["link doubt"],
    arrival=lambda features, *_: features["score"] - 0.4,
    division=lambda features, *_: -3 - 3 * features["off centre"] - 5 * features["unevenness"],
    mitosis=lambda features, *_: features["mitosis"],
    death=lambda features, *_: features["mean dead"] - 0.7,
)


def fit_scorers(
    movies: Sequence[Movie], run: Runner, rounds: int, seed: int, start: Scorers = FIRST_GUESS
) -> Scorers:
    """Each round sees the mistakes that the last one's scorers make, and fits to two rounds."""
    rng, scorers = np.random.default_rng(seed), start
    torch.manual_seed(seed)
    earlier: dict[str, list[Cases]] = defaultdict(list)
    for number in range(rounds):
        cases = defaultdict(list)
        for index, movie in enumerate(movies[:: 3 if scorers is FIRST_GUESS else 1]):
            judge = Judge(movie, _MODES[(index + 4 * number) % len(_MODES)], run, scorers)
            for name, found in judge.cases().items():
                cases[name] += found
        fitted = Scorers(
            *(_fit(name, cases[name] + earlier[name], rng) for name in Scorers._fields)
        )
        earlier, scorers = defaultdict(list) if scorers is FIRST_GUESS else cases, fitted
    return scorers


def save_scorers(scorers: Scorers, path: Path) -> None:
    arrays = {}
    for name, scorer in scorers._asdict().items():
        parts = scorer._replace(names=np.frombuffer(",".join(scorer.names).encode(), np.uint8))
        arrays |= {
            f"{name}.{part}": np.ascontiguousarray(each) for part, each in parts._asdict().items()
        }
    save_file(arrays, path)


def _fit(name: str, cases: Sequence[Cases], rng: np.random.Generator) -> Perceptron:
    """By maximum likelihood. That of links is taken over each frame's whole matching."""
    if not cases:
        raise ValueError(f"the movies held no case for the {name} scorer: use more")
    names = tuple(cases[0].features)
    inputs = np.array([np.concatenate([each.features[n] for each in cases]) for n in names]).T
    answers = np.concatenate([each.answers for each in cases])
    starts, (known,) = (
        np.cumsum([0, *(len(each.answers) for each in cases)]),
        (answers != UNKNOWN).nonzero(),
    )
    low, high = np.quantile(inputs[known], (0.0003, 0.9997), axis=0).astype(np.float32)
    inputs = inputs.clip(low, high)
    mean, spread = inputs[known].mean(0), inputs[known].std(0) + 1e-3
    standard, targets = (
        torch.from_numpy((inputs - mean) / spread),
        torch.from_numpy(answers).float(),
    )

    # Crowded movies have most of the cases, and would drown out the sparse ones.
    lengths = np.diff(starts)
    weights = np.repeat(lengths.clip(1) ** -0.5, lengths)[known]
    # The rarer answer is drawn more often, and counts for less to make up.
    share = np.average(answers[known], weights=weights)
    boost = np.where(answers, (0.3 / share) ** 0.7, (0.3 / (1 - share)) ** 0.7).clip(1)
    weights *= boost[known]
    draws = rng.choice(known, (_STEPS, _BATCH), p=weights / weights.sum())
    importance = torch.from_numpy(1 / boost).float()

    hidden, output = torch.nn.Linear(len(names), _UNITS), torch.nn.Linear(_UNITS, 1)
    optimiser = torch.optim.AdamW(
        [*hidden.parameters(), *output.parameters()], weight_decay=_WEIGHT_DECAY, fused=True
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=_STEPS)
    for drawn in draws:
        calls = rng.integers(len(cases), size=_FRAMES_A_BATCH)
        linked = cases[0].pairs is not None
        batch = (
            np.concatenate([np.arange(starts[n], starts[n + 1]) for n in calls])
            if linked
            else drawn
        )
        noisy = standard[batch] + _NOISE * torch.randn(len(batch), len(names))
        log_odds = output(hidden(noisy).relu())[:, 0]
        if linked:  # the gradient of the likelihood is each pair's marginal less its answer
            belief = _beliefs([cases[n] for n in calls], log_odds.detach().numpy())
            loss = log_odds @ (torch.from_numpy(belief).float() - targets[batch]) / _BATCH
        else:
            loss = functional.binary_cross_entropy_with_logits(
                log_odds, targets[batch], importance[batch]
            )
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()

    with torch.no_grad():
        said, right = output(hidden(standard[known]).relu())[:, 0].numpy() > 0, answers[known] > 0
    counts = len(known), right.sum(), (said & ~right).sum(), (~said & right).sum()
    logger.info("%s: %d cases, %d true; %d false yes, %d false no", name, *counts)
    weight, bias, last, last_bias = (
        each.detach().numpy() for each in (*hidden.parameters(), *output.parameters())
    )
    weight = weight / spread
    return Perceptron(
        names,
        low[:, None],
        high[:, None],
        weight,
        (bias - weight @ mean)[:, None],
        last[0],
        last_bias,
    )


def _beliefs(cases: Sequence[Cases], log_odds: np.ndarray) -> np.ndarray:
    pairs = [np.array(each.pairs) for each in cases]
    firsts = np.cumsum([(0, 0), *(each.max(1) + 1 for each in pairs)], 0)
    rows, picks = np.hstack(
        [each + first[:, None] for each, first in zip(pairs, firsts, strict=False)]
    )
    return marginals(rows, picks, np.exp(log_odds.clip(-30, 20), dtype=float))
