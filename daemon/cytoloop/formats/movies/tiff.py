"""TIFF files: plain, multi-page, BigTIFF, ImageJ, OME, Zeiss LSM and MetaMorph."""

import logging
import math
import re
from contextlib import closing
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile

from cytoloop.formats.movies.hyperstack import UNNAMED, Hyperstack
from cytoloop.formats.movies.ome_tiff import describe_ome, ome_root
from cytoloop.formats.movies.pixels import (
    MOST_BYTES,
    LazyFile,
    Selection,
    decoding,
    read_planes,
    read_raw,
)
from cytoloop.formats.movies.tiff_metadata import describe_tiff

_COLOUR = (tifffile.PHOTOMETRIC.RGB, tifffile.PHOTOMETRIC.YCBCR)
_LETTERS = {"R": "P", "M": "P", "E": "C"} | {letter: letter for letter in "PTCZYXS"}

Series = tifffile.TiffPageSeries

# tifffile logs each oddity of a file that is still being written; here they become `Unreadable`.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


def tiff_stacks(path: Path, alone: bool = False) -> list[Hyperstack]:
    """A file's images, one for each position. `alone` ignores the files that its OME-XML names."""
    with decoding(path, "TIFF"), _open(path, alone) as tiff:
        all_series = _series(tiff)
        file = LazyFile(partial(_parse, path), all_series)
        stacks = [_stack(path, file, number) for number in range(len(all_series))]
        largest = max(all_series, key=lambda series: series.size)
        _check_whole(tiff, largest)
        if _is_cut_short(tiff):
            if alone:
                raise ValueError("it is cut short")
            stacks = [stack.noting(f"{path.name} is cut short") for stack in stacks]
        if largest.kind == "ome":
            return describe_ome(tiff, stacks)
        stack = max(stacks, key=lambda stack: math.prod(stack.shape))
        if len(stacks) > 1 and not tiff.is_lsm:  # whose other pages are thumbnails
            stack = stack.noting("pages of another size or type are left out")
        if tiff.is_ome and not alone and len(tiff.pages) > 1:
            stack = stack.noting("its OME-XML does not fit its pages, and is ignored")
        return [describe_tiff(tiff, stack)]


def _open(path: Path, alone: bool = False) -> tifffile.TiffFile:
    file, xml = (path, None) if alone else ome_root(path)
    return tifffile.TiffFile(file, omexml=xml, _multifile=not alone, is_mmstack=False)


def _parse(path: Path) -> list[Series]:
    with _open(path) as tiff:
        return _series(tiff)


def _series(tiff: tifffile.TiffFile) -> list[Series]:
    """In a file that was saved by appending, each page calls itself an image of its own."""
    first, *others = tiff.series
    if others and first.kind != "ome" and all(s.shape == first.keyframe.shape for s in tiff.series):
        pages = [series.keyframe for series in tiff.series]
        return [Series(pages, (len(pages), *first.shape), first.dtype, "I" + first.axes)]
    return tiff.series


def _check_whole(tiff: tifffile.TiffFile, series: Series) -> None:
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


def _stack(path: Path, file: LazyFile[list[Series]], number: int) -> Hyperstack:
    series = file.parsed[number]
    shape, axes = series.shape, "".join(_LETTERS.get(letter, UNNAMED) for letter in series.axes)
    if "S" in axes and series.keyframe.photometric not in _COLOUR:
        axes = axes.replace("S", UNNAMED if "C" in axes or series.kind == "shaped" else "C")
    elif series.kind == "shaped" and "axes" not in series.keyframe.description:
        axes = axes.replace("SYX", UNNAMED + "YX")  # tifffile's guess for any three or four planes
    if twice := re.search("PP|CC", axes):  # the tiles of each position, or each channel's spectrum
        at = twice.start()
        shape = (*shape[:at], shape[at] * shape[at + 1], *shape[at + 2 :])
        axes = axes[:at] + axes[at + 1 :]
    return Hyperstack(path, shape, axes, partial(_read, path, file, number, shape))


def _read(
    path: Path,
    file: LazyFile[list[Series]],
    number: int,
    shape: tuple[int, ...],
    selection: Selection,
) -> np.ndarray:
    """Read just the pages that a selection touches. The outer axes count pages."""
    with decoding(path, "TIFF"):
        series = file.parsed[number]
        outer = max(i for i in range(len(shape)) if math.prod(shape[i:]) >= series.keyframe.size)

        def page(index: tuple[int, ...]) -> np.ndarray | None:
            return _read_page(
                series, int(np.ravel_multi_index(index, shape[:outer]) if outer else 0)
            )

        return read_planes(page, shape, outer, selection)


def _read_page(series: Series, index: int) -> np.ndarray | None:
    if series.dataoffset is not None:  # one block; past 4 GB, ImageJ lists only its first page
        first = series.keyframe
        offset = series.dataoffset + index * first.nbytes
        dtype = series.dtype.newbyteorder(first.parent.byteorder)
        return read_raw(Path(first.parent.filehandle.path), offset, first.shape, dtype)
    if (page := series[index]) is None:
        return None
    if not page.dataoffsets or not all(page.databytecounts):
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
