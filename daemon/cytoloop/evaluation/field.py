"""How well every cell of a field was found, linked and seen to divide, as traccuracy counts it."""

import warnings
from contextlib import redirect_stderr
from io import StringIO
from typing import Any

import numpy as np
import pandas as pd

from cytoloop.evaluation.annotated import AnnotatedMovie
from cytoloop.extras import needs_extra
from cytoloop.results import read_tracks
from cytoloop.results.lineage import Lineage

DIVISION_SLACK = 2  # frames by which a division may be early or late


def score_field(
    truth: AnnotatedMovie | pd.DataFrame, rows: pd.DataFrame, diameter: float | None = None
) -> dict[str, float]:
    """Score a table of every cell, on the frames that the truth covers.

    A found cell may stand for one true cell whose box holds its centre. A true box counts as
    at least `diameter` across, which lets the truth be mere points.
    """
    with needs_extra("evaluate", "Scoring whole fields"):
        from traccuracy.matchers import Matched

    true = _in_order(truth.truth if isinstance(truth, AnnotatedMovie) else truth)
    found = _in_order(rows[rows.frame.isin(true.frame)])
    pairs = _match(true, found, diameter or 0)
    matching = {"name": "centre in box", "matching type": "one-to-one"}
    # traccuracy draws progress bars, and warns of each measure that comes out as NaN.
    with redirect_stderr(StringIO()), warnings.catch_warnings(action="ignore"):
        return _measures(Matched(_graph(true), _graph(found), pairs, matching))


def _measures(matched: Any) -> dict[str, float]:
    from traccuracy.metrics import BasicMetrics, CTCMetrics, DivisionMetrics

    challenge = CTCMetrics().compute(matched).results
    counts = BasicMetrics().compute(matched).results
    counts |= (
        DivisionMetrics(DIVISION_SLACK).compute(matched).results[f"Frame Buffer {DIVISION_SLACK}"]
    )
    scores = {name: challenge[name] for name in ("DET", "LNK", "TRA")}
    totals = {
        "detection": ("True Positive Nodes", "Total GT Nodes", "Total Pred Nodes"),
        "link": ("True Positive Edges", "Total GT Edges", "Total Pred Edges"),
        "division": ("True Positive Divisions", "Total GT Divisions", "Total Predicted Divisions"),
    }
    for name, keys in totals.items():
        right, true, found = (counts[key] for key in keys)
        scores[f"{name}_precision"] = right / found if found else np.nan
        scores[f"{name}_recall"] = right / true if true else np.nan
        scores[f"{name}_f1"] = 2 * right / (true + found) if true + found else np.nan
    return {name: float(score) for name, score in scores.items()}


def _in_order(rows: pd.DataFrame) -> pd.DataFrame:
    rows = read_tracks(rows.drop(columns="step", errors="ignore"))
    return rows[rows.state != "lost"].sort_values("frame", kind="stable", ignore_index=True)


def _match(true: pd.DataFrame, found: pd.DataFrame, diameter: float) -> list[tuple[int, int]]:
    """On each frame pair as many cells as can be, and among such pairings take the closest."""
    from scipy.optimize import linear_sum_assignment

    reach = true[["width", "height"]].fillna(0).clip(lower=diameter).to_numpy() / 2
    if not reach.all():
        raise ValueError("the known tracks have no width and height; give --diameter in pixels")
    true_places, places = true[["x", "y"]].to_numpy(), found[["x", "y"]].to_numpy()
    true_rows = true.groupby("frame").indices
    pairs: list[tuple[int, int]] = []
    for frame, rows in found.groupby("frame").indices.items():
        known = true_rows[frame]
        apart = abs(true_places[known, None] - places[rows])
        inside = (apart <= reach[known, None]).all(-1)
        i, j = linear_sum_assignment(np.where(inside, np.linalg.norm(apart, axis=-1), 1e9))
        pairs += zip(known[i[inside[i, j]]].tolist(), rows[j[inside[i, j]]].tolist(), strict=True)
    return pairs


def _graph(rows: pd.DataFrame) -> Any:
    import networkx
    from traccuracy import TrackingGraph

    graph = networkx.DiGraph()
    graph.add_nodes_from((row, {"t": frame}) for row, frame in enumerate(rows.frame.tolist()))
    graph.add_edges_from(Lineage(rows).links().tolist())
    return TrackingGraph(graph, validate=False)
