"""Whether a calibration, a method and a frame are fit to steer by."""

import numpy as np

from cytoloop_client.messages import Calibration, FrameHeader, Positions
from cytoloop_client.stage.geometry import Vector
from cytoloop_client.stage.limits import Limits

NO_POSITION = "the frames do not say where the stage was: send stage_x and stage_y with each"
FOCUS_LOCKED = "a hardware focus lock is on: turn it off, or do not ask to keep the focus"
MOST_STRETCH = 3  # between a pixel's two sides
PIXEL_SIZES = 1e-6, 1e6  # micrometres


def check_calibration(calibration: Calibration | None) -> Calibration:
    if calibration is None:
        raise ValueError("the stage is not calibrated: run `cytoloop calibrate` first")
    matrix = np.array(calibration.matrix, float)
    if not (
        PIXEL_SIZES[0] < calibration.scale < PIXEL_SIZES[1]
        and np.linalg.cond(matrix) < MOST_STRETCH
    ):
        raise ValueError(
            f"no camera has the calibration {calibration.matrix}: its matrix must be invertible, "
            "in micrometres a pixel, with nearly square pixels; calibrate again"
        )
    return calibration


def describe_change(calibration: Calibration, frame: FrameHeader | Positions) -> str | None:
    """Why the calibration does not hold for this frame, if it does not."""
    if calibration.holds_for(frame):
        return None
    return (
        f"the objective, camera or binning has changed from {_describe(calibration)} "
        f"to {_describe(frame)}: change it back, or calibrate again"
    )


def describe_method(method: str, limits: Limits) -> str | None:
    """Why this tracking method is not to be steered by, if it is not."""
    if method == "default" or limits.any_method:
        return None
    return (
        f"the method {method} never says that a cell is lost, so the stage would chase a stranger: "
        "use the default method, or insist with --any-method or Limits(any_method=True)"
    )


def check_method(method: str, limits: Limits) -> None:
    if fault := describe_method(method, limits):
        raise ValueError(fault)


def stage_position(frame: FrameHeader | Positions) -> Vector | None:
    position = np.array([frame.stage_x, frame.stage_y], float)
    return position if np.isfinite(position).all() else None


def _describe(setup: Calibration | FrameHeader | Positions) -> str:
    scale = f"{setup.pixel_size:g} um a pixel" if setup.pixel_size else "no pixel size"
    return f"[{setup.optics or 'unnamed optics'}, {scale}]"
