"""Scoring any tracker against known tracks.

Tracks are data frames with the columns `frame`, `cell`, `parent`, `x`, `y`, `width` and
`height`, as in the tracks table.
"""

from cytoloop.evaluation.annotated import AnnotatedMovie, open_annotated
from cytoloop.evaluation.field import score_field
from cytoloop.evaluation.following import Following, score_following
from cytoloop.evaluation.plots import plot_fields, plot_following
from cytoloop.evaluation.trackers import Tracker, engine_tracker
from cytoloop.evaluation.trials import follow

__all__ = [
    "AnnotatedMovie",
    "Following",
    "Tracker",
    "engine_tracker",
    "follow",
    "open_annotated",
    "plot_fields",
    "plot_following",
    "score_field",
    "score_following",
]
