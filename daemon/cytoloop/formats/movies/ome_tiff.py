"""What the XML of an OME-TIFF says, and where that XML is."""

from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, fromstring

import tifffile

from cytoloop.formats.movies.hyperstack import Clock, Hyperstack
from cytoloop.formats.movies.units import MICROMETRES, SECONDS, evenly_spaced, in_units, unit_size
from cytoloop_client.text import counted, listed


def ome_root(path: Path) -> tuple[Path, str | None]:
    """The TIFF that stands for a whole set of files, and its XML if a companion file holds that.

    Some or all of a set's TIFFs may only name the file that has the XML.
    """
    if path.suffix.lower() != ".ome":
        with tifffile.TiffFile(path) as tiff:
            if "BinaryOnly" not in (xml := tiff.ome_metadata or ""):
                return path, None
        for pointer in fromstring(xml).iterfind("{*}BinaryOnly"):
            path = path.parent / pointer.attrib["MetadataFile"]
        if not path.is_file():
            raise ValueError(f"its metadata are in {path.name}, which is not beside it")
        if path.suffix.lower() != ".ome":
            return path, None
    xml = path.read_text(encoding="utf-8-sig")
    for file in _files(path.parent, fromstring(xml)):
        if file.is_file():
            return file, xml[: xml.rindex("OME>") + 4]
    raise ValueError("none of the images that it lists is beside it")


def describe_ome(tiff: tifffile.TiffFile, stacks: list[Hyperstack]) -> list[Hyperstack]:
    """Describe the stack of each of a file's series. Thumbnails and coarser levels are left out."""
    images = fromstring(tiff.ome_metadata or "").findall("{*}Image")
    if len(images) != len(stacks):  # some lie in files that are not here
        named = {image.get("Name"): image for image in images}
        images = [named.get(series.name, images[0]) for series in tiff.series]
    widest = max(stack.size("X") for stack in stacks)
    return [
        _described(replace(stack, name=series.name), image, series)
        for stack, series, image in zip(stacks, tiff.series, images, strict=True)
        if stack.size("X") * 2 > widest + 1
    ]


def _described(stack: Hyperstack, image: Element, series: tifffile.TiffPageSeries) -> Hyperstack:
    (pixels,) = image.findall("{*}Pixels")

    def quantity(name: str, unit: str, units: dict[str, float]) -> float | None:
        return in_units(pixels.get(name), pixels.get(f"{name}Unit", unit), units)

    times = _along(pixels, "T", "DeltaT", "s", SECONDS)
    heights = _along(pixels, "Z", "PositionZ", "µm", MICROMETRES)
    step = quantity("PhysicalSizeZ", "µm", MICROMETRES)
    files = _files(stack.path.parent, pixels)
    absent = [file.name for file in files if not file.exists()]
    if absent and None in series:
        stack = stack.noting(f"it lacks {counted(len(absent), 'file')} ({listed(absent, 3)})")
    timed = len(times) == stack.size("T") > 1
    return replace(
        stack,
        other_files=files,
        channels=tuple(channel.get("Name", "") for channel in pixels.iterfind("{*}Channel")),
        pixel_size=quantity("PhysicalSizeX", "µm", MICROMETRES),
        pixel_height=quantity("PhysicalSizeY", "µm", MICROMETRES),
        interval=quantity("TimeIncrement", "s", SECONDS),
        clock=Clock(stack.axes.index("T"), times.__getitem__) if timed else None,
        slices=tuple(heights) or evenly_spaced(stack.size("Z"), step),
    )


def _along(
    pixels: Element, axis: str, name: str, unit: str, units: dict[str, float]
) -> list[float]:
    """An attribute of the first plane at each index of an axis, if it varies along that axis."""
    values: dict[int, float] = {}
    for plane in pixels.iterfind(f"{{*}}Plane[@{name}]"):
        value = float(plane.attrib[name]) * unit_size(plane.get(f"{name}Unit", unit), units)
        values.setdefault(int(plane.get(f"The{axis}", 0)), round(value, 6))
    return [values[index] for index in sorted(values)] if len(set(values.values())) > 1 else []


def _files(folder: Path, element: Element) -> tuple[Path, ...]:
    uuids = element.iterfind(".//{*}TiffData/{*}UUID[@FileName]")
    return tuple(folder / name for name in dict.fromkeys(u.attrib["FileName"] for u in uuids))
