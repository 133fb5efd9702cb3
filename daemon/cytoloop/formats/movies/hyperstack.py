"""An array of many dimensions in a file: what its axes mean, and its time points."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from cytoloop.formats.movies.movie import Frame, Movie, Reading, TimePoint, distinct, left_out
from cytoloop.formats.movies.pixels import Selection
from cytoloop_client.messages import DEFAULT_STREAM, FrameHeader

AXES = "PTCZYXS"  # position, time, channel, slice, row, column, colour sample
UNNAMED = "?"
SHORT = 4  # an unnamed axis up to this long is as likely to be channels or colours as time
MOST_CHANNELS = 8  # more "channels" than this, in a file without time, are its frames
OBLONG = 0.02  # pixels whose sides differ by more than this share are not square


class Clock(NamedTuple):
    """When the images along one axis of a file were taken."""

    axis: int
    time: Callable[[int], float | None]  # in seconds, for an index along it


@dataclass(frozen=True)
class Hyperstack:
    """`axes` has a letter of `AXES`, or `UNNAMED`, for each number of `shape`."""

    path: Path
    shape: tuple[int, ...]
    axes: str
    read: Callable[[Selection], np.ndarray]
    certain: bool = False  # the microscope named the axes, so slices are never frames
    name: str = DEFAULT_STREAM
    other_files: tuple[Path, ...] = ()  # OME-TIFF can spread one image over many
    channels: tuple[str, ...] = ()
    pixel_size: float | None = None
    pixel_height: float | None = None
    interval: float | None = None
    clock: Clock | None = None
    slices: tuple[float, ...] = ()  # the z of each, in micrometres
    notes: tuple[str, ...] = ()

    def size(self, axis: str) -> int:
        return self.shape[self.axes.index(axis)] if axis in self.axes else 1

    def noting(self, *notes: str) -> "Hyperstack":
        return replace(self, notes=(*self.notes, *notes))

    def as_movie(self, reading: Reading) -> "Hyperstack":
        """Settle the axes of a file that is a whole movie, and so should have time among them."""
        if reading.axes or self.certain or self.size("T") > 1:
            return self.settled(reading)
        long = [axis for axis, size in zip(self.axes, self.shape, strict=True) if size > 1]
        if long.count(UNNAMED) == 1:
            index = next(i for i, a in enumerate(self.axes) if a == UNNAMED and self.shape[i] > 1)
            if self.shape[index] > SHORT:
                return self._timed(index, "pages").settled(reading)
        elif "Z" in long:
            return self._timed(self.axes.index("Z"), "slices").settled(reading)
        elif self.size("C") > MOST_CHANNELS:
            return self._timed(self.axes.index("C"), "channels").settled(reading)
        return self.settled(reading)

    def settled(self, reading: Reading) -> "Hyperstack":
        """Take the axes that the user stated, or else the file's if they leave no doubt."""
        if not reading.pixel_size:
            self._check_square()
        if reading.axes:
            return self._restated(reading.axes.strip().upper())
        sizes = zip(self.axes, self.shape, strict=True)
        if any(
            size > 1 if axis == UNNAMED else axis in "YX" and size <= SHORT for axis, size in sizes
        ):
            raise ValueError(f"{self.path} does not say what its axes are; {self._advice()}")
        return self

    def movie(self, kind: str) -> Movie:
        files = (self.path, *self.other_files)
        names = (
            [f"Pos{number}" for number in range(self.size("P"))]
            if self.size("P") > 1
            else [DEFAULT_STREAM]
        )
        points = [
            TimePoint(name, frame, partial(self.load, frame, position), files)
            for position, name in enumerate(names)
            for frame in range(self.size("T"))
        ]
        return Movie(self.path, kind, points, self.notes)

    def load(self, frame: int = 0, position: int = 0) -> Frame:
        sizes = list(zip(self.axes, self.shape, strict=True))
        kept = [axis in "YX" or (axis in "CZS" and size > 1) for axis, size in sizes]
        fixed = {"T": frame, "P": position}
        selection = [
            slice(None) if keep else fixed.get(axis, 0)
            for axis, keep in zip(self.axes, kept, strict=True)
        ]
        axes = "".join(axis for axis, keep in zip(self.axes, kept, strict=True) if keep)
        order = sorted(axes, key=AXES.index)
        pixels = self.read(tuple(selection)).transpose([axes.index(axis) for axis in order])
        channels = self.channels if len(self.channels) == self.size("C") else ()
        return pixels, FrameHeader(
            axes="".join(order),
            channels=distinct(channels, ""),
            slices=self.slices if len(self.slices) == self.size("Z") else (),
            pixel_size=self.pixel_size,
            time=self._time(frame),
        )

    def _time(self, frame: int) -> float | None:
        clock = self.clock
        applies = clock and (self.size("T") == 1 or self.axes[clock.axis] == "T")
        if clock and applies and (time := clock.time(frame)) is not None:
            return round(time, 6)
        return round(frame * self.interval, 6) if self.interval else None

    def _check_square(self) -> None:
        width, height = self.pixel_size, self.pixel_height
        if width and height and abs(height / width - 1) > OBLONG:
            raise ValueError(
                f"the pixels of {self.path} are not square ({width:.4g} by {height:.4g} µm), so "
                "distances would be wrong; rescale it, or give --pixel-size if the file is mistaken"
            )

    def _timed(self, index: int, what: str) -> "Hyperstack":
        before = self.axes.replace("T", UNNAMED)
        axes = before[:index] + "T" + before[index + 1 :]
        note = f"its {self.shape[index]:,} {what} are read as frames (--axes overrides this)"
        return replace(self, axes=axes).noting(note)

    def _restated(self, stated: str) -> "Hyperstack":
        if not {"Y", "X"} <= set(stated) <= set(AXES) or len(set(stated)) < len(stated):
            raise ValueError(f"--axes {stated} must have Y and X, and only P T C Z S besides, once")
        if len(stated) == len(self.shape):
            axes = stated
        elif len(stated) == sum(size > 1 for size in self.shape):
            letters = iter(stated)
            axes = "".join(next(letters) if size > 1 else UNNAMED for size in self.shape)
        else:
            raise ValueError(f"--axes {stated} does not fit {self.path}; {self._advice()}")
        restated = replace(self, axes=axes)
        if restated.size("S") > SHORT:
            raise ValueError(f"--axes {stated} gives {self.path} {restated.size('S')} colours (S)")
        return restated

    def _advice(self) -> str:
        shape = tuple(size for size in self.shape if size > 1)
        examples = {2: "YX", 3: "TYX or CYX", 4: "TCYX or TZYX", 5: "TZCYX"}
        if len(shape) > 2 and shape[-1] <= SHORT:
            examples = {3: "YXC or YXS", 4: "TYXC or TYXS"}
        return (
            f"give --axes a letter for each of {shape}, such as {examples.get(len(shape), AXES)}"
            " (T time, C channel, Z slice, S colour, P position)"
        )


def without_stills(stacks: list[Hyperstack]) -> list[Hyperstack]:
    """Beside a time-lapse, a file's other images are overviews and snapshots."""
    if not (timed := [stack for stack in stacks if stack.size("T") > 1]):
        return stacks
    stills = [stack.name or "unnamed" for stack in stacks if stack.size("T") == 1]
    return [stack.noting(*left_out(stills, "without time")) for stack in timed]
