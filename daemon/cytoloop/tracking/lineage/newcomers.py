"""Which new tracks are cells, and which are daughters."""

from typing import NamedTuple

import numpy as np

from cytoloop.tracking import parameters
from cytoloop.tracking.lineage.lives import TRAIL, Lives
from cytoloop.tracking.link.linker import Links
from cytoloop.tracking.neighbours import near_pairs

_FAR = 3.0  # sizes


class Newcomers(NamedTuple):
    """Tracks on trial, and for each pair of one with a track nearby, how the two lie."""

    rows: np.ndarray
    first: np.ndarray  # the pair's index into `rows`
    other: np.ndarray  # the row of the track nearby
    gap: np.ndarray  # between their bodies, in the newcomer's sizes
    missing: np.ndarray  # for each newcomer, the distance to a cell that has no detection, in sizes

    @classmethod
    def among(cls, links: Links, lives: Lives, rows: np.ndarray) -> "Newcomers":
        cells = links.cells
        sizes = cells.size[rows]
        reach = (
            parameters.SISTER_REACH * np.maximum(sizes, np.median(cells.size)) + cells.radius[rows]
        )
        first, other = near_pairs(cells.centre[rows], cells.centre, reach)
        first, other = first[apart := rows[first] != other], other[apart]
        offset = cells.centre[other] - cells.centre[rows[first]]
        # Along the line between two centres, each body reaches as far as its farthest point.
        toward = (offset / (np.abs(offset) + 1e-6)).conj()[:, None]
        own, theirs = (cells.body[rows[first]] * toward).real, (cells.body[other] * toward).real
        gap = (np.abs(offset) - own.max(1) + theirs.min(1)) / sizes[first]
        missing = np.full(len(rows), _FAR, np.float32)
        absent = (links.history.undetected[other] > 0) & (links.history.detections[other] > 2)
        np.minimum.at(missing, first[absent], (np.abs(offset) / sizes[first])[absent])
        return cls(rows, first, other, gap, missing)


def arrival_features(
    links: Links, lives: Lives, newcomers: Newcomers, first_look: bool
) -> dict[str, np.ndarray]:
    rows, every = newcomers.rows, links.cells
    cells, history = every.take(rows), links.history.take(rows)
    weights = every.score**2
    typical = np.log(every.size) @ weights / weights.sum()
    beside = links.history.unseen[newcomers.other] == 0
    nearest = np.full(len(rows), _FAR, np.float32)
    np.minimum.at(nearest, newcomers.first[beside], newcomers.gap[beside])
    return {
        "score": cells.score,
        "usual score": history.score,
        "score of others": np.full(len(rows), every.score @ weights / weights.sum()),
        "cover": cells.cover,
        "detections": np.log(np.minimum(history.detections, 12)),
        "missed": np.log1p(np.maximum(history.age + 1 - history.detections, 0)),
        "dead": lives.deadness[rows],
        "mitosis": lives.seeming[rows],
        "size": np.log(cells.size) - typical,
        "fullness": np.log(cells.size / cells.width),
        "stretch": np.abs(cells.stretch),
        "cut": cells.cut,
        "entered": history.entered,
        "gap": nearest,
        "attachment": cells.attachment,
        "missing": newcomers.missing,
        "first look": np.full(len(rows), first_look),
    }


def division_features(
    links: Links, lives: Lives, newcomers: Newcomers, pairs: np.ndarray, doubling: float
) -> dict[str, np.ndarray]:
    """Of each pair's older track as a mother, which has gone on with one of her daughters."""
    first, mothers = newcomers.first[pairs], newcomers.other[pairs]
    sisters = newcomers.rows[first]
    one, other = links.cells.take(mothers), links.cells.take(sisters)
    before = mothers, frames_back(links, sisters)
    origin, size, stretch = lives.centres[before], lives.sizes[before], lives.stretches[before]
    earlier = lives.sizes[mothers, np.minimum(before[1] + 2, TRAIL - 1)]
    middle = (one.centre * one.size**2 + other.centre * other.size**2) / (
        one.size**2 + other.size**2
    )
    axis = other.centre - one.centre
    facing = (axis / (np.abs(axis) + 1e-6)).conj() ** 2
    from_body = np.abs(origin[:, None] + lives.bodies[before] - other.centre[:, None]).min(1)
    birth_size, last_size = lives.birth_size[mothers], size
    size = np.maximum(size, 0.85 * lives.grown_size[mothers])  # a metaphase plate is far smaller
    return {
        "shrinkage": np.log(one.size / size),
        "sister size": np.log(other.size / size),
        "joint size": np.log(np.hypot(one.size, other.size) / size),
        "unevenness": np.abs(np.log(one.size / other.size)),
        "swelling": np.log(last_size / earlier),
        "over grown size": np.log(last_size / lives.grown_size[mothers]),
        "mother size": np.log(size / np.median(links.cells.size[links.history.detections > 2])),
        "off centre": np.log(np.abs(middle - origin) / size + 0.05),
        "sprung": np.abs(one.centre - origin) / size,
        "apart": np.abs(axis) / size,
        "gap": newcomers.gap[pairs],
        "attachment": np.minimum(one.attachment, other.attachment),
        "from body": from_body / size,
        "stretch before": np.abs(stretch),
        "along mother": (stretch * facing).real,
        "along daughter": (one.stretch * facing).real,
        "along sister": (other.stretch * facing).real,
        "shape difference": np.abs(one.stretch - other.stretch),
        "brightness difference": np.log(np.abs(one.brightness - other.brightness) + 0.05),
        "likeness": np.vecdot(one.sample, other.sample),
        "rounded": lives.rounded[mothers],
        "mitosis": one.mitosis,
        "sister mitosis": other.mitosis,
        "score": one.score,
        "sister score": links.history.score[sisters],
        "sister dead": lives.deadness[sisters],
        "sister detections": links.history.detections[sisters],
        "entered": links.history.entered[sisters],
        "missing": newcomers.missing[first],
        "mother detections": np.log(np.minimum(links.history.detections[mothers], 12)),
        "cycle": np.where(birth_size > 0, np.minimum(lives.age[mothers] / doubling, 1), 1),
        "growth": np.log(size / np.where(birth_size > 0, birth_size, size / 1.3)),
    }


def frames_back(links: Links, sisters: np.ndarray) -> np.ndarray:
    """Where in a trail the frame before each one's first lies."""
    history = links.history
    return np.minimum(
        np.maximum(history.age[sisters] + 1, history.detections[sisters]), TRAIL - 1
    ).astype(int)
