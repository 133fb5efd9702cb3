"""What the readers of every format share: reading planes, and reporting a damaged file."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import DTypeLike

from cytoloop.formats.movies.movie import Unreadable

MOST_BYTES = 2**31  # in one plane; a 20,000 x 20,000 16-bit mosaic has less than half of this

Selection = tuple[int | slice, ...]  # for each axis, one index or all of them
Parsed = TypeVar("Parsed")


class LazyFile(Generic[Parsed]):
    """A file's structure, which is parsed when first needed, and again in another process."""

    def __init__(self, parse: Callable[[], Parsed], parsed: Parsed | None = None) -> None:
        self._parse = parse
        if parsed is not None:
            self.parsed = parsed

    def __reduce__(self) -> tuple[Any, ...]:
        return LazyFile, (self._parse,)

    @cached_property
    def parsed(self) -> Parsed:
        return self._parse()


@contextmanager
def decoding(path: Path, kind: str) -> Iterator[None]:
    try:
        yield
    except Unreadable:
        raise
    except Exception as error:  # libraries and their codecs raise many kinds for a damaged file
        raise Unreadable(f"{path} is not a complete {kind} file ({error})") from error


def read_planes(
    plane: Callable[[tuple[int, ...]], np.ndarray | None],
    shape: tuple[int, ...],
    outer: int,
    selection: Selection,
) -> np.ndarray:
    """Read a selection from an array whose first `outer` axes count planes.

    `plane` gives None for one that was not taken, which becomes NaN throughout.
    """
    chosen = list(zip(shape[:outer], selection, strict=False))
    steps = [range(size) if isinstance(step, slice) else [step] for size, step in chosen]
    planes = list(map(plane, product(*steps)))
    if not (taken := [pixels for pixels in planes if pixels is not None]):
        raise ValueError("it lacks this time point")
    filled = [not_taken(taken[0].shape) if pixels is None else pixels for pixels in planes]
    kept = [size for size, step in chosen if isinstance(step, slice)]
    block = (np.stack(filled) if kept else filled[0]).reshape(*kept, *shape[outer:])
    return block[(..., *selection[outer:])]


def not_taken(shape: tuple[int, ...]) -> np.ndarray:
    return np.full(shape, np.nan, np.float32)


def read_raw(path: Path, offset: int, shape: tuple[int, ...], dtype: DTypeLike) -> np.ndarray:
    """Uncompressed pixels from within a file, in this machine's byte order."""
    try:
        pixels = np.fromfile(path, dtype, math.prod(shape), offset=offset).reshape(shape)
    except (OSError, ValueError) as error:
        raise Unreadable(f"{path} has no whole image at byte {offset:,}") from error
    return pixels.astype(pixels.dtype.newbyteorder("="), copy=False)
