"""Where cells are on the sample, and when: in micrometres and minutes if those are known."""

from dataclasses import dataclass

import numpy as np

from cytoloop.results.streams import Stream, run_starts


@dataclass(frozen=True)
class Units:
    """The units that all of a run's streams can be given in.

    Attributes:
        start: The time stamp that minutes are counted from.
    """

    length: str
    time: str
    start: float

    @classmethod
    def of(cls, streams: list[Stream]) -> "Units":
        scaled = all(stream.pixel_size or _on_stage(stream) for stream in streams)
        starts = [seconds[0] for seconds in map(Stream.seconds, streams) if seconds is not None]
        timed = bool(starts) and all(
            stream.interval or len(np.unique(stream["step"])) == 1 for stream in streams
        )
        return cls("µm" if scaled else "px", "min" if timed else "frame", min(starts, default=0.0))

    def times(self, stream: Stream) -> np.ndarray:
        if self.time == "frame":
            return stream["step"].astype(float)
        seconds = stream.seconds()
        return ((stream["time"] if seconds is None else seconds) - self.start) / 60

    def places(self, stream: Stream) -> tuple[np.ndarray, np.ndarray]:
        """Each row's x and y, less the motion of the whole field."""
        on_stage = _on_stage(stream)
        # The field's measured shift also holds the stage's error, so it is the better guide.
        measured = stream.pixel_size and any(np.nansum(abs(stream[f"drift_{a}"])) for a in "xy")
        if self.length == "µm" and on_stage and not measured:
            return stream["stage_x"], stream["stage_y"]
        scale = (self.length == "µm" and stream.pixel_size) or 1.0
        x, y = ((stream[a] - _field_motion(stream, a, on_stage)) * scale for a in "xy")
        return x, y


def _field_motion(stream: Stream, axis: str, on_stage: bool) -> np.ndarray:
    """Unless a stage accounts for it, a steady drift may be cells moving together, and stays."""
    drift, steps = np.nan_to_num(stream[f"drift_{axis}"]), stream["step"]
    frames = run_starts(steps)
    if on_stage or len(frames) < 2:
        return drift
    apart = len(frames) // 10 + 1  # long enough to average out jitter, short enough to miss jolts
    early, late = frames[:-apart], frames[apart:]
    return drift - steps * np.median((drift[late] - drift[early]) / (steps[late] - steps[early]))


def _on_stage(stream: Stream) -> bool:
    known = np.isfinite(stream["stage_x"] + stream["stage_y"])
    return bool(known.size and known.all())
