"""Nikon's ND2."""

import math
from functools import partial
from pathlib import Path

import nd2
import numpy as np

from cytoloop.formats.movies.hyperstack import Clock, Hyperstack
from cytoloop.formats.movies.pixels import Selection, decoding, read_planes
from cytoloop.formats.units import SECONDS, evenly_spaced, in_units, micrometres

_WITHIN_A_PLANE = "CYXS"


def stacks(path: Path) -> list[Hyperstack]:
    """A stack for each stage position."""
    with decoding(path, "ND2"), nd2.ND2File(path) as file:
        loops = {loop.type: loop.parameters for loop in file.experiment}
        sizes = {axis: size for axis, size in file.sizes.items() if axis != "P"}
        notes = []
        if next(iter(file.sizes)) == "T" and (taken := _time_points_taken(file)) < sizes["T"]:
            notes.append(f"it was stopped after {taken:,} of {sizes['T']:,} time points")
            sizes["T"] = taken
        axes, shape = "".join(sizes).replace("U", "P"), tuple(sizes.values())
        width, height, step = file.voxel_size()
        if not getattr(loops.get("ZStackLoop"), "bottomToTop", True):
            step = -step
        points = getattr(loops.get("XYPosLoop"), "points", ())
        return [
            Hyperstack(
                path,
                shape,
                axes,
                partial(_read, path, file, position, shape),
                certain=True,
                name=(points[position].name or "") if position < len(points) else "",
                channels=tuple(each.channel.name for each in file.metadata.channels or ()),
                pixel_size=micrometres(width, "um") if width != 1 else None,  # 1 is for unknown
                pixel_height=micrometres(height, "um"),
                interval=in_units(getattr(loops.get("TimeLoop"), "periodMs", 0), "ms", SECONDS),
                clock=Clock(axes.find("T"), partial(_time, file, position)),
                slices=evenly_spaced(sizes.get("Z", 0), step),
                notes=tuple(notes),
            )
            for position in range(file.sizes.get("P", 1))
        ]


def _time_points_taken(file: nd2.ND2File) -> int:
    planes = math.prod(_loops(file).values()) // file.sizes["T"]
    return math.ceil(file.attributes.sequenceCount / planes)


def _loops(file: nd2.ND2File) -> dict[str, int]:
    return {axis: size for axis, size in file.sizes.items() if axis not in _WITHIN_A_PLANE}


def _plane_number(file: nd2.ND2File, index: dict[str, int]) -> int:
    number = 0
    for axis, size in _loops(file).items():
        number = number * size + index.get(axis, 0)
    return number


def _read(
    path: Path, file: nd2.ND2File, position: int, shape: tuple[int, ...], selection: Selection
) -> np.ndarray:
    def plane(index: tuple[int, ...]) -> np.ndarray | None:
        number = _plane_number(file, dict(zip(outer, index, strict=True), P=position))
        if number >= file.attributes.sequenceCount:
            return None
        return file.read_frame(number).copy()  # of memory that is unmapped when the file closes

    with decoding(path, "ND2"), file:
        outer = [axis for axis in _loops(file) if axis != "P"]
        return read_planes(plane, shape, len(outer), selection)


def _time(file: nd2.ND2File, position: int, frame: int) -> float | None:
    with file:
        try:
            metadata = file.frame_metadata(_plane_number(file, {"T": frame, "P": position}))
        except LookupError:
            return None
    if isinstance(metadata, dict):  # from NIS-Elements 2
        return None
    return metadata.channels[0].time.relativeTimeMs / 1000
