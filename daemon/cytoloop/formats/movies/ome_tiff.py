"""What the XML of an OME-TIFF says, and where that XML is."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from xml.etree.ElementTree import Element, ParseError, fromstring, tostring

import tifffile

from cytoloop.formats.movies.hyperstack import Clock, Hyperstack
from cytoloop.formats.movies.movie import left_out
from cytoloop.formats.units import MICROMETRES, SECONDS, evenly_spaced, in_units, unit_size
from cytoloop_client.text import counted, listed


def ome_root(path: Path) -> tuple[Path, str | None]:
    """The TIFF that stands for a whole set of files, and the XML to use in place of its own.

    Some or all of a set's TIFFs may only name the file that has the XML.
    """
    xml = _xml(path)
    for pointer in fromstring(xml).iterfind("{*}BinaryOnly") if "BinaryOnly" in xml else ():
        path = path.parent / pointer.attrib["MetadataFile"]
        if not path.is_file():
            raise ValueError(f"its metadata are in {path.name}, which is not beside it")
        xml = _xml(path)
    is_companion = path.suffix.lower() == ".ome"
    if not (is_companion or "<UUID>" in xml):
        return path, None
    root = fromstring(xml)
    _name_files(path, root)
    first = next(filter(Path.is_file, _files(path.parent, root)), None) if is_companion else path
    if first is None:
        raise ValueError("none of the images that it lists is beside it")
    for uuid in _uuids(root):  # tifffile looks for them from the TIFF that it opens
        uuid.set("FileName", os.path.relpath(path.parent / uuid.attrib["FileName"], first.parent))
    return first, tostring(root, "unicode")


def describe_ome(tiff: tifffile.TiffFile, stacks: list[Hyperstack]) -> list[Hyperstack]:
    """Describe the stack of each of a file's series, and leave out reduced copies."""
    images = fromstring(tiff.ome_metadata or "").findall("{*}Image")
    folder = stacks[0].path.parent
    if not folder.samefile(tiff.filehandle.dirname):  # a companion's images may lie in a subfolder
        folder = Path(tiff.filehandle.dirname)
    if len(images) != len(stacks):  # some have no pixels, or have them in files that are not here
        images = [image for image in images if _has_pixels(image, folder)] or images
    if len(images) != len(stacks):
        named = {image.get("Name"): image for image in images}
        images = [named.get(series.name, images[0]) for series in tiff.series]
    stacks = [
        _described(replace(stack, name=series.name), image, series, folder)
        for stack, series, image in zip(stacks, tiff.series, images, strict=True)
    ]
    largest = max(stacks, key=lambda stack: (stack.size("T") > 1, stack.size("X")))
    copies = [stack for stack in stacks if _is_reduced(stack, largest)]
    notes = left_out([stack.name or "unnamed" for stack in copies], "as reduced copies")
    return [stack.noting(*notes) for stack in stacks if not _is_reduced(stack, largest)]


def with_times(stack: Hyperstack, image: Element) -> Hyperstack:
    """Add the interval of an OME `Image`, and each time point's own time."""
    (pixels,) = image.findall("{*}Pixels")
    times = _along(pixels, "T", "DeltaT", "s", SECONDS)
    if not int(pixels.attrib["SizeT"]) == stack.size("T") > 1:  # T may count tiles or phases too
        times = {}
    return replace(
        stack,
        interval=_quantity(pixels, "TimeIncrement", "s", SECONDS) or stack.interval,
        clock=Clock(stack.axes.index("T"), times.get) if times else None,
    )


def _described(
    stack: Hyperstack, image: Element, series: tifffile.TiffPageSeries, folder: Path
) -> Hyperstack:
    (pixels,) = image.findall("{*}Pixels")
    heights = _along(pixels, "Z", "PositionZ", "reference frame", MICROMETRES)
    slices = tuple(heights[index] for index in sorted(heights))
    if len(slices) != stack.size("Z"):
        slices = evenly_spaced(stack.size("Z"), _length(pixels, "Z"))
    files = _files(folder, pixels)
    absent = [file.name for file in files if not file.exists()]
    if absent and None in series:
        stack = stack.noting(f"it lacks {counted(len(absent), 'file')} ({listed(absent, 3)})")
    return replace(
        with_times(stack, image),
        other_files=files,
        channels=tuple(channel.get("Name", "") for channel in pixels.iterfind("{*}Channel")),
        pixel_size=_length(pixels, "X"),
        pixel_height=_length(pixels, "Y"),
        slices=slices,
    )


def _is_reduced(stack: Hyperstack, largest: Hyperstack) -> bool:
    """Whether an image is a thumbnail or a level of a pyramid, and not a smaller field."""
    factor = largest.size("X") / stack.size("X")
    alike = stack.size("T") == 1 or abs(largest.size("Y") / factor - stack.size("Y")) <= 1
    same_scale = stack.pixel_size and stack.pixel_size == largest.pixel_size
    return factor > 1.9 and alike and not (same_scale and stack.size("T") > 1)


def _quantity(element: Element, name: str, unit: str, units: dict[str, float]) -> float | None:
    return in_units(element.get(name), element.get(f"{name}Unit", unit), units)


def _length(pixels: Element, axis: str) -> float | None:
    return _quantity(pixels, f"PhysicalSize{axis}", "µm", MICROMETRES)


def _along(
    pixels: Element, axis: str, name: str, unit: str, units: dict[str, float]
) -> dict[int, float]:
    """An attribute of the first plane at each index of an axis, if it varies along that axis."""
    values: dict[int, float] = {}
    for plane in pixels.iterfind(f"{{*}}Plane[@{name}]"):
        value = float(plane.attrib[name]) * unit_size(plane.get(f"{name}Unit", unit), units)
        values.setdefault(int(plane.get(f"The{axis}", 0)), round(value, 6))
    return values if len(set(values.values())) > 1 else {}


def _xml(path: Path) -> str:
    if path.suffix.lower() == ".ome":
        return path.read_text(encoding="utf-8-sig")
    with tifffile.TiffFile(path) as tiff:
        return tiff.ome_metadata or ""


def _name_files(path: Path, root: Element) -> None:
    """A file may be given by its UUID alone, and must then be looked for."""
    nameless = {
        uuid: (uuid.text or "").strip() for uuid in _uuids(root) if not uuid.get("FileName")
    }
    names = {root.get("UUID"): path.name}
    if set(nameless.values()) - set(names):
        for file in path.parent.glob("*.[tT][iI][fF]*"):
            with suppress(OSError, ValueError, ParseError):
                names.setdefault(fromstring(_xml(file)).get("UUID"), file.name)
    for uuid, text in nameless.items():
        uuid.set("FileName", names.get(text, text))


def _has_pixels(image: Element, folder: Path) -> bool:
    files = _files(folder, image)
    return image.find(".//{*}TiffData") is not None and (not files or any(map(Path.exists, files)))


def _uuids(element: Element) -> Iterator[Element]:
    return element.iterfind(".//{*}TiffData/{*}UUID")


def _files(folder: Path, element: Element) -> tuple[Path, ...]:
    names = dict.fromkeys(uuid.get("FileName") for uuid in _uuids(element))
    return tuple(folder / name for name in names if name)
