"""What a script is told of each visit, and how it asks for more events."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Generic

from cytoloop_client.messages import Positions
from cytoloop_client.micromanager.shots import Event, EventFormat, count_images

NOT_SCHEDULED = (
    "events can be added only to an acquisition that is started with "
    "`core.run_mda(engine.with_additions(sequence))` or `hook.run(acquisition)`"
)

Channels = Iterable[str] | Mapping[str, float]  # presets, or presets and their exposures in ms


@dataclass(eq=False)
class Addition(Generic[Event]):
    """Events that a script has asked for. `dropped` is set once it is known that they won't run."""

    events: list[Event]
    exposures: int
    due: float  # seconds into the acquisition
    is_repeat: bool
    dropped: bool = False


class TrackedVisit(Generic[Event]):
    """What `on_visit` is given. Its events are those of the acquisition engine in use.

    Attributes:
        positions: The visit's cells, and the turns in their lives.
        began: Seconds into the acquisition.
        is_repeat: Whether `repeat` asked for this visit, rather than the plan.
        exposures: How many images a planned visit to this position takes.
        additions: What has been asked for; it takes effect when `on_visit` returns.
    """

    def __init__(
        self,
        positions: Positions,
        form: EventFormat[Event],
        planned: Iterable[Event] = (),
        began: float = 0.0,
        is_repeat: bool = False,
    ) -> None:
        self.positions, self.began, self.is_repeat = positions, began, is_repeat
        self._form, self._planned = form, list(planned)
        self.exposures = count_images(self._planned, form)
        self.additions: list[Addition[Event]] = []

    def in_channels(self, channels: Channels) -> list[Event]:
        """Events for the slices of this position's first channel, in these further channels."""
        return in_channels(self._planned, channels, self._form)

    def add(self, *events: Event) -> Addition[Event]:
        """Run events soon, where this visit was taken. Their images are not tracked."""
        return self._ask(self._relocate(events), self.began, is_repeat=False)

    def repeat(self, after: float, *further: Event) -> Addition[Event]:
        """Visit again, so many seconds after this visit began, unless the plan does so first.

        The repeat has the planned events and any further ones. It is re-centred and tracked.
        """
        events = self._planned + self._relocate(further)
        return self._ask(events, self.began + after, is_repeat=True)

    def _relocate(self, events: Iterable[Event]) -> list[Event]:
        stack = _first_channel(self._planned, self._form)
        return [self._form.relocate(event, stack[len(stack) // 2]) for event in events]

    def _ask(self, events: list[Event], due: float, is_repeat: bool) -> Addition[Event]:
        self.additions.append(Addition(events, count_images(events, self._form), due, is_repeat))
        return self.additions[-1]


def in_channels(planned: list[Event], channels: Channels, form: EventFormat[Event]) -> list[Event]:
    """Further channels for one planned visit. Any that it has already are left out."""
    stack = _first_channel(planned, form)
    shots = [shot for shot in map(form.read, planned) if shot.is_image]
    taken = {shot.channel for shot in shots}
    names = [channels] if isinstance(channels, str) else list(channels)
    exposures = channels if isinstance(channels, Mapping) else {}
    # Otherwise the microscope would stay in the further channel, or keep its exposure.
    if names and not all(taken):
        raise ValueError("to add channels, the plan must name a channel of its own")
    if exposures and any(shot.exposure is None for shot in shots):
        raise ValueError("to set further channels' exposures, the plan must set its own")
    first = 1 + max(shot.channel_index or 0 for shot in shots)
    return [
        form.in_channel(event, name, exposures.get(name), index)
        for index, name in enumerate((name for name in names if name not in taken), first)
        for event in stack
    ]


def _first_channel(planned: list[Event], form: EventFormat[Event]) -> list[Event]:
    images = [(shot, event) for event in planned if (shot := form.read(event)).is_image]
    if not images:
        raise ValueError(NOT_SCHEDULED)
    first = images[0][0].channel, images[0][0].channel_index
    return [event for shot, event in images if (shot.channel, shot.channel_index) == first]
