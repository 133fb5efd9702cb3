"""Each cell's signal in each channel: within its outline, in a ring around it, and nearby.

All cells are measured together, and only their own pixels are read. Points are complex, x + iy.
A cell's width is 4 area / perimeter: a disc's diameter, or about twice a rod's thickness.
"""

import math
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from cytoloop.tracking.planes import was_taken
from cytoloop_client.messages import Cell
from cytoloop_client.outlines import Outline, covered_runs, ranges

BLUR = 2.0  # pixels left out on each side of the outline, at least
BLUR_SHARE = 0.08  # of the width, if that is more
MOST_INSET = 0.2  # of the width, so that a thin cell keeps its middle
RING_DEPTH = 1.5  # in units of the blur
LARGEST = 128  # pixels of width; if the median cell is wider, every nth row and column is read

# The background is sampled from 0.6 to 2.5 diameters away, as evenly as a sunflower's seeds.
_SEEDS = np.arange(64)
_NEAR = 0.6 * np.exp(2.399963j * _SEEDS)
_FURTHER = _NEAR * (np.sqrt(np.linspace(1, (2.5 / 0.6) ** 2, len(_SEEDS))) - 1)
_GROUP = 10  # samples, and the fewest that give a background
_REACH = 18  # spans of the tightest group: about 4.5 standard deviations of the noise
_TURN = np.exp(2j * np.pi * np.arange(16) / 16)


class _Zones(NamedTuple):
    """Flat indices of the pixels to read. Zone i is inside cell i, and zone n + i its ring."""

    pixels: np.ndarray
    bounds: np.ndarray  # where each zone begins in `pixels`, and the last ends
    ground: np.ndarray  # (cells, samples)
    free: np.ndarray  # which of `ground` are in the frame and on no cell


def add_signals(
    cells: Sequence[Cell], channels: Mapping[str, np.ndarray], neighbours: Sequence[Outline] = ()
) -> None:
    """Set each seen cell's `intensity`, `ring` and `background`, for the channels that were taken.

    `neighbours` are the outlines of cells nearby that are not measured, but must stay out of
    the rings and the background.
    """
    cells = [cell for cell in cells if cell.state != "lost"]
    if not (cells and channels):
        return
    shape = next(iter(channels.values())).shape
    outlines = [cell.outline or _ellipse(cell) for cell in cells]
    centres = np.array([complex(cell.x, cell.y) for cell in cells])
    zones, stride = _find_zones([*outlines, *neighbours], centres, shape)
    signals: list[dict[str, float]] = [{} for _ in range(3 * len(cells))]
    for name, plane in channels.items():
        levels = _levels(plane[::stride, ::stride], zones)
        if (highest := float(np.fmax.reduce(abs(levels)))) > 0 or was_taken(plane):
            digits = 5 - math.floor(math.log10(highest)) if 0 < highest < math.inf else 0
            levels = levels.round(digits if plane.dtype.kind == "f" else 2)
            for signal, level in zip(signals, levels.tolist(), strict=True):
                if level == level:  # not NaN
                    signal[name] = level
    for index, cell in enumerate(cells):
        cell.intensity, cell.ring, cell.background = signals[index :: len(cells)]


def _ellipse(cell: Cell) -> Outline:
    x, y = cell.x + _TURN.real * cell.width / 2, cell.y + _TURN.imag * cell.height / 2
    return np.stack([x, y], 1).tolist()


