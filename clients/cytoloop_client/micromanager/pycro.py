"""The hook for a pycromanager `Acquisition`."""

import threading
import time
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, Unpack

from numpy.typing import NDArray

from cytoloop_client.messages import DEFAULT_STREAM
from cytoloop_client.micromanager.microscope import Microscope
from cytoloop_client.micromanager.recentring import HookOptions, Recentring
from cytoloop_client.micromanager.schedule import POLL
from cytoloop_client.micromanager.shots import Shot
from cytoloop_client.micromanager.tags import decode_pixels
from cytoloop_client.sockets import Closing

Event = dict[str, Any]

WITHIN_POSITION = {"time", "channel", "z", "camera"}
TICK = 0.002  # seconds; the engine counts whole milliseconds
IMAGE_PATIENCE = 60.0  # seconds beyond its exposure, after which `run` goes on without an image


class PycroFormat:
    """The `EventFormat` of pycromanager's dictionaries."""

    def __init__(self, microscope: Microscope) -> None:
        self._microscope = microscope

    def read(self, event: Event) -> Shot:
        axes = event.get("axes", {})
        place = "-".join(str(axes[axis]) for axis in sorted(axes.keys() - WITHIN_POSITION))
        numbers = [event.get(key) for key in ("x", "y", "z", "exposure", "min_start_time")]
        x, y, z, exposure, start = (None if value is None else float(value) for value in numbers)
        return Shot(
            stream=place or DEFAULT_STREAM,
            time_point=int(axes["time"]) if "time" in axes else None,
            channel=str(axes.get("channel", "")),
            slice=axes.get("z"),
            x=x,
            y=y,
            z=z,
            exposure=exposure,
            start=start,
        )

    def renumber(self, event: Event, time_point: int, *, at_once: bool) -> Event:
        copy = event | {"axes": event["axes"] | {"time": time_point}}
        if at_once:
            copy.pop("min_start_time", None)
        return copy

    def in_channel(self, event: Event, name: str, exposure: float | None, index: int) -> Event:
        group, _ = event.get("config_group", ("", ""))
        self._microscope.check_preset(group, name)
        copy = event | {"axes": event["axes"] | {"channel": name}, "config_group": [group, name]}
        return copy | {"exposure": exposure} if exposure else copy

    def relocate(self, event: Event, other: Event) -> Event:
        position = {axis: at for axis, at in other["axes"].items() if axis not in WITHIN_POSITION}
        height = {"z": other["z"]} if "z" in other else {}
        place = {key: other[key] for key in "xy" if key in other}
        return height | event | place | {"axes": event.get("axes", {}) | position}


class AcquisitionClock:
    def __init__(self, acquisition: Any) -> None:
        self._acquisition, self._start = acquisition, time.perf_counter()

    def now(self) -> float:
        return time.perf_counter() - self._start

    def sleep(self, seconds: float) -> bool:
        time.sleep(min(seconds, POLL))
        return not self.is_over()

    def is_over(self) -> bool:
        return self._acquisition._acq.are_events_finished()  # it has no public way to tell


class AcquisitionHook(Closing):
    """Re-centres each position on its followed cell at every visit.

    Example:
        with AcquisitionHook(core, events) as hook:
            with Acquisition(folder, name, **hook.callbacks) as acquisition:
                hook.run(acquisition)
    """

    def __init__(self, core: Any, events: Iterable[Event], **options: Unpack[HookOptions]) -> None:
        self._plan = list(events)
        self.callbacks = {"pre_hardware_hook_fn": self.steer, "image_process_fn": self.process}
        self._recentring = Recentring(core, PycroFormat, **options)
        microscope = self._recentring.microscope
        self._camera = microscope.chosen_camera()[0] if len(microscope.cameras()) > 1 else None
        self._images = threading.Semaphore(0)
        self._recentring.begin(self._plan)
        self.stopped = self._recentring.stopped

    @cached_property
    def events(self) -> list[Event]:
        """The plan for `acquire`, with start times that keep time points from one burst."""
        self._recentring.refuse_rule()
        return [
            {"min_start_time": TICK * (1 + event["axes"].get("time", 0))} | event
            for event in self._plan
        ]

    def run(self, acquisition: Any) -> None:
        """Acquire the plan and the events that `on_visit` adds to it. Returns at their end."""
        clock, self._images = AcquisitionClock(acquisition), threading.Semaphore(0)
        for events in self._recentring.batches(self._plan, clock):
            if clock.is_over():
                return
            acquisition.acquire([_without_past_start(event, clock.now()) for event in events])
            for event in events:
                deadline = clock.now() + IMAGE_PATIENCE + event.get("exposure", 0) / 1000
                while not (self._images.acquire(timeout=POLL) or clock.now() > deadline):
                    if clock.is_over():
                        return

    def steer(self, events: Event | list[Event]) -> Event | list[Event]:
        burst = events if isinstance(events, list) else [events]
        burst = [event for event in burst if "special" not in event]
        placements = self._recentring.place(list(map(self._recentring.form.read, burst)))
        for event, (x, y, z, _) in zip(burst, placements, strict=True):
            event.update({"x": x, "y": y} if z is None else {"x": x, "y": y, "z": z})
        return events

    def process(self, image: NDArray, metadata: dict[str, Any]) -> tuple[NDArray, dict[str, Any]]:
        if self._camera is None or self._camera == _camera_index(metadata):
            gatherer = self._recentring.gatherer
            shot = self._recentring.form.read({"axes": metadata.get("Axes", {})})
            visit, pixels = gatherer.find(shot), decode_pixels(image, metadata)
            if visit and pixels is not None:
                # The Java back end gives colour as B, G, R.
                gatherer.add(visit, shot, pixels[..., ::-1] if image.ndim == 3 else pixels)
            self._images.release()
        return image, metadata

    def close(self) -> None:
        self._recentring.end()


def _without_past_start(event: Event, now: float) -> Event:
    """The engine's own clock starts later, at the first image, and would hold the event back."""
    return event | {"min_start_time": 0} if event.get("min_start_time", 0) <= now else event


def _camera_index(metadata: Mapping[str, Any]) -> int:
    """A snap's tag is `CameraChannelIndex`. In a sequence, the device's label comes before that."""
    keys = sorted((key for key in metadata if key.endswith("CameraChannelIndex")), key=len)
    return int(metadata[keys[-1]]) if keys else 0
