"""What is reported of a cell besides its box: its place on the sample, and its brightness."""

from collections.abc import Mapping, Sequence

import numpy as np

from cytoloop_client.messages import Calibration, Cell, FrameHeader

# Points spread evenly, as a sunflower's seeds are, over the inner part of a box's ellipse.
_SEEDS = np.arange(96)
_PATTERN = 0.4 * np.sqrt((_SEEDS + 0.5) / len(_SEEDS)) * np.exp(2.399963j * _SEEDS)


def add_intensities(cells: Sequence[Cell], channels: Mapping[str, np.ndarray]) -> None:
    """Set each visible cell's mean in each channel."""
    cells = [cell for cell in cells if cell.state != "lost"]
    if not cells:
        return
    x, y, width, height = np.array([(c.x, c.y, c.width, c.height) for c in cells]).T[..., None]
    columns = np.rint(x + width * _PATTERN.real).astype(int)
    rows = np.rint(y + height * _PATTERN.imag).astype(int)
    for cell in cells:
        cell.intensity = {}
    for name, plane in channels.items():
        values = plane[rows.clip(0, plane.shape[0] - 1), columns.clip(0, plane.shape[1] - 1)]
        finite = np.isfinite(values)
        totals = np.where(finite, values, 0).sum(1, dtype=float).tolist()
        for cell, total, count in zip(cells, totals, finite.sum(1).tolist(), strict=True):
            if count and cell.intensity is not None:
                cell.intensity[name] = float(f"{total / count:.6g}")


def add_stage_positions(
    cells: Sequence[Cell], header: FrameHeader, shape: tuple[int, ...], calibration: Calibration
) -> None:
    """Set the stage position that would centre each cell."""
    if header.stage_x is None or header.stage_y is None:
        return
    (xx, xy), (yx, yy) = calibration.matrix
    for cell in cells:
        dx, dy = cell.x - (shape[1] - 1) / 2, cell.y - (shape[0] - 1) / 2
        cell.stage_x = round(header.stage_x + xx * dx + xy * dy, 3)
        cell.stage_y = round(header.stage_y + yx * dx + yy * dy, 3)


def image_shift(move: complex, calibration: Calibration) -> complex | None:
    """How far a move of the stage carries the picture, in pixels."""
    (xx, xy), (yx, yy) = calibration.matrix
    if not (determinant := xx * yy - xy * yx):
        return None
    return -complex(yy * move.real - xy * move.imag, xx * move.imag - yx * move.real) / determinant
