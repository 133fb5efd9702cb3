"""Zeiss's CZI, in which each tile of each plane is a subblock."""

import math
import re
from collections import defaultdict
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import fromstring

import czifile
import imagecodecs
import numpy as np
from tifffile import FileHandle

from cytoloop.formats.movies.hyperstack import Clock, Hyperstack
from cytoloop.formats.movies.pixels import MOST_BYTES, Selection, decoding, read_planes
from cytoloop.formats.units import evenly_spaced, micrometres

_ZSTD, _ZSTD_WITH_HEADER = 5, 6  # kinds of compression that czifile lacks
_DIMENSIONS = "Metadata/Information/Image/Dimensions"
_TAKEN = re.compile(r"<AcquisitionTime>([^<]+)")


class _Tile(NamedTuple):
    order: int  # later ones lie on top
    offset: int  # of its subblock in the file
    top: int
    left: int
    shape: tuple[int, ...]  # height, width and any colours


_Planes = dict[tuple[int, ...], list[_Tile]]  # by time, channel and slice


def stacks(path: Path) -> list[Hyperstack]:
    """A stack for each scene, with its tiles joined."""
    with decoding(path, "CZI"), czifile.CziFile(str(path), multifile=False) as czi:
        xml = fromstring(czi.metadata() or "<none/>")
        scenes = _scenes(czi.subblock_directory)
        attachments = czi.attachment_directory if czi.header.attachment_directory_position else []
        lists = [entry for entry in attachments if entry.name == "TimeStamps"]
        stamps = [float(stamp) for entry in lists[:1] for stamp in entry.data_segment().data()]
        names = {
            int(scene.get("Index", 0)): scene.get("Name", "")
            for scene in xml.iterfind(f"{_DIMENSIONS}/S/Scenes/Scene")
        }
        steps = {
            distance.get("Id"): micrometres(distance.findtext("Value"), "m")
            for distance in xml.iterfind("Metadata/Scaling/Items/Distance")
        }
        channels = xml.findall(f"{_DIMENSIONS}/Channels/Channel")
        found = [(scene[0], _stack(path, scenes[scene], stamps)) for scene in sorted(scenes)]
        return [
            replace(
                stack,
                name=names.get(scene, ""),
                channels=tuple(channel.get("Name", "") for channel in channels),
                pixel_size=steps.get("X"),
                pixel_height=steps.get("Y"),
                slices=evenly_spaced(stack.size("Z"), steps.get("Z")),
            )
            for scene, stack in found
        ]


def _scenes(entries: list[Any]) -> dict[tuple[int, ...], _Planes]:
    """Views, illuminations, phases, rotations and blocks each count as a scene of their own."""
    scenes: dict[tuple[int, ...], _Planes] = defaultdict(lambda: defaultdict(list))
    for entry in entries:
        sides = {side.dimension: side for side in entry.dimension_entries}
        x, y = sides.pop("X"), sides.pop("Y")
        if (x.stored_size, y.stored_size) != (x.size, y.size):  # a coarser level of a pyramid
            continue
        if entry.file_part or any(side.size > 1 for axis, side in sides.items() if axis != "M"):
            raise ValueError("it is split over files, or holds line scans; export it as OME-TIFF")
        at = defaultdict(int, {axis: side.start for axis, side in sides.items()})
        shape = (y.size, x.size, *np.dtype(entry.dtype).shape)
        tile = _Tile(at["M"], entry.file_position, y.start, x.start, shape)
        scenes[tuple(at[axis] for axis in "SVIHRB")][at["T"], at["C"], at["Z"]].append(tile)
    return scenes


def _stack(path: Path, planes: _Planes, stamps: list[float]) -> Hyperstack:
    first, last = np.min(list(planes), axis=0), np.max(list(planes), axis=0)
    tiles = [tile for its in planes.values() for tile in its]
    if len(tiles) == len(planes):  # a lone tile is the whole frame, wherever the stage was
        planes = {at: [tile._replace(top=0, left=0)] for at, (tile,) in planes.items()}
        tiles = [tile for (tile,) in planes.values()]
    top, left = min(tile.top for tile in tiles), min(tile.left for tile in tiles)
    height = max(tile.top + tile.shape[0] for tile in tiles) - top
    width = max(tile.left + tile.shape[1] for tile in tiles) - left
    if height * width * 2 > MOST_BYTES:
        raise ValueError(f"its tiles span {width}x{height} pixels")
    placed = {
        tuple((at - first).tolist()): [
            tile._replace(top=tile.top - top, left=tile.left - left) for tile in sorted(its)
        ]
        for at, its in planes.items()
    }
    shape = (*(last - first + 1).tolist(), height, width, *tiles[0].shape[2:])
    offsets = {at[0]: placed[at][0].offset for at in sorted(placed, reverse=True)}
    return Hyperstack(
        path,
        shape,
        "TCZYXS"[: len(shape)],
        partial(_read, path, placed, shape),
        certain=True,
        clock=Clock(0, partial(_time, path, offsets, stamps)),
    )


def _read(path: Path, planes: _Planes, shape: tuple[int, ...], selection: Selection) -> np.ndarray:
    def plane(index: tuple[int, ...]) -> np.ndarray | None:
        joined = None
        for tile in planes.get(index, ()):
            pixels = _decode(czifile.Segment(file, tile.offset).data()).reshape(tile.shape)
            if joined is None:
                joined = np.zeros(shape[3:], pixels.dtype)
            joined[tile.top :, tile.left :][: tile.shape[0], : tile.shape[1]] = pixels
        return joined

    with decoding(path, "CZI"), FileHandle(path) as file:
        return read_planes(plane, shape, 3, selection)


def _decode(block: Any) -> np.ndarray:
    entry = block.directory_entry
    if entry.compression not in (_ZSTD, _ZSTD_WITH_HEADER):
        return block.data()
    data = block.data(raw=True)
    header = data[: data[0]] if entry.compression == _ZSTD_WITH_HEADER else b""
    decoded = np.frombuffer(imagecodecs.zstd_decode(data[len(header) :]), np.uint8)
    if len(header) == 3 and header[2] & 1:  # all the low bytes come before all the high ones
        decoded = np.stack(np.split(decoded, 2), axis=1).ravel()
    dtype = np.dtype(entry.dtype)
    samples = decoded.view(dtype.base).reshape(-1, math.prod(dtype.shape))
    return samples[:, [2, 1, 0, 3][: dtype.shape[0]]] if dtype.shape else samples  # stored as BGR


def _time(path: Path, offsets: dict[int, int], stamps: list[float], frame: int) -> float | None:
    """A subblock's own date is right for its scene. The file's list is for the first scene."""
    with decoding(path, "CZI"), FileHandle(path) as file:
        metadata = czifile.Segment(file, offsets[frame]).data().metadata(raw=True)
        if taken := _TAKEN.search(metadata):
            return datetime.fromisoformat(taken[1]).timestamp()
    return stamps[frame] - stamps[0] if frame < len(stamps) else None
