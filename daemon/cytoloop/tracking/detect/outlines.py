"""Cells' outlines as polygons, and the shapes that those have."""

from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from cytoloop.tracking import parameters
from cytoloop.tracking.detect.detections import Detections
from cytoloop.tracking.detect.maps import PROBABILITY
from cytoloop.tracking.detect.regions import Regions
from cytoloop.tracking.parameters import MANY_CORNERS, OUTLINE_TOLERANCE
from cytoloop_models.layout import STRIDE

_COMPASS = np.rint(np.exp(1j * np.pi / 4 * np.arange(8)))  # the steps to a point's neighbours
_CIRCLE = np.exp(1j * np.pi / 8 * np.arange(16))
_SMALL = 7  # a region with fewer points on its border is given as an ellipse


class Shapes(NamedTuple):
    """A row for each polygon, in pixels."""

    centre: np.ndarray  # x + iy
    extent: np.ndarray  # the width and height of its box, (polygons, 2)
    area: np.ndarray
    axes: np.ndarray  # of the ellipse with its second moments, the longer first
    orientation: np.ndarray  # of the longer axis, in degrees


class Outlines(NamedTuple):
    corners: np.ndarray  # x + iy, of one polygon after another
    starts: np.ndarray  # where each polygon begins, and where the last one ends

    @classmethod
    def of(cls, polygons: list[np.ndarray]) -> "Outlines":
        return cls(np.concatenate(polygons), np.cumsum([0, *map(len, polygons)]))

    def polygons(self) -> list[np.ndarray]:
        bounds = self.starts.tolist()
        return [self.corners[start:stop] for start, stop in pairwise(bounds)]

    def beside(self) -> tuple[np.ndarray, np.ndarray]:
        """The index of the corner before each, and of the one after."""
        after = np.arange(1, len(self.corners) + 1)
        before, first, last = after - 2, self.starts[:-1], self.starts[1:] - 1
        before[first], after[last] = last, first
        return before, after

    def areas(self) -> np.ndarray:
        """Negative for a polygon that runs anticlockwise on the screen."""
        cross = (self.corners.conj() * self.corners.take(self.beside()[1])).imag
        return np.add.reduceat(cross, self.starts[:-1]) / 2

    def shapes(self) -> Shapes:
        """By the shoelace formulas."""
        starts, counts = self.starts[:-1], self.starts[1:] - self.starts[:-1]
        origins = self.corners.take(starts)
        z = self.corners - origins.repeat(counts)
        w = z.take(self.beside()[1])
        zw, cross = z * w.conj(), (z.conj() * w).imag
        terms = z + w, z * (z + w) + w * w, z * z.conj() + w * w.conj() + zw
        signed = np.add.reduceat(cross, starts) / 2 + 1e-9
        middle, square, power = np.add.reduceat(np.array(terms) * cross, starts, 1) / (12 * signed)
        middle *= 2
        excess, total = square - middle**2, power.real - np.abs(middle) ** 2
        axes = np.sqrt(8 * np.maximum(total[:, None] + np.abs(excess)[:, None] * (1, -1), 0))
        xy = z.view(float).reshape(-1, 2)
        extent = np.maximum.reduceat(xy, starts) - np.minimum.reduceat(xy, starts)
        return Shapes(origins + middle, extent, np.abs(signed), axes, np.angle(excess, True) / 2)


def trace(regions: Regions | None, cells: Detections, shape: tuple[int, ...]) -> Outlines:
    """Each cell's outline, within a frame of this shape. One with no region gets an ellipse."""
    borders = _borders(regions, cells.region) if regions else {}
    polygons = {}
    if regions and borders:
        outlines = _simplified(_refined(regions, Outlines.of(list(borders.values()))), regions)
        xy = outlines.corners.view(float).reshape(-1, 2)
        np.minimum(np.maximum(xy, -0.5), (shape[1] - 0.5, shape[0] - 0.5), out=xy)
        if len(borders) == len(cells):
            return outlines
        polygons = dict(zip(borders, outlines.polygons(), strict=True))
    labels = enumerate(cells.region.tolist())
    return Outlines.of(
        [polygons[n] if n in polygons else _ellipse(cells, row) for row, n in labels]
    )


