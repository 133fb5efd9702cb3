"""Running a tracker from true boxes: once, from later frames, or from spoiled first boxes."""

import time
from collections.abc import Iterator
from itertools import product

import numpy as np
import pandas as pd

from cytoloop.evaluation.annotated import AnnotatedMovie
from cytoloop.evaluation.following import Following, score_marks
from cytoloop.evaluation.trackers import Tracker
from cytoloop.evaluation.truth import BOX

SHORTEST_TRACK = 5  # frames
SHIFT = 0.1  # of the box's size, towards each side and corner
SCALES = (0.8, 0.9, 1.1, 1.2)


def follow(
    movie: AnnotatedMovie,
    tracker: Tracker,
    protocol: str = "ope",
    cells: int = 24,
    starts: int = 5,
    either_daughter: bool = False,
) -> Following:
    """Mark true cells, let a tracker follow them, and score it.

    Args:
        protocol: `ope` is one pass from each cell's first box. `tre` starts at `starts` frames
            spread along each track. `sre` starts from twelve shifted or scaled first boxes.
        cells: How many cells to mark at most, spread evenly over the ids.
        either_daughter: Where the tracker sees a division and the truth runs on along one
            daughter, score that daughter, whichever has the label.
    """
    truth = _choose_cells(movie, cells)
    trials = []
    for number, marks in enumerate(_marks(truth, protocol, starts)):
        first, last = int(marks.frame.min()), int(truth.frame.max())
        frames = movie.frames[first : last + 1]
        began = time.perf_counter()
        rows = tracker(frames, marks[["label", "frame", *BOX]].assign(frame=marks.frame - first))
        seconds = time.perf_counter() - began
        scores = score_marks(truth, marks, rows.assign(frame=rows.frame + first), either_daughter)
        trials.append(Following(scores.rows.assign(trial=number), len(frames), seconds))
    return Following.pool(trials)


def _choose_cells(movie: AnnotatedMovie, most: int) -> pd.DataFrame:
    lengths = movie.truth.groupby("cell").size()
    cells = lengths.index[lengths >= SHORTEST_TRACK]
    if cells.empty:
        raise ValueError(f"{movie.name} has no known track of {SHORTEST_TRACK} frames or more")
    picks = np.linspace(0, len(cells) - 1, min(most, len(cells))).round().astype(int)
    chosen = movie.truth[movie.truth.cell.isin(cells[picks])]
    chosen = chosen.reindex(columns=["cell", "frame", *BOX]).sort_values(["cell", "frame"])
    return chosen.assign(label="cell " + chosen.cell.astype(str))


def _marks(truth: pd.DataFrame, protocol: str, starts: int) -> Iterator[pd.DataFrame]:
    """The marks of each trial."""
    tracks = truth.groupby("cell")
    first = tracks.head(1)
    if protocol == "ope":
        yield first
    elif protocol == "tre":
        place, scorable = tracks.cumcount(), tracks.frame.transform("size") - 1
        yield from (truth[place == scorable * start // starts] for start in range(starts))
    elif protocol == "sre":
        yield from _spoiled(first)
    else:
        raise ValueError(f"unknown protocol {protocol!r}: choose ope, tre or sre")


def _spoiled(marks: pd.DataFrame) -> Iterator[pd.DataFrame]:
    if marks[BOX].isna().any(axis=None):
        raise ValueError("shifted and scaled starts need known tracks with a width and height")
    for right, down in product((-SHIFT, 0, SHIFT), repeat=2):
        if right or down:
            yield marks.assign(x=marks.x + right * marks.width, y=marks.y + down * marks.height)
    for scale in SCALES:
        yield marks.assign(width=marks.width * scale, height=marks.height * scale)
