"""TIFF files: plain, multi-page, ImageJ, OME and BigTIFF."""

import logging
import math
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import imagecodecs
import numpy as np
import tifffile

from cytoloop.formats.movies.hyperstack import (
    MICROMETRES,
    SECONDS,
    UNNAMED,
    Hyperstack,
    Selection,
    in_units,
)
from cytoloop.formats.movies.images import read_raw
from cytoloop.formats.movies.movie import Unreadable
from cytoloop_client.messages import DEFAULT_STREAM

MOST_BYTES = 2**31  # in one page; a 20,000 x 20,000 16-bit mosaic has less than half of this
_COLOUR = (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)
_LETTERS = {"R": "P", "M": "P", "E": "C"} | {letter: letter for letter in "PTCZYXS"}

# tifffile logs each oddity of a file that is still being written; here they become `Unreadable`.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def tiff_stacks(path: Path, alone: bool = False) -> list[Hyperstack]:
    """A file's images, one for each position. `alone` ignores the files that its OME-XML names."""
    with _decoding(path), tifffile.TiffFile(path, _multifile=not alone) as tiff:
        all_series = _series(tiff)
        stacks = [_stack(path, number, series) for number, series in enumerate(all_series)]
        largest = max(all_series, key=lambda series: series.size)
        _check_whole(tiff, largest)
        if _is_cut_short(tiff):
            if alone:
                raise ValueError("it is cut short")
            stacks = [stack.noting(f"{path.name} is cut short") for stack in stacks]
        if largest.kind == "ome":
            return _ome_stacks(tiff, stacks)
        stack = max(stacks, key=lambda stack: math.prod(stack.shape))
        if len(stacks) > 1:
            stack = stack.noting("pages of another size or type are left out")
        return [replace(stack, interval=_interval(tiff), pixel_size=_pixel_size(tiff))]


def _series(tiff: tifffile.TiffFile) -> list[tifffile.TiffPageSeries]:
    """In a file that was saved by appending, each page calls itself an image of its own."""
    first, *others = tiff.series
    if others and first.kind != "ome" and all(s.shape == first.keyframe.shape for s in tiff.series):
        pages = [series.keyframe for series in tiff.series]
        shape = (len(pages), *first.shape)
        return [tifffile.TiffPageSeries(pages, shape, first.dtype, "I" + first.axes)]
    return tiff.series


def imagej_info(path: Path) -> str:
    with _decoding(path), tifffile.TiffFile(path) as tiff:
        return (tiff.imagej_metadata or {}).get("Info", "")


def ndtiff_index(path: Path) -> dict[tuple[str, int], dict[str, Any]]:
    """Each image's axes, by its file's name and the offset of its pixels."""
    entries = tifffile.read_ndtiff_index(path) if path.exists() else ()
    return {(name, offset): axes for axes, name, offset, *_ in entries}


@contextmanager
def _decoding(path: Path) -> Iterator[None]:
    try:
        yield
    except Unreadable:
        raise
    except Exception as error:  # tifffile and its codecs raise many kinds for a damaged file
        raise Unreadable(f"{path} is not a complete TIFF file ({error})") from error


