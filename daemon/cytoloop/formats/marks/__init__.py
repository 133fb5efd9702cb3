"""Cells that a user pointed at in a saved movie."""

from pathlib import Path

from cytoloop.formats.marks.fiji import Opened, is_measurements, measured_marks, roi_marks
from cytoloop.formats.marks.placing import Marks, PlacedMark, place_marks, with_marks
from cytoloop.formats.marks.tables import napari_marks, plain_marks
from cytoloop.formats.movies import Movie
from cytoloop.formats.sheet import Row, find_layout, read_sheet

__all__ = ["Marks", "PlacedMark", "place_marks", "read_marks", "with_marks"]

_STATISTICS = {"Mean", "SD", "Min", "Max"}  # rows that Fiji's Summarize adds
_HEADINGS = (("x", "y"), ("bx", "by", "width", "height"), ("xm", "ym"), ("axis-0", "axis-1"))


def read_marks(path: str | Path, movie: Movie | None = None) -> list[PlacedMark]:
    """Read a table of marks, an ImageJ `.roi` file or a `RoiSet.zip`.

    Fiji's coordinates depend on the scale and the axes of the movie that they were made on.
    """
    path = Path(path)
    if path.suffix.lower() in (".roi", ".zip"):
        marks = roi_marks(path, Opened.of(movie))
    else:
        marks = _table_marks(path, movie)
    if not marks:
        raise ValueError(f"{path} holds no marks")
    return marks


def _table_marks(path: Path, movie: Movie | None) -> list[PlacedMark]:
    layout = find_layout(path, *_HEADINGS)
    rows = _without_summaries(list(read_sheet(path, *_HEADINGS)))
    if "axis-0" in layout.headings:
        return napari_marks(rows, layout)
    if rows and is_measurements(rows, layout):
        return measured_marks(rows, Opened.of(movie))
    return plain_marks(rows, layout)


def _without_summaries(rows: list[Row]) -> list[Row]:
    """Statistics come with a mean. Without one, Max is the name of a cell."""
    titles = [{row.text(heading) for heading in ("label", "index", "")} for row in rows]
    summaries = {"Total", *(_STATISTICS if any("Mean" in title for title in titles) else ())}
    return [row for row, title in zip(rows, titles, strict=True) if not title & summaries]
