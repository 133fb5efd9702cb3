"""The ready-made `on_visit`: image a position more while one of its cells is in mitosis."""

import logging
from dataclasses import dataclass
from typing import Any

from cytoloop_client.messages import Positions
from cytoloop_client.micromanager.additions import Addition, Channels, TrackedVisit

log = logging.getLogger(__name__)

UNLIKELY = 0.2  # a probability of mitosis
MOST_UNLIKELY_VISITS = 3  # in a row, after which the event counts as a false alarm


@dataclass
class _Mitosis:
    began: float
    unlikely_visits: int = 0


class MitosisRule:
    """From a cell's `mitosis` event until it has divided, images its position more.

    Args:
        budget: The most exposures to add, over all positions.
        interval: Seconds between visits meanwhile; those of the plan if None.
        channels: Further presets for each visit meanwhile, or presets and their exposures in ms.
        longest: Seconds after which a cell counts as arrested, and is given up.
        labelled_only: Heed only the cells that have a label.
    """

    def __init__(
        self,
        *,
        budget: int,
        interval: float | None = None,
        channels: Channels = (),
        longest: float = 7200.0,
        labelled_only: bool = False,
    ) -> None:
        for name, value in {"budget": budget, "interval": interval, "longest": longest}.items():
            if value is not None and not value > 0:
                raise ValueError(f"{name} must be above 0, not {value}")
        if interval is None and not channels:
            raise ValueError("give an interval, further channels, or both")
        self.budget, self.interval, self.channels = budget, interval, channels
        self.longest, self.labelled_only = longest, labelled_only
        self._mitoses: dict[str, dict[int, _Mitosis]] = {}
        self._additions: list[Addition[Any]] = []
        self._has_warned = False

    @property
    def spent(self) -> int:
        """Exposures that have been added, or are about to be."""
        return sum(each.exposures for each in self._additions if not each.dropped)

    def __call__(self, visit: TrackedVisit[Any]) -> None:
        if not self._update(visit.positions, visit.began):
            return
        further = visit.in_channels(self.channels)
        if further and not visit.is_repeat and self._affords(len(further)):
            self._additions.append(visit.add(*further))
        if self.interval and self._affords(visit.exposures + len(further)):
            self._additions.append(visit.repeat(self.interval, *further))

    def _update(self, positions: Positions, now: float) -> bool:
        """Whether any cell of this position is still worth watching."""
        stream, cells = positions.stream, {cell.cell: cell for cell in positions.cells}
        mitoses = self._mitoses.setdefault(stream, {})
        for event in positions.events:
            if event.event == "mitosis" and (event.label or not self.labelled_only):
                log.info("%s, frame %d: cell %d is in mitosis", stream, positions.frame, event.cell)
                mitoses.setdefault(event.cell, _Mitosis(now)).unlikely_visits = 0
            elif event.event == "died":
                mitoses.pop(event.cell, None)
        for number, mitosis in list(mitoses.items()):
            cell = cells.get(number)  # a mother is gone once she has divided
            is_unlikely = cell is None or (cell.mitosis or 0) < UNLIKELY
            mitosis.unlikely_visits = mitosis.unlikely_visits + 1 if is_unlikely else 0
            is_false = mitosis.unlikely_visits >= MOST_UNLIKELY_VISITS
            if cell is None or is_false or now - mitosis.began > self.longest:
                del mitoses[number]
        return bool(mitoses)

    def _affords(self, exposures: int) -> bool:
        if self.spent + exposures <= self.budget:
            return True
        if not self._has_warned:
            log.warning("the budget of %d added exposures is used up", self.budget)
        self._has_warned = True
        return False
