"""A movie with its tracks drawn on it."""

import colorsys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import cv2
import numpy as np

from cytoloop.formats.atomic import replacing
from cytoloop_client.contrast import stretch
from cytoloop_client.messages import Cell, Positions

CODECS = {".mp4": "mp4v", ".avi": "MJPG", ".webm": "VP90"}
SIDE_RANGE = (640, 1600)  # pixels that the picture's longer side is scaled into
TRAIL_FRAMES = 30
NUMBERED_CELLS = 60  # with more in view, numbers would hide the cells
_FINE = 4  # OpenCV draws at fractions of a pixel, given in this many bits

Colour = tuple[int, int, int]


@contextmanager
def video_writer(path: Path, fps: float = 10) -> Iterator[Callable[[np.ndarray, Positions], None]]:
    """Give a function that takes one stream's grey frames with their positions, in order."""
    if path.suffix.lower() not in CODECS:
        raise ValueError(f"cannot write a video to {path}: end its name with {', '.join(CODECS)}")
    painter = _Painter()
    with replacing(path) as draft, closing(_Encoder(draft, fps)) as encoder:
        yield lambda image, positions: encoder.write(painter.paint(image, positions))
        if not draft.exists():
            raise ValueError(f"there were no frames to write to {path}")


def _display_levels(image: np.ndarray) -> np.ndarray:
    """The black and white points that show a frame well, sparse cells included."""
    sample = image[:: len(image) // 256 + 1].astype(np.float32)
    sample = sample[np.isfinite(sample)]
    return np.percentile(sample, [0.1, 99.98]) if sample.size else np.zeros(2)


class _Encoder:
    def __init__(self, path: Path, fps: float) -> None:
        self._path, self._fps = path, fps
        self._video = cv2.VideoWriter()

    def write(self, picture: np.ndarray) -> None:
        if not self._video.isOpened():
            codec = cv2.VideoWriter.fourcc(*CODECS[self._path.suffix.lower()])
            size = picture.shape[1], picture.shape[0]
            if not self._video.open(str(self._path), cv2.CAP_FFMPEG, codec, self._fps, size):
                raise OSError(f"OpenCV cannot write {self._path.suffix} here; try .avi")
        self._video.write(picture)

    def close(self) -> None:
        self._video.release()


class _Painter:
    """Draws boxes, names and trails. Every picture has the size of the first."""

    def __init__(self) -> None:
        self._size: tuple[int, int] | None = None
        self._levels: np.ndarray | None = None
        self._drift = np.zeros(2)
        self._trails: dict[int, deque[tuple[float, float]]] = {}

    def paint(self, image: np.ndarray, positions: Positions) -> np.ndarray:
        picture, scale = self._background(image, positions)
        self._extend_trails(positions)
        for cell in positions.cells:
            colour = _colour(cell)
            trail = (np.array(self._trails[cell.cell]) + self._drift + 0.5) * scale - 0.5
            _draw_line(picture, trail, colour)
            half = np.array([cell.width, cell.height]) * scale / 2
            corners = trail[-1] + half * [(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]
            _draw_line(picture, corners, colour, width=2 if cell.label else 1)
            if cell.label or len(positions.cells) <= NUMBERED_CELLS:
                name = (cell.label or str(cell.cell)) + ("" if cell.state == "tracking" else "?")
                _draw_text(picture, name, corners[0] - (0, 5), colour)
        caption = f"frame {positions.frame}" + (f" ({positions.flaw})" if positions.flaw else "")
        _draw_text(picture, caption, np.array([8, len(picture) - 8]), (255, 255, 255))
        return picture

    def _background(self, image: np.ndarray, positions: Positions) -> tuple[np.ndarray, float]:
        shape = np.array(image.shape[::-1])
        if self._size is None:
            fitted = shape * np.clip(shape.max(), *SIDE_RANGE) / shape.max()
            width, height = np.ceil(fitted / 2).astype(int) * 2  # codecs want even sides
            self._size = int(width), int(height)
        scale = min(self._size / shape)
        levels = _display_levels(image)
        if not positions.flaw:  # follow bleaching without flicker, and let a dark frame look dark
            self._levels = levels if self._levels is None else 0.8 * self._levels + 0.2 * levels
        size = np.maximum((shape * scale).round().astype(int), 1)
        method = cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
        grey = cv2.resize(image.astype(np.float32), size.tolist(), interpolation=method)
        grey = stretch(grey, *(levels if self._levels is None else self._levels))
        grey = np.pad(grey, ((0, self._size[1] - size[1]), (0, self._size[0] - size[0])))
        return cv2.cvtColor(grey, cv2.COLOR_GRAY2BGR), scale

    def _extend_trails(self, positions: Positions) -> None:
        """Trails are kept on the sample, so that they move with the field."""
        self._drift += positions.shift
        drift_x, drift_y = self._drift
        old, self._trails = self._trails, {}
        for cell in positions.cells:
            trail = old.get(cell.cell) or deque(old.get(cell.parent, ()), TRAIL_FRAMES)
            trail.append((cell.x - drift_x, cell.y - drift_y))
            self._trails[cell.cell] = trail


def _colour(cell: Cell) -> Colour:
    if cell.state == "lost":
        return 150, 150, 150
    red, green, blue = colorsys.hsv_to_rgb(cell.cell * 0.618 % 1, 0.6, 255)
    return round(blue), round(green), round(red)


def _draw_line(picture: np.ndarray, points: np.ndarray, colour: Colour, width: int = 1) -> None:
    fine = (points * 2**_FINE).round().astype(np.int32)
    cv2.polylines(picture, [fine], False, colour, width, cv2.LINE_AA, _FINE)


def _draw_text(picture: np.ndarray, text: str, at: np.ndarray, colour: Colour) -> None:
    x, y = int(max(at[0], 2)), int(max(at[1], 14))
    for offset, ink in ((1, (0, 0, 0)), (0, colour)):
        place = x + offset, y + offset
        cv2.putText(picture, text, place, cv2.FONT_HERSHEY_SIMPLEX, 0.5, ink, 1, cv2.LINE_AA)
