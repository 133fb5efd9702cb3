"""What each part of the default method is worth, on simulated movies that it was not fitted on.

Each row switches one part off, and fits nothing again.
"""

from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import click
import numpy as np
import pandas as pd

from cytoloop.fitting import scores
from cytoloop.fitting.movies import Movie, simulated_movie
from cytoloop.fitting.replay import Mode, Replay
from cytoloop.threads import limit_threads
from cytoloop.tracking import TrackingSettings
from cytoloop.tracking.link import matching, particles
from cytoloop.tracking.queue import ConfidenceQueues
from cytoloop.tracking.scorers import Scorers
from cytoloop_models import head
from cytoloop_models.runtime import load_runner

FIRST_SEED = 10**9  # far beyond those of the fitting
SHIPPED = Scorers.load()
RUN = load_runner()


def without(**constants: float) -> Scorers:
    """The link scorer, with some features held at a value that says nothing."""

    def link(features, *subjects):
        count = len(features["density"])
        fixed = {name.replace("_", " "): np.full(count, value) for name, value in constants.items()}
        return SHIPPED.link(features | fixed)

    return SHIPPED._replace(link=link)


def never(features, *subjects):
    return np.full(len(next(iter(features.values()))), -20, np.float32)


def no_queue(queues, fits):
    """Every place takes the newest sample."""
    return np.repeat(fits.nonzero()[0], 10), np.tile(np.arange(10), np.count_nonzero(fits))


PARTS = {
    "everything on": {},
    "particles: no velocities": {"patches": [(particles, "_UPTAKE", 0)]},
    "no overlap of outlines": {"scorers": without(overlap=0.5, overlap_unmoved=0.5)},
    "no head in the links": {"scorers": without(head=0.7, head_fall=0.1, likeness=0.75)},
    "no belief propagation": {"patches": [(matching, "_ROUNDS", 0)]},
    "no holding": {"scorers": SHIPPED._replace(hold=never)},
    "no merging of fragments": {"scorers": SHIPPED._replace(merge=never)},
    "head: no gradient steps": {"patches": [(head, "STEPS", 0)]},
    "head: no queue": {"patches": [(ConfidenceQueues, "offer", no_queue)]},
    "head: never updated": {"threshold": 0.0},
    "head: updated on every frame": {"threshold": 1.0},
}


@contextmanager
def patched(patches) -> Iterator[None]:
    with ExitStack() as stack:
        for each in patches:
            stack.enter_context(patch.object(*each))
        yield


def measure(movies: list[Movie], modes: list[Mode], scorers=SHIPPED, threshold=0.8, patches=()):
    counts, updated, rows = Counter(), 0, 0
    with patched(patches):
        for movie in movies:
            for mode in modes:
                settings = TrackingSettings(update_threshold=threshold)
                published = list(
                    map(Replay(movie, mode, RUN, scorers, settings).step, movie.frames)
                )
                count = scores.count if isinstance(mode, str) else scores.count_following
                counts += count(movie, published)
                updated += sum(cell.updated for cells in published for cell in cells)
                rows += sum(map(len, published))
    return scores.summary(counts) | {"updates": updated / rows}


@click.command(help=__doc__)
@click.option("--movies", default=40)
def main(movies: int) -> None:
    limit_threads(1)
    simulated = [simulated_movie(FIRST_SEED + number) for number in range(movies)]
    table = {"from true outlines": measure(simulated, ["given"])}
    table |= {name: measure(simulated, ["all", 12], **part) for name, part in PARTS.items()}
    print(pd.DataFrame(table).T.round(3).to_string())


if __name__ == "__main__":
    main()
