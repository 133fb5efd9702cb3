"""From a user's boxes, or from published cells, to detections that tracks can begin with."""

from collections.abc import Sequence

import numpy as np

from cytoloop.tracking.detect.detections import Detections, View
from cytoloop.tracking.method import Box
from cytoloop.tracking.neighbours import best_pairs, near_pairs
from cytoloop_client.messages import Cell

_SLACK = 0.5  # how far a cell's centre may lie from its box's, over the box's size
_SMALLER, _LARGER = 0.35, 1.35  # than the box, in size, for a detection to be the marked cell
_CENTRED = 0.15  # this near the box's centre, a larger detection is the marked cell even so


def from_boxes(boxes: Sequence[Box]) -> Detections:
    table = np.array(boxes)
    return Detections.ellipses(table[:, 0] + 1j * table[:, 1], table[:, 2:], np.zeros(len(table)))


def from_cells(cells: Sequence[Cell]) -> Detections:
    centres = np.array([complex(cell.x, cell.y) for cell in cells])
    axes = np.array([(c.major_axis or c.width, c.minor_axis or c.height) for c in cells])
    found = Detections.ellipses(centres, axes, np.radians([c.orientation or 0 for c in cells]))
    found.mitosis[:] = [cell.mitosis or 0 for cell in cells]
    return found


def pair_with(marked: Detections, others: Detections) -> tuple[np.ndarray, np.ndarray]:
    """Which of the others is each marked cell.

    A box to one side of something larger is taken at its word: the user sees two cells there.
    """
    rows, picks = near_pairs(
        marked.centre, others.centre, _SLACK * np.maximum(marked.size, 2 * marked.radius)
    )
    off = np.abs(marked.centre[rows] - others.centre[picks]) / marked.size[rows]
    ratio = others.size[picks] / marked.size[rows]
    (whole,) = ((ratio > _SMALLER) & ((ratio < _LARGER) | (off < _CENTRED))).nonzero()
    fit = -off - 0.3 * np.abs(np.log(ratio))
    chosen = whole[best_pairs(rows[whole], picks[whole], fit[whole])]
    return rows[chosen], picks[chosen]


def in_view(
    marked: Detections, view: View, taken: np.ndarray
) -> tuple[Detections, np.ndarray, np.ndarray]:
    """The marked cells as the view shows them; which are things that the trunk does not see;
    and a mask of the view's other detections. Those that are `taken` belong to other cells.
    """
    others = np.ones(len(view.detections), bool)
    others[taken] = False
    (free,) = others.nonzero()
    rows, picks = pair_with(marked, view.detections.take(free))
    picks = free[picks]
    marked.point[:] = view.maps.grid.points(marked.centre[:, None])[:, 0]
    marked.sample[:] = view.maps.samples(marked.point)
    blind = _has_structure(view.maps.pictures(marked.point))
    marked.put(rows, view.detections.take(picks))
    others[picks] = blind[rows] = False
    return marked, blind, others


def _has_structure(pictures: np.ndarray) -> np.ndarray:
    """Which show more than noise, in which pixels two apart differ as much as any."""
    steps = pictures[:, 2:, 2:].astype(np.float32) - pictures[:, :-2, :-2]
    return steps.var((1, 2)) < 1.7 * pictures.var((1, 2))
