"""The hook for a pymmcore-plus MDA. This module needs pymmcore-plus."""

import time
from collections.abc import Generator, Iterable, Iterator
from typing import Any, Unpack

import numpy as np
from pymmcore_plus import CMMCorePlus
from pymmcore_plus.core import SequencedEvent
from pymmcore_plus.mda import MDAEngine, MDARunner
from useq import AcquireImage, HardwareAutofocus, MDAEvent, MDASequence

from cytoloop_client.messages import DEFAULT_STREAM
from cytoloop_client.micromanager.microscope import Microscope
from cytoloop_client.micromanager.recentring import HookOptions, Placement, Recentring
from cytoloop_client.micromanager.schedule import POLL
from cytoloop_client.micromanager.shots import Shot, split_visits

POSITION_AXES = "p", "g"


class UseqFormat:
    """The `EventFormat` of `useq.MDAEvent`."""

    def __init__(self, microscope: Microscope) -> None:
        self._microscope = microscope

    def read(self, event: MDAEvent) -> Shot:
        index = event.index
        place = [event.pos_name or index.get("p"), index.get("g")]
        return Shot(
            stream="-".join(str(part) for part in place if part is not None) or DEFAULT_STREAM,
            time_point=index.get("t"),
            channel=event.channel.config if event.channel else "",
            # Without a time point, another z is as likely a new focus as another slice.
            slice=index.get("z", event.z_pos if "t" in index else None),
            channel_index=index.get("c"),
            x=event.x_pos,
            y=event.y_pos,
            z=event.z_pos,
            exposure=event.exposure,
            start=None if event.reset_event_timer else event.min_start_time,
            is_image=isinstance(event.action, AcquireImage),
            is_autofocus=isinstance(event.action, HardwareAutofocus),
        )

    def renumber(self, event: MDAEvent, time_point: int, *, at_once: bool) -> MDAEvent:
        timing = {"min_start_time": None, "reset_event_timer": False} if at_once else {}
        return event.model_copy(update={"index": {**event.index, "t": time_point}, **timing})

    def in_channel(
        self, event: MDAEvent, name: str, exposure: float | None, index: int
    ) -> MDAEvent:
        assert event.channel
        self._microscope.check_preset(event.channel.group, name)
        update = {
            "channel": event.channel.model_copy(update={"config": name}),
            "exposure": exposure or event.exposure,
            "index": {**event.index, "c": index},
            "keep_shutter_open": False,
        }
        return event.model_copy(update=update)

    def relocate(self, event: MDAEvent, other: MDAEvent) -> MDAEvent:
        position = {axis: other.index[axis] for axis in POSITION_AXES if axis in other.index}
        update = {
            "index": {**event.index, **position},
            "pos_name": other.pos_name,
            "x_pos": other.x_pos,
            "y_pos": other.y_pos,
            "z_pos": other.z_pos if event.z_pos is None else event.z_pos,
        }
        return event.model_copy(update=update)


class RunnerClock:
    """The runner's own, which stands still while the acquisition is paused."""

    def __init__(self, runner: MDARunner) -> None:
        self._runner, self._paused = runner, 0.0

    def now(self) -> float:
        return self._runner.event_seconds_elapsed() - self._paused

    def sleep(self, seconds: float) -> bool:
        time.sleep(min(seconds, POLL))
        self.await_resumption()
        return self._runner.status.finish_reason is None

    def await_resumption(self) -> None:
        while self._runner.is_paused():
            began = time.perf_counter()
            time.sleep(POLL)
            self._paused += time.perf_counter() - began


class RecentringEngine(MDAEngine):
    """Re-centres each position on its followed cell at every visit.

    Example:
        core.mda.set_engine(RecentringEngine(core))
    """

    def __init__(self, core: CMMCorePlus, **options: Unpack[HookOptions]) -> None:
        super().__init__(core)
        self._recentring = Recentring(core, UseqFormat, **options)
        self.stopped = self._recentring.stopped
        self._scheduled: Iterable[MDAEvent] | None = None
        self._placed: list[tuple[Shot, Placement]] = []
        self._shifted = MDAEvent()
        self._camera = 0

    def with_additions(self, plan: Iterable[MDAEvent]) -> Iterator[MDAEvent]:
        """The plan and the events that `on_visit` adds to it, to be given to `run_mda`."""
        self._scheduled = list(plan) if isinstance(plan, Iterator) else plan
        return self._run_schedule(self._scheduled)

    def setup_sequence(self, sequence: MDASequence) -> Any:
        plan, self._scheduled = self._scheduled, None
        is_known = bool(sequence.axis_order)  # for a generator, the runner gives a placeholder
        if plan is None or is_known:
            self._recentring.refuse_rule()
            plan = sequence if is_known else ()
        summary = super().setup_sequence(plan if isinstance(plan, MDASequence) else sequence)
        self._recentring.begin(plan)
        self._camera, _ = self._recentring.microscope.chosen_camera()
        return summary

    def event_iterator(self, events: Iterable[MDAEvent]) -> Iterator[MDAEvent]:
        """A hardware sequence cannot be steered once it starts, so none outlasts a visit."""
        for visit in split_visits(events, self._recentring.form):
            yield from super().event_iterator(visit)

    def setup_event(self, event: MDAEvent) -> None:
        events = event.events if isinstance(event, SequencedEvent) else (event,)
        shots = list(map(self._recentring.form.read, events))
        placements = self._recentring.place(shots)
        self._placed = list(zip(shots, placements, strict=True))
        self._shifted = _shift(event, placements)
        super().setup_event(self._shifted)

    def exec_event(self, event: MDAEvent) -> Generator[Any, Any, None]:
        # The shifted event goes into the metadata, so the saved positions are the true ones.
        payloads: Any = super().exec_event(self._shifted)
        placed, signal = iter(self._placed), None
        while True:
            try:
                payload = payloads.send(signal)  # such as "cancel", during a hardware sequence
            except StopIteration:
                return
            if payload is not None and payload[1].index.get("cam", 0) == self._camera:
                (shot, placement), image = next(placed), payload[0]
                # The core hands over a float camera's pixels as uint32.
                pixels = image.view(np.float32) if image.dtype == np.uint32 else image
                if placement.visit:
                    self._recentring.gatherer.add(placement.visit, shot, pixels)
            signal = yield payload

    def teardown_sequence(self, sequence: MDASequence) -> None:
        self._recentring.end()
        super().teardown_sequence(sequence)

    def _run_schedule(self, plan: Iterable[MDAEvent]) -> Iterator[MDAEvent]:
        clock = RunnerClock(self.mmcore.mda)
        for batch in self._recentring.batches(plan, clock):
            for event in self.event_iterator(batch):
                clock.await_resumption()  # here, so that the runner does not count the pause too
                yield event


def _shift(event: MDAEvent, placements: list[Placement]) -> MDAEvent:
    xs, ys, zs, _ = zip(*placements, strict=True)
    update: dict[str, Any] = {"x_pos": xs[0], "y_pos": ys[0], "z_pos": zs[0]}
    if isinstance(event, SequencedEvent):
        pairs = zip(event.events, placements, strict=True)
        update["events"] = tuple(_shift(each, [placement]) for each, placement in pairs)
        update |= {"x_sequence": xs, "y_sequence": ys} if event.x_sequence else {}
        update |= {"z_sequence": zs} if event.z_sequence else {}
    return event.model_copy(update=update)
