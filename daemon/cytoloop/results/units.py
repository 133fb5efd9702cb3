"""Where cells are on the sample, and when: in micrometres and minutes if those are known."""

from dataclasses import dataclass

import numpy as np

from cytoloop.results.streams import Stream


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
        """Each row's x and y, less the motion of the stage or the drift of the field."""
        if self.length == "µm" and _on_stage(stream):
            return stream["stage_x"], stream["stage_y"]
        scale = (self.length == "µm" and stream.pixel_size) or 1.0
        x, y = ((stream[axis] - np.nan_to_num(stream[f"drift_{axis}"])) * scale for axis in "xy")
        return x, y


def _on_stage(stream: Stream) -> bool:
    known = np.isfinite(stream["stage_x"] + stream["stage_y"])
    return bool(known.size and known.all())
