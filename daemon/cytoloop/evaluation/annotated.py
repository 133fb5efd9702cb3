"""A movie together with its known tracks."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cytoloop.evaluation.truth import read_boxes, read_truth
from cytoloop.formats.movies import Reading, open_movie
from cytoloop.formats.movies.movie import TimePoint
from cytoloop.tracking.planes import grey_plane
from cytoloop_client.text import listed


@dataclass(frozen=True)
class AnnotatedMovie:
    """The column `frame` of `truth` indexes `frames`, which are grey pictures."""

    name: str
    frames: Sequence[np.ndarray]
    truth: pd.DataFrame


def open_annotated(
    path: str | os.PathLike[str],
    truth: str | os.PathLike[str] | None = None,
    reading: Reading | None = None,
    channel: str | int | None = None,
) -> AnnotatedMovie:
    """Open a movie, whose frames are read as they are needed.

    Without `truth`, known tracks are looked for as `find_truth` says.
    """
    path = Path(path)
    inner = [path / name for name in ("frames", "img") if (path / name).is_dir()]
    movie = open_movie(inner[0] if inner else path, reading or Reading())
    if len(movie.streams) > 1:
        raise ValueError(f"{path} has {listed(movie.streams)}; choose one with --position")
    [stream] = movie.streams
    tracks = read_truth(Path(truth), stream) if truth else find_truth(path, stream)
    if tracks.empty:
        raise ValueError(f"the known tracks of {path} have no rows")
    places = pd.Index(movie.numbers(stream)).get_indexer(tracks.frame)
    if (places < 0).any():
        raise ValueError(
            f"the known tracks have a frame {tracks.frame[places < 0].min()}, which {path} lacks; "
            f"its frames count from 0 to {movie.numbers(stream)[-1]}"
        )
    tracks = tracks.assign(frame=places, step=places)
    return AnnotatedMovie(path.resolve().name, _Frames(movie.points, channel), tracks)


def find_truth(movie: Path, stream: str | None = None) -> pd.DataFrame:
    """Read the `truth.csv` or `groundtruth_rect.txt` in a folder, or the `01_GT` beside `01`."""
    movie = movie.resolve()
    for place in (movie / "truth.csv", movie.with_name(f"{movie.name}_GT")):
        if place.exists():
            return read_truth(place, stream)
    if boxes := sorted(movie.glob("groundtruth_rect*.txt")):
        return read_boxes(boxes, frames=len(list(movie.glob("img/*[0-9].*"))))
    raise ValueError(f"found no known tracks for {movie}; name them with --truth")


@dataclass(frozen=True)
class _Frames(Sequence[np.ndarray]):
    points: list[TimePoint]
    channel: str | int | None

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return _Frames(self.points[index], self.channel)
        return grey_plane(*self.points[index].read(), self.channel)
