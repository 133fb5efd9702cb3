"""Where cells are on the sample: their places in the frame, less the motion of the whole field."""

from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from cytoloop.results.streams import Stream, run_starts
from cytoloop.results.units import Units, on_stage

DriftRule = Literal["auto", "remove", "keep"]

RIGID = 0.1  # the median cell's travel against the field, over the field's own travel
FEWEST_RIGID = 3  # cells


class Places(NamedTuple):
    """`points` is x + iy for each row. `note` says what became of a steady shift, and why."""

    points: np.ndarray
    note: str


def sample_places(stream: Stream, units: Units, rule: DriftRule = "auto") -> Places:
    """Jolts and jitter are always taken out; a steady shift only if it is the stage's."""
    scale, staged = units.scale(stream), on_stage(stream)
    frames, steps = run_starts(stream["step"]), stream["step"]
    shifts = np.diff(np.nan_to_num(_points(stream, "drift_")[frames]), prepend=0)
    verdicts = stream.text("ground")[frames]
    lead = int((verdicts == "moved").sum()) - int((verdicts == "still").sum())
    unreported = shifts == 0
    if 2 * unreported.sum() > len(shifts) and (rule == "remove" or (rule == "auto" and lead > 0)):
        shifts = np.where(unreported, _common_steps(stream), shifts)
    drift = (shifts * scale[frames]).cumsum()
    # The field's measured shift also holds the stage's error, so it is the better guide.
    measured = np.isfinite(scale).all() and shifts.any()
    keep = rule == "keep" or (rule == "auto" and lead < 0)
    if units.length == "µm" and staged and (keep or not measured):
        return Places(_points(stream, "stage_"), "")
    # Counted from the frame's centre, which stays put when the binning or objective changes.
    centres = np.nan_to_num(stream["frame_width"] - 1 + 1j * (stream["frame_height"] - 1)) / 2
    points = (_points(stream) - centres) * scale - drift.repeat(np.diff(frames, append=len(steps)))
    if not (velocity := _steady_velocity(drift, steps[frames])):
        return Places(points, "")
    slip = _common_slip(stream, points, velocity)
    if rule != "auto":
        reason = "as asked"
    elif lead:
        reason = f"as the ground between the cells {'stayed' if keep else 'moved too'}"
    elif staged:
        reason = "as the stage's moves are known"
    elif slip is not None:
        reason = "as the cells moved as one body"
    else:
        keep, reason = True, "as it could be the cells moving together"
    pace = f"{abs(velocity):.2g} {units.length} a frame"
    note = f"A steady shift of {pace} is {'left in' if keep else 'taken out'}, {reason}."
    return Places(points + (velocity if keep else -(slip or 0)) * steps, note)


def _points(stream: Stream, prefix: str = "") -> np.ndarray:
    return stream[f"{prefix}x"] + 1j * stream[f"{prefix}y"]


def _common_steps(stream: Stream) -> np.ndarray:
    """The median cell's step to each frame, in pixels; 0 where there are too few to tell."""
    rows = pd.DataFrame({name: stream[name] for name in ("x", "y")}, copy=False)
    rows = rows.where(pd.Series(stream.text("state") != "lost"), axis=0)
    steps = rows.groupby([stream["cell"], np.nan_to_num(stream["frame_width"])]).diff()
    frames = steps.groupby(stream["step"])
    medians = frames.median().where(frames.count() >= FEWEST_RIGID, 0)
    return (medians.x + 1j * medians.y).to_numpy()


def _steady_velocity(drift: np.ndarray, steps: np.ndarray) -> complex:
    if len(steps) < 2:
        return 0j
    apart = len(steps) // 10 + 1  # long enough to average out jitter, short enough to miss jolts
    velocities = (drift[apart:] - drift[:-apart]) / (steps[apart:] - steps[:-apart])
    return complex(np.median(velocities.real), np.median(velocities.imag))


def _common_slip(stream: Stream, points: np.ndarray, velocity: complex) -> complex | None:
    """If the cells keep pace with the field, the velocity that is left: the shifts' own error.

    Cells that truly move together still differ in pace and heading.
    """
    rows = pd.DataFrame({"x": points.real, "y": points.imag, "step": stream["step"]}, copy=False)
    seen = np.asarray(stream.text("state") != "lost")
    cells = rows[seen].groupby(stream["cell"][seen])
    travel = cells.last() - cells.first()
    travel = travel[travel.step >= max(travel.step.median(), 1)]
    x, y = travel.x / travel.step, travel.y / travel.step
    rigid = len(travel) >= FEWEST_RIGID and np.hypot(x, y).median() < RIGID * abs(velocity)
    return complex(x.median(), y.median()) if rigid else None
