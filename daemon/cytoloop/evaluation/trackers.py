"""What counts as a tracker here, and cytoloop's own engine in that form."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from cytoloop.results import read_tracks
from cytoloop.tracking import Engine, TrackingSettings
from cytoloop_client.messages import Mark, Positions

# Takes frames, and marks with the columns label, frame, x, y, width and height. Returns a table
# with those columns and, where it knows them, `cell`, `parent` and `state`.
Tracker = Callable[[Sequence[np.ndarray], pd.DataFrame], pd.DataFrame]


def engine_tracker(settings: TrackingSettings | None = None, **overrides: Any) -> Tracker:
    """Any of cytoloop's methods. Given a `diameter`, it tracks every cell and needs no marks."""
    engine = Engine(settings, **overrides)

    def run(frames: Sequence[np.ndarray], marks: pd.DataFrame) -> Iterator[Positions]:
        engine.reset()
        by_frame = defaultdict(list)
        for row in marks.itertuples():
            by_frame[row.frame].append(row)
        for index, pixels in enumerate(frames):
            here = tuple(_mark(row, pixels.shape) for row in by_frame[index])
            yield engine.track(pixels, frame=index, marks=here)

    return lambda frames, marks: read_tracks(run(frames, marks))


def _mark(row: pd.Series, shape: tuple[int, ...]) -> Mark:
    x, y = np.clip([row.x, row.y], 0, [shape[1] - 1, shape[0] - 1]).tolist()
    width, height = (row.width, row.height) if row.width * row.height > 0 else (None, None)
    return Mark(x=x, y=y, width=width, height=height, label=row.label)
