"""What is known of each cell from one frame alone."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cytoloop.tracking.detect.fragments import UNATTACHED
from cytoloop.tracking.detect.maps import CENTRED, LOGIT, PROBABILITY, Maps
from cytoloop.tracking.detect.regions import Regions
from cytoloop.tracking.method import Scene
from cytoloop.tracking.parameters import BODY_POINTS
from cytoloop.tracking.table import Column, Table
from cytoloop_models import head, layout

_QUANTILES = (np.arange(BODY_POINTS) + 0.5) / BODY_POINTS
_DISC = np.sqrt(_QUANTILES) * np.exp(2.399963j * np.arange(BODY_POINTS))  # a sunflower's seeds
_FILLED = (2 * PROBABILITY - 0.5).clip(0.1, 1)  # the share of a grid point within the outline
_ODDS = np.exp(LOGIT)


class Detections(Table):
    """Places are x + iy, and all lengths are in the frame's pixels."""

    region = Column(np.int32)  # its label in the frame's `Regions`, or 0 if it has none
    point = Column(np.int32)  # the grid point of its sample
    centre = Column(np.complex64)
    body = Column(np.complex64, BODY_POINTS)  # spread evenly over it, from its centre
    size = Column()  # the diameter of a disc of its area
    radius = Column()  # the root mean square of its points' distances from its centre
    stretch = Column(np.complex64)  # the mean of their squares over radius²: 0 if round
    width = Column()  # as the trunk sees it: see `layout`
    score = Column()  # the trunk's probability that a cell has its centre here
    cover = Column()  # the mean share of its grid points that is filled
    mitosis = Column()
    dead = Column()
    brightness = Column()  # asinh of its mean over the frame's, in units of the frame's contrast
    cut = Column(bool)  # by the edge of the frame or of a window
    group = Column(np.int32)  # detections that are likelier one cell than not share one; or 0
    attachment = Column()  # the log odds that it is one cell with a neighbour
    sample = Column(np.float32, head.SAMPLE)

    @classmethod
    def ellipses(cls, centres: np.ndarray, axes: np.ndarray, angles: np.ndarray) -> "Detections":
        """Cells known by their shape alone. `axes` are whole lengths, (cells, 2)."""
        along, across = np.maximum(axes.T, 1) / 2
        turn, cells = np.exp(1j * angles), cls(len(centres))
        cells.centre[:], cells.size[:] = centres, 2 * np.sqrt(along * across)
        cells.body[:] = np.outer(along * turn, _DISC.real) + np.outer(
            1j * across * turn, _DISC.imag
        )
        cells.radius[:] = np.hypot(along, across) / 2
        cells.stretch[:] = (along**2 - across**2) / (along**2 + across**2) * turn**2
        cells.width[:] = 1.7 * np.minimum(along, across)
        cells.score[:] = cells.cover[:] = 0.9
        return cells

    def magnify(self, zoom: float) -> None:
        for lengths in (self.body, self.size, self.radius, self.width):
            lengths *= zoom


class View(NamedTuple):
    """All that the detect stage makes of a frame. Detection n is region n + 1."""

    scene: Scene
    maps: Maps
    regions: Regions
    detections: Detections

    def under(self, places: np.ndarray) -> np.ndarray:
        """The detection at each of (groups, count) places, or -1."""
        return self.regions.labels.take(self.regions.grid.points(places)) - 1


def describe(scene: Scene, maps: Maps, regions: Regions, first: int = 0) -> Detections:
    """A detection for each region, whose labels begin after `first`."""
    grid, points, starts = regions.grid, regions.points, regions.starts[:-1]
    counts, cells = regions.starts[1:] - starts, Detections(len(starts))
    if not len(cells):
        return cells
    cells.region[:] = np.arange(first + 1, first + len(cells) + 1)
    cells.attachment[:] = UNATTACHED
    if regions.merges and not first:
        cells.group[:], cells.attachment[:] = regions.merges.groups + 1, regions.merges.attachments
    places = grid.places(points)
    cover = (
        np.ones(len(points), "f4")
        if regions.cover is None
        else _FILLED.take(regions.cover.take(points))
    )
    area = np.add.reduceat(cover, starts)
    corners = places.take(starts)
    places -= corners.repeat(counts)  # small numbers, which float32 can square and sum
    weighted = cover * places
    middle = np.add.reduceat(weighted, starts) / area
    spread = np.add.reduceat((weighted * places.conj()).real, starts) / area - np.abs(middle) ** 2
    spread += grid.step**2 / 6
    cells.centre[:], cells.radius[:] = corners + middle, np.sqrt(spread)
    cells.stretch[:] = (np.add.reduceat(weighted * places, starts) / area - middle**2) / spread
    cells.size[:], cells.cover[:] = (
        np.sqrt(area) * (grid.step * 2 / math.sqrt(math.pi)),
        area / counts,
    )
    body = places.take(starts[:, None] + (counts[:, None] * _QUANTILES).astype(np.intp))
    cells.body[:] = body - middle[:, None]
    body += corners[:, None]

    if regions.cover is None:
        nearest = np.abs(cells.body).argmin(1)[:, None]
        on_centre = regions.labels.take(grid.points(cells.centre[:, None])) == cells.region[:, None]
        anchors = np.where(on_centre, cells.centre[:, None], np.take_along_axis(body, nearest, 1))
        cells.point[:], cells.score[:] = maps.grid.points(anchors)[:, 0], 1
    else:
        heat = PROBABILITY.take(maps.values[:, layout.HEAT][points])
        cells.score[:] = np.maximum.reduceat(heat, starts)
        heat *= heat
        hottest = np.add.reduceat(heat * places, starts) / np.add.reduceat(heat, starts)
        cells.point[:] = points.take(_nearest(places, hottest, starts, counts))
    _read_maps(cells, maps)
    _read_frame(cells, scene, maps, body)
    return cells


