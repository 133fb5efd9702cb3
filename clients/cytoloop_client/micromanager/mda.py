"""The hook for a pymmcore-plus MDA. This module needs pymmcore-plus."""

from collections.abc import Iterator
from typing import Any, Unpack

import numpy as np
from pymmcore_plus import CMMCorePlus
from pymmcore_plus.mda import MDAEngine
from useq import AcquireImage, MDAEvent, MDASequence

from cytoloop_client.messages import DEFAULT_STREAM
from cytoloop_client.micromanager.recentring import HookOptions, Recentring
from cytoloop_client.micromanager.visits import Shot


def read_event(event: MDAEvent) -> Shot:
    index = event.index
    place = [event.pos_name or index.get("p"), index.get("g")]
    stream = "-".join(str(part) for part in place if part is not None) or DEFAULT_STREAM
    channel = event.channel.config if event.channel else ""
    return Shot(stream, index.get("t", 0), channel, (index.get("c"), index.get("z")))


class RecentringEngine(MDAEngine):
    """Re-centres each position on its followed cell at every visit.

    Example:
        core.mda.set_engine(RecentringEngine(core))
    """

    def __init__(self, core: CMMCorePlus, **options: Unpack[HookOptions]) -> None:
        # A hardware sequence is fixed once it starts, and so cannot be steered.
        super().__init__(core, use_hardware_sequencing=False)
        self._recentring = Recentring(core, **options)
        self.stopped = self._recentring.stopped

    def setup_sequence(self, sequence: MDASequence) -> Any:
        summary = super().setup_sequence(sequence)
        events = sequence if sequence.sizes else ()  # events from a generator are not known ahead
        self._recentring.begin(
            [read_event(event) for event in events if isinstance(event.action, AcquireImage)]
        )
        return summary

    def setup_event(self, event: MDAEvent) -> None:
        super().setup_event(self._shift(event))

    def exec_event(self, event: MDAEvent) -> Iterator[Any]:
        # The shifted event goes into the metadata, so the saved positions are the true ones.
        for payload in super().exec_event(self._shift(event)):
            if payload is not None:
                image = payload[0]
                # The core hands over a float camera's pixels as uint32.
                pixels = image.view(np.float32) if image.dtype == np.uint32 else image
                self._recentring.courier.add(read_event(event), pixels)
            yield payload

    def teardown_sequence(self, sequence: MDASequence) -> None:
        self._recentring.end()
        super().teardown_sequence(sequence)

    def _shift(self, event: MDAEvent) -> MDAEvent:
        if not isinstance(event.action, AcquireImage) and event.x_pos is None:
            return event
        x, y = self._recentring.place(read_event(event), event.x_pos, event.y_pos)
        return event.model_copy(update={"x_pos": x, "y_pos": y})
