"""The pixels that a cell's signals are read from: within its outline, in a ring, and nearby.

Points are x + iy. A cell's width is 4 area / perimeter: a disc's diameter, or about twice a rod's
thickness.
"""

import numpy as np

from cytoloop.tracking.arithmetic import insertion_sort, length, square
from cytoloop.tracking.compiled import compiled, helper
from cytoloop.tracking.polygons import signed_area
from cytoloop.tracking.table import Bytes, Corners, Indices

BLUR = 2.0  # pixels left out on each side of the outline, at least
BLUR_SHARE = 0.08  # of the width, if that is more
MOST_INSET = 0.2  # of the width, so that a thin cell keeps its middle
RING_DEPTH = 1.5  # in units of the blur
LARGEST = 128  # pixels of width; if the mean cell is wider, every nth row and column is read
SAMPLES = 64  # of the background

# The background is sampled from 0.6 to 2.5 diameters away, as evenly as a sunflower's seeds.
_NEAR = 0.6 * np.exp(2.399963j * np.arange(SAMPLES))
_FURTHER = _NEAR * (np.sqrt(np.linspace(1, (2.5 / 0.6) ** 2, SAMPLES)) - 1)


@compiled
def find_zones(
    corners: Corners, starts: Indices, centres: Corners, height: int, width: int
) -> tuple[Indices, Indices]:
    """The zones of the first polygons, one for each centre. No ring or ground holds any polygon.

    Returns the flat indices of the pixels, and where each zone begins in those and the last ends.
    Zones 3i, 3i + 1 and 3i + 2 are cell i's inside, ring and ground.
    """
    inner, blurred, outer, widths, perimeters = _offset(corners, starts)
    stride, most = 1 + int(widths[: len(centres)].mean() // LARGEST), 0
    rows, columns = -(-height // stride), -(-width // stride)
    left, top, right, bottom = _box(outer, stride, rows, columns)
    taken = np.zeros((bottom - top, right - left), np.uint8)
    for index in range(len(starts) - 1):
        own = slice(starts[index], starts[index + 1])
        for y, start, stop in _runs(blurred[own], stride, rows, columns):
            if top <= y < bottom:
                taken[y - top, max(start - left, 0) : max(stop - left, 0)] = 1
        x0, y0, x1, y1 = _box(outer[own], stride, rows, columns)
        x2, y2, x3, y3 = _box(inner[own], stride, rows, columns)
        most += (x1 - x0) * (y1 - y0) + (x3 - x2) * (y3 - y2) + SAMPLES

    pixels, bounds, count = np.empty(most, np.intp), np.zeros(3 * len(centres) + 1, np.intp), 0
    for index, centre in enumerate(centres):
        own = slice(starts[index], starts[index + 1])
        for ring, polygon in enumerate((inner[own], outer[own])):
            for y, start, stop in _runs(polygon, stride, rows, columns):
                for x in range(start, stop):
                    if not (ring and taken[y - top, x - left]):
                        pixels[count] = (y * width + x) * stride
                        count += 1
            bounds[3 * index + ring + 1] = count
        diameter = perimeters[index] / np.pi + 2 * BLUR
        for sample in range(SAMPLES):
            z = (
                centre
                + diameter * _NEAR[sample]
                + min(diameter, height / 5, width / 5) * _FURTHER[sample]
            )
            x, y = round(z.real / stride), round(z.imag / stride)
            if 0 <= x < columns and 0 <= y < rows and not _is_set(taken, y - top, x - left):
                pixels[count] = (y * width + x) * stride
                count += 1
        bounds[3 * index + 3] = count
    return pixels[:count], bounds


@helper
def _offset(corners: Corners, starts: Indices) -> tuple[np.ndarray, ...]:
    """The polygons shrunk by the blur, grown by it, and grown by the ring too; and each one's
    width and perimeter.
    """
    inner, blurred, outer = np.empty_like(corners), np.empty_like(corners), np.empty_like(corners)
    widths, perimeters = np.empty(len(starts) - 1), np.full(len(starts) - 1, 1e-9)
    for index in range(len(starts) - 1):
        polygon = corners[starts[index] : starts[index + 1]]
        for corner in range(len(polygon)):
            perimeters[index] += length(polygon[corner] - polygon[corner - 1])
        area = signed_area(polygon)
        widths[index] = width = 4 * abs(area) / perimeters[index]
        # A speck is grown rather than shrunk, until it covers a pixel's centre.
        blur = max(BLUR_SHARE * width, BLUR)
        inset = min(blur, MOST_INSET * width, width / 2 - 1)
        for corner, z in enumerate(polygon):
            before, after = z - polygon[corner - 1], polygon[(corner + 1) % len(polygon)] - z
            along = before / (length(before) + 1e-9) + after / (length(after) + 1e-9)
            # This step moves both sides out by a pixel. A sharp corner's is cut short.
            outward, at = (
                -2j * np.sign(area) * along / max(square(along), 1),
                starts[index] + corner,
            )
            inner[at], blurred[at] = z - inset * outward, z + blur * outward
            outer[at] = z + blur * (1 + RING_DEPTH) * outward
    return inner, blurred, outer, widths, perimeters


@helper
def _box(corners: Corners, stride: int, rows: int, columns: int) -> tuple[int, int, int, int]:
    """Left, top, right and bottom of the pixels that they may enclose, the last two excluded."""
    left, top, right, bottom = columns, rows, 0, 0
    for z in corners:
        x, y = _next(z.real, stride, columns), _next(z.imag, stride, rows)
        left, top, right, bottom = min(left, x), min(top, y), max(right, x), max(bottom, y)
    return left, top, right, bottom


@helper
def _runs(polygon: Corners, stride: int, rows: int, columns: int) -> list[tuple[int, int, int]]:
    """The row, start and stop of each run of pixels within it, by the even-odd rule."""
    left, top, right, bottom = _box(polygon, stride, rows, columns)
    crossings = np.empty((bottom - top, len(polygon)), np.intp)
    counts = np.zeros(bottom - top, np.intp)
    for corner, z in enumerate(polygon):
        side = polygon[corner - 1] - z
        one, other = _next(z.imag, stride, rows), _next(polygon[corner - 1].imag, stride, rows)
        for y in range(min(one, other), max(one, other)):
            x = _next(z.real + (y * stride - z.imag) * side.real / side.imag, stride, columns)
            crossings[y - top, counts[y - top]] = min(max(x, left), right)
            counts[y - top] += 1
    runs = []
    for row in range(bottom - top):
        insertion_sort(crossings[row], counts[row])
        for index in range(0, counts[row], 2):
            runs.append((top + row, crossings[row, index], crossings[row, index + 1]))
    return runs


@helper
def _next(coordinate: float, stride: int, limit: int) -> int:
    """The first row or column at or after it."""
    return min(max(int(np.ceil(coordinate / stride)), 0), limit)


@helper
def _is_set(mask: Bytes, y: int, x: int) -> bool:
    return 0 <= y < mask.shape[0] and 0 <= x < mask.shape[1] and mask[y, x] > 0
