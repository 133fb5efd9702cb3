"""The hook for a pycromanager `Acquisition`."""

from collections.abc import Iterable, Mapping
from typing import Any, Unpack

from numpy.typing import NDArray

from cytoloop_client.messages import DEFAULT_STREAM
from cytoloop_client.micromanager.recentring import HookOptions, Recentring
from cytoloop_client.micromanager.tags import decode_pixels
from cytoloop_client.micromanager.visits import Shot
from cytoloop_client.sockets import Closing

Event = dict[str, Any]

WITHIN_POSITION = {"time", "channel", "z", "camera"}
TICK = 0.002  # seconds; the engine counts whole milliseconds


def read_axes(axes: Mapping[str, Any]) -> Shot:
    place = "-".join(str(axes[axis]) for axis in sorted(axes.keys() - WITHIN_POSITION))
    channel = str(axes.get("channel", ""))
    return Shot(place or DEFAULT_STREAM, int(axes.get("time", 0)), channel, axes.get("z"))


class AcquisitionHook(Closing):
    """Re-centres each position on its followed cell at every visit.

    Example:
        with AcquisitionHook(core, events) as hook:
            with Acquisition(folder, name, **hook.callbacks) as run:
                run.acquire(hook.events)
    """

    def __init__(self, core: Any, events: Iterable[Event], **options: Unpack[HookOptions]) -> None:
        # Time points without a start time would merge into one burst, which cannot be steered.
        self.events: list[Event] = [
            {"min_start_time": TICK * (1 + read_axes(event["axes"]).frame)} | event
            for event in events
        ]
        self.callbacks = {"pre_hardware_hook_fn": self.steer, "image_process_fn": self.process}
        self._recentring = Recentring(core, **options)
        self._recentring.begin([read_axes(event["axes"]) for event in self.events])
        self.stopped = self._recentring.stopped

    def steer(self, events: Event | list[Event]) -> Event | list[Event]:
        for index, event in enumerate(events if isinstance(events, list) else [events]):
            if "special" not in event:
                # A burst's later time points cannot wait for its earlier ones.
                event["x"], event["y"] = self._recentring.place(
                    read_axes(event.get("axes", {})), event.get("x"), event.get("y"), index == 0
                )
        return events

    def process(self, image: NDArray, metadata: dict[str, Any]) -> tuple[NDArray, dict[str, Any]]:
        if (pixels := decode_pixels(image, metadata)) is not None:
            self._recentring.courier.add(read_axes(metadata.get("Axes", {})), pixels)
        return image, metadata

    def close(self) -> None:
        self._recentring.end()
