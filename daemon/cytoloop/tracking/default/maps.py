"""The trunk's view of a frame: its output maps over some windows, and the cells in them."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from cytoloop.tracking.default.neighbours import near_pairs
from cytoloop.tracking.default.windows import MARGIN, Windows
from cytoloop_models import layout
from cytoloop_models.normalise import WORKING_DIAMETER, normalise, resample
from cytoloop_models.runtime import Runner, to_bytes

GRID = WORKING_DIAMETER / layout.STRIDE  # grid points to a diameter
TAPS = 9  # a head is a 3x3 filter with dilation 2
FEATURES = layout.EMBEDDING.stop - layout.EMBEDDING.start
PICTURE_SIDE = 24
FAINTEST_PEAK = 0.08

_BORDER = MARGIN // layout.STRIDE  # grid points that a head cannot be centred on
_THREE_BY_THREE = np.ones((3, 3), np.uint8)
_LOGITS = (np.arange(256) - layout.ZERO) * layout.OUTPUT_STEPS[layout.HEAT]
_PROBABILITY = (1 / (1 + np.exp(-_LOGITS))).astype(np.float32)  # by byte
_FAINTEST_BYTE = int(_PROBABILITY.searchsorted(FAINTEST_PEAK))
_ODDS = np.exp(_LOGITS).astype(np.float32)
_LOG_SIZE = (np.arange(256, dtype="f4") - layout.ZERO) * layout.OUTPUT_STEPS[layout.SIZE.start]
_OFFSET = (np.arange(256) - layout.ZERO) * layout.OUTPUT_STEPS[layout.OFFSET.start]
_OFFSET_X, _OFFSET_Y = _OFFSET / WORKING_DIAMETER, 1j * _OFFSET / WORKING_DIAMETER
_CENTRED = np.arange(256, dtype=np.float32) - layout.ZERO + 1e-3  # never a zero vector
_FEATURE_SUM = np.full((FEATURES, 1), TAPS, np.float32)


class Spots(NamedTuple):
    """What the trunk says at some grid points, a row for each."""

    point: np.ndarray  # its index in the maps
    position: np.ndarray  # of the cell's centre
    size: np.ndarray  # log width and log height
    heat: np.ndarray  # the probability of a living cell's centre
    dividing: np.ndarray  # the probability that a cell here is in mitosis
    sample: np.ndarray  # the embedding under a head, of unit length

    def take(self, rows: np.ndarray) -> "Spots":
        return Spots(*[column.take(rows, 0) for column in self])

    def join(self, other: "Spots") -> "Spots":
        return Spots(*map(np.concatenate, zip(self, other, strict=True)))


class _Lattice(NamedTuple):
    """Look-up tables for a window's grid."""

    down: np.ndarray  # each row's place in the window
    across: np.ndarray  # each column's
    row_depth: np.ndarray  # how far inside the window each row lies, up to a diameter
    column_depth: np.ndarray
    floor: np.ndarray  # the least heat byte of a peak there
    taps: np.ndarray  # index steps to the points under a head
    picture: np.ndarray  # index steps to the pixels around a point


@lru_cache(maxsize=16)
def _lattice(rows: int, columns: int) -> _Lattice:
    y, x = np.arange(rows), np.arange(columns)
    floor = np.full((rows, columns), 255, np.uint8)
    floor[_BORDER:-_BORDER, _BORDER:-_BORDER] = _FAINTEST_BYTE
    taps, around = np.array([-2, 0, 2]), np.arange(PICTURE_SIDE) - PICTURE_SIDE // 2 + 1
    return _Lattice(
        1j * (y + 0.25) / GRID,
        (x + 0.25) / GRID + 0j,
        np.minimum(np.minimum(y, y[::-1]) / GRID, 1),
        np.minimum(np.minimum(x, x[::-1]) / GRID, 1),
        floor,
        (taps[:, None] * columns + taps).ravel(),
        around[:, None] * columns * layout.STRIDE + around,
    )


