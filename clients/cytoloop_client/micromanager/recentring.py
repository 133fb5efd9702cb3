"""Shift each position of a time-lapse to its followed cell. Both acquisition hooks use this."""

import logging
import time
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, TypedDict

from msgspec.structs import replace

from cytoloop_client import Client
from cytoloop_client.messages import Mark, Positions
from cytoloop_client.micromanager.microscope import Microscope
from cytoloop_client.micromanager.tags import read_header
from cytoloop_client.micromanager.visits import Courier, Shot, Visit
from cytoloop_client.stage.geometry import Point
from cytoloop_client.stage.interface import claim
from cytoloop_client.stage.limits import Limits
from cytoloop_client.stage.steering import Steering, Stopped
from cytoloop_client.stage.validity import check_calibration, describe_change

log = logging.getLogger(__name__)


class HookOptions(TypedDict, total=False):
    """The keywords of `Recentring`, which the hooks pass on."""

    client: Client
    marks: Mapping[str, Mark]
    label: str
    limits: Limits
    dry_run: bool


@dataclass
class Site:
    """One stage position."""

    planned: Point  # by the acquisition, for its latest visit
    place: Point  # where that visit really went
    visit: Visit | None = None
    steering: Steering | None = None


class Recentring:
    """Steers each position of an acquisition by its own last visit.

    Args:
        client: Of the daemon to use; one at the default address if None. The hook takes it over.
        marks: The cell to follow in the first image of a position, by the position's name.
        label: The label to follow; if None, each position's first labelled cell.
        limits: These hold for each position, around its own start.
        dry_run: Log the shifts, but keep to the planned positions.
    """

    def __init__(
        self,
        core: Any,
        *,
        client: Client | None = None,
        marks: Mapping[str, Mark] | None = None,
        label: str | None = None,
        limits: Limits | None = None,
        dry_run: bool = False,
    ) -> None:
        self._microscope = Microscope(core)
        self._limits = limits or Limits()
        client = client or Client(timeout=self._limits.timeout)
        self._calibration = check_calibration(client.calibration())
        if change := describe_change(self._calibration, read_header(self._microscope.settings())):
            raise ValueError(change)
        self._marks, self._label, self._dry_run = dict(marks or {}), label, dry_run
        self._sites: dict[str, Site] = {}
        self.courier = Courier(client)
        self.stopped: dict[str, str] = {}
        self._claim = ExitStack()

    def begin(self, shots: list[Shot]) -> None:
        streams = {shot.stream for shot in shots}
        if streams and (unknown := sorted(self._marks.keys() - streams)):
            raise ValueError(f"no position is called {unknown[0]!r}; there are {sorted(streams)}")
        self.courier.expect(shots)
        self._sites.clear()
        self.stopped.clear()
        self._claim = claim(self._microscope)

    def end(self) -> None:
        self.courier.finish()
        self._claim.close()

    def place(self, shot: Shot, x: float | None, y: float | None, wait: bool = True) -> Point:
        """Where to take a shot that is planned at x and y, or wherever the stage first was."""
        site = self._sites.get(shot.stream)
        if x is None or y is None:
            resting = site.planned if site else self._microscope.position()
            x, y = resting[0] if x is None else x, resting[1] if y is None else y
        if site is None:
            site = self._sites[shot.stream] = Site((x, y), (x, y))
        if site.visit is None or site.visit.header.frame != shot.frame:
            if positions := self._await(site.visit, wait):
                self._steer(site, positions)
            site.place = site.place[0] + x - site.planned[0], site.place[1] + y - site.planned[1]
            site.planned = x, y
            site.visit = self._open_visit(shot, site.place)
        return site.place

    def _open_visit(self, shot: Shot, place: Point) -> Visit:
        header = read_header(self._microscope.settings())
        header.stream, header.frame, header.time = shot.stream, shot.frame, time.time()
        header.stage_x, header.stage_y = place
        if mark := self._marks.pop(shot.stream, None):
            label = mark.label or self._label or "followed"
            header.marks = (replace(mark, label=label),)
        return self.courier.open(shot, header)

    def _await(self, visit: Visit | None, wait: bool) -> Positions | None:
        """The last visit's positions. Those that come too late are never steered by."""
        if visit is None:
            return None
        try:
            patience = self._limits.timeout if wait and not self.courier.failing else 0
            return visit.answer.result(patience)
        except TimeoutError:
            if wait:
                header = visit.header
                log.warning("%s: time point %s is not back in time", header.stream, header.frame)
            return None

    def _steer(self, site: Site, positions: Positions) -> None:
        stream = positions.stream
        label = self._label or next((cell.label for cell in positions.cells if cell.label), None)
        if site.steering is None and label:
            site.steering = Steering(label, self._calibration, self._limits)
        if site.steering is None or stream in self.stopped:
            return
        try:
            site.steering.observe(positions, time.monotonic())
            target = site.steering.propose(lambda: site.place)
        except Stopped as stop:
            log.warning("%s stays where it is: %s", stream, stop)
            self.stopped[stream] = str(stop)
            return
        if target is not None:
            verb = "would move" if self._dry_run else "move"
            log.info("%s, frame %d: %s to %.2f, %.2f um", stream, positions.frame, verb, *target)
            if not self._dry_run:
                site.steering.commit(target)
                site.place = target