def _borders(regions: Regions, labels: np.ndarray) -> dict[int, np.ndarray]:
    """By label, the columns and rows of the border points of each region's largest part."""
    if not len(labels := labels[labels > 0]):
        return {}
    image, starts = regions.labels.reshape(regions.grid.shape), regions.starts[:-1]
    rows, columns = np.divmod(regions.points, image.shape[1])
    lefts, rights = (end.reduceat(columns, starts) for end in (np.minimum, np.maximum))
    boxes = np.array((rows.take(starts), rows.take(regions.starts[1:] - 1) + 1, lefts, rights + 1))
    borders = {}
    for label, (top, bottom, left, right) in zip(
        labels.tolist(), boxes.T[labels - 1].tolist(), strict=True
    ):
        mask = (image[top:bottom, left:right] == label).view(np.uint8)
        found = cv2.findContours(
            mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE, offset=(left, top)
        )[0]
        if found and len(border := found[0] if len(found) == 1 else max(found, key=len)) >= _SMALL:
            borders[label] = border
    return borders


def _refined(regions: Regions, borders: Outlines) -> Outlines:
    """Move each border point outwards to where the foreground's probability is one half."""
    x, y = borders.corners.reshape(-1, 2).T
    z, columns = x + 1j * y, regions.grid.shape[1]
    before, after = borders.beside()
    # Borders run anticlockwise on the screen. At a tip, the points before and after are one.
    normal = 1j * (z.take(after) - z.take(before)) + 0.01 * (z - z.take(before))
    step = _COMPASS.take(np.rint(np.angle(normal) * (4 / np.pi)).astype(np.intp), mode="wrap")
    inner = y * columns + x
    share = np.full(len(z), 0.5)
    if regions.cover is not None:
        outer = inner + (step.imag * columns + step.real).astype(np.intp)
        high, low = PROBABILITY.take(regions.cover.take((inner, outer)))
        crossing = np.minimum(np.maximum((high - 0.5) / np.maximum(high - low, 0.05), -0.3), 1)
        inset = parameters.OUTLINE_INSET / (STRIDE * np.abs(step))
        share = np.where(regions.labels.take(outer), share, crossing - inset)
    return Outlines(regions.grid.places(inner) + share * step * regions.grid.step, borders.starts)


def _simplified(outlines: Outlines, regions: Regions) -> Outlines:
    """Without the corners that say least, and grown to make up the area that those held.

    The trunk's outlines are smooth, so every other corner will do.
    """
    corners, starts = outlines
    counts, kept = starts[1:] - starts[:-1], np.ones(len(corners), bool)
    if regions.cover is not None:
        kept[1::2] = (counts < 2 * _SMALL).repeat(counts)[1::2]
    for index in (np.add.reduceat(kept, starts[:-1], dtype=int) > MANY_CORNERS).nonzero()[0]:
        span = slice(starts[index], starts[index + 1])
        own = corners[span].astype(np.complex64)
        few = cv2.approxPolyDP(
            own.view(np.float32).reshape(-1, 2), OUTLINE_TOLERANCE * regions.grid.step, True
        )
        if len(few) >= _SMALL:
            kept[span] = (own[:, None] == few.view(np.complex64).ravel()).any(1)
    fewer = Outlines(corners[kept], np.concatenate(([0], kept.cumsum()))[starts])
    before, after = fewer.beside()
    chord = fewer.corners.take(after) - fewer.corners.take(before)
    length = np.abs(chord) + 1e-9
    growth = 2 * (fewer.areas() - outlines.areas()) / np.add.reduceat(length, fewer.starts[:-1])
    fewer.corners[:] += 1j * chord / length * growth.repeat(fewer.starts[1:] - fewer.starts[:-1])
    return fewer


def _ellipse(cells: Detections, row: int) -> np.ndarray:
    """With the cell's area and second moments."""
    stretch = complex(cells.stretch[row])
    ratio = ((1 + abs(stretch)) / (1.001 - min(abs(stretch), 1))) ** 0.25
    shape = _CIRCLE.real * ratio + 1j * _CIRCLE.imag / ratio
    turn = np.exp(0.5j * np.angle(stretch))
    return complex(cells.centre[row]) + 0.5066 * float(cells.size[row]) * turn * shape
