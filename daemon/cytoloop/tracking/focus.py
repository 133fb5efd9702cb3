"""Stacks of slices: the sharp plane to track on, and the height at which each cell is sharpest.

Sharpness is the energy of band-passed detail. A clear cell in bright field is the exception: it
is faintest in focus, and its contrast reverses there.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from cytoloop_client.messages import Cell

TILE = 8  # pixels that share one choice of slice
SHARPER = 2.0  # the ratio of energies at which a tile leaves the sharpest slice for another
REVERSED = -0.3  # a slice's projection on the strongest one, where the contrast has reversed
DARK_FIELD = 0.25  # the darkest pixels' distance from the median, over that of the brightest

CELL_SIDE = 48  # pixels: a larger cell is binned down to this
MARGIN = 6  # binned pixels around a cell's box, in which its edge may blur
FINE, COARSE = 0.9, 1.8  # the band-pass filter's two Gaussians, in binned pixels
LEAST_PEAK = 1.1  # the ratio of the most to the least energy, below which no slice stands out


def sharp_plane(volume: np.ndarray) -> np.ndarray:
    """(Z, Y, X) to (Y, X): the sharpest slice, or several if the sample lies at several heights."""
    if len(volume) == 1:
        return volume[0]
    detail = np.stack([_fine_detail(plane) for plane in volume])
    rows, columns = volume.shape[1:]
    tiles = max(columns // TILE, 1), max(rows // TILE, 1)
    energy = np.stack([_pool(plane * plane, tiles) for plane in detail])
    best = _strongest(detail.reshape(len(volume), -1), energy.sum((1, 2)))
    # Noise and the haze around a sharp cell are no reason to leave the best slice.
    floor = np.median(energy[best]) + 0.01 * energy[best].mean()
    choice = np.where(energy.max(0) > SHARPER * (energy[best] + floor), energy.argmax(0), best)
    used = np.unique(choice)
    if len(used) == 1:
        return volume[used[0]]
    if _is_dark_field(volume[best]):  # a tile may hold two cells, and the maximum keeps both
        return np.fmax.reduce(volume[used])
    blend = np.zeros((rows, columns), np.float32)
    for index in used:
        weight = cv2.resize((choice == index).astype(np.float32), (columns, rows))
        blend += weight * volume[index]
    return blend if volume.dtype.kind == "f" else blend.round().astype(volume.dtype)


def add_focus(cells: Sequence[Cell], volume: np.ndarray, slices: Sequence[float]) -> None:
    """Set `stage_z` and `stack_edge` of each cell that is seen, if its slices differ in focus."""
    heights, order = np.unique(slices, return_index=True)
    if len(heights) < 2:
        return
    for cell in cells:
        if cell.state != "lost":
            height = _focus_of(_cell_detail(volume, cell)[order], heights)
            if height is not None:
                cell.stage_z, cell.stack_edge = (
                    round(height, 3),
                    height in (heights[0], heights[-1]),
                )


def _fine_detail(plane: np.ndarray) -> np.ndarray:
    half = cv2.resize(plane.astype(np.float32), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    detail = half - cv2.GaussianBlur(half, (5, 5), 1)
    return cv2.patchNaNs(detail, 0)


def _pool(energy: np.ndarray, tiles: tuple[int, int]) -> np.ndarray:
    return cv2.GaussianBlur(cv2.resize(energy, tiles, interpolation=cv2.INTER_AREA), (0, 0), 1.5)


def _strongest(detail: np.ndarray, energy: np.ndarray) -> int:
    """Of two strong slices of opposite contrast the first, so that frames do not alternate."""
    best = int(energy.argmax())
    projections = detail @ detail[best]
    opposite = int(projections.argmin())
    return min(best, opposite) if projections[opposite] < -0.6 * projections[best] else best


def _is_dark_field(plane: np.ndarray) -> bool:
    darkest, median, brightest = np.nanpercentile(plane[::4, ::4].astype(np.float32), (1, 50, 99.9))
    return bool(median - darkest < DARK_FIELD * (brightest - median))


def _cell_detail(volume: np.ndarray, cell: Cell) -> np.ndarray:
    """(Z, pixels): the band-passed surroundings of a cell, fading with distance from it."""
    binning = math.ceil(math.sqrt(cell.width * cell.height) / CELL_SIDE) or 1
    lines, fades = [], []
    for centre, size, side in zip(
        (cell.y, cell.x), (cell.height, cell.width), volume.shape[1:], strict=True
    ):
        reach = math.ceil(size / binning / 2) + MARGIN
        first = round(centre) - reach * binning
        lines.append(np.arange(first, first + 2 * reach * binning).clip(0, side - 1))
        fades.append(np.square((np.arange(2 * reach, dtype=np.float32) - reach) / (reach - 3)))
    # The slices are filtered as one tall picture; the fade hides the seams between them.
    window = volume[:, lines[0][:, None], lines[1]]
    tall: np.ndarray = window.astype(np.float32).reshape(-1, window.shape[2])
    if binning > 1:
        tall = cv2.resize(tall, None, fx=1 / binning, fy=1 / binning, interpolation=cv2.INTER_AREA)
    detail = cv2.GaussianBlur(tall, (0, 0), FINE) - cv2.GaussianBlur(tall, (7, 7), COARSE)
    fade = (2 - 2 * np.add.outer(*fades)).clip(0, 1)
    return cv2.patchNaNs(detail, 0).reshape(len(volume), -1) * fade.ravel()


def _focus_of(detail: np.ndarray, heights: np.ndarray) -> float | None:
    """From a cell's detail at rising heights."""
    energy = np.square(detail, dtype=float).sum(1)
    best = int(energy.argmax())
    if not LEAST_PEAK * energy.min() < energy[best] < math.inf:
        return None
    projections = detail @ detail[best] / energy[best]
    if projections.min() < REVERSED:
        way = 1 if projections.argmin() > best else -1
        beyond = best + way * int((projections[best::way] < 0).argmax())
        pair = [beyond, beyond - way]
        return float(np.interp(0, projections[pair], heights[pair]))
    if not 0 < best < len(heights) - 1:
        return float(heights[best])
    # Energy falls about as the fourth power of the blur, whose square is a parabola in z.
    near = slice(best - 1, best + 2)
    gaps = np.diff(heights[near])
    down, up = np.diff(np.maximum(energy[near] / energy[best], 1e-6) ** -0.5) / gaps
    return float(heights[best] - gaps[0] / 2 + gaps.mean() * down / (down - up))
