"""OME-Zarr 0.4 and 0.5: an image, a plate of wells, or the series that bioformats2raw writes."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from cytoloop.extras import needs_extra
from cytoloop.formats.movies.hyperstack import UNNAMED, Hyperstack
from cytoloop.formats.movies.images import natural
from cytoloop.formats.movies.movie import Unreadable
from cytoloop.formats.movies.pixels import Selection
from cytoloop.formats.movies.units import MICROMETRES, SECONDS, evenly_spaced, in_units

KEPT_BYTES = 2**28
_LETTERS = {"time": "T", "channel": "C"} | {name: name.upper() for name in "tczyxp"}


def is_zarr(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zgroup", ".zarray"))


def zarr_stacks(path: Path) -> list[Hyperstack]:
    """The finest level of every image in the store."""
    with needs_extra("zarr", "Reading OME-Zarr"):
        import zarr
    try:
        root = zarr.open(path, mode="r")
        if isinstance(root, zarr.Array):
            axes = UNNAMED * (root.ndim - 2) + "YX"
            return [Hyperstack(path, root.shape, axes, _Reader(path, root))]
        return [_stack(path, image) for image in _images(root)]
    except (LookupError, TypeError, ValueError) as error:
        raise Unreadable(f"{path} is not valid OME-Zarr ({error!r})") from error


def _images(group: Any) -> Iterator[Any]:
    if "multiscales" in _ome(group):
        yield group
        return
    for name in sorted(group.group_keys(), key=natural):
        yield from _images(group[name])


def _ome(group: Any) -> Any:
    return group.attrs.get("ome", group.attrs)  # 0.5 nests what 0.4 keeps at the top


def _stack(path: Path, image: Any) -> Hyperstack:
    pyramid = _ome(image)["multiscales"][0]
    finest = pyramid["datasets"][0]
    array = image[finest["path"]]
    axes = [{"name": a} if isinstance(a, str) else a for a in pyramid.get("axes", "tczyx")]
    letters = "".join(
        _LETTERS.get(axis.get("type", "")) or _LETTERS.get(axis["name"].lower(), UNNAMED)
        for axis in axes
    )
    if len(letters) != array.ndim:
        raise ValueError(f"it names {len(letters)} axes for an array of {array.ndim}")
    scale = np.ones(len(axes))
    for holder in (finest, pyramid):
        for transform in holder.get("coordinateTransformations", ()):
            scale *= transform.get("scale", 1)

    def step(letter: str, units: dict[str, float]) -> float | None:
        index = letters.find(letter)
        return in_units(scale[index], axes[index].get("unit", ""), units) if index >= 0 else None

    channels = _ome(image).get("omero", {}).get("channels", ())
    return Hyperstack(
        path,
        array.shape,
        letters,
        _Reader(path, array),
        name=image.path,
        channels=tuple(channel.get("label", "") for channel in channels),
        pixel_size=step("X", MICROMETRES),
        pixel_height=step("Y", MICROMETRES),
        interval=step("T", SECONDS),
        slices=evenly_spaced(array.shape[letters.find("Z")], step("Z", MICROMETRES)),
    )


class _Reader:
    """Keeps a chunk that spans many time points, which would else be decoded for each of them."""

    def __init__(self, path: Path, array: Any) -> None:
        self._path, self._array = path, array
        fitting = KEPT_BYTES * array.shape[0] // max(array.nbytes, 1)
        self._depth = max(min(array.chunks[0], fitting), 1)
        self._kept: tuple[Selection, np.ndarray] | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Reader, (self._path, self._array)

    def __call__(self, selection: Selection) -> np.ndarray:
        first, *rest = selection
        if isinstance(first, slice) or self._depth == 1:
            return self._read(selection)
        start = first - first % self._depth
        block = (slice(start, start + self._depth), *rest)
        if not self._kept or self._kept[0] != block:
            self._kept = block, self._read(block)
        return self._kept[1][first - start].copy()

    def _read(self, selection: Selection) -> np.ndarray:
        try:
            return self._array[selection]
        except Exception as error:  # each codec has its own kinds
            raise Unreadable(f"{self._path} has a damaged chunk ({error})") from error
