"""Leica's LIF, a project of several images."""

import math
import weakref
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import liffile
import numpy as np

from cytoloop.formats.movies.hyperstack import Clock, Hyperstack
from cytoloop.formats.movies.pixels import LazyFile, Selection, decoding, read_planes
from cytoloop.formats.units import evenly_spaced, micrometres

_CHANNELS = "CλΛ"  # detectors, and sweeps of the emitted and the exciting wavelength
_DEPTH = "ZY"  # the sections of an XZ scan are stacked along Y


def stacks(path: Path) -> list[Hyperstack]:
    """A stack for each tile of each image."""
    with decoding(path, "LIF"), liffile.LifFile(path) as lif:
        file = LazyFile(partial(_open, path))
        return [
            stack
            for number, image in enumerate(lif.images)
            if not image.is_flim and len(image.sizes) > 1
            for stack in _tiles(path, file, number, image)
        ]


def _open(path: Path) -> liffile.LifFile:
    handle = path.open("rb")
    lif = liffile.LifFile(handle)
    weakref.finalize(lif, handle.close)
    return lif


def _tiles(path: Path, file: LazyFile[Any], number: int, image: Any) -> list[Hyperstack]:
    outer = {
        axis: size for axis, size in image.sizes.items() if axis not in image.frames.frame_dims
    }
    groups = [
        {axis: size for axis, size in outer.items() if axis in axes}
        for axes in ("T", _CHANNELS, _DEPTH)
    ]
    others = {axis: size for axis, size in outer.items() if axis not in "T" + _CHANNELS + _DEPTH}
    tiles = [dict(zip(others, at, strict=True)) for at in product(*map(range, others.values()))]
    shape = (*(math.prod(group.values()) for group in groups), *image.frames.frame_shape)
    rows, columns = image.frames.frame_dims[:2]
    colours = image.xml_element.iterfind("./Data/Image/ImageDescription/Channels/*")
    channels = tuple(channel.get("LUTName", "") for channel in colours)
    return [
        Hyperstack(
            path,
            shape,
            "TCZYXS"[: len(shape)],
            partial(_read, path, file, number, tile, groups, shape),
            certain=True,
            name=f"{image.path}/{count}" if others else image.path,
            channels=channels,
            pixel_size=_step(image, columns),
            pixel_height=_step(image, rows),
            clock=Clock(0, times.__getitem__) if (times := _times(image, outer, tile)) else None,
            slices=evenly_spaced(shape[2], _step(image, next(iter(groups[2]), ""))),
        )
        for count, tile in enumerate(tiles)
    ]


def _step(image: Any, axis: str) -> float | None:
    places = image.coords.get(axis)
    return None if places is None else micrometres(abs(places[1] - places[0]), "m")


def _times(image: Any, outer: dict[str, int], tile: dict[str, int]) -> list[float]:
    """Each plane has a stamp, in the order in which they are stored. Else times are even."""
    stamps = image.timestamps
    if "T" in outer and stamps is not None and len(stamps) == math.prod(outer.values()):
        index = tuple(slice(None) if axis == "T" else tile.get(axis, 0) for axis in outer)
        seconds = (stamps - stamps.min()) / np.timedelta64(1, "s")
        times = seconds.reshape(*outer.values())[index]
        if np.all(np.diff(times) > 0):
            return times.tolist()
    return image.coords.get("T", np.empty(0)).tolist()


def _read(
    path: Path,
    file: LazyFile[Any],
    number: int,
    tile: dict[str, int],
    groups: list[dict[str, int]],
    shape: tuple[int, ...],
    selection: Selection,
) -> np.ndarray:
    def plane(index: tuple[int, ...]) -> np.ndarray:
        at = dict(tile)
        for group, flat in zip(groups, index, strict=True):
            for axis, size in reversed(group.items()):
                flat, at[axis] = divmod(flat, size)
        return image.frame(**at)

    with decoding(path, "LIF"):
        image = file.parsed.images[number]
        return read_planes(plane, shape, len(groups), selection)
