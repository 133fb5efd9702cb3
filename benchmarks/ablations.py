"""What each part of the default method is worth, on simulated movies that it was not fitted on.

Each row switches one part off, and fits nothing again. Every cell is tracked, and then 12 marked.
"""

import click
import pandas as pd

from cytoloop.fitting.ablations import ABLATIONS, Ablation, measure
from cytoloop.fitting.movies import simulated_movie
from cytoloop.threads import limit_threads
from cytoloop_models.runtime import load_runner

FIRST_SEED = 10**9  # far beyond those of the fitting


@click.command(help=__doc__)
@click.option("--movies", default=40)
def main(movies: int) -> None:
    limit_threads(1)
    run, simulated = load_runner(), [simulated_movie(FIRST_SEED + n) for n in range(movies)]
    simulated = [movie for movie in simulated if movie.frames]
    table = {name: measure(simulated, ["all", 12], run, off) for name, off in ABLATIONS.items()}
    table["nothing, from true outlines"] = measure(simulated, ["given"], run, Ablation())
    print(pd.DataFrame(table).T.round(3).to_string())


if __name__ == "__main__":
    main()
