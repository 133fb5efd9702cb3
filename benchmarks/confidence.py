"""Does a cell's confidence mean what it says?

    python benchmarks/confidence.py [MOVIE] --plot reliability.png

Every cell is marked where it first shows, and followed on every frame and on every third. A row
is right if it lies in its own cell's box, with no other cell nearer. The plot shows simulated
movies that the scorers were not fitted on, and MOVIE.
"""

from collections.abc import Iterable
from pathlib import Path

import click
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cytoloop.evaluation import AnnotatedMovie, engine_tracker, open_annotated
from cytoloop_models.simulator import Recipe, simulate

MOVIES = 30
BINS = [0, 0.4, 0.6, 0.75, 0.85, 0.93, 1]


def simulated(seeds: Iterable[int]) -> Iterable[AnnotatedMovie]:
    for seed in seeds:
        recipe = Recipe.random(np.random.default_rng(seed), diameter=16.0, world=(160, 160))
        images, rows = simulate(recipe, 36, seed)
        yield AnnotatedMovie("", images, pd.DataFrame(rows).query("phase != 'dead'"))


def judge(movies: Iterable[AnnotatedMovie]) -> pd.DataFrame:
    """The `confidence` of each row in view, and whether it was `right`."""
    tracker, judged = engine_tracker(), []
    for movie in movies:
        for step in (1, 3):
            truth = movie.truth[movie.truth.frame % step == 0]
            truth = truth.assign(frame=truth.frame // step, label=truth.cell.astype(str))
            marks = truth.sort_values("frame").drop_duplicates("cell")
            rows = tracker(list(movie.frames)[::step], marks).query("state != 'lost'")
            rows = rows.merge(truth.drop(marks.index)[["frame", "label"]])
            pairs = rows.merge(truth, on="frame", suffixes=("", "_true"))
            across, down = (pairs.x - pairs.x_true).abs(), (pairs.y - pairs.y_true).abs()
            inside = (across <= pairs.width_true / 2) & (down <= pairs.height_true / 2)
            pairs["right"] = inside & (pairs.label == pairs.label_true)
            judged.append(
                pairs.loc[np.hypot(across, down).groupby([pairs.frame, pairs.cell]).idxmin()]
            )
    return pd.concat(judged)[["confidence", "right"]]


@click.command(help=__doc__)
@click.argument("movie", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--plot", required=True, type=click.Path(path_type=Path))
def main(movie: Path | None, plot: Path) -> None:
    series = {"simulated": judge(simulated(range(10**9, 10**9 + MOVIES)))}
    if movie:
        series[movie.name] = judge([open_annotated(movie)])
    figure = Figure((5.2, 4.2), layout="constrained")
    axes = figure.subplots()
    axes.plot([0, 1], [0, 1], color="0.75", linewidth=1)
    for (name, rows), colour in zip(series.items(), ("#0072b2", "#d55e00"), strict=False):
        bins = rows.groupby(pd.cut(rows.confidence, BINS), observed=True)
        means, counts = bins.mean(), bins.size()
        print(name, means.assign(rows=counts).round(3), sep="\n")
        error = np.sqrt(means.right * (1 - means.right) / counts)
        label = f"{name} ({len(rows):,} rows)"
        axes.errorbar(means.confidence, means.right, error, marker="o", color=colour, label=label)
    axes.set(xlabel="confidence", ylabel="share on the right cell", xlim=(0, 1), ylim=(0, 1.02))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(plot, dpi=130)


if __name__ == "__main__":
    main()
