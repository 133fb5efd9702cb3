"""A Cell Tracking Challenge result: a label mask for each frame, and the labels' lineage."""

from collections.abc import Iterator
from functools import cache
from io import BytesIO
from itertools import count, pairwise
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import tifffile

from cytoloop.results.lineage import Lineage
from cytoloop.results.streams import Stream, each_row

CONTENTS = ("mask*.tif", "res_track.txt", "labels.csv")
MAX_LABELS = 2**16 - 1
MAX_FRAMES = 1_000_000
MAX_PIXELS = 2**28
_POINT_SIZE = 5.0  # pixels across the disc of a cell whose size is unknown


def write_ctc(stream: Stream, path: Path) -> None:
    rows = stream.seen()
    frames = int(stream["step"].max(initial=-1)) + 1
    _check_fits(stream, frames)
    labels, segments = _label_segments(rows)
    path.mkdir()
    lineage = segments[["label", "first", "last", "parent"]]
    lineage.to_csv(path / "res_track.txt", sep=" ", header=False, index=False)
    segments[["label", "cell"]].to_csv(path / "labels.csv", index=False)
    digits = max(3, len(str(frames)))
    for frame, tiff in enumerate(_masks(rows, labels, frames, stream.shape)):
        (path / f"mask{frame:0{digits}d}.tif").write_bytes(tiff)


def _check_fits(stream: Stream, frames: int) -> None:
    if frames > MAX_FRAMES or stream["step"].min(initial=0) < 0:
        raise ValueError(
            f"this format has a mask for each frame from 0, so frame numbers must lie "
            f"between 0 and {MAX_FRAMES:,}; export to GEFF instead"
        )
    height, width = stream.shape
    if height * width > MAX_PIXELS:
        raise ValueError(f"masks of {width} x {height} pixels are too large; export to GEFF")


def _label_segments(rows: Stream) -> tuple[np.ndarray, pd.DataFrame]:
    """Each row's label, and a table of the labels.

    A label must be on every frame of its span, so after a gap a cell gets a new one, whose
    parent is the old.
    """
    lineage, steps = Lineage(rows), rows["step"]
    order, previous = lineage.order, lineage.previous()
    begins = steps - steps[previous] != 1
    begins[lineage.first] = True
    starts = np.flatnonzero(begins[order])
    lengths = np.diff(starts, append=len(order))
    first, last = order[starts], order[starts + lengths - 1]
    cells = rows["cell"][first]
    numbers = _number_segments(cells)
    labels = np.empty(len(order), np.uint16)
    labels[order] = np.repeat(numbers, lengths)
    parents = np.where(previous[first] >= 0, labels[previous[first]], 0)
    spans = {"first": steps[first], "last": steps[last]}
    segments = pd.DataFrame({"label": numbers, "parent": parents, "cell": cells, **spans})
    return labels, segments.sort_values("label")


def _number_segments(cells: np.ndarray) -> np.ndarray:
    """Let cells keep their ids as labels if all of those fit in 16 bits."""
    if len(cells) > MAX_LABELS:
        raise ValueError(
            f"these tracks need {len(cells):,} labels, and a 16-bit mask holds {MAX_LABELS:,}; "
            "export to GEFF instead"
        )
    resumed = pd.Index(cells).duplicated()
    numbers = np.where(resumed, cells.max(initial=0) + resumed.cumsum(), cells)
    fit = ((numbers >= 1) & (numbers <= MAX_LABELS)).all()
    return (numbers if fit else np.arange(1, len(cells) + 1)).astype(np.uint16)


def _masks(
    rows: Stream, labels: np.ndarray, frames: int, shape: tuple[int, int]
) -> Iterator[bytes]:
    x, y = (
        rows[axis].round().clip(0, side - 1).astype(np.int32)
        for axis, side in zip("xy", shape[::-1], strict=True)
    )
    across, down = (
        (np.nan_to_num(rows[side], nan=_POINT_SIZE).clip(1, max(shape)) / 2).astype(np.int32)
        for side in ("width", "height")
    )
    blank = cache(lambda: _encode(np.zeros(shape, np.uint16)))
    for start, end in pairwise(np.searchsorted(rows["step"], range(frames + 1))):
        cells = list(each_row(*(column[start:end] for column in (labels, x, y, across, down))))
        yield _encode(_paint(cells, shape)) if cells else blank()


def _paint(cells: list[tuple[int, ...]], shape: tuple[int, int]) -> np.ndarray:
    """Draw ellipses, the smaller on top, and leave every cell at least one pixel."""
    mask = np.zeros(shape, np.uint16)
    for label, x, y, across, down in sorted(cells, key=lambda cell: -cell[3] * cell[4]):
        cv2.ellipse(mask, (x, y), (across, down), 0, 0, 360, label, cv2.FILLED)
    centres: dict[int, int] = {}
    for label, x, y, _, _ in cells:
        onwards = (pixel % mask.size for pixel in count(y * shape[1] + x))
        centres[next(p for p in onwards if p not in centres or len(centres) == mask.size)] = label
    mask.flat[list(centres)] = list(centres.values())
    return mask


def _encode(mask: np.ndarray) -> bytes:
    file = BytesIO()
    tifffile.imwrite(file, mask, compression="zlib", compressionargs={"level": 1})
    return file.getvalue()
