"""Micro-Manager's three formats, read so that it makes no difference whether they still grow.

Stacks and NDTiff files are allocated ahead and filled with zeros, so a half-written image reads
without error. Its metadata follow its pixels on disk, and it counts as written once they parse.
Pages are parsed here, as tifffile cannot go on from where a file ended at the last look.
"""

import json
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import tifffile

from cytoloop.formats.movies.images import load_time_point
from cytoloop.formats.movies.movie import Frame, Reading, nested
from cytoloop.formats.movies.pixels import decoding, read_raw
from cytoloop.formats.movies.planes import Channel, Plane
from cytoloop_client.messages import FrameHeader

STACK_NAME = re.compile(r"(?P<prefix>.*)(?:MMStack.*\.ome|NDTiffStack(?:_\d+)?)\.tiff?", re.I)
_SEPARATE_NAMES = (
    re.compile(r"img_channel(?P<c>\d+)_position(?P<p>\d+)_time(?P<t>\d+)_z(?P<z>\d+)\.tif"),
    re.compile(r"img_(?P<t>\d{9})_(?P<name>.*)_(?P<z>\d{3})\.tif"),  # version 1.4
)
# TIFF tags.
_WIDTH, _HEIGHT, _COMPRESSION, _OFFSET, _SAMPLES, _BYTES = 256, 257, 259, 273, 277, 279
_METADATA = 51123
_PIXEL_TYPES = {1: "u1", 2: "u2", 4: "f4"}
_MOST_METADATA = 2**24  # bytes

Tags = dict[str, Any]


def is_micromanager(name: str) -> bool:
    return bool(STACK_NAME.fullmatch(name) or _separate_fields(name))


def is_stack(path: Path) -> bool:
    """Whether a file is one of Micro-Manager's stacks, even if it has been renamed."""
    with path.open("rb") as file:
        return bool(STACK_NAME.fullmatch(path.name) or _stack_summary(file))


class Acquisition:
    """The Micro-Manager files of one folder. `named` is false if the folder names the position."""

    def __init__(self, folder: Path, named: bool = True) -> None:
        self._folder, self._named = folder, named
        self._summary: Tags = {}
        self._next_page: dict[Path, int] = {}
        self._channel_order: dict[str, int] = {}
        self._index: dict[tuple[str, int], Tags] = {}

    def new_planes(self, path: Path) -> list[Plane]:
        """A separate file's plane, or those of a stack that were finished since the last call."""
        if fields := _separate_fields(path.name):
            return [self._separate_plane(path, fields)]
        planes = []
        with path.open("rb") as file:
            for page in _pages(file, self._next_page.get(path)):
                self._summary = self._summary or _stack_summary(file)
                if (axes := self._axes(path, page)) is None:
                    break
                planes.append(self._stack_plane(path, page, axes))
                self._next_page[path] = page.link
        return planes

    def forget(self, path: Path) -> None:
        self._next_page.pop(path, None)

    def _separate_plane(self, path: Path, fields: dict[str, str]) -> Plane:
        self._summary = self._summary or _folder_summary(self._folder)
        position = f"Pos{int(fields['p'])}" if self._named and "p" in fields else ""
        channel = self._channel(int(fields["c"]) if "c" in fields else fields["name"])
        load = partial(_load_separate, path)
        return Plane(
            path,
            nested("", position),
            int(fields["t"]),
            channel,
            int(fields["z"]),
            load,
            self._planned(),
        )

    def _axes(self, path: Path, page: "_Page") -> Tags | None:
        """Where an image belongs, or None while the NDTiff index has yet to say."""
        tags = page.tags
        if isinstance(tags.get("Axes"), dict):
            return tags["Axes"]
        if "NDTiffStack" not in path.name:
            return {
                "time": _first(tags, "Frame", "FrameIndex") or 0,
                "channel": tags.get("ChannelIndex", 0),
                "z": _first(tags, "Slice", "SliceIndex") or 0,
                "position": tags.get("PositionName") or tags.get("PositionIndex", 0),
            }
        if (path.name, page.offset) not in self._index:
            index = self._folder / "NDTiff.index"
            entries = tifffile.read_ndtiff_index(index) if index.exists() else ()
            self._index = {(name, offset): axes for axes, name, offset, *_ in entries}
        return self._index.get((path.name, page.offset))

    def _stack_plane(self, path: Path, page: "_Page", axes: Tags) -> Plane:
        place = [
            value if isinstance(value, str) else f"{'Pos' if axis == 'position' else axis}{value}"
            for axis, value in sorted(axes.items(), reverse=True)
            if axis not in ("time", "channel", "z")
        ]
        channel = self._channel(axes["channel"]) if "channel" in axes else None
        z = int(axes["z"]) if "z" in axes else None
        load = partial(_load_raw, path, page.offset, page.shape, page.dtype, _facts(page.tags))
        return Plane(
            path,
            nested("", "-".join(place)),
            int(axes.get("time", 0)),
            channel,
            z,
            load,
            self._planned(),
        )

    def _planned(self) -> int | None:
        channels, slices = (int(self._summary.get(key) or 0) for key in ("Channels", "Slices"))
        return channels * max(slices, 1) if channels > 0 else None

    def _channel(self, key: int | str) -> Channel:
        names = self._summary.get("ChNames") or []
        if isinstance(key, int):
            return key, str(names[key] if 0 <= key < len(names) else key)
        if key in names:
            return names.index(key), key
        return self._channel_order.setdefault(key, len(self._channel_order)), key


