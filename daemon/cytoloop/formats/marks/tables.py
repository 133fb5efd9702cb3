"""Marks from a table with cytoloop's own columns, or from a napari layer."""

import re
from itertools import groupby

import numpy as np

from cytoloop.formats.marks.placing import PlacedMark, mark_around
from cytoloop.formats.sheet import Layout, Row
from cytoloop_client.messages import Mark
from cytoloop_client.table import unguard

_LIKE_FRAME = re.compile(r"t|time.*|frames?([\W_].*)?")


def plain_marks(rows: list[Row], layout: Layout) -> list[PlacedMark]:
    """Only x and y are needed. With no frame column, every mark is on frame 0."""
    has_frames = "frame" in layout.headings
    like = next(filter(_LIKE_FRAME.fullmatch, layout.headings), None)
    if rows and like and not has_frames:
        raise ValueError(f"{rows[0].where}: there is a column {like!r} but none headed frame")
    return [
        PlacedMark(_mark(row), row.integer("frame") if has_frames else 0, _stream(row), row.where)
        for row in rows
    ]


def napari_marks(rows: list[Row], layout: Layout) -> list[PlacedMark]:
    """A points layer has a row for each point, and a shapes layer one for each vertex."""
    *outer, y, x = sorted(name for name in layout.headings if re.fullmatch(r"axis-\d", name))
    shapes = [[row] for row in rows]
    if "vertex-index" in layout.headings:
        shapes = [list(shape) for _, shape in groupby(rows, lambda row: row.text("index"))]
    marks = []
    for number, shape in enumerate(shapes, 1):
        first = shape[0]
        vertices = np.array([(row.number(x), row.number(y)) for row in shape])
        mark = mark_around(vertices, _label(first) or str(number))
        frame = round(first.number(outer[0])) if outer else 0
        marks.append(PlacedMark(mark, frame, _stream(first), first.where, by_viewer=True))
    return marks


def _mark(row: Row) -> Mark:
    sides = [row.number(side) for side in ("width", "height", "diameter") if side in row][:2]
    width, height = (sides[0], sides[-1]) if sides else (None, None)
    return Mark(x=row.number("x"), y=row.number("y"), width=width, height=height, label=_label(row))


def _label(row: Row) -> str | None:
    return unguard(row.text("label") or row.text("name") or "") or None


def _stream(row: Row) -> str | None:
    return unguard(row.text("stream") or row.text("position") or "") or None