def _find_zones(
    outlines: Sequence[Outline], centres: np.ndarray, shape: tuple[int, ...]
) -> tuple[_Zones, int]:
    """The zones of the first outlines, one for each centre, in every `stride`th row and column."""
    cells, counts = len(centres), np.array(list(map(len, outlines)))
    numbers = chain.from_iterable(chain.from_iterable(outlines))
    corners = np.fromiter(numbers, float).view(complex)
    outward, widths, perimeters = _geometry(corners, counts)
    stride = 1 + int(sorted(widths[:cells].tolist())[cells // 2] // LARGEST)
    height, width = (-(-side // stride) for side in shape)
    blur = np.maximum(BLUR_SHARE * widths, BLUR)
    # A speck is grown rather than shrunk, until it covers a pixel's centre.
    inset = np.minimum(blur, np.minimum(MOST_INSET * widths, widths / 2 - 1))
    offsets = np.array([-inset, blur * (1 + RING_DEPTH), blur])
    inner, outer, blurred = corners + outward * offsets.repeat(counts, 1)
    own = counts[:cells].sum()
    polygons = np.concatenate([inner[:own], outer[:own], blurred]) / stride
    counts = np.concatenate([counts[:cells], counts[:cells], counts])
    owners, starts, stops = covered_runs(polygons.real, polygons.imag, counts, (height, width))
    rings, end = owners.searchsorted((cells, 2 * cells)).tolist()
    free = _between(starts[end:], stops[end:], height * width)
    runs, ring_starts, ring_stops = _within(starts[rings:end], stops[rings:end], *free)
    owners = np.concatenate([owners[:rings], owners[rings:end][runs]])
    starts = np.concatenate([starts[:rings], ring_starts])
    stops = np.concatenate([stops[:rings], ring_stops])
    ends = np.concatenate([[0], (stops - starts).cumsum()])
    bounds = ends[owners.searchsorted(np.arange(2 * cells + 1))]
    diameters = perimeters[:cells, None] / np.pi + 2 * BLUR
    ground = centres[:, None] + diameters * _NEAR + np.minimum(diameters, min(shape) / 5) * _FURTHER
    ground, inside = _nearest_pixels(ground / stride if stride > 1 else ground, height, width)
    return _Zones(ranges(starts, stops), bounds, ground, inside & _in_gaps(ground, *free)), stride


def _geometry(corners: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The step at each corner that moves its sides out by a pixel; the widths and perimeters."""
    firsts = counts.cumsum() - counts
    following = np.arange(1, len(corners) + 1)
    following[firsts + counts - 1] = firsts
    sides = corners[following] - corners
    lengths = abs(sides) + 1e-9
    perimeters = np.add.reduceat(lengths, firsts)
    doubled_areas = np.add.reduceat((corners.conj() * sides).imag, firsts)
    along = sides / lengths
    along[following] += along.copy()
    mitres = along / np.maximum(abs(along) ** 2, 1)  # a sharp corner's is cut short
    turns = (-2j * np.sign(doubled_areas)).repeat(counts)
    return mitres * turns, 2 * abs(doubled_areas) / perimeters, perimeters


def _between(starts: np.ndarray, stops: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The runs of a frame's pixels that none of these runs covers, in order."""
    gap_starts = np.concatenate([[-1], np.sort(stops)])
    gap_stops = np.concatenate([np.sort(starts), [size + 1]])
    gaps = gap_starts < gap_stops
    return gap_starts[gaps], gap_stops[gaps]


def _within(
    starts: np.ndarray, stops: np.ndarray, gap_starts: np.ndarray, gap_stops: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pieces of runs that lie in ordered gaps: which run each is of, its start and its stop."""
    first, last = gap_stops.searchsorted(starts, "right"), gap_starts.searchsorted(stops)
    gaps, runs = ranges(first, last), np.arange(len(starts)).repeat(last - first)
    return (
        runs,
        np.maximum(starts[runs], gap_starts[gaps]),
        np.minimum(stops[runs], gap_stops[gaps]),
    )


def _in_gaps(pixels: np.ndarray, gap_starts: np.ndarray, gap_stops: np.ndarray) -> np.ndarray:
    """Looks in a mask of just the rows from the first cell to the last."""
    edges = np.array([gap_starts, gap_stops]).ravel("F")
    edges[0] = edges[1] - 1
    edges[-1] = edges[-2] + 1
    mask = (np.arange(len(edges) - 1) % 2 == 0).repeat(edges[1:] - edges[:-1])
    return mask.take(pixels - edges[0], mode="clip")


def _nearest_pixels(points: np.ndarray, height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    """Their flat indices, and which are in the frame. The others get index 0."""
    x, y = np.rint(points.real).astype(np.intp), np.rint(points.imag).astype(np.intp)
    inside = (x.view(np.uintp) < width) & (y.view(np.uintp) < height)
    return (y * width + x) * inside, inside


def _levels(plane: np.ndarray, zones: _Zones) -> np.ndarray:
    """All the intensities, then the rings, then the backgrounds. NaN where there is no pixel."""
    read = plane.take if plane.flags.c_contiguous else plane.flat.__getitem__
    values, bounds, cells = read(zones.pixels), zones.bounds, len(zones.ground)
    ground = np.where(zones.free, read(zones.ground).astype(np.float32), np.nan)
    sizes, fractions = bounds[1:] - bounds[:-1], plane.dtype.kind == "f"
    unfit = ~np.isfinite(values) if fractions else None
    if np.count_nonzero(ground) < ground.size:
        padded = np.concatenate([np.zeros(cells, bool), _drop_padding(ground)]).repeat(sizes)
        unfit = padded & (values == 0) | (False if unfit is None else unfit)
    if unfit is not None and unfit.any():
        values[unfit] = 0
        sizes = sizes - _sums(unfit, bounds)
    ground_sums, ground_sizes = _lowest_level(ground, 0.0 if fractions else 0.5)
    sizes = np.concatenate([sizes, ground_sizes])
    return np.concatenate([_sums(values, bounds), ground_sums]) / np.where(sizes, sizes, np.nan)


def _sums(values: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """Of the values between each two bounds, where there are any."""
    sums = np.add.reduceat(np.concatenate([values, [0.0]], dtype=float), bounds[:-1])
    return sums * (bounds[1:] > bounds[:-1])


def _drop_padding(ground: np.ndarray) -> np.ndarray:
    """Zeros that are few and far below all else are a stitched or registered frame's margin."""
    lit = np.sort(np.where(ground == 0, np.nan, ground), 1)
    counts = (lit == lit).sum(1)
    padded = ((ground == 0).sum(1) < counts) & (lit[:, 0] > lit[range(len(lit)), counts // 2] / 2)
    ground[padded] = lit[padded]
    return padded


def _lowest_level(samples: np.ndarray, least_span: float) -> tuple[np.ndarray, np.ndarray]:
    """The sum and count of each row's samples that lie within the noise of its lowest eighth.

    Cytoplasm and cells that were not found can cover most of the ground, so a median is too high.
    """
    samples.sort(1)
    spans = np.fmin.reduce(samples[:, _GROUP - 1 :] - samples[:, : 1 - _GROUP], 1, keepdims=True)
    low = samples[np.arange(len(samples)), (samples == samples).sum(1) >> 3, None]
    level = abs(samples - low) <= _REACH * np.maximum(spans, least_span)
    return np.where(level, samples, 0).sum(1, dtype=float), level.sum(1)
