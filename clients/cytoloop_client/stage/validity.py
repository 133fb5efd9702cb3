"""Whether a calibration and a frame are fit to steer by."""

import numpy as np

from cytoloop_client.messages import Calibration, FrameHeader, Positions
from cytoloop_client.stage.geometry import Vector

NO_POSITION = "the frames do not say where the stage was: send stage_x and stage_y with each"
MOST_STRETCH = 3  # between a pixel's two sides


def check_calibration(calibration: Calibration | None) -> Calibration:
    if calibration is None:
        raise ValueError("the stage is not calibrated: run `cytoloop calibrate` first")
    matrix = np.array(calibration.matrix, float)
    if not (np.isfinite(matrix).all() and np.linalg.cond(matrix) < MOST_STRETCH):
        raise ValueError(f"no camera has the calibration {calibration.matrix}: calibrate again")
    return calibration


def describe_change(calibration: Calibration, frame: FrameHeader | Positions) -> str | None:
    """Why the calibration does not hold for this frame, if it does not."""
    if calibration.holds_for(frame):
        return None
    return (
        f"the objective, camera or binning has changed from {_describe(calibration)} "
        f"to {_describe(frame)}: change it back, or calibrate again"
    )


def stage_position(frame: FrameHeader | Positions) -> Vector | None:
    position = np.array([frame.stage_x, frame.stage_y], float)
    return position if np.isfinite(position).all() else None


def _describe(setup: Calibration | FrameHeader | Positions) -> str:
    scale = f"{setup.pixel_size:g} um a pixel" if setup.pixel_size else "no pixel size"
    return f"[{setup.optics or 'unnamed optics'}, {scale}]"
