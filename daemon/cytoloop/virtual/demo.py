"""The demo: a virtual microscope that films a dish, and a follower that drives it."""

import logging
import math
import threading
import time
from contextlib import suppress

from cytoloop.virtual.demo_cell import DemoCell
from cytoloop.virtual.microscope import VirtualMicroscope
from cytoloop.virtual.stage import VirtualStage
from cytoloop_client import Calibration, FramePublisher, Subscription
from cytoloop_client.stage import Follower, Limits, Reporter, Stopped, measure_calibration
from cytoloop_client.stage.calibration import Measurement
from cytoloop_client.stage.metrics import PREFIX, FollowerMetrics
from cytoloop_models.simulator import Recipe, Specimen

log = logging.getLogger(__name__)

LABEL = "rover"
RATE = 20  # frames a second
FIELD = (336, 448)
LIMITS = Limits(travel=math.inf, timeout=5)
RECIPE = Recipe(
    modality="phase",
    diameter=28,
    cells=190,
    world=(1700, 1700),
    speed=0.03,
    elongation=1.5,
    roughness=0.08,
    spacing=1.4,
    debris=150,
)


class Demo:
    def __init__(self) -> None:
        stage = VirtualStage(delay=0.03, speed=2000, backlash=1.0)
        self._microscope = VirtualMicroscope(Specimen(RECIPE), stage, shape=FIELD, angle=30)
        self.metrics = FollowerMetrics()
        self._attempts: list[tuple[DemoCell, Follower]] = []
        self._frames = self._centred_frames = 0

    def calibrate(self) -> Measurement:
        self._microscope.pace = 0
        measurement = measure_calibration(self._microscope.stage, self._microscope.snap)
        self._microscope.pace, self._microscope.frames = 1, 0
        return measurement

    def run(
        self,
        feed: FramePublisher,
        positions: Subscription,
        reporter: Reporter,
        known: Calibration,
        seconds: float,
    ) -> None:
        """Film and follow until the time is up, or Ctrl-C. If following stops, mark anew."""
        end = time.perf_counter() + seconds
        with suppress(KeyboardInterrupt):
            while time.perf_counter() < end:
                followed = DemoCell(self._microscope)
                follower = Follower(
                    LABEL,
                    self._microscope.stage,
                    known,
                    LIMITS,
                    metrics=self.metrics,
                    reporter=reporter,
                )
                self._attempts.append((followed, follower))
                thread = threading.Thread(target=_follow, args=(follower, positions))
                thread.start()
                try:
                    self._film(feed, followed, mark=True)
                    while thread.is_alive() and time.perf_counter() < end:
                        self._film(feed, followed)
                finally:
                    follower.end()
                    thread.join()

    def summary(self) -> dict[str, str]:
        fields = sum(followed.distance for followed, _ in self._attempts) / min(FIELD)
        tracked, waited = (
            self.metrics.registry.get_sample_value(f"{PREFIX}position_age_seconds_{part}") or 0
            for part in ("count", "sum")
        )
        return {
            "frames tracked": f"{tracked:.0f} of {self._frames}",
            "mean latency": f"{1000 * waited / max(tracked, 1):.1f} ms from camera to follower",
            "cell travelled": f"{fields:.1f} fields of view",
            "divisions": str(sum(followed.divisions for followed, _ in self._attempts)),
            "stage moves": str(sum(follower.moves for _, follower in self._attempts)),
            "follower stops": str(len(self._attempts[1:])),
            "truly centred": f"{self._centred_frames} of {self._frames} frames (central quarter)",
        }

    def _film(self, feed: FramePublisher, followed: DemoCell, mark: bool = False) -> None:
        due = time.perf_counter() + 1 / RATE
        header, pixels, _ = self._microscope.snap()
        truth = self._microscope.locate(followed.cell, LABEL)
        header.time, header.marks = time.time(), (truth,) if mark else ()
        feed.send(pixels, header)
        self._frames += 1
        self._centred_frames += (
            max(abs(truth.y / FIELD[0] - 0.5), abs(truth.x / FIELD[1] - 0.5)) < 0.25
        )
        followed.live()
        time.sleep(max(due - time.perf_counter(), 0))


def _follow(follower: Follower, positions: Subscription) -> None:
    try:
        follower.run(positions)
    except Stopped as stop:
        log.warning("The follower stopped: %s. Marking the cell nearest the centre.", stop)
