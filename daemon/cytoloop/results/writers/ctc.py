"""A Cell Tracking Challenge result: a label mask for each frame, and the labels' lineage."""

from collections.abc import Iterator
from io import BytesIO
from itertools import repeat
from pathlib import Path

import imagecodecs
import numpy as np
import pandas as pd
import tifffile

from cytoloop.results.lineage import Lineage
from cytoloop.results.polygons import Polygons
from cytoloop.results.streams import Stream
from cytoloop.results.writers.masks import check_fits, outlines_by_frame
from cytoloop_client.outlines import covered_runs, ranges

CONTENTS = ("mask*.tif", "res_track.txt", "labels.csv")
MAX_LABELS = 2**16 - 1


def write_ctc(stream: Stream, path: Path) -> None:
    rows = stream.seen()
    frames = stream.last_step + 1
    check_fits(stream)
    labels, segments = _label_segments(rows)
    path.mkdir()
    lineage = segments[["label", "first", "last", "parent"]]
    lineage.to_csv(path / "res_track.txt", sep=" ", header=False, index=False)
    segments[["label", "cell"]].to_csv(path / "labels.csv", index=False)
    digits = max(3, len(str(frames)))
    for frame, tiff in enumerate(_masks(rows, labels, frames, stream.shape)):
        (path / f"mask{frame:0{digits}d}.tif").write_bytes(tiff)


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
    """Each frame's TIFF file. One page is painted and wiped, as a new one costs more than both."""
    mask = np.zeros(shape, np.uint16)
    blank, done = _encode(mask), 0
    x, y = (rows[a].round().clip(0, side - 1) for a, side in zip("xy", shape[::-1], strict=True))
    centres = (y * shape[1] + x).astype(np.intp)
    for step, cells, outlines in outlines_by_frame(rows):
        yield from repeat(blank, step - done)
        _paint(mask, labels[cells], outlines, centres[cells])
        yield _encode(mask)
        mask.fill(0)
        done = step + 1
    yield from repeat(blank, frames - done)


def _paint(mask: np.ndarray, labels: np.ndarray, outlines: list, centres: np.ndarray) -> None:
    """A label must be on its frame, so a cell that is hidden or too thin gets one pixel."""
    corners, counts = Polygons.of_arrays(outlines)
    owners, starts, stops = covered_runs(corners[:, 0], corners[:, 1], counts, mask.shape)
    flat, pixels, painted = (
        mask.ravel(),
        ranges(starts, stops),
        labels[owners].repeat(stops - starts),
    )
    flat[pixels] = painted
    if np.isin(labels, flat[starts[starts < stops]]).all():
        return
    areas = np.bincount(flat[pixels][flat[pixels] == painted], minlength=MAX_LABELS + 1)
    for label, centre in zip(labels.tolist(), centres.tolist(), strict=True):
        if not areas[label]:
            onwards = (pixel % mask.size for pixel in range(centre, centre + mask.size))
            pixel = next((p for p in onwards if not flat[p] or areas[flat[p]] > 1), centre)
            areas[flat[pixel]] -= 1
            flat[pixel], areas[label] = label, 1


def _encode(mask: np.ndarray) -> bytes:
    """On long runs of one value, zlib-ng is six times as fast as tifffile's own choice."""
    strip = bytes(imagecodecs.zlibng_encode(mask, 2))  # type: ignore[arg-type]
    file = BytesIO()
    layout: dict = {"shape": mask.shape, "dtype": mask.dtype, "rowsperstrip": len(mask)}
    tifffile.imwrite(file, iter([strip]), compression="zlib", metadata=None, **layout)
    return file.getvalue()