class Maps:
    """The trunk, run on windows of one frame in which cells are `diameter` pixels across."""

    def __init__(self, run: Runner, image: np.ndarray, diameter: float, windows: Windows) -> None:
        scale = WORKING_DIAMETER / diameter
        self._inputs = np.empty((len(windows.corners), *windows.shape), np.uint8)
        for picture, corner in zip(self._inputs, windows.corners, strict=True):
            _cut(image, scale, corner, picture)
        self._grid = run(self._inputs)
        _, self._rows, self._columns, _ = self._grid.shape
        self._points = self._grid.reshape(-1, layout.CHANNELS)
        self._lattice = _lattice(self._rows, self._columns)
        self._origins = np.array([complex(*at) / WORKING_DIAMETER for at in windows.corners])
        self._row_places = self._origins[:, None] + self._lattice.down

    def peaks(self) -> Spots:
        """One spot for each thing that may be a cell."""
        heat = np.ascontiguousarray(self._grid[..., layout.HEAT])
        highest = cv2.dilate(heat.reshape(-1, self._columns), _THREE_BY_THREE).reshape(heat.shape)
        peaks = self.read(((heat == highest) & (heat > self._lattice.floor)).ravel().nonzero()[0])
        return self._without_repeats(peaks) if len(peaks.point) > 1 else peaks

    def highest_near(self, position: complex) -> Spots:
        """The spot of greatest heat within half a diameter of a position in the first window."""
        at, reach = (position - self._origins.item(0)) * GRID, int(GRID / 2)
        top = min(max(int(at.imag) - reach + 1, 0), self._rows - 2 * reach)
        left = min(max(int(at.real) - reach + 1, 0), self._columns - 2 * reach)
        heat = self._grid[0, top : top + 2 * reach, left : left + 2 * reach, layout.HEAT]
        down, across = divmod(int(heat.argmax()), 2 * reach)
        return self.read(np.array([(top + down) * self._columns + left + across]))

    def read(self, points: np.ndarray) -> Spots:
        under = self._points.take(points[:, None] + self._lattice.taps, 0, mode="clip")
        values = under[:, TAPS // 2].T
        x, y = values[layout.OFFSET]
        odds = _ODDS.take(values[layout.CLASSES])
        return Spots(
            points,
            self.place(points) + _OFFSET_X.take(x) + _OFFSET_Y.take(y),
            _LOG_SIZE.take(values[layout.SIZE].T),
            _PROBABILITY.take(values[layout.HEAT]),
            odds[layout.DIVIDING] / np.add.reduce(odds),
            _unit_embedding(under).reshape(len(points), TAPS * FEATURES),
        )

    def place(self, points: np.ndarray) -> np.ndarray:
        rows, columns = np.divmod(points, self._columns)
        return self._row_places.take(rows) + self._lattice.across.take(columns)

    def probability(self, points: np.ndarray, channel: int) -> np.ndarray:
        return _PROBABILITY.take(self._points[points, channel])

    def covered(self) -> int:
        """How many grid points lie on cells."""
        return int(np.count_nonzero(self._points[:, layout.FOREGROUND] > layout.ZERO))

    def depth(self, points: np.ndarray) -> np.ndarray:
        """How far within its window each point lies, up to a diameter."""
        rows, columns = np.divmod(points, self._columns)
        lattice = self._lattice
        return np.minimum(lattice.row_depth[rows % self._rows], lattice.column_depth[columns])

    def around(self, positions: np.ndarray, radius: int) -> np.ndarray:
        """The square of grid points about each position, in the window that sees it best."""
        windows = np.zeros(len(positions), np.intp)
        if len(self._origins) > 1:
            middles = self._origins + complex(self._columns, self._rows) / (2 * GRID)
            windows = np.abs(positions[:, None] - middles).argmin(1)
        at = np.rint((positions - self._origins[windows]) * GRID - (0.25 + 0.25j))
        steps = np.arange(-radius, radius + 1)
        x = (at.real.astype(int)[:, None] + steps).clip(0, self._columns - 1)
        y = (at.imag.astype(int)[:, None] + steps).clip(0, self._rows - 1)
        return ((windows[:, None] * self._rows + y) * self._columns)[:, :, None] + x[:, None]

    def respond(self, heads: np.ndarray, squares: np.ndarray) -> np.ndarray:
        """Each head's response over its own square, less two points on every side."""
        count, side, _ = squares.shape
        embedding = _unit_embedding(self._points.take(squares.reshape(count, -1), 0))
        by_tap = heads.reshape(count, TAPS, FEATURES) @ embedding.swapaxes(1, 2)
        by_tap = by_tap.reshape(count, 3, 3, side, side)
        spans = [slice(2 * tap, side - 4 + 2 * tap) for tap in range(3)]
        return np.add.reduce([by_tap[:, i, j, spans[i], spans[j]] for i, j in np.ndindex(3, 3)])

    def pictures(self, points: np.ndarray) -> np.ndarray:
        """The normalised image around each point."""
        centres = 2 * (points + points // self._columns * self._columns)
        return self._inputs.take(centres[:, None, None] + self._lattice.picture, mode="clip")

    def _without_repeats(self, peaks: Spots) -> Spots:
        """A large cell may have several peaks, and overlapping windows may each show it."""
        reach = 0.45 * np.exp(np.minimum.reduce(peaks.size, 1))
        first, second = near_pairs(peaks.position, peaks.position, reach)
        if len(first) == len(reach):
            return peaks
        rank = (peaks.heat * self.depth(peaks.point)).argsort(kind="stable").argsort()
        kept = np.ones(len(reach), bool)
        kept[second[rank[second] < rank[first]]] = False
        return peaks.take(kept.nonzero()[0])


def _unit_embedding(points: np.ndarray) -> np.ndarray:
    """Scaled so that the taps of a head together have unit length."""
    embedding = _CENTRED.take(points[..., layout.EMBEDDING])
    embedding /= np.sqrt((embedding * embedding) @ _FEATURE_SUM)
    return embedding


def _cut(image: np.ndarray, scale: float, corner: Sequence[int], picture: np.ndarray) -> None:
    """Fill `picture` with the trunk's input, which is blank beyond the frame."""
    left, top = corner
    rows, columns = picture.shape
    view = resample(image, scale, (left / scale, top / scale), (rows, columns))
    picture[:] = to_bytes(normalise(view))
    right, bottom = (
        math.ceil(image.shape[1] * scale) - left,
        math.ceil(image.shape[0] * scale) - top,
    )
    if left < 0 or top < 0 or right < columns or bottom < rows:
        picture[: max(-top, 0)] = picture[:, : max(-left, 0)] = layout.ZERO
        picture[bottom:] = picture[:, right:] = layout.ZERO
