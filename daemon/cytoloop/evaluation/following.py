"""How closely marked cells were followed, in the measures of Wu, Lim and Yang's benchmark."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cytoloop.boxes import overlaps
from cytoloop.evaluation.truth import BOX

PRECISE = 20  # pixels of centre error
SUCCESSFUL = 0.5  # intersection over union


@dataclass(frozen=True)
class Following:
    """How a tracker did on marked cells, frame by frame.

    Attributes:
        rows: For each scored frame of each cell: `cell`, `frame`, the centre's `error` in pixels,
            the boxes' `overlap`, and whether the centre is `inside` the true box.
        frames, seconds: How many frames the tracker was given, and how long it took.
    """

    rows: pd.DataFrame
    frames: int = 0
    seconds: float = 0.0

    @classmethod
    def pool(cls, parts: Iterable["Following"]) -> "Following":
        """Join trials, seeds or movies. Every scored frame weighs the same."""
        parts = list(parts)
        rows = pd.concat([part.rows for part in parts], ignore_index=True)
        return cls(rows, sum(part.frames for part in parts), sum(part.seconds for part in parts))

    def precision_curve(self) -> pd.Series:
        """The share of frames with a centre error of at most 0 to 50 pixels."""
        return pd.Series({limit: (self.rows.error <= limit).mean() for limit in range(51)})

    def success_curve(self) -> pd.Series:
        """The share of frames with an overlap above 0 to 1."""
        known = self.rows.overlap.dropna()
        return pd.Series({limit: (known > limit).mean() for limit in np.arange(21) / 20})

    def summary(self) -> dict[str, float]:
        success = self.success_curve()
        figures = {
            "centre_error": self.rows.error.mean(),
            "precision": self.precision_curve()[PRECISE],
            "success": success[SUCCESSFUL],
            "auc": success.mean(),
            "on_target": self.rows.inside.mean(),
            "frames_per_second": self.frames / self.seconds if self.seconds else np.nan,
        }
        return {name: float(value) for name, value in figures.items()}


def score_following(
    truth: pd.DataFrame, rows: pd.DataFrame, either_daughter: bool = False
) -> Following:
    """Score a finished table. Each label follows the true cell nearest to its first row."""
    labelled = rows[rows.label.notna() & rows.frame.isin(truth.frame)]
    marks = labelled.sort_values("frame", kind="stable").drop_duplicates("label")
    if marks.empty:
        raise ValueError("no labelled cell is on a frame that the known tracks cover")
    cells = [_nearest(truth[truth.frame == mark.frame], mark) for mark in marks.itertuples()]
    return score_marks(truth, marks.assign(cell=cells), rows, either_daughter)


def score_marks(
    truth: pd.DataFrame, marks: pd.DataFrame, rows: pd.DataFrame, either_daughter: bool
) -> Following:
    """Score each mark's label against the true `cell` beside it, from the next frame on.

    Where the tracker gives no box, its last one is held.
    """
    scores = []
    for _, mark in marks.iterrows():
        true = truth[(truth.cell == mark.cell) & (truth.frame > mark.frame)].sort_values("frame")
        found = rows[(rows.label == mark.label) & (rows.frame >= mark.frame)].dropna(subset="x")
        if either_daughter and "parent" in rows and not found.empty:
            found = _nearer_daughters(rows, found.cell.iloc[found.frame.argmin()], true)
        boxes = pd.concat([marks[marks.label == mark.label], found])[["frame", *BOX]]
        boxes = boxes.drop_duplicates("frame", keep="last").set_index("frame").sort_index()
        held = boxes.reindex(true.frame, method="ffill")
        scores.append(_compare(true, held.to_numpy(float)))
    return Following(pd.concat(scores, ignore_index=True))


def _compare(true: pd.DataFrame, found: np.ndarray) -> pd.DataFrame:
    true_boxes = true.reindex(columns=BOX).to_numpy(float)
    true_size = true_boxes[:, 2:]
    apart = abs(found[:, :2] - true_boxes[:, :2])
    return true[["cell", "frame"]].assign(
        error=np.hypot(*apart.T),
        overlap=overlaps(found, true_boxes),
        inside=np.where(np.isnan(true_size).any(1), np.nan, (apart <= true_size / 2).all(1)),
    )


def _nearer_daughters(rows: pd.DataFrame, cell: int, true: pd.DataFrame) -> pd.DataFrame:
    """The rows of a cell and, at each division, of the daughter born nearer to the truth."""
    line = [cell]
    while not (daughters := rows[(rows.parent == line[-1]) & ~rows.cell.isin(line)]).empty:
        newborn = daughters[daughters.frame == daughters.frame.min()]
        later = true[true.frame >= daughters.frame.min()]
        if later.empty:
            break
        line.append(_nearest(newborn, later.iloc[0]))
    return rows[rows.cell.isin(line)]


def _nearest(cells: pd.DataFrame, place: pd.Series) -> int:
    return cells.cell.iloc[np.hypot(cells.x - place.x, cells.y - place.y).argmin()]
