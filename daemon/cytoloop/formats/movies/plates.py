"""How plate imagers name their files. These spellings leave no doubt about any number."""

import re
from datetime import datetime
from typing import NamedTuple

_WELL = r"(?P<well>[A-Z]{1,2}\d{1,2})"
_GUID = r"(?:_?[0-9A-F]{8}(?:-[0-9A-F]{4}){3}-[0-9A-F]{12})"
CLOCK = r"\d+d\d\dh\d\dm|\d{4}y\d\dm\d\dd_\d\dh\d\dm"  # Incucyte's elapsed time, or its date

# `series` tells apart several experiments in one folder. `well` and `site` make the position.
_SPELLINGS = {
    "Incucyte": [rf"(?P<series>.*_)?{_WELL}(?:_(?P<site>\d+))?_(?P<clock>{CLOCK})"],
    "Operetta": [
        r"r(?P<row>\d\d)c(?P<column>\d\d)(?P<site>f\d+)p(?P<z>\d+)-(?P<channel>ch\d+)"
        r"(?:sk|t)(?P<time>\d+)(?:fk1)?(?:fl1)?"
    ],
    "CellVoyager": [
        rf"(?P<series>.*_)?{_WELL}_T(?P<time>\d{{4}})(?P<site>F\d{{3}})L\d\dA\d\dZ(?P<z>\d+)"
        r"(?P<channel>C\d\d)",
        r"(?P<well>W\d{4})(?P<site>F\d{4})T(?P<time>\d{4})Z(?P<z>\d{3})(?P<channel>C\d+)",  # CQ1
    ],
    "Cytation": [
        rf"{_WELL}(?P<roi>ROI\d+)?_(?P<series>-?\d+)_(?P<rank>\d+)_(?P<site>\d+)(?:Z(?P<z>\d+))?_"
        r"(?P<channel>.*\D.*)_(?P<time>\d{3,})"
    ],
    "ScanR": [
        r"(?P<series>.*?)(?:(?<![^\W_])[A-P]\d\d?)?--(?P<well>W\d+)--(?P<site>P\d+)--"
        rf"{order}--(?P<channel>.+)"
        for order in (r"Z(?P<z>\d+)--T(?P<time>\d+)", r"T(?P<time>\d+)--Z(?P<z>\d+)")
    ],
    "ImageXpress": [
        r"(?:TimePoint_?(?P<time>\d+)/)?(?:ZStep_(?P<z>\d+)/)?(?P<series>[^/]*_)?"
        rf"(?P<well>[A-Z]{{1,2}}\d\d)(?:_(?P<site>s\d+?))?(?:_(?P<channel>w\d))?{_GUID}?",
        r"(?:timepoint\d+/)?(?P<series>[^/]*_)?t(?P<time>\d+)_(?P<well>[A-Z]{1,2}\d\d)_"
        r"(?P<site>s\d+)_(?P<channel>w\d+)_z(?P<z>\d+)",
    ],
}
_PATTERNS = [(maker, re.compile(each)) for maker, its in _SPELLINGS.items() for each in its]


class PlateName(NamedTuple):
    maker: str
    series: str
    position: str
    time: int  # an index, or seconds
    channel: tuple[int, str] | None
    z: int | None


def read_plate_name(name: str) -> PlateName | None:
    """Read a file's name, without its suffix and after any folders for its time and slice."""
    for maker, pattern in _PATTERNS:
        if not (match := pattern.fullmatch(name)):
            continue
        fields = {field: text for field, text in match.groupdict().items() if text}
        if maker == "ImageXpress" and not _is_imagexpress(name, fields):
            continue
        well = fields.get("well") or f"{chr(64 + int(fields['row']))}{fields['column']}"
        channel = fields.get("channel")
        rank = int(fields.get("rank") or "".join(re.findall(r"\d", channel or "")) or 0)
        return PlateName(
            maker,
            fields.get("series", ""),
            "_".join(filter(None, (well, fields.get("roi"), fields.get("site")))),
            int(clock_seconds(name) or 0) if "clock" in fields else int(fields.get("time", 1)),
            (rank, channel) if channel else None,
            int(fields["z"]) if "z" in fields else None,
        )
    return None


def clock_seconds(name: str) -> float | None:
    """The elapsed time or the date in an Incucyte's name, in seconds."""
    if not (clock := re.search(CLOCK, name)):
        return None
    numbers = [int(number) for number in re.findall(r"\d+", clock[0])]
    if len(numbers) == 3:
        days, hours, minutes = numbers
        return ((days * 24 + hours) * 60 + minutes) * 60.0
    return datetime.strptime(clock[0], "%Yy%mm%dd_%Hh%Mm").timestamp()


def _is_imagexpress(name: str, fields: dict[str, str]) -> bool:
    """With no time in it, `a_T01_w1` may as well be a frame, and `a_t1_B02_w1` has a time."""
    if "time" in fields or re.search(_GUID, name):
        return True
    timed = re.search(r"(?<![a-z])(t|time|frame)_?\d", name, re.IGNORECASE)
    return not timed and bool(fields.keys() & {"site", "z"})
