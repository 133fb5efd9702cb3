"""How well a simulated movie was tracked."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from cytoloop.fitting.movies import Movie
from cytoloop.tracking.neighbours import best_pairs
from cytoloop_client.messages import Cell
from cytoloop_models.masks import measure_regions

MARKED = 10_000  # a marked cell's id is that of its true one, plus this

_DIVISION_SLACK = 2  # frames
_BORDER = 8  # pixels; a cell whose centre lies within this of the edge counts for nothing


def count(movie: Movie, published: Sequence[Sequence[Cell]]) -> Counter[str]:
    """For each measure, its hits and how many were reported and true. Counts of movies add up."""
    counts: Counter[str] = Counter()
    overlaps: Counter[tuple[int, int]] = Counter()
    before: dict[int, int] = {}
    true_before: set[int] = set()
    births: dict[int, tuple[int, int, int]] = {}  # by id: the frame, the parent and the true cell
    true_births: dict[int, int] = {}
    for number, (frame, cells) in enumerate(zip(movie.frames, published, strict=True)):
        seen = [cell for cell in cells if cell.state != "lost"]
        found, inner = _match(frame.labels, seen)
        true = inner - frame.dead
        now = {
            cell.cell: found.get(cell.cell, 0)
            for cell in seen
            if found.get(cell.cell) in true
            or (cell.cell not in found and _is_inner(cell.x, cell.y, frame.labels))
        }
        _add(counts, "detection", sum(map(bool, now.values())), len(now), len(true))
        linked = now.keys() & before.keys()
        _add(
            counts,
            "link",
            sum(now[c] == before[c] > 0 for c in linked),
            len(linked),
            len(true & true_before),
        )
        overlaps.update(pair for pair in now.items() if pair[1])
        for cell in seen:
            births.setdefault(cell.cell, (number, cell.parent, found.get(cell.cell, 0)))
        for each in true:
            true_births.setdefault(each, number)
        before, true_before = now, true
    ids, cells_ = np.reshape(list(overlaps), (-1, 2)).T
    shared = np.array(list(overlaps.values()))
    hits = int(shared[best_pairs(ids, cells_, shared)].sum())
    _add(counts, "identity", hits, counts["detection reported"], counts["detection true"])
    _count_divisions(counts, movie, births, true_births)
    return counts


def count_following(movie: Movie, published: Sequence[Sequence[Cell]]) -> Counter[str]:
    """Rows of marked cells that are on their own cell, and that are `tracking`."""
    counts: Counter[str] = Counter()
    marked = {cell.cell for cells in published for cell in cells if cell.cell > MARKED}
    mothers = set(movie.parents.values())
    start = next((number for number, cells in enumerate(published) if cells), 0) + 1
    for frame, cells in zip(movie.frames[start:], published[start:], strict=True):
        found, inner = _match(frame.labels, [cell for cell in cells if cell.state != "lost"])
        rows = {cell.cell: cell for cell in cells}
        for cell in marked:
            true, sure = cell - MARKED, cell in rows and rows[cell].state == "tracking"
            if true in inner - frame.dead:
                right = found.get(cell) == true
                counts.update(
                    {"rows": 1, "right": right, "sure": sure, "sure and right": sure and right}
                )
            elif true not in mothers and true not in frame.labels:
                counts["sure"] += sure
    return counts


def summary(counts: Counter[str]) -> dict[str, float]:
    """F1 of each whole-field measure, and the shares for marked cells."""
    figures = {
        name: 2 * counts[f"{name} hits"] / total
        for name in ("detection", "link", "identity", "division")
        if (total := counts[f"{name} reported"] + counts[f"{name} true"])
    }
    if counts["rows"]:
        figures["on target"] = counts["right"] / counts["rows"]
        figures["sure is right"] = counts["sure and right"] / max(counts["sure"], 1)
        figures["right is sure"] = counts["sure and right"] / max(counts["right"], 1)
    return figures


def _add(counts: Counter[str], name: str, hits: int, reported: int, true: int) -> None:
    counts.update({f"{name} hits": hits, f"{name} reported": reported, f"{name} true": true})


def _is_inner(x: float, y: float, image: np.ndarray) -> bool:
    return min(x, y, image.shape[1] - 1 - x, image.shape[0] - 1 - y) > _BORDER


def _match(labels: np.ndarray, cells: Sequence[Cell]) -> tuple[dict[int, int], set[int]]:
    """The true cell in whose box each one's centre lies, one to one; and the inner true cells."""
    if not labels.any():
        return {}, set()
    ids, centres, sizes, _ = measure_regions(labels)
    off = np.reshape([(cell.x, cell.y) for cell in cells], (-1, 1, 2)) - centres
    first, second = (np.abs(off) <= sizes / 2).all(2).nonzero()
    chosen = best_pairs(first, second, -np.linalg.norm(off[first, second], axis=1))
    found = {cells[i].cell: int(ids[j]) for i, j in zip(first[chosen], second[chosen], strict=True)}
    return found, {
        int(n) for n, (x, y) in zip(ids, centres, strict=True) if _is_inner(x, y, labels)
    }


def _count_divisions(
    counts: Counter[str],
    movie: Movie,
    births: dict[int, tuple[int, int, int]],
    true_births: dict[int, int],
) -> None:
    """A true division counts if its mother and both daughters were seen away from the border."""
    reported: dict[int, list[tuple[int, int]]] = {}
    for frame, parent, cell in births.values():
        reported.setdefault(parent, []).append((frame, cell))
    reported.pop(0, None)
    daughters = Counter(movie.parents[cell] for cell in true_births)
    true = {mother for mother, seen in daughters.items() if seen == 2 and mother in true_births}
    hits, false = set(), 0
    for (frame, one), (_, other) in (pair for pair in reported.values() if len(pair) == 2):
        mother = movie.parents.get(one, 0)
        if one == other or not mother or mother != movie.parents.get(other):
            false += 1
        elif mother in true:
            # A bud is too small to see at first, so it may be reported at any time.
            timely = (
                abs(frame - max(true_births[one], true_births[other])) <= _DIVISION_SLACK
                or movie.budding
            )
            hits |= {mother} if timely else set()
            false += not timely
    _add(counts, "division", len(hits), len(hits) + false, len(true))
