"""Which positions belong to which experimental condition."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TypeAlias

from cytoloop.formats.sheet import Layout, find_layout, read_sheet
from cytoloop.results.readers.text_columns import text_columns
from cytoloop.results.schema import LINE
from cytoloop_client.table import unguard
from cytoloop_client.text import listed

Conditions: TypeAlias = str | os.PathLike[str] | Mapping[str, str] | None

MOST_LONE = 10  # positions whose names do not group them are compared one by one up to this many
UNLISTED = "not in the plate map"
_PLACES = ("position", "stream", "well", "movie")
_CONDITIONS = ("condition", "treatment", "group")
_GRID = ("1", "2", "3")
_WELL = re.compile(r"(?<![a-z0-9])([a-p])0?([1-9]\d?)(?![a-z0-9])")
_REPEAT = re.compile(
    r"(?<=.)(?:[-_ .]*(?:site|pos|position|rep|replicate|field|fov|well)[-_ ]*[a-p]?\d+"
    r"|[-_ .]+(?:[a-s]|xy)?\d+|(?<=[a-z]{2})\d+)$",
    re.IGNORECASE,
)


def assign_conditions(streams: Sequence[str], conditions: Conditions = None) -> dict[str, str]:
    """Each stream's condition, from a plate map or else from its name."""
    if conditions is None:
        return _from_names(streams)
    given = conditions if isinstance(conditions, Mapping) else _read_plate_map(Path(conditions))
    plate = {_plain(place): condition for place, condition in given.items()}
    found = {stream: _look_up(_plain(stream), plate) for stream in streams}
    if not any(found.values()):
        raise ValueError(
            f"the plate map has {listed(given) or 'no entry'}, "
            f"but the positions are {listed(streams)}"
        )
    return {stream: condition or UNLISTED for stream, condition in found.items()}


def _from_names(streams: Sequence[str]) -> dict[str, str]:
    """The first way of shortening the names that joins some of them, but not all."""
    folders = [stream.partition("/")[0] for stream in streams]
    ways = [[_REPEAT.sub("", name) for name in names] for names in (folders, streams)]
    for names in (*ways, folders):
        if 1 < len(set(names)) < len(streams):
            return dict(zip(streams, names, strict=True))
    return {stream: stream if len(streams) <= MOST_LONE else "all positions" for stream in streams}


def _plain(name: str) -> str:
    """`B02.tif` and `b2` are one well."""
    name = re.sub(r"\.(csv|parquet|(ome\.)?tiff?|nd2|czi|lif)$", "", name.strip().casefold())
    return _WELL.sub(r"\1\2", name)


def _look_up(stream: str, plate: Mapping[str, str]) -> str | None:
    """By the longest entry that is the name or a whole part of it, as B2 is of B2-Site_0."""
    edges = [(match.start(), match.end()) for match in re.finditer(r"[^\W_]+", stream)]
    parts = [stream[a:b] for index, (a, _) in enumerate(edges) for _, b in edges[index:]]
    return plate.get(max(filter(plate.__contains__, [stream, *parts]), key=len, default=""))


def _read_plate_map(path: Path) -> dict[str, str]:
    """A list of positions and conditions, or a grid with rows A, B... and columns 1, 2..."""
    wanted = [*((place, condition) for condition in _CONDITIONS for place in _PLACES), _GRID]
    layout = find_layout(path, *wanted)
    names = next(names for names in wanted if set(names) <= set(layout.headings))
    plate: dict[str, str] = {}
    spellings: dict[str, str] = {}
    for line, place, condition in _grid(path, layout) if names is _GRID else _list(path, names):
        place, condition = unguard(place.strip()), unguard(condition.strip())
        condition = spellings.setdefault(" ".join(condition.casefold().split()), condition)
        if place and condition and plate.setdefault(place, condition) != condition:
            raise ValueError(f"{line}: {place} is given a second condition")
    return plate


def _list(path: Path, names: Sequence[str]) -> Iterator[tuple[str, str, str]]:
    for row in read_sheet(path, names):
        yield row.where, row.text(names[0]) or "", row.text(names[1]) or ""


def _grid(path: Path, layout: Layout) -> Iterator[tuple[str, str, str]]:
    """The rows' letters stand just left of column 1, under any heading or none."""
    columns = {place: name for place, name in enumerate(layout.headings) if name.isdecimal()}
    if not (first := min(columns)):
        raise ValueError(f"{path} needs the rows' letters in a column before column 1")
    for table in text_columns(path, layout, {first: columns[first], first - 1: "row"} | columns):
        for row in table.to_pylist():
            for name in columns.values():
                well = f"{(row['row'] or '').strip()}{name}"
                yield f"{path}, line {row[LINE]}", well, row[name] or ""
