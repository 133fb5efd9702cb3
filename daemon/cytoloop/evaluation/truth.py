"""Known tracks, from a table, a Cell Tracking Challenge folder or TB-100's lists of boxes."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
import tifffile

from cytoloop.results import read_tracks
from cytoloop_models.masks import measure_regions

BOX = ["x", "y", "width", "height"]


def read_truth(path: Path, stream: str | None = None) -> pd.DataFrame:
    """Truth made by correcting a tracks table may still hold guesses, which are left out."""
    tracks = read_any_tracks(path, stream)
    return tracks[tracks.state != "lost"]


def read_any_tracks(path: Path, stream: str | None = None) -> pd.DataFrame:
    """Read a table, a `groundtruth_rect.txt`, or a folder of masks such as `01_GT`."""
    if path.is_dir():
        return read_challenge(path / "TRA" if (path / "TRA").is_dir() else path)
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


def read_challenge(folder: Path) -> pd.DataFrame:
    """Read label masks with their `man_track.txt` or `res_track.txt`."""
    lineages, masks = sorted(folder.glob("*_track.txt")), sorted(folder.glob("ma*[0-9].tif"))
    if not (lineages and masks):
        raise ValueError(f"{folder} needs label masks and a man_track.txt or res_track.txt")
    try:
        cells, _, _, parents = np.loadtxt(lineages[0], int, ndmin=2, unpack=True)
    except ValueError:
        raise ValueError(f"{lineages[0]} must have four whole numbers on each line") from None
    rows = pd.concat(map(_measure_mask, masks))
    rows["parent"] = rows.cell.map(dict(zip(cells, parents, strict=True)))
    return read_tracks(_join_gaps(rows))


def _measure_mask(path: Path) -> pd.DataFrame:
    number = re.findall(r"\d+", path.stem)[-1]
    boxes = _boxes(path)
    # The tracking truth may be mere dots. The "silver" outlines beside it carry the same labels.
    gold = str(path.absolute().parent.parent)
    silver = Path(gold.removesuffix("_GT") + "_ST", "SEG", f"man_seg{number}.tif")
    if silver.exists():
        boxes.update(_boxes(silver))
    return boxes.reset_index(names="cell").assign(frame=int(number))


def _boxes(mask: Path) -> pd.DataFrame:
    labels = tifffile.imread(mask)
    if labels.ndim != 2:
        raise ValueError(f"{mask} is not a 2-D mask; cytoloop tracks in two dimensions")
    regions = measure_regions(labels)
    return pd.DataFrame(np.hstack([regions.centres, regions.sizes]), regions.ids, BOX)


def _join_gaps(rows: pd.DataFrame) -> pd.DataFrame:
    """In this format a label's only child is the same cell, seen again after a gap."""
    parents = rows.sort_values("frame").groupby("cell", sort=False).parent.first()
    same: dict[int, int] = {}
    for cell, parent in parents[parents > 0].drop_duplicates(keep=False).items():
        same[cell] = same.get(parent, parent)
    rows = rows.assign(cell=rows.cell.map(same).fillna(rows.cell))
    mothers = rows.cell.map(parents)
    return rows.assign(parent=mothers.map(same).fillna(mothers))
