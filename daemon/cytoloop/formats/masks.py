"""Cells' outlines as a TIFF of label images: page n is frame n, and its pixels are cell ids."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import ArrayLike, DTypeLike

from cytoloop.formats.atomic import replacing
from cytoloop_client.messages import Cell, Positions
from cytoloop_client.outlines import Outline, outline_runs, ranges

MOST_EMPTY_PAGES = 100_000  # between two frames
STRIP_BYTES = 2**18
CLASSIC_BYTES = 2**32 - 2**26  # a longer file must be a BigTIFF, which plain ImageJ cannot open

Shape = tuple[int, ...]


def check_masks_name(path: Path) -> None:
    if path.suffix.lower() not in (".tif", ".tiff"):
        raise ValueError(f"cannot write masks to {path}: end its name with .tif")


@contextmanager
def mask_writer(path: Path) -> Iterator["MaskWriter"]:
    """Take one stream's frames in order. The file replaces `path` when the block succeeds."""
    check_masks_name(path)
    with replacing(path) as draft, closing(MaskWriter(draft)) as writer:
        yield writer
        if not writer.pages:
            raise ValueError(f"there were no frames to write to {path}")


def box_ellipse(x: float, y: float, width: float, height: float) -> Outline:
    """The outline of a cell of which only the box is known."""
    turn = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    return np.stack([x + np.cos(turn) * width / 2, y + np.sin(turn) * height / 2], 1).tolist()


class LabelPage:
    """A label image that is painted, deflated and wiped again, for one frame after another.

    It is stored in strips, and only those that a cell touches cost any time.
    """

    def __init__(self, shape: Shape, dtype: type[np.integer]) -> None:
        self.shape = shape
        self.pixels = np.zeros(shape[0] * shape[1], dtype)  # row after row
        self._rows = max(STRIP_BYTES // (shape[1] * self.pixels.itemsize), 1)
        size = self._rows * shape[1]
        self._strips = np.split(self.pixels, range(size, self.pixels.size, size))
        self._blank = {len(strip): _deflate(strip) for strip in (self._strips[0], self._strips[-1])}
        self._touched = np.zeros(len(self._strips), bool)

    def paint(self, labels: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> None:
        """Give runs along rows a label each. Later ones lie on top."""
        self.pixels[ranges(starts, stops)] = labels.astype(self.pixels.dtype).repeat(stops - starts)
        self._touched[starts[starts < stops] // len(self._strips[0])] = True

    def write(self, tiff: tifffile.TiffWriter) -> None:
        """Append it to a file, and leave it blank."""
        strips = [self._blank[len(strip)] for strip in self._strips]
        for index in np.flatnonzero(self._touched):
            strips[index] = _deflate(self._strips[index])
            self._strips[index].fill(0)
        self._touched[:] = False
        _append(tiff, strips, self.shape, self.pixels.dtype, self._rows)


class MaskWriter:
    """Pages are 32-bit, so that no id wraps."""

    def __init__(self, path: Path) -> None:
        self.pages = 0
        self._path = path
        self._page = LabelPage((1, 1), np.uint32)
        self._tiff = tifffile.TiffWriter(path, ome=False)

    def write_positions(self, positions: Positions) -> None:
        seen = [cell for cell in positions.cells if cell.state != "lost"]
        outlines = list(map(_outline, seen))
        self.write(positions.frame, positions.shape, [cell.cell for cell in seen], outlines)

    def write(self, frame: int, shape: Shape, ids: ArrayLike, outlines: Sequence[Outline]) -> None:
        """Write a frame's page, after an empty one for each frame that was passed over."""
        if not 0 <= frame - self.pages <= MOST_EMPTY_PAGES:
            raise ValueError(
                f"masks have a page for each frame, so frame {frame:,} cannot be written "
                f"after {self.pages:,} pages"
            )
        if self._page.shape != tuple(shape):
            self._page = LabelPage(tuple(shape), np.uint32)
        for _ in range(self.pages, frame):
            self._write_page()
        owners, starts, stops = outline_runs(outlines, shape)
        self._page.paint(np.asarray(ids)[owners], starts, stops)
        self._write_page()
        self.pages = frame + 1

    def close(self) -> None:
        self._tiff.close()

    def _write_page(self) -> None:
        if not self._tiff.tiff.is_bigtiff and self._tiff.filehandle.tell() > CLASSIC_BYTES:
            self._become_bigtiff()
        self._page.write(self._tiff)

    def _become_bigtiff(self) -> None:
        self.close()
        classic = self._path.rename(self._path.with_suffix(".classic"))
        self._tiff = tifffile.TiffWriter(self._path, bigtiff=True, ome=False)
        with tifffile.TiffFile(classic) as tiff:
            for page in (each.aspage() for each in tiff.pages):
                segments = tiff.filehandle.read_segments(page.dataoffsets, page.databytecounts)
                strips = [strip for strip, _ in segments]
                _append(self._tiff, strips, page.shape, np.uint32, page.rowsperstrip)
        classic.unlink()


def _outline(cell: Cell) -> Outline:
    return cell.outline or box_ellipse(cell.x, cell.y, cell.width, cell.height)


def _deflate(labels: np.ndarray) -> bytes:
    """On long runs of one value, zlib-ng is six times as fast as tifffile's own choice."""
    return bytes(imagecodecs.zlibng_encode(labels, level=2))  # type: ignore[arg-type]


def _append(
    tiff: tifffile.TiffWriter, strips: list, shape: Shape, dtype: DTypeLike, rows: int
) -> None:
    tiff.write(
        iter(strips),
        shape=shape,
        dtype=dtype,
        photometric="minisblack",
        compression="zlib",
        rowsperstrip=rows,
        metadata=None,
    )
