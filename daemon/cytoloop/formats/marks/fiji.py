"""Marks made in Fiji: the table that Measure saves, and ROI files.

Fiji counts frames from 1, and puts (0, 0) at the corner of the first pixel, not its centre.
"""

import logging
import math
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from cytoloop.formats.marks.placing import PlacedMark, mark_around
from cytoloop.formats.movies.movie import Movie, axis_sizes
from cytoloop.formats.sheet import Layout, Row
from cytoloop_client.messages import Mark

log = logging.getLogger(__name__)

MOST_ROI_BYTES = 2**27  # unpacked
_NAMED_BY_MANAGER = re.compile(r"(?:^|:)(\d{4,})-\d{4,}-\d{4,}")  # its image, y and x


class Opened(NamedTuple):
    """A movie as Fiji sees it."""

    pixel_size: float | None = None
    channels: int = 1
    slices: int = 1

    @classmethod
    def of(cls, movie: Movie | None) -> "Opened":
        if not movie:
            return cls()
        pixels, header = movie.first_as_stored(movie.streams[0])
        sizes = axis_sizes(pixels, header)
        return cls(header.pixel_size, sizes.get("C", 1), sizes.get("Z", 1))

    def frame(self, t: int, z: int) -> int:
        """In a stack that has no real slices, what Fiji calls a slice may be the frame."""
        return max(t, 1 if self.slices > 1 else z, 1) - 1

    def frame_of_image(self, number: int) -> int:
        return max(number - 1, 0) // (self.channels * self.slices)


def is_measurements(rows: list[Row], layout: Layout) -> bool:
    """Tell Fiji's table by its own columns, or by the rows that it numbers under no heading."""
    headings = set(layout.headings)
    if headings & {"bx", "xm", "slice"} or {"area", "mean"} <= headings:
        return True
    numbered = layout.headings[0] == "" and rows[0].text("") == "1"
    return numbered and ({"X", "Y"} <= set(layout.spelled) or bool(headings & {"area", "mean"}))


def measured_marks(rows: list[Row], opened: Opened) -> list[PlacedMark]:
    scale = _scale(rows, opened.pixel_size)
    if scale != 1:
        log.warning("Fiji's measurements are read as micrometres, at %g to a pixel.", scale)
    return [
        PlacedMark(
            _mark(row, scale, label), _frame(row, opened), row.text("stream"), row.where, True
        )
        for row, label in zip(rows, _labels(rows), strict=True)
    ]


def _scale(rows: list[Row], pixel_size: float | None) -> float:
    """Fiji measures in the image's units and does not say which; sizes are whole in pixels."""

    def values(*names: str) -> np.ndarray:
        return np.array([row.number(name) for row in rows for name in names if name in row])

    def whole(numbers: np.ndarray, unit: float) -> bool:
        steps = numbers / unit
        return bool(np.allclose(steps, steps.round(), rtol=1e-4, atol=0.001 / unit))

    sides, areas = values("width", "height"), values("area")
    scales = (pixel_size, 1.0) if pixel_size else (1.0,)
    if not (sides.any() or areas.any()):  # points, which may lie anywhere within a pixel
        return next((scale for scale in scales if whole(values("x", "y"), scale / 2)), scales[0])
    for scale in scales:
        if whole(sides, scale / 2) if sides.any() else whole(areas, scale**2):
            return scale
    raise ValueError(
        f"{rows[0].where}: Fiji's sizes are not in pixels or in the movie's own units; remove the "
        "scale (Analyze > Set Scale) and measure again, or save the ROIs instead"
    )


def _mark(row: Row, scale: float, label: str) -> Mark:
    width, height, area = (row.number(n) if n in row else 0.0 for n in ("width", "height", "area"))
    if "bx" in row.values:
        x, y = row.number("bx") + width / 2, row.number("by") + height / 2
    else:
        x, y = map(row.number, ("x", "y") if "x" in row.values else ("xm", "ym"))
    if not width:
        width = height = 2 * math.sqrt(abs(area) / math.pi)
    centre, half = np.array([x, y]) / scale - 0.5, np.array([width, height]) / scale / 2
    return mark_around(np.array([centre - half, centre + half]), label)


def _frame(row: Row, opened: Opened) -> int:
    if "frame" in row.values or "slice" in row.values:
        return opened.frame(*(row.integer(n) if n in row.values else 0 for n in ("frame", "slice")))
    named = _NAMED_BY_MANAGER.search(row.text("label") or "")
    return opened.frame_of_image(int(named[1])) if named else 0


def _labels(rows: list[Row]) -> list[str]:
    """Fiji's label is `image:ROI:slice`. Where the ROIs have no names, rows are numbered."""
    names = [(row.text("label") or "").split(":")[:2][-1] for row in rows]
    if all(names) and len(set(names)) == len(names):
        return names
    return [str(number) for number in range(1, len(rows) + 1)]


def roi_marks(path: Path, opened: Opened) -> list[PlacedMark]:
    import roifile

    try:
        if path.suffix.lower() == ".zip":
            with zipfile.ZipFile(path) as archive:
                entries = [
                    e for e in archive.infolist() if re.search(r"(^|/)[^./][^/]*\.roi$", e.filename)
                ]
                if sum(entry.file_size for entry in entries) > MOST_ROI_BYTES:
                    raise ValueError(f"it unpacks to over {MOST_ROI_BYTES >> 20} MB")
                files = [(Path(entry.filename), archive.read(entry)) for entry in entries]
        else:
            files = [(path, path.read_bytes())]
        rois = [(file.stem, roifile.ImagejRoi.frombytes(data)) for file, data in files]
        return [
            mark for stem, roi in rois for mark in _roi_marks(roi, roi.name or stem, path, opened)
        ]
    except OSError:
        raise
    except Exception as error:  # zipfile and roifile raise many kinds for a damaged file
        raise ValueError(f"{path} is not an ImageJ ROI file or set ({error})") from error


def _roi_marks(roi: Any, name: str, path: Path, opened: Opened) -> Iterator[PlacedMark]:
    where = f"{path}, ROI {name}"
    frame = opened.frame_of_image(roi.position)
    if roi.t_position or roi.z_position:
        frame = opened.frame(roi.t_position, roi.z_position)
    if roi.roitype.name != "POINT":
        corners = np.array([[roi.left, roi.top], [roi.right, roi.bottom]], float) - 0.5
        yield PlacedMark(mark_around(corners, name), frame, None, where, by_viewer=True)
        return
    points = roi.coordinates()  # a point, unlike an outline, is drawn at its pixel's centre
    images = np.zeros(len(points)) if roi.counter_positions is None else roi.counter_positions
    for number, (point, image) in enumerate(zip(points, images, strict=True), 1):
        mark = mark_around(point[None], f"{name}-{number}" if len(points) > 1 else name)
        its_frame = opened.frame_of_image(int(image)) if image else frame
        yield PlacedMark(mark, its_frame, None, where, by_viewer=True)