def _nearest(
    places: np.ndarray, aims: np.ndarray, starts: np.ndarray, counts: np.ndarray
) -> np.ndarray:
    """The index of each region's point that is nearest its aim. A curved cell's may lie outside."""
    distance = np.abs(places - aims.repeat(counts))
    (best,) = (distance == np.minimum.reduceat(distance, starts).repeat(counts)).nonzero()
    return best.take(best.searchsorted(starts))


def _read_maps(cells: Detections, maps: Maps) -> None:
    values = maps.values.take(cells.point, 0).T
    odds = _ODDS.take(values[layout.CLASSES])
    odds /= np.add.reduce(odds)
    cells.mitosis[:], cells.dead[:] = odds[layout.DIVIDING], odds[layout.NO_CELL]
    log_width = CENTRED.take(values[layout.WIDTH]) * layout.OUTPUT_STEPS[layout.WIDTH]
    cells.width[:] = np.exp(log_width) * (layout.WORKING_WIDTH / maps.scale)
    cells.sample[:] = maps.samples(cells.point)


def _read_frame(cells: Detections, scene: Scene, maps: Maps, body: np.ndarray) -> None:
    height, width = scene.image.shape
    x = np.minimum(np.maximum(body.real + 0.5, 0), width - 1).astype(np.intp)
    y = np.minimum(np.maximum(body.imag + 0.5, 0), height - 1).astype(np.intp)
    mean = np.add.reduce(scene.image[y, x], 1, float) / BODY_POINTS
    cells.brightness[:] = np.arcsinh((mean - scene.level) / scene.contrast)
    inset = np.minimum.reduce(
        np.minimum(np.minimum(x, width - 1 - x), np.minimum(y, height - 1 - y)), 1
    )
    clear = maps.grid.depth(cells.centre) - 1.2 * cells.radius - maps.grid.step
    cells.cut[:] = np.minimum(inset, clear) < 0.15 * cells.width


def split(
    view: View, hosts: Sequence[int], bodies: Sequence[np.ndarray]
) -> tuple[View, np.ndarray]:
    """Share out detections among the cells whose points should lie at `bodies`, (cells, count).

    Returns a view with the parts added, and each cell's part in order: -1 if it got none.
    """
    regions, count = view.regions, len(view.detections)
    points, owners, first = [], [], 0
    for host, body in zip(hosts, bodies, strict=True):
        points.append(regions.own_points(host))
        distance = np.abs(regions.grid.places(points[-1])[:, None, None] - body)
        owners.append(first + np.minimum.reduce(distance, 2).argmin(1))
        first += len(body)
    shared, owner = np.concatenate(points), np.concatenate(owners)
    counts = np.bincount(owner, minlength=first)
    parts = np.where(counts, count + (counts > 0).cumsum() - 1, -1)
    labels, starts = regions.labels.copy(), np.concatenate(([0], counts[counts > 0].cumsum()))
    labels[shared] = parts[owner] + 1
    added = regions._replace(
        labels=labels, points=shared[owner.argsort(kind="stable")], starts=starts
    )
    detections = Detections(view.detections.rows)
    detections.append(describe(view.scene, view.maps, added, count))
    regions = added._replace(
        points=np.concatenate((regions.points, added.points)),
        starts=np.concatenate((regions.starts, len(regions.points) + starts[1:])),
    )
    return view._replace(regions=regions, detections=detections), parts
