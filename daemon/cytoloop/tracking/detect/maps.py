"""The trunk's output over some windows of one frame."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided

from cytoloop.tracking.detect.windows import Grid, Window
from cytoloop.tracking.method import Scene
from cytoloop.tracking.parameters import PICTURE_SIDE
from cytoloop_models import head, layout
from cytoloop_models.normalise import normalise, resample
from cytoloop_models.runtime import Runner, to_bytes

# Tables from an output's byte to its value
CENTRED = np.arange(256, dtype=np.float32) - layout.ZERO
LOGIT = CENTRED * layout.OUTPUT_STEPS[layout.HEAT]
PROBABILITY = 1 / (1 + np.exp(-LOGIT))

_FEATURE_SUM = np.full((head.FEATURES, 1), len(head.TAPS), np.float32)
_FLIPS = ((1, 1), (-1, -1), (1, -1), (-1, 1))  # of y and x


class Maps:
    """The trunk's outputs, with the frame magnified by `scale`.

    With several `views`, all but the embedding are averaged over mirror images.

    Attributes:
        values: Bytes, (grid points, channels).
    """

    def __init__(
        self, run: Runner, scene: Scene, scale: float, windows: Sequence[Window], views: int = 1
    ) -> None:
        self.scale, step = scale, layout.STRIDE / scale
        self.grid = Grid(
            [complex(window.left + 0.5, window.top + 0.5) / scale for window in windows],
            [complex(window.width, window.height) / layout.STRIDE for window in windows],
            step,
        )
        inputs = [_input(scene, scale, window) for window in windows]
        outputs = [_averaged(run, picture, views) for picture in inputs]
        for grid in outputs:
            cover = grid[..., layout.FOREGROUND]
            cover[:: len(cover) - 1] = cover[:, :: cover.shape[1] - 1] = 0
        self._inputs = _stacked(inputs)
        self.values = _stacked(outputs).reshape(-1, layout.CHANNELS)
        self._taps = head.TAPS @ (self.grid.shape[1], 1)

    def plane(self, channel: int) -> np.ndarray:
        """One channel's bytes, flat."""
        return self.values[:, channel].copy()

    def samples(self, points: np.ndarray) -> np.ndarray:
        """The embedding under a head at each point, of unit length."""
        return self._embedding(points[:, None] + self._taps).reshape(len(points), head.SAMPLE)

    def responses(
        self, heads: np.ndarray, points: np.ndarray, radius: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The square of points within `radius` of each, and that one's head's response there."""
        side, steps = 2 * radius + 1, np.arange(-radius - 2, radius + 3)
        squares = points[:, None, None] + steps[:, None] * self.grid.shape[1] + steps
        embedding = self._embedding(squares.reshape(len(points), -1))
        by_tap = heads.reshape(len(points), -1, head.FEATURES) @ embedding.mT
        by_tap = by_tap.reshape(len(points), -1, side + 4, side + 4)
        spans = enumerate((head.TAPS + 2).tolist())
        response = np.add.reduce([by_tap[:, n, y : y + side, x : x + side] for n, (y, x) in spans])
        inner = squares[:, 2:-2, 2:-2].reshape(len(points), -1).clip(0, len(self.values) - 1)
        return inner, response.reshape(inner.shape)

    def pictures(self, points: np.ndarray) -> np.ndarray:
        """The normalised image around each point."""
        inputs, side = self._inputs, min(PICTURE_SIDE, *self._inputs.shape)
        last = np.subtract(inputs.shape, side)
        corners = np.array(np.divmod(points, self.grid.shape[1])).T * layout.STRIDE - side // 2 + 1
        rows, columns = np.minimum(np.maximum(corners, 0), last).T
        squares = as_strided(inputs, (*(last + 1), side, side), inputs.strides * 2)[rows, columns]
        return (
            squares
            if side == PICTURE_SIDE
            else np.resize(squares, (len(rows), *[PICTURE_SIDE] * 2))
        )

    def _embedding(self, points: np.ndarray) -> np.ndarray:
        """Scaled so that the taps of a head together have unit length."""
        stored = self.values.take(points, 0, mode="clip")[..., layout.EMBEDDING]
        embedding = np.subtract(stored, layout.ZERO - 1e-3, dtype=np.float32)  # never all zero
        embedding /= np.sqrt((embedding * embedding) @ _FEATURE_SUM)
        return embedding


def _input(scene: Scene, scale: float, window: Window) -> np.ndarray:
    """The trunk's input, which is blank beyond the frame and on its margins."""
    left, top, columns, rows = window
    corner = left / scale, top / scale
    picture = to_bytes(normalise(resample(scene.image, scale, corner, (rows, columns))))
    height, width = (math.ceil(side * scale) for side in scene.image.shape)
    if left < 0 or top < 0 or width - left < columns or height - top < rows:
        picture[: max(-top, 0)] = picture[:, : max(-left, 0)] = layout.ZERO
        picture[height - top :] = picture[:, width - left :] = layout.ZERO
    if scene.margin is not None:
        picture[resample(scene.margin, scale, corner, (rows, columns)) > 0.5] = layout.ZERO
    return picture


def _averaged(run: Runner, picture: np.ndarray, views: int) -> np.ndarray:
    if views == 1:
        return run(picture[None])[0]
    flips, shared = _FLIPS[:views], layout.EMBEDDING.start
    outputs = run(np.stack([picture[::y, ::x] for y, x in flips]))
    total = np.zeros((*outputs.shape[1:3], shared), np.float32)
    for grid, (y, x) in zip(outputs, flips, strict=True):
        values = np.subtract(grid[::y, ::x, :shared], layout.ZERO, dtype=np.float32)
        values[..., layout.OFFSET] *= (x, y)
        total += values
    outputs[0, ..., :shared] = (total / views + (layout.ZERO + 0.5)).clip(0, 255)
    return outputs[0]


def _stacked(images: Sequence[np.ndarray]) -> np.ndarray:
    if len(images) == 1:
        return images[0]
    width = max(image.shape[1] for image in images)
    return np.concatenate(
        [np.pad(i, [(0, 0), (0, width - i.shape[1]), (0, 0)][: i.ndim]) for i in images]
    )
