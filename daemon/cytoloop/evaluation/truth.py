"""Known tracks, in any format that `export` reads, or as TB-100's lists of boxes."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from cytoloop.results import read_tracks

BOX = ["x", "y", "width", "height"]


def read_truth(path: Path, stream: str | None = None) -> pd.DataFrame:
    """Truth made by correcting a tracks table may still hold guesses, which are left out."""
    tracks = read_any_tracks(path, stream)
    return tracks[tracks.state != "lost"]


def read_any_tracks(path: Path, stream: str | None = None) -> pd.DataFrame:
    """Read a `groundtruth_rect.txt`, or whatever `read_tracks` does."""
    if path.match("groundtruth*.txt"):
        return read_boxes([path])
    tracks = read_tracks(path)
    streams = tracks.stream.unique()
    if len(streams) <= 1:
        return tracks
    if stream not in streams:
        raise ValueError(f"{path} has the streams {', '.join(streams)}; choose one with --position")
    return tracks[tracks.stream == stream]


def read_boxes(paths: Iterable[Path], frames: int = 0) -> pd.DataFrame:
    """A file for each target, with a line for each frame: left, top, width, height, from 1.

    Some of TB-100's files begin part-way through their sequence without saying where, so one
    with fewer lines than `frames` is refused.
    """
    rows = []
    for target, path in enumerate(paths, 1):
        lines = path.read_text(encoding="utf-8-sig").strip().splitlines()
        if 0 < len(lines) < frames:
            raise ValueError(
                f"there are {frames} pictures but boxes for {len(lines)} in {path}; remove those "
                "without or, if the boxes begin on the first, name their file with --truth"
            )
        for frame, line in enumerate(lines):
            try:
                left, top, width, height = map(float, re.split(r"[,;\s]+", line.strip()))
            except ValueError:
                raise ValueError(
                    f"{path}, line {frame + 1}: expected left, top, width and height, not {line!r}"
                ) from None
            if width > 0 and height > 0:  # otherwise the target is out of sight
                centre = left - 1 + (width - 1) / 2, top - 1 + (height - 1) / 2
                rows.append((frame, target, *centre, width, height))
    return read_tracks(pd.DataFrame(rows, columns=["frame", "cell", *BOX]))
