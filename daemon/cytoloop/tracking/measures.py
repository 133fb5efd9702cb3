"""A cell's place on the sample, and the picture's move with the stage."""

from collections.abc import Sequence

from cytoloop_client.messages import Calibration, Cell, FrameHeader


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
