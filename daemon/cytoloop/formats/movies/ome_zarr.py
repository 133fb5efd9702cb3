"""OME-Zarr 0.4 and 0.5: an image, a plate of wells, or the series that bioformats2raw writes."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, parse

import numpy as np

from cytoloop.extras import needs_extra
from cytoloop.formats.movies.hyperstack import UNNAMED, Hyperstack, without_stills
from cytoloop.formats.movies.images import natural
from cytoloop.formats.movies.movie import Unreadable
from cytoloop.formats.movies.ome_tiff import with_times
from cytoloop.formats.movies.pixels import Selection
from cytoloop.formats.units import (
    MICROMETRES,
    SECONDS,
    evenly_spaced,
    in_units,
    micrometres,
    unit_size,
)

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
        xml = _xml_images(path, root)
        return without_stills([_stack(path, image, xml.get(image.path)) for image in _images(root)])
    except (LookupError, ParseError, TypeError, ValueError) as error:
        raise Unreadable(f"{path} is not valid OME-Zarr ({error!r})") from error


def _images(group: Any) -> Iterator[Any]:
    """A plate and a well list their members. Any other group is searched, but not for labels."""
    ome = _ome(group)
    if "multiscales" in ome:
        yield group
        return
    members = ome.get("plate", {}).get("wells") or ome.get("well", {}).get("images") or ()
    for name in sorted([member["path"] for member in members] or group.group_keys(), key=natural):
        if (inner := group.get(name)) is not None and "labels" not in _ome(inner):
            yield from _images(inner)


def _ome(group: Any) -> Any:
    return group.attrs.get("ome", group.attrs)  # 0.5 nests what 0.4 keeps at the top


def _xml_images(path: Path, root: Any) -> dict[str, Element]:
    """The OME-XML that bioformats2raw keeps of each image, by the path of its group."""
    if not (file := path / "OME" / "METADATA.ome.xml").is_file():
        return {}
    images = parse(file).findall("{*}Image")
    series = _ome(root["OME"]).get("series") if "OME" in root else None
    return dict(zip(series or map(str, count()), images, strict=False))


def _stack(path: Path, image: Any, xml: Element | None) -> Hyperstack:
    pyramid = _ome(image)["multiscales"][0]
    finest = pyramid["datasets"][0]
    array = image[finest["path"]]
    flat = getattr(array.metadata, "dimension_separator", "/") == "."
    if flat and (path / array.path / "0").is_dir():  # no chunk would be found, and all read as 0
        raise ValueError('its chunks are in folders, but .zarray lacks "dimension_separator": "/"')
    axes = [{"name": a} if isinstance(a, str) else a for a in pyramid.get("axes", "tczyx")]
    if len(letters := _letters(axes)) != array.ndim:
        raise ValueError(f"it names {len(letters)} axes for an array of {array.ndim}")
    scale, origin = np.ones(len(axes)), np.zeros(len(axes))
    for holder in (finest, pyramid):
        for transform in holder.get("coordinateTransformations", ()):
            factor = transform.get("scale", np.nan if transform.get("type") == "scale" else 1)
            scale, origin = scale * factor, origin * factor + transform.get("translation", 0)
    steps = dict(zip(letters, scale.tolist(), strict=True))
    units = {letter: axis.get("unit", "") for letter, axis in zip(letters, axes, strict=True)}
    width, height, depth = (micrometres(steps.get(axis), units.get(axis, "")) for axis in "XYZ")
    interval = in_units(steps.get("T"), units.get("T", ""), SECONDS)
    if interval and interval < 1 and steps["T"] == 1:  # an unknown interval is written as 1 ms
        interval = None
    z = letters.find("Z")
    first = float(origin[z]) * unit_size(units.get("Z", ""), MICROMETRES)
    channels = _ome(image).get("omero", {}).get("channels", ())
    stack = Hyperstack(
        path,
        array.shape,
        letters,
        _Reader(path, array),
        name=image.path,
        channels=tuple(channel.get("label", "") for channel in channels),
        pixel_size=width,
        pixel_height=height,
        interval=interval,
        slices=evenly_spaced(array.shape[z], depth, first),
    )
    return stack if xml is None else with_times(stack, xml)


def _letters(axes: list[dict[str, str]]) -> str:
    """Axes of space may have any names. Other than x, y and z, they come in the order z, y, x."""
    letters = [
        _LETTERS.get(axis.get("type", "")) or _LETTERS.get(axis["name"].lower(), UNNAMED)
        for axis in axes
    ]
    space = [index for index, axis in enumerate(axes) if axis.get("type") == "space"]
    if any(letters[index] not in "ZYX" for index in space):
        for index, letter in zip(reversed(space), "XYZ", strict=False):
            letters[index] = letter
    return "".join(letters)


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
