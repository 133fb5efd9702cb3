"""Finding the images that have appeared in a folder, and below it, since the last look."""

import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from cytoloop.formats.movies.images import IMAGE_SUFFIXES, natural
from cytoloop.formats.movies.micromanager import STACK_NAME, Acquisition, is_micromanager
from cytoloop.formats.movies.movie import Reading, nested
from cytoloop.formats.movies.names import NameReader, Series
from cytoloop.formats.movies.opening import DEEPEST, subfolder_stream
from cytoloop.formats.movies.planes import Moment, Plane

CHECKED_NAMES = 100  # by so many files, names that mix wells or channels have shown it
_LIKE_A_FRAME = re.compile(r"#[\W_]*$|(?<![a-z])(t|time|frame)[_-]?#")


class Discovery:
    """`tracked_file` gives the file that a stream was last tracked from, before a restart."""

    def __init__(
        self,
        folder: Path,
        reading: Reading,
        tracked_file: Callable[[str], Path | None],
        stream: str = "",
        depth: int = 0,
    ) -> None:
        self._folder, self._reading, self._tracked_file = folder, reading, tracked_file
        self._stream, self._depth = stream, depth
        self._names = NameReader(folder, reading)
        self._acquisition = Acquisition(folder, named=depth == 0)
        self._known: set[str] = set()
        self._stacks: list[Path] = []
        self._inner: dict[str, Discovery] = {}
        self._is_acquisition = False
        self._found = 0
        self._main: str | None = None
        self._first_planes: list[Plane] = []
        self._lone: Series = {}  # strays, until a second file is named like them
        self._followed: set[str] = set()

    def new_planes(self) -> list[Plane]:
        names = set(self._names.entries())
        new = [self._folder / name for name in sorted(names - self._known, key=natural)]
        for name in self._known - names:
            self._forget(name)
        self._known = names
        self._is_acquisition |= any(map(self._is_acquired, new))
        planes = self._acquired(new) if self._is_acquisition else self._numbered(new)
        planes = [plane._replace(stream=nested(self._stream, plane.stream)) for plane in planes]
        self._found += len(planes)
        if self._found < 2 and self._depth < DEEPEST:  # beside a movie, folders hold its masks
            self._enter([path for path in new if path.is_dir()])
        for inner in self._inner.values():
            with suppress(OSError):  # just removed, or not ours
                planes += inner.new_planes()
        return planes

    def moment(self, file: Path) -> Moment | None:
        """A numbered file's place in time. Micro-Manager's is its frame number."""
        for inner in self._inner.values():
            if file.is_relative_to(inner._folder):
                return inner.moment(file)
        named = None if self._is_acquired(file) else self._names.read(file)
        return named[1].moment if named else None

    def _is_acquired(self, file: Path) -> bool:
        return not self._reading.names and is_micromanager(file.name)

    def _acquired(self, new: list[Path]) -> list[Plane]:
        files = [path for path in new if self._is_acquired(path)]
        self._stacks += [path for path in files if STACK_NAME.fullmatch(path.name)]
        planes = []
        for path in dict.fromkeys(self._stacks + files):
            with suppress(OSError):  # Windows locks a file while it is being copied
                planes += self._acquisition.new_planes(path)
        return planes

    def _numbered(self, new: list[Path]) -> list[Plane]:
        """The main series takes the folder's name, and any other its own, such as `mask#`."""
        found = self._names.series([path for path in new if path.suffix.lower() in IMAGE_SUFFIXES])
        for name in found.keys() & self._lone.keys():
            found[name] = self._lone.pop(name) + found[name]
        if self._main is None:
            self._main = self._choose_main(found)
        planes = []
        for name, series in found.items():
            if name == self._main:
                self._check(series)
                planes += series
            elif len(series) > 1 or name in self._followed:
                self._followed.add(name)
                planes += [plane._replace(stream=nested(name, plane.stream)) for plane in series]
            else:
                self._lone[name] = series
        return planes

    def _choose_main(self, found: Series) -> str | None:
        for series in found.values():
            file = self._tracked_file(nested(self._stream, series[0].stream))
            if file and self._holds(file) and (named := self._names.read(file)):
                return named[0]
        likely = [name for name in found if len(found[name]) > 1 or _LIKE_A_FRAME.search(name)]
        return max(likely, key=lambda name: len(found[name]), default=None)

    def _holds(self, file: Path) -> bool:
        spanned = file.is_relative_to(self._folder) and not self._inner
        return spanned or file.parent == self._folder

    def _check(self, planes: list[Plane]) -> None:
        if len(self._first_planes) < CHECKED_NAMES:
            self._names.check(self._first_planes + planes, whole=False)
            self._first_planes += planes[:CHECKED_NAMES]

    def _enter(self, folders: list[Path]) -> None:
        for folder in folders:
            if (name := subfolder_stream(folder.name)) is not None:
                self._inner[folder.name] = Discovery(
                    folder,
                    self._reading,
                    self._tracked_file,
                    nested(self._stream, name),
                    self._depth + 1,
                )

    def _forget(self, name: str) -> None:
        path = self._folder / name
        self._inner.pop(name, None)
        self._acquisition.forget(path)
        if path in self._stacks:
            self._stacks.remove(path)
