"""What the names of image files say: position, channel, slice and time."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from cytoloop.formats.movies.images import load_time_point, natural
from cytoloop.formats.movies.movie import Reading, nested
from cytoloop.formats.movies.planes import Plane
from cytoloop_client.text import listed

_DIGITS = re.compile(r"\d+")
_FIELDS = {
    field: re.compile(rf"(?<![a-z])(?:{spelling})", re.IGNORECASE)
    for field, spelling in {
        "channel": r"(?:channel|ch)[_-]?\d+|c\d+|w\d[^_]*",  # MetaMorph writes w1Phase
        "z": r"(?:slice|z)\d+",
        "position": r"(?:position|pos|xy|well|s|p)\d+",
    }.items()
}
_CLOCK = re.compile(
    r"(?<!\d)(?:\d{8}[-_T ]\d{4,6}|(?:\d{8}|\d{4}|\d\d)(?:[-_.:T dhm]\d\d){2,})(?!\d)"
)
_COUNTER = re.compile(r"^\d+(?=(_[a-z]\d+)*_t\d\d)")  # pymmcore-plus numbers every image first
_WILDCARDS = {"*": ".*?", "?": ".", "{time}": r"(?P<time>\d+)", "{z}": r"(?P<z>-?\d+)"}
_WILDCARDS |= {f"{{{field}}}": f"(?P<{field}>.+?)" for field in ("position", "channel")}
_ADVICE = "say which to read with --names, such as 'phase_*' or '{position}_{channel}_t{time}.tif'"

Series = dict[str, list[Plane]]  # planes by their file's name, with # for each number in it


class NameReader:
    """Reads names by the user's pattern, or else by the labels that microscopes put on numbers."""

    def __init__(self, reading: Reading) -> None:
        self._axes = reading.axes
        self._pattern = _compile(reading.names) if reading.names else None

    def read(self, path: Path) -> tuple[str, Plane] | None:
        """Give the series that a file belongs to and its plane, or None if it is not wanted."""
        if not self._pattern:
            fields = _labelled_fields(path.stem)
            series = _DIGITS.sub("#", fields["time"].lower())
        elif match := self._pattern.fullmatch(path.name):
            fields, series = {"time": _unlabelled(match)} | match.groupdict(), "#"
        else:
            return None
        channel, z = fields.get("channel"), fields.get("z")
        return series, Plane(
            path,
            stream=nested("", fields.get("position", "")),
            moment=natural(fields["time"]),
            channel=(_number(channel), channel) if channel else None,
            z=_number(z) if z else None,
            load=partial(load_time_point, path, self._axes),
        )

    def series(self, paths: Sequence[Path]) -> Series:
        series: Series = {}
        for name, plane in filter(None, map(self.read, paths)):
            series.setdefault(name, []).append(plane)
        return series

    def main_series(self, paths: Sequence[Path]) -> list[Plane]:
        """The numbered files that are a folder's movie; none if no two are named alike."""
        ranked = sorted(self.series(paths).values(), key=len, reverse=True)
        if self._pattern:
            return ranked[0] if ranked else []
        if not ranked or len(ranked[0]) == 1:
            return []
        rivals = [series for series in ranked if len(series) > max(len(ranked[0]) / 3, 1)]
        if sum(map(len, rivals)) * 4 < len(paths):  # a few names alike by chance
            return []
        if len(rivals) > 1:
            examples = listed(series[0].path.name for series in rivals)
            raise ValueError(f"{paths[0].parent} holds several series ({examples}); {_ADVICE}")
        return ranked[0]

    def check_order(self, planes: Sequence[Plane]) -> None:
        """Refuse names that would string several wells or channels together as one movie."""
        places: dict[object, Path] = {}
        for plane in planes:
            other = places.setdefault(
                (plane.stream, plane.moment, plane.channel, plane.z), plane.path
            )
            if other != plane.path:
                raise ValueError(f"{other} and {plane.path.name} are the same frame; {_ADVICE}")
        examples = {plane.moment: plane.path for plane in planes if isinstance(plane.moment, tuple)}
        if len(examples) == len(planes) > len({plane.channel for plane in planes}) > 1:
            raise ValueError(f"the channels in {planes[0].path.parent} share no numbers; {_ADVICE}")
        varying = [
            values for values in map(Counter, zip(*examples, strict=False)) if len(values) > 1
        ]
        if not self._pattern and len(varying) > 1 and len(varying[0]) < len(examples):
            first, *_, last = examples.values()
            raise ValueError(
                f"more than one number changes from {first} to {last.name}; "
                f"{_ADVICE}, or '*' if they are all one movie"
            )


def _labelled_fields(stem: str) -> dict[str, str]:
    """Take each labelled number out of a name. What is left tells the time."""
    fields = {}
    stem = _CLOCK.sub(lambda clock: "".join(_DIGITS.findall(clock[0])), stem)
    rest = _COUNTER.sub("", stem)
    for field, spelling in _FIELDS.items():
        if matches := list(spelling.finditer(rest)):
            fields[field] = matches[-1][0]
            rest = f"{rest[: matches[-1].start()]}~{rest[matches[-1].end() :]}"
    return fields | {"time": rest} if _DIGITS.search(rest) else {"time": stem}


def _unlabelled(match: re.Match[str]) -> str:
    """A name less the parts that the pattern's fields matched."""
    name = match.string
    for start, end in sorted(map(match.span, match.groupdict()), reverse=True):
        name = name[:start] + name[end:]
    return name


def _number(text: str) -> int:
    return int(digits[0]) if (digits := re.search(r"^-\d+|\d+", text)) else 0


def _compile(pattern: str) -> re.Pattern[str]:
    parts = re.split(r"(\{[^{}]*\}|[*?])", pattern)
    fields = [part for part in parts if part.startswith("{")]
    if not set(fields) <= set(_WILDCARDS) or len(set(fields)) < len(fields):
        raise ValueError(
            f"--names {pattern} may hold * and ?, and once each "
            "{time}, {position}, {channel} and {z}"
        )
    regex = "".join(_WILDCARDS.get(part) or re.escape(part) for part in parts)
    return re.compile(regex + r"(?:\.\w+)?", re.IGNORECASE)
