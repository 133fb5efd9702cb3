"""What plate imagers record beside their images: channels' names, times, heights, pixel size."""

import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element, ParseError, iterparse

from cytoloop.formats.movies.movie import Frame, Loader, Unreadable, distinct
from cytoloop.formats.movies.pixels import not_taken
from cytoloop.formats.movies.planes import Plane
from cytoloop.formats.movies.tiff_metadata import metaseries_properties
from cytoloop.formats.units import micrometres

_YOKOGAWA = "{http://www.yokogawa.co.jp/BTS/BTSSchema/1.0}"


class _Record(NamedTuple):
    time: float | None
    z: float | None
    pixel_size: float | None
    channel: str = ""


def with_records(folder: Path, maker: str, planes: list[Plane]) -> list[Plane]:
    """Add to planes that are known by their names alone."""
    if maker == "ImageXpress":
        return _imagexpress(planes)
    records: dict[str, _Record] = {}
    with suppress(OSError, ParseError):  # the images can be tracked without them
        if maker == "Operetta":
            records.update(_operetta(folder))
        elif maker == "CellVoyager":
            records.update(_cellvoyager(folder))
    known = [(plane, records.get(plane.path.name)) for plane in planes]
    names = {plane.channel: record.channel for plane, record in known if record}
    planes = [
        plane._replace(load=partial(_load_recorded, plane.load, record)) if record else plane
        for plane, record in known
    ]
    return _renamed(planes, names)


def _renamed(planes: list[Plane], names: dict[tuple[int, str] | None, str]) -> list[Plane]:
    if None in names or distinct(list(names.values()), "") != tuple(names.values()):
        return planes
    channels = {channel: (channel[0], name) for channel, name in names.items() if channel}
    return [p._replace(channel=p.channel and channels.get(p.channel, p.channel)) for p in planes]


def _load_recorded(load: Loader, record: _Record) -> Frame:
    pixels, header = load()
    header.time, header.pixel_size = record.time, record.pixel_size or header.pixel_size
    header.slices = () if record.z is None else (record.z,)
    return pixels, header


def _elements(path: Path, *tags: str) -> Iterator[Element]:
    """Go through an XML file that may list a million images, without keeping them."""
    with path.open("rb") as file:
        for _, element in iterparse(file):
            if element.tag.rpartition("}")[2] in tags:
                yield element
                element.clear()


def _date(text: str | None) -> float | None:
    return datetime.fromisoformat(text).timestamp() if text else None


def _operetta(folder: Path) -> Iterator[tuple[str, _Record]]:
    """Newer versions describe each channel once, in an `Entry` that comes before the images."""
    channels: dict[str | None, dict[str, str]] = {}
    for index in sorted(folder.glob("Index*.xml"))[:1]:
        for element in _elements(index, "Entry", "Image"):
            fields = {child.tag.rpartition("}")[2]: child.text or "" for child in element}
            if "ChannelID" in element.attrib:
                channels.setdefault(element.get("ChannelID"), {}).update(fields)
            elif fields.get("URL"):
                fields = channels.get(fields.get("ChannelID"), {}) | fields
                z = round(float(fields["PositionZ"]) * 1e6, 4) if fields.get("PositionZ") else None
                size = micrometres(fields.get("ImageResolutionX"), "m")
                record = _Record(
                    _date(fields.get("AbsTime")), z, size, fields.get("ChannelName", "")
                )
                yield fields["URL"].rpartition("/")[2], record


def _cellvoyager(folder: Path) -> Iterator[tuple[str, _Record]]:
    sizes = {
        channel.get(f"{_YOKOGAWA}Ch"): channel.get(f"{_YOKOGAWA}HorizontalPixelDimension")
        for channel in _elements(folder / "MeasurementDetail.mrf", "MeasurementChannel")
    }
    for image in _elements(folder / "MeasurementData.mlf", "MeasurementRecord"):
        time, z, channel = (image.get(_YOKOGAWA + name) for name in ("Time", "Z", "Ch"))
        size = micrometres(sizes.get(channel), "um")
        yield image.text or "", _Record(_date(time), float(z) if z else None, size)


def _imagexpress(planes: list[Plane]) -> list[Plane]:
    """Beside a channel's slices, `ZStep_0` or the folder above holds their projection."""
    stepped = {plane.channel for plane in planes if plane.path.parent.name == "ZStep_1"}
    planes = [plane for plane in planes if plane.z or plane.channel not in stepped]
    names = {}
    for channel, plane in {plane.channel: plane for plane in reversed(planes)}.items():
        with suppress(Unreadable):
            names[channel] = metaseries_properties(plane.path).get("_IllumSetting_", "")
    if len(names) > 1:
        planes = [
            plane._replace(load=partial(_load_unless_copied, plane.load, plane.path, *plane.moment))
            for plane in planes
        ]
    return _renamed(planes, names)


def _load_unless_copied(load: Loader, path: Path, time_point: int) -> Frame:
    """For a channel that it did not take, MetaXpress exports a copy of an earlier image."""
    pixels, header = load()
    taken = re.search(r"Timepoint: (\d+)", metaseries_properties(path).get("Description", ""))
    if taken and int(taken[1]) < time_point:
        pixels, header.time = not_taken(pixels.shape), None
    return pixels, header
