"""Pixel sizes, times and slices, as ImageJ and microscopes' own programs note them in a TIFF."""

import re
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from cytoloop.formats.movies.hyperstack import UNNAMED, Clock, Hyperstack
from cytoloop.formats.movies.pixels import Selection, decoding
from cytoloop.formats.units import SECONDS, evenly_spaced, in_units, micrometres

LARGEST_PIXEL = 100  # µm; a printer's 72 dots an inch would be 353
_SIGNED = [0, -(2**15), 1]  # ImageJ stores signed pixels as unsigned, with this straight line
_PROPERTY = re.compile(r'prop id="([^"]+)" type="\w+" value="([^"]*)"')


def describe_tiff(tiff: tifffile.TiffFile, stack: Hyperstack) -> Hyperstack:
    """Add what a file that is not OME says about its images."""
    stack = _imagej(tiff, stack)
    if tiff.is_lsm:
        return _lsm(tiff.lsm_metadata or {}, stack)
    if tiff.is_stk:
        return _stk(tiff.stk_metadata or {}, stack)
    if tiff.is_metaseries:
        return _metaseries(tiff, stack)
    if "<BTIImageMetaData" in (description := tiff.pages.first.description):
        return _cytation(description, stack)
    return stack


def metaseries_properties(path: Path) -> dict[str, str]:
    """What MetaMorph or MetaXpress noted about a file's first image; nothing for other files."""
    with decoding(path, "TIFF"), tifffile.TiffFile(path) as tiff:
        return _properties(tiff.pages.first)


def _imagej(tiff: tifffile.TiffFile, stack: Hyperstack) -> Hyperstack:
    """Dots per inch are a printer's setting, so only metric units and ImageJ's own count.

    Micro-Manager gives its resolution per centimetre, and ImageJ's unit as the one to show.
    """
    page, imagej = tiff.pages.first, tiff.imagej_metadata or {}
    shown = str(imagej.get("unit", ""))
    metric = {3: "cm", 4: "mm", 5: "um"}.get(page.resolutionunit)

    def side(tag: str, unit: str) -> float | None:
        pixels, length = page.tags.valueof(tag, (0, 0))
        size = micrometres(length / pixels, metric or unit) if pixels else None
        return size if size and size < LARGEST_PIXEL else None

    # ImageJ leaves out a spacing of 1. In any unit but micrometres that means that none was set.
    z_unit = str(imagej.get("zunit", shown))
    spacing = imagej.get("spacing", micrometres(1, z_unit) == 1)
    step = micrometres(abs(float(spacing)), z_unit)
    if imagej.get("8bitcolor") and page.colormap is not None:
        read = partial(_looked_up, stack.read, (page.colormap.T >> 8).astype(np.uint8))
        stack = replace(stack, shape=(*stack.shape, 3), axes=stack.axes + "S", read=read)
    elif page.dtype == np.uint16 and [imagej.get(key) for key in ("cf", "c0", "c1")] == _SIGNED:
        table = np.arange(-(2**15), 2**15).astype(np.int16)
        stack = replace(stack, read=partial(_looked_up, stack.read, table))
    return replace(
        stack,
        pixel_size=side("XResolution", shown),
        pixel_height=side("YResolution", str(imagej.get("yunit", shown))),
        interval=in_units(imagej.get("finterval"), str(imagej.get("tunit", "s")), SECONDS),
        slices=evenly_spaced(stack.size("Z"), step),
    )


def _looked_up(
    read: Callable[[Selection], np.ndarray], table: np.ndarray, selection: Selection
) -> np.ndarray:
    """Pixels that are stored as indices into a table of values, or of colours."""
    stored = len(selection) - (table.ndim - 1)
    return table[read(selection[:stored])][(..., *selection[stored:])]


def _lsm(info: dict[str, Any], stack: Hyperstack) -> Hyperstack:
    stamps = info.get("TimeStamps", ())
    times = [float(stamp - stamps[0]) for stamp in stamps]
    timed = len(times) == stack.size("T") > 1
    return replace(
        stack,
        certain=True,
        channels=tuple(info.get("ChannelColors", {}).get("ColorNames", ())),
        pixel_size=micrometres(info["VoxelSizeX"], "m"),
        pixel_height=micrometres(info["VoxelSizeY"], "m"),
        interval=in_units(info.get("TimeIntervall"), "s", SECONDS),
        clock=Clock(stack.axes.index("T"), times.__getitem__) if timed else None,
        slices=evenly_spaced(stack.size("Z"), micrometres(info["VoxelSizeZ"], "m")),
    )


def _stk(info: dict[str, Any], stack: Hyperstack) -> Hyperstack:
    unit = info.get("CalibrationUnits", "") if info.get("SpatialCalibration") else ""
    created = info.get("DatetimeCreated")
    dates = [info.get("CreateTime")] if created is None else created.astype("M8[us]").tolist()
    times = [date.timestamp() for date in dates if date and date.year > 1980]
    step = float(info.get("ZDistance", [0])[0])
    return replace(
        stack,
        pixel_size=micrometres(info.get("XCalibration"), unit),
        pixel_height=micrometres(info.get("YCalibration"), unit),
        clock=Clock(0, times.__getitem__) if len(set(times)) == info["NumberPlanes"] else None,
        slices=evenly_spaced(info["NumberPlanes"], step),
    )


def _metaseries(tiff: tifffile.TiffFile, stack: Hyperstack) -> Hyperstack:
    """Pages are slices if the focus moves on between all of them, and else time points."""
    planes = [_properties(page.aspage()) for page in tiff.pages]
    dates = [plane.get("acquisition-time-local") for plane in planes]
    times = [datetime.strptime(date, "%Y%m%d %H:%M:%S.%f").timestamp() for date in dates if date]
    heights = [float(plane["z-position"]) for plane in planes if "z-position" in plane]
    first, axes = planes[0], stack.axes
    if axes[0] == UNNAMED and len(times) == len(planes):
        moving = sorted(set(heights)) in (heights, heights[::-1]) and len(heights) == len(planes)
        axes = ("Z" if moving else "T") + axes[1:]
    calibrated = first.get("spatial-calibration-state") == "on"
    unit = first.get("spatial-calibration-units", "") if calibrated else ""
    return replace(
        stack,
        axes=axes,
        pixel_size=micrometres(first.get("spatial-calibration-x"), unit),
        pixel_height=micrometres(first.get("spatial-calibration-y"), unit),
        clock=Clock(0, times.__getitem__) if len(set(times)) == len(planes) else None,
        slices=tuple(heights),
    )


def _properties(page: tifffile.TiffPage) -> dict[str, str]:
    return dict(_PROPERTY.findall(page.description))


def _cytation(description: str, stack: Hyperstack) -> Hyperstack:
    """The field's width is in whole micrometres, too coarse to tell whether pixels are square."""
    fields = dict(re.findall(r"<(ImageWidthMicrons|Date|Time)>([^<]+)", description))
    width = float(fields.get("ImageWidthMicrons", "0").replace(",", "."))
    try:
        taken = datetime.strptime(f"{fields['Date']} {fields['Time']}", "%m/%d/%y %H:%M:%S")
        clock = Clock(0, [taken.timestamp()].__getitem__) if stack.axes[0] == "Y" else None
    except (KeyError, ValueError):
        clock = None
    size = micrometres(width / stack.size("X"), "um")
    return replace(stack, pixel_size=size, pixel_height=None, clock=clock)
