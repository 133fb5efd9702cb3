"""Another program's label images, paired with the frames of a movie."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from cytoloop.formats.movies.movie import Movie, Reading, TimePoint, axis_sizes
from cytoloop.formats.movies.opening import open_movie
from cytoloop_client.text import counted, listed

_AS_STORED = Reading(pixel_size=1)  # whatever scale the labels' own files claim


@dataclass(frozen=True)
class Segmentation:
    """The label images of one stream, by the frame of the movie that each belongs to."""

    points: dict[int, TimePoint]

    @property
    def files(self) -> set[Path]:
        return Movie(Path(), "", list(self.points.values())).files

    def labels(self, frame: int, shape: tuple[int, int]) -> np.ndarray:
        """An integer image of this height and width: 0 for no cell, any other number for one."""
        point = self.points[frame]
        pixels, header = point.load()
        sizes = axis_sizes(pixels, header)
        where = f"{point.files[0]}, for frame {frame},"
        if "C" in sizes or "S" in sizes:
            raise ValueError(f"{where} has channels or colours; labels are one number to a pixel")
        if (sizes["Y"], sizes["X"]) != shape:
            raise ValueError(
                f"{where} has labels of {sizes['X']}x{sizes['Y']} pixels, "
                f"but the movie's size is {shape[1]}x{shape[0]}"
            )
        labels = pixels.max(axis=0) if "Z" in sizes else pixels
        if labels.dtype.kind == "f":  # Fiji's only 32-bit type
            if np.any(labels % 1 != 0):
                raise ValueError(f"{where} holds fractions; labels are whole numbers")
            labels = labels.astype(np.int64)
        return _split_binary(labels)


def read_segmentation(path: Path, movie: Movie) -> dict[str, Segmentation]:
    """Each stream's labels. Labels that do not fit the movie are refused, before any tracking."""
    labels = _open_labels(path)
    paired = {}
    for stream in movie.streams:
        points = labels.only(_partner(stream, movie, labels)).points
        frames = movie.numbers(stream)
        if len(points) == len(frames):
            paired[stream] = Segmentation(dict(zip(frames, points, strict=True)))
        elif len(points) == frames[-1] + 1:  # with pages for the frames that the movie lacks
            paired[stream] = Segmentation({frame: points[frame] for frame in frames})
        else:
            whose = f"position {stream}" if len(movie.streams) > 1 else "the movie"
            raise ValueError(
                f"{path} holds {counted(len(points), 'label image')}, "
                f"but {whose} has {counted(len(frames), 'frame')}"
            )
        paired[stream].labels(frames[0], movie.shape(stream))
    return paired


def _open_labels(path: Path) -> Movie:
    """A stack of labels has no channels, so its one further axis is time, whatever it is called."""
    if "*" in path.name:
        return open_movie(path.parent, replace(_AS_STORED, names=path.name))
    with suppress(ValueError):
        if not (stacks := open_movie(path, replace(_AS_STORED, axes="TYX"))).failures:
            stacks.first_as_stored(stacks.streams[0])  # fails for a folder of single images
            return stacks
    try:
        return open_movie(path, _AS_STORED)
    except ValueError:
        with suppress(ValueError):
            return open_movie(path, replace(_AS_STORED, axes="PTYX"))
        raise


def _partner(stream: str, movie: Movie, labels: Movie) -> str:
    """The position of the labels that has this stream's name, or has it within its own."""
    if stream in labels.streams:
        return stream
    if len(movie.streams) == len(labels.streams) == 1:
        return labels.streams[0]
    within = re.compile(rf"(?<![^\W_]){re.escape(stream)}(?![^\W_])", re.IGNORECASE)
    if len(found := list(filter(within.search, labels.streams))) == 1:
        return found[0]
    raise ValueError(
        f"{labels.path} needs one set of labels for each position ({listed(movie.streams)}), "
        f"named after it; it has {listed([*labels.streams, *labels.failures])}"
    )


def _split_binary(labels: np.ndarray) -> np.ndarray:
    """A mask that gives every cell the same number is numbered by its connected regions."""
    inside = labels != 0
    if np.count_nonzero(inside) != np.count_nonzero(labels == labels.max()):
        return labels
    return cv2.connectedComponents(inside.view(np.uint8))[1]
