"""Cells' outlines as a TIFF of label images: page n is frame n, and its pixels are cell ids."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path

import imagecodecs
import numpy as np
import tifffile

from cytoloop.formats.atomic import replacing
from cytoloop_client.messages import Cell, Positions
from cytoloop_client.outlines import Outline, covered_pixels

MOST_EMPTY_PAGES = 100_000  # between two frames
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


class MaskWriter:
    """Pages are 32-bit, so that no id wraps, and each is one deflated strip."""

    def __init__(self, path: Path) -> None:
        self.pages = 0
        self._path = path
        self._page = np.zeros((0, 0), np.uint32)  # reused: new memory costs more than drawing does
        self._tiff = tifffile.TiffWriter(path, ome=False)

    def write_positions(self, positions: Positions) -> None:
        seen = [cell for cell in positions.cells if cell.state != "lost"]
        outlines = list(map(_outline, seen))
        self.write(positions.frame, positions.shape, [cell.cell for cell in seen], outlines)

    def write(
        self, frame: int, shape: Shape, ids: Iterable[int], outlines: Sequence[Outline]
    ) -> None:
        """Write a frame's page, after an empty one for each frame that was passed over."""
        if not 0 <= frame - self.pages <= MOST_EMPTY_PAGES:
            raise ValueError(
                f"masks have a page for each frame, so frame {frame:,} cannot be written "
                f"after {self.pages:,} pages"
            )
        shape = tuple(shape)
        for _ in range(self.pages, frame):
            self._append(_empty_strip(shape), shape)
        strip = self._drawn(shape, ids, outlines) if len(outlines) else _empty_strip(shape)
        self._append(strip, shape)
        self.pages = frame + 1

    def close(self) -> None:
        self._tiff.close()

    def _drawn(self, shape: Shape, ids: Iterable[int], outlines: Sequence[Outline]) -> bytes:
        if self._page.shape != shape:
            self._page = np.zeros(shape, np.uint32)
        owners, pixels = covered_pixels(outlines, shape)
        self._page.put(pixels, np.fromiter(ids, np.uint32)[owners])
        strip = _strip(self._page)
        self._page.put(pixels, 0)
        return strip

    def _append(self, strip: bytes, shape: Shape) -> None:
        if not self._tiff.tiff.is_bigtiff and self._tiff.filehandle.tell() > CLASSIC_BYTES:
            self._become_bigtiff()
        self._tiff.write(
            iter([strip]),
            shape=shape,
            dtype=np.uint32,
            photometric="minisblack",
            compression="zlib",
            rowsperstrip=shape[0],
            metadata=None,
        )

    def _become_bigtiff(self) -> None:
        self.close()
        classic = self._path.rename(self._path.with_suffix(".classic"))
        self._tiff = tifffile.TiffWriter(self._path, bigtiff=True, ome=False)
        with tifffile.TiffFile(classic) as tiff:
            for page in tiff.pages:
                tiff.filehandle.seek(page.dataoffsets[0])
                self._append(tiff.filehandle.read(page.databytecounts[0]), page.shape)
        classic.unlink()


def _outline(cell: Cell) -> Outline:
    return cell.outline or box_ellipse(cell.x, cell.y, cell.width, cell.height)


def _strip(labels: np.ndarray) -> bytes:
    return bytes(imagecodecs.zlibng_encode(labels, level=2))  # type: ignore[arg-type]


@lru_cache(maxsize=4)
def _empty_strip(shape: Shape) -> bytes:
    return _strip(np.zeros(shape, np.uint32))