@dataclass(frozen=True)
class _Page:
    offset: int  # of its pixels
    shape: tuple[int, ...]
    dtype: str
    tags: Tags
    link: int  # where the offset of the next page is stored


def _pages(file: BinaryIO, link: int | None) -> Iterator[_Page]:
    """Follow the chain of pages from a link, up to the first that is not whole."""
    order = {b"II*\0": "<", b"MM\0*": ">"}.get(file.read(4))
    link = link or 4
    while order:
        try:
            page = _page(file, order, link)
        except (struct.error, ArithmeticError, LookupError, ValueError):
            return
        yield page
        link = page.link


def _page(file: BinaryIO, order: str, link: int) -> _Page:
    (start,) = struct.unpack(order + "I", _bytes(file, link, 4))
    (count,) = struct.unpack(order + "H", _bytes(file, start, 2))
    counts, values = {}, {}
    for code, kind, number, raw in struct.iter_unpack(order + "HHI4s", file.read(12 * count)):
        counts[code] = number
        (values[code],) = struct.unpack_from(order + ("H" if kind == 3 else "I"), raw)
    if start < link or counts[_OFFSET] != 1 or values.get(_COMPRESSION, 1) != 1:
        raise ValueError("not as Micro-Manager writes it")
    text = _bytes(file, values[_METADATA], min(counts[_METADATA], _MOST_METADATA))
    tags = json.loads(text.rstrip(b"\0").decode(errors="replace"))
    if not isinstance(tags, dict):
        raise ValueError("not Micro-Manager's metadata")
    height, width, samples = values[_HEIGHT], values[_WIDTH], values.get(_SAMPLES, 1)
    dtype = order + _PIXEL_TYPES[values[_BYTES] // (height * width * samples)]
    shape = (height, width, samples) if samples > 1 else (height, width)
    return _Page(values[_OFFSET], shape, dtype, tags, start + 2 + 12 * count)


def _bytes(file: BinaryIO, offset: int, count: int) -> bytes:
    file.seek(offset)
    return file.read(count)


def _load_raw(path: Path, offset: int, shape: tuple[int, ...], dtype: str, facts: Tags) -> Frame:
    return read_raw(path, offset, shape, dtype), FrameHeader(axes="YXS"[: len(shape)], **facts)


def _load_separate(path: Path) -> Frame:
    pixels, header = load_time_point(path, Reading())
    with decoding(path, "TIFF"), tifffile.TiffFile(path) as tiff:
        tags = _json_object((tiff.imagej_metadata or {}).get("Info", ""))
    return pixels, FrameHeader(axes=header.axes, **_facts(tags))


def _facts(tags: Tags) -> Tags:
    """The frame header's fields. A pixel size of 0 is Micro-Manager's word for unknown."""

    def number(*keys: str) -> float | None:
        try:
            value = float(_first(tags, *keys))
        except (TypeError, ValueError):
            return None
        return value if np.isfinite(value) else None

    elapsed, z = number("ElapsedTime-ms"), number("ZPositionUm", "ZPosition_um_Intended")
    return {
        "time": None if elapsed is None else round(elapsed / 1000, 6),
        "stage_x": number("XPositionUm", "XPosition_um_Intended"),
        "stage_y": number("YPositionUm", "YPosition_um_Intended"),
        "slices": () if z is None else (z,),
        "pixel_size": number("PixelSizeUm", "PixelSize_um") or None,
    }


def _first(tags: Tags, *keys: str) -> Any:
    return next((tags[key] for key in keys if tags.get(key) is not None), None)


def _separate_fields(name: str) -> dict[str, str] | None:
    return next((m.groupdict() for p in _SEPARATE_NAMES if (m := p.fullmatch(name))), None)


def _stack_summary(file: BinaryIO) -> Tags:
    """The summary follows a marker and its length, whose place depends on the version."""
    for order in "<>":
        if (at := _bytes(file, 0, 40).find(struct.pack(order + "I", 2355492))) > 0:
            (length,) = struct.unpack(order + "I", _bytes(file, at + 4, 4))
            return _json_object(file.read(min(length, _MOST_METADATA)).decode(errors="replace"))
    return {}


def _folder_summary(folder: Path) -> Tags:
    """The summary opens `metadata.txt`, which is not valid JSON until the acquisition ends."""
    try:
        with (folder / "metadata.txt").open(encoding="utf-8", errors="replace") as file:
            return _json_object(file.read(_MOST_METADATA).partition('"Summary":')[2])
    except OSError:
        return {}


def _json_object(text: str) -> Tags:
    try:
        value, _ = json.JSONDecoder().raw_decode(text.lstrip())
    except ValueError:
        return {}
    return value if isinstance(value, dict) else {}
