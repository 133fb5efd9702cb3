"""What the names of image files say: position, channel, slice and time."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from cytoloop.formats.movies.ambiguity import ADVICE, check_order
from cytoloop.formats.movies.images import load_time_point, natural, visible_names
from cytoloop.formats.movies.movie import Frame, Reading, nested
from cytoloop.formats.movies.planes import Plane
from cytoloop.formats.movies.plates import CLOCK, clock_seconds, read_plate_name
from cytoloop_client.text import listed

_DIGITS = re.compile(r"\d+")
_FIELDS = {
    field: re.compile(rf"(?<![a-z])(?:{spelling})", re.IGNORECASE)
    for field, spelling in {
        # MetaMorph writes w1Phase and w2488nm.
        "channel": r"(?:channel|ch)[_-]?\d+|c\d+|w\d(?:(?![-. ]+[tszp]\d)[^_/])*",
        "z": r"(?:slice|zstep_|z)\d+",
        "position": r"(?:position|pos|xy|well|s|p)\d+",
    }.items()
}
_CLOCK = re.compile(
    rf"(?<!\d)(?:{CLOCK}|"
    r"\d{8}[-_T ]\d{4,6}|(?:\d{8}|\d{4}|\d\d)(?:[-_.:T dhm]\d\d){2,})(?!\d)"
)
_COUNTER = re.compile(r"^\d+(?=(_[a-z]\d+)*_t\d\d)")  # pymmcore-plus numbers every image first
_PART_OF_A_MOVIE = re.compile(r"(?:time_?point|zstep)_?\d+", re.IGNORECASE)  # a subfolder
_THUMBNAIL = re.compile(r"_thumb(?:[_.]|[0-9A-F]{8}-)", re.IGNORECASE)
_WILDCARDS = {"*": "[^/]*?", "?": "[^/]", "{time}": rf"({CLOCK}|\d+)", "{z}": r"(-?\d+)"}
_WILDCARDS |= {"{position}": "([^/]+?)", "{channel}": "([^/]+?)"}

Series = dict[str, list[Plane]]  # planes by their file's name, with # for each number in it


class NameReader:
    """Reads the names within a folder: by the user's pattern, else as a plate imager spells them,
    else by the labels that microscopes put on numbers.
    """

    def __init__(self, folder: Path, reading: Reading) -> None:
        self._folder, self._reading = folder, reading
        self._pattern = _Pattern(reading.names) if reading.names else None

    def entries(self) -> list[str]:
        """The folder's names, with `a/b` for each one within a subfolder that is part of it."""
        depth = self._pattern.depth if self._pattern else 0
        return [name for name in _walk(self._folder, depth) if not _THUMBNAIL.search(name)]

    def maker(self, planes: Sequence[Plane]) -> str | None:
        """The plate imager whose spelling these planes' names have."""
        plate = read_plate_name(self._name(planes[0].path).rpartition(".")[0])
        return plate.maker if plate and not self._pattern else None

    def read(self, path: Path) -> tuple[str, Plane] | None:
        """Give the series that a file belongs to and its plane, or None if it is not wanted."""
        name = self._name(path)
        stem = name.rpartition(".")[0]
        load = partial(_load, path, self._reading)
        if self._pattern:
            if not (fields := self._pattern.fields(name)):
                return None
            series = "#"
        elif plate := read_plate_name(stem):
            plane = Plane(path, plate.position, (plate.time,), plate.channel, plate.z, load)
            return f"{plate.series}{plate.maker}#", plane
        else:
            fields = _labelled_fields(stem)
            series = _DIGITS.sub("#", fields["time"].lower())
        channel, z = fields.get("channel"), fields.get("z")
        return series, Plane(
            path,
            stream=nested("", fields.get("position", "")),
            moment=natural(fields["time"]),
            channel=(_number(channel), channel) if channel else None,
            z=_number(z) if z else None,
            load=load,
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
        plates = [series for series in ranked if self.maker(series)]
        if plates and len(plates[0]) * 4 >= len(paths):  # the rest are its calibration images
            ranked = plates
        elif not ranked or len(ranked[0]) == 1:
            return []
        rivals = [ranked[0], *(its for its in ranked[1:] if len(its) > max(len(ranked[0]) / 3, 1))]
        if sum(map(len, rivals)) * 4 < len(paths):  # a few names alike by chance
            return []
        if len(rivals) > 1:
            examples = listed(series[0].path.name for series in rivals)
            raise ValueError(f"{self._folder} holds several series ({examples}); {ADVICE}")
        return ranked[0]

    def check(self, planes: Sequence[Plane], whole: bool) -> None:
        """Refuse names that can be read in two ways. `whole` says that no more will come."""
        check_order(planes, guessed=not (self._pattern or self.maker(planes)), whole=whole)

    def _name(self, path: Path) -> str:
        return "/".join(path.parts[len(self._folder.parts) :])


class _Pattern:
    """The user's `--names`. A field may come twice, as a position does with a well and a site."""

    def __init__(self, text: str) -> None:
        text = text.replace("\\", "/")
        parts = re.split(r"(\{[^{}]*\}|[*?])", text)
        self.depth = text.count("/")
        self._fields = [part.strip("{}") for part in parts if part.startswith("{")]
        if any(f"{{{field}}}" not in _WILDCARDS for field in self._fields):
            raise ValueError(
                f"--names {text} may hold * and ?, {{time}}, {{position}}, {{channel}} and {{z}}"
            )
        regex = "".join(_WILDCARDS.get(part) or re.escape(part) for part in parts)
        self._regex = re.compile(regex + r"(?:\.\w+)?", re.IGNORECASE)

    def fields(self, name: str) -> dict[str, str] | None:
        """Without a `{time}`, what no field matched tells the time."""
        if not (match := self._regex.fullmatch(name)):
            return None
        found: dict[str, list[str]] = {}
        for field, text in zip(self._fields, match.groups(), strict=True):
            found.setdefault(field, []).append(text)
        for group in range(len(self._fields), 0, -1):
            name = name[: match.start(group)] + name[match.end(group) :]
        return {"time": name} | {field: "_".join(texts) for field, texts in found.items()}


def _walk(folder: Path, depth: int) -> list[str]:
    names = []
    for name in visible_names(folder):
        if (depth > 0 or _PART_OF_A_MOVIE.fullmatch(name)) and (folder / name).is_dir():
            names += [f"{name}/{inner}" for inner in _walk(folder / name, depth - 1)]
        else:
            names.append(name)
    return names


def _load(path: Path, reading: Reading) -> Frame:
    pixels, header = load_time_point(path, reading)
    if header.time is None:
        header.time = clock_seconds(path.name)
    return pixels, header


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


def _number(text: str) -> int:
    return int(digits[0]) if (digits := re.search(r"^-\d+|\d+", text)) else 0
