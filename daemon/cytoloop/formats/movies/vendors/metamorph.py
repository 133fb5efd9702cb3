"""MetaMorph's and VisiView's `.nd`, which describes a file for each wavelength, stage and time."""

import re
from dataclasses import replace
from functools import partial
from pathlib import Path

from cytoloop.formats.movies.images import image_stack, load_time_point, visible_names
from cytoloop.formats.movies.movie import Frame, Movie, Reading, distinct, nested
from cytoloop.formats.movies.planes import Plane, gather

_SETTING = re.compile(r'^"(\w+)", *"?(.*?)"?\s*$', re.MULTILINE)


def open_nd(path: Path, reading: Reading) -> Movie:
    settings = dict(_SETTING.findall(path.read_text(encoding="cp1252", errors="replace")))
    if "NDInfoFile" not in settings:
        raise ValueError(f"{path} is not MetaMorph's description of an acquisition")
    stages = distinct(_listed(settings, "Stage"), "s", start=1)
    waves = distinct(_listed(settings, "WaveName"), "w", start=1)
    parts = {  # of a file's name, each only if the acquisition had that dimension
        "DoWave": r"(?:_w(?P<w>[1-9])(?:(?!_thumb).)*?)",
        "DoStage": r"(?:_s(?P<s>\d+))",
        "DoTimelapse": r"(?:_t(?P<t>\d+))",
    }
    wanted = "".join(part for key, part in parts.items() if settings.get(key) == "TRUE")
    pattern = re.compile(re.escape(path.stem) + wanted + r"\.(?:tiff?|stk|ome\.t\w+)", re.I)
    load = _load_slices if settings.get("DoZSeries") == "TRUE" else load_time_point
    planes = []
    for match in filter(None, map(pattern.fullmatch, visible_names(path.parent))):
        wave, stage, time = (int(match.groupdict().get(part, 0)) for part in "wst")
        file = path.parent / match.string
        stream = nested("", _name(stages, stage, "s")) if stage else nested("", "")
        channel = (wave, _name(waves, wave, "w")) if wave else None
        plane = Plane(file, stream, max(time - 1, 0), channel, None, partial(load, file, reading))
        planes.append((stage, plane))
    if not planes:
        raise ValueError(f"{path} describes images named {path.stem}_..., but none is beside it")
    return gather(path, "MetaMorph", [plane for _, plane in sorted(planes, key=lambda p: p[0])])


def _listed(settings: dict[str, str], key: str) -> list[str]:
    return [value for name, value in settings.items() if re.fullmatch(rf"{key}\d+", name)]


def _name(names: tuple[str, ...], number: int, letter: str) -> str:
    return names[number - 1] if number <= len(names) else f"{letter}{number}"


def _load_slices(path: Path, reading: Reading) -> Frame:
    """Whatever a file of a z series says of its pages, they are slices."""
    stack = image_stack(path)
    if stack.axes[0] != "Y":
        stack = replace(stack, axes="Z" + stack.axes[1:])
    return stack.settled(reading).load()
