"""Refusing names that could be read in two ways, with the `--names` for each."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from cytoloop.formats.movies.hyperstack import MOST_CHANNELS
from cytoloop.formats.movies.images import image_files
from cytoloop.formats.movies.movie import Movie
from cytoloop.formats.movies.planes import Plane
from cytoloop.formats.movies.plates import CLOCK
from cytoloop_client.text import listed

ADVICE = "say which to read with --names, such as 'phase_*' or '{position}_{channel}_t{time}.tif'"
_WELL = re.compile(r"(?<![^\W_])[A-P](?:0[1-9]|1\d|2[0-4])(?![^\W_])")
_TIME_LABEL = r"(?<![a-z])(?:t|tp|time|frame)[ _-]?"
_TIME = re.compile(rf"{_TIME_LABEL}\d+|{CLOCK}|\dsk\d", re.IGNORECASE)
_TIME_FOLDER = re.compile(rf"{_TIME_LABEL}\d+|\d+ ?(?:h|hr|min)", re.IGNORECASE)
_MEANINGS = {"time": "time points", "position": "positions", "channel": "channels"}


def check_order(planes: Sequence[Plane], guessed: bool, whole: bool) -> None:
    """Refuse names that would string several wells or channels together as one movie.

    `guessed` says that they were read by their labels, and `whole` that no more will come.
    """
    places: dict[object, Path] = {}
    for plane in planes:
        other = places.setdefault((plane.stream, plane.moment, plane.channel, plane.z), plane.path)
        if other != plane.path:
            raise ValueError(f"{other} and {plane.path.name} are the same frame; {ADVICE}")
    examples = {plane.moment: plane.path for plane in planes}
    if len(examples) == len(planes) > len({plane.channel for plane in planes}) > 1:
        raise ValueError(f"the channels in {planes[0].path.parent} share no numbers; {ADVICE}")
    if not guessed:
        return
    varying = [values for values in map(Counter, zip(*examples, strict=False)) if len(values) > 1]
    if len(varying) > 1 and len(varying[0]) < len(examples):
        first, *_, last = examples.values()
        raise ValueError(
            f"more than one number changes from {first} to {last.name}; "
            f"{ADVICE}, or '*' if they are all one movie"
        )
    _check_channels(planes)
    if whole:
        _check_frames(planes, list(examples.values()))


def check_time_folders(folder: Path, inner: Sequence[Movie]) -> None:
    """Refuse subfolders named like time points, unless they plainly hold movies."""
    timed = [movie for movie in inner if _TIME_FOLDER.fullmatch(movie.path.name)]
    if len(timed) < 2 or not (files := image_files(timed[0].path)):
        return
    stacked = len(timed[0]) > len(timed[0].files)
    if not (stacked or _TIME.search(files[0].stem)):
        name = re.sub(r"\d+", "{time}", timed[0].path.name)
        raise ValueError(
            f"the subfolders of {folder} ({listed(movie.path.name for movie in timed)}) could be "
            f"time points (--names '{name}/{{position}}') or positions (--names '{{position}}/*')"
        )


def _check_channels(planes: Sequence[Plane]) -> None:
    channels = {plane.channel: plane.path for plane in planes if plane.channel}
    if len(channels) < 2:
        return
    (first, label), path = min(channels.items())
    numbers = sorted(number for number, _ in channels)
    if re.search(rf"(?<![^\W_])(?=C\d\d?(?![^\W_])){label}", path.stem):  # or a well of row C
        counted = first < 2 and numbers == list(range(first, first + len(numbers)))
        on_plate = re.search(rf"(?i:plate|well).*{label}|{label}_s\d", path.stem)
        if on_plate or not counted or len(channels) > MOST_CHANNELS:
            _refuse(path, [label for _, label in channels], "position", "channel")
    if len(channels) > MOST_CHANNELS:
        other = "position" if len({plane.moment for plane in planes}) > 1 else "time"
        _refuse(path, [label for _, label in channels], other, "channel")


def _check_frames(planes: Sequence[Plane], frames: list[Path]) -> None:
    """No time-lapse has only one time point, and wells are seldom its frames."""
    if len(frames) == 1 and len({plane.z for plane in planes}) == 1:
        if len(streams := list(dict.fromkeys(plane.stream for plane in planes))) > 1:
            _refuse(planes[0].path, streams, "time", "position")
        if len(labels := [plane.channel[1] for plane in planes if plane.channel]) > 4:
            _refuse(planes[0].path, labels, "time", "channel")
    wells = [match[0] for path in frames if (match := _WELL.search(path.stem))]
    if len(set(wells)) == len(frames) > 1:
        _refuse(frames[0], wells, "position", "time")


def _refuse(path: Path, labels: list[str], *fields: str) -> NoReturn:
    """`labels` are the parts of the names that are in doubt, and `path` has the first of them."""
    before, label, after = path.stem.rpartition(labels[0])
    before, after = (re.sub(r"\d+", "*", part) for part in (before, after))
    letters = re.sub(r"\d.*", "", label)
    readings = [
        f"{_MEANINGS[field]} (--names '{before}{letters * (field == 'time')}{{{field}}}{after}')"
        for field in fields
    ]
    raise ValueError(f"in {path.parent}, {listed(labels)} could be {' or '.join(readings)}")
