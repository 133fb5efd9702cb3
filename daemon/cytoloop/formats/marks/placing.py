"""Checking marks against a movie, and putting each on its frame."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from cytoloop.formats.movies.movie import Frame, Movie
from cytoloop_client.messages import Mark
from cytoloop_client.text import listed

Marks = dict[tuple[str, int], tuple[Mark, ...]]  # by stream and frame


@dataclass(frozen=True)
class PlacedMark:
    mark: Mark
    frame: int
    stream: str | None
    where: str  # its file and line
    by_viewer: bool = False  # Fiji and napari count the images shown, whatever their numbers


def mark_around(points: np.ndarray, label: str | None) -> Mark:
    """The box that holds some (x, y) points. One point, or a line, is a click with no size."""
    low, high = points.min(axis=0), points.max(axis=0)
    (x, y), sides = ((low + high) / 2).tolist(), (high - low).tolist()
    width, height = sides if min(sides) > 1 else (None, None)
    return Mark(x=x, y=y, width=width, height=height, label=label)


def place_marks(marks: Sequence[PlacedMark], movie: Movie) -> Marks:
    """Refuse, before any tracking, a mark that the movie has no place for."""
    streams = movie.streams
    if movie.failures or movie.reading.positions:  # some may be for a position that is left out
        marks = [placed for placed in marks if placed.stream in (None, *streams)] or marks
    by_stream: dict[str, list[PlacedMark]] = {}
    for placed in marks:
        by_stream.setdefault(_stream(placed, streams), []).append(placed)
    result: dict[tuple[str, int], list[Mark]] = {}
    for stream, its_marks in by_stream.items():
        numbers, shape = movie.numbers(stream), movie.shape(stream)
        frames = {False: {n: n for n in numbers}, True: dict(enumerate(numbers))}
        labelled: dict[object, PlacedMark] = {}
        for placed in its_marks:
            _check_box(placed, shape)
            if (frame := frames[placed.by_viewer].get(placed.frame)) is None:
                raise ValueError(
                    f"{placed.where}: the movie has no frame {placed.frame}; "
                    f"its {len(numbers):,} frames run from {numbers[0]} to {numbers[-1]}"
                )
            _check_label(placed, frame, labelled)
            result.setdefault((stream, frame), []).append(placed.mark)
    return {place: tuple(its_marks) for place, its_marks in result.items()}


def with_marks(movie: Movie, marks: Marks) -> Iterator[Frame]:
    """Give a movie's frames, each with its marks in its header."""
    streams = set(movie.streams)
    waiting = {place: its_marks for place, its_marks in marks.items() if place[0] in streams}
    for pixels, header in movie:
        header.marks = waiting.pop((header.stream, header.frame or 0), ())
        yield pixels, header
    for _, frame in waiting:
        raise ValueError(f"frame {frame} of {movie.path} cannot be read; mark its cells on another")


def _stream(placed: PlacedMark, streams: list[str]) -> str:
    if placed.stream in streams:
        return str(placed.stream)
    if placed.stream is None and len(streams) == 1:
        return streams[0]
    if placed.stream is None:
        raise ValueError(
            f"{placed.where}: there are several positions ({listed(streams)}); "
            "name the mark's in a column headed stream, or choose one with --position"
        )
    raise ValueError(f"{placed.where}: no position {placed.stream!r} among {listed(streams)}")


def _check_box(placed: PlacedMark, shape: tuple[int, int]) -> None:
    mark, (height, width) = placed.mark, shape
    if not (-0.5 <= mark.x <= width - 0.5 and -0.5 <= mark.y <= height - 0.5):
        raise ValueError(
            f"{placed.where}: ({mark.x:g}, {mark.y:g}) is outside the {width}x{height} frame"
        )
    for side in (mark.width, mark.height):
        if side is not None and not 0 < side <= max(shape):
            raise ValueError(f"{placed.where}: a cell cannot be {side:g} pixels across here")


def _check_label(placed: PlacedMark, frame: int, first: dict[object, PlacedMark]) -> None:
    """On another frame, the same label corrects its track from there."""
    label = placed.mark.label
    if label and (other := first.setdefault((label, frame), placed)) is not placed:
        raise ValueError(
            f"{placed.where}: the label {label!r} is already used on this frame, at {other.where}"
        )