def _check_whole(tiff: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> None:
    if series.keyframe.nbytes > MOST_BYTES:
        raise ValueError(f"it claims images of {series.keyframe.shape} pixels")
    if tiff.is_imagej and series.kind != "ome":
        promised = (tiff.imagej_metadata or {}).get("images", 1)
        if series.size < promised * series.keyframe.imagelength * series.keyframe.imagewidth:
            raise ValueError(f"it ends before the last of its {promised} images")


def _is_cut_short(tiff: tifffile.TiffFile) -> bool:
    """Whether the last page that can be found points to a further one."""
    tiff.filehandle.seek(tiff.pages.next_page_offset or 4)
    return tiff.filehandle.read(tiff.tiff.offsetsize) != bytes(tiff.tiff.offsetsize)


def _stack(path: Path, number: int, series: tifffile.TiffPageSeries) -> Hyperstack:
    axes = "".join(_LETTERS.get(letter, UNNAMED) for letter in series.axes)
    if "S" in axes and series.keyframe.photometric not in _COLOUR:
        axes = axes.replace("S", UNNAMED if "C" in axes or series.kind == "shaped" else "C")
    elif series.kind == "shaped" and "axes" not in series.keyframe.description:
        axes = axes.replace("SYX", UNNAMED + "YX")  # tifffile's guess for any three or four planes
    return Hyperstack(path, series.shape, axes, _Reader(path, number, series))


class _Reader:
    """Reads just the pages that a selection touches. In another process it opens the file anew."""

    def __init__(
        self, path: Path, number: int, series: tifffile.TiffPageSeries | None = None
    ) -> None:
        self._path, self._number, self._series = path, number, series

    def __reduce__(self) -> tuple[Any, ...]:
        return _Reader, (self._path, self._number)

    def __call__(self, selection: Selection) -> np.ndarray:
        with _decoding(self._path):
            if self._series is None:
                with tifffile.TiffFile(self._path) as tiff:
                    self._series = _series(tiff)[self._number]
            return _read(self._series, selection)


def _read(series: tifffile.TiffPageSeries, selection: Selection) -> np.ndarray:
    """The outer axes count pages, and the inner ones lie within a page."""
    shape, page_size = series.shape, series.keyframe.size
    split = max(i for i in range(len(shape)) if math.prod(shape[i:]) >= page_size)
    outer = list(zip(shape[:split], selection, strict=False))
    indices = [0]
    for size, chosen in outer:
        steps = range(size) if isinstance(chosen, slice) else [chosen]
        indices = [index * size + step for index in indices for step in steps]
    pages = [_read_page(series, index) for index in indices]
    kept = [size for size, chosen in outer if isinstance(chosen, slice)]
    pixels = (np.stack(pages) if kept else pages[0]).reshape(*kept, *shape[split:])
    return pixels[(..., *selection[split:])]


def _read_page(series: tifffile.TiffPageSeries, index: int) -> np.ndarray:
    if series.dataoffset is not None:  # one block; past 4 GB, ImageJ lists only its first page
        first = series.keyframe
        offset = series.dataoffset + index * first.nbytes
        dtype = series.dtype.newbyteorder(first.parent.byteorder)
        return read_raw(Path(first.parent.filehandle.path), offset, first.shape, dtype)
    page = series[index]
    if page is None or not page.dataoffsets or not all(page.databytecounts):
        raise ValueError(f"image {index} is missing")
    file = page.parent.filehandle
    file.open()
    with closing(file):
        if page.dataoffsets[-1] + page.databytecounts[-1] > file.size:
            raise ValueError(f"it ends within image {index}")
        if _suits_libtiff(page):
            file.seek(0)
            return imagecodecs.tiff_decode(file.read())
        return page.asarray(maxworkers=1)


def _suits_libtiff(page: tifffile.TiffPage | tifffile.TiffFrame) -> bool:
    """One grey image in many LZW strips, as cameras save it, decodes twice as fast in one call."""
    first = page.keyframe
    plain = first is not None and first.ndim == 2 and first.bitspersample in (8, 16)
    lzw = page.compression == tifffile.COMPRESSION.LZW
    return plain and lzw and len(page.parent.pages) == 1


def _interval(tiff: tifffile.TiffFile) -> float | None:
    imagej = tiff.imagej_metadata or {}
    return in_units(imagej.get("finterval"), str(imagej.get("tunit", "s")), SECONDS)


def _pixel_size(tiff: tifffile.TiffFile) -> float | None:
    """Dots per inch are a printer's setting, so only ImageJ's unit and centimetres count."""
    page = tiff.pages.first
    metric = {3: "cm", 4: "mm", 5: "um"}.get(page.resolutionunit, "")
    unit = str((tiff.imagej_metadata or {}).get("unit", metric))
    pixels, length = page.tags.valueof("XResolution", (0, 0))
    size = in_units(length / pixels, unit, MICROMETRES) if pixels else None
    return size if size and size < 100 else None  # 72 dpi would be 353 µm


def _ome_stacks(tiff: tifffile.TiffFile, stacks: list[Hyperstack]) -> list[Hyperstack]:
    images = ElementTree.fromstring(tiff.ome_metadata or "").findall("{*}Image")
    if len(images) != len(stacks):  # some lie in files that are not here
        named = {image.get("Name"): image for image in images}
        images = [named.get(series.name, images[0]) for series in tiff.series]
    widest = max(stack.size("X") for stack in stacks)
    stacks = [
        replace(stack, name=series.name, **_ome_facts(stack.path.parent, image))
        for stack, series, image in zip(stacks, tiff.series, images, strict=True)
        if stack.size("X") * 2 > widest + 1  # not a thumbnail or a coarser level
    ]
    if len(stacks) == 1:
        return [replace(stacks[0], name=DEFAULT_STREAM)]
    if len({stack.name for stack in stacks if stack.name}) < len(stacks):
        return [replace(stack, name=f"Pos{index}") for index, stack in enumerate(stacks)]
    return stacks


def _ome_facts(folder: Path, image: ElementTree.Element) -> dict[str, Any]:
    (pixels,) = image.findall("{*}Pixels")

    def quantity(element: ElementTree.Element, name: str, unit: str) -> float | None:
        units = SECONDS if unit == "s" else MICROMETRES
        return in_units(element.get(name), element.get(f"{name}Unit", unit), units)

    times: dict[int, float] = {}
    for plane in pixels.findall("{*}Plane[@DeltaT]"):
        times.setdefault(int(plane.get("TheT", 0)), quantity(plane, "DeltaT", "s") or 0.0)
    channels = [c.get("Name") or str(i) for i, c in enumerate(pixels.findall("{*}Channel"))]
    files = {uuid.get("FileName", "") for uuid in pixels.findall("{*}TiffData/{*}UUID[@FileName]")}
    return {
        "other_files": tuple(folder / name for name in files),
        "channels": tuple(channels),
        "pixel_size": quantity(pixels, "PhysicalSizeX", "µm"),
        "interval": quantity(pixels, "TimeIncrement", "s"),
        "times": [times[frame] for frame in sorted(times)] if any(times.values()) else (),
    }
