"""One field of view from frame to frame, whatever the method."""

import math
import statistics
from collections.abc import Callable, Mapping

import numpy as np

from cytoloop.tracking import measures
from cytoloop.tracking.field import Field
from cytoloop.tracking.ground import Ground
from cytoloop.tracking.method import Method
from cytoloop.tracking.pace import Pace
from cytoloop.tracking.signals import add_signals
from cytoloop_client.messages import Calibration, FrameHeader, Positions

_METHOD = "method."  # before the names of the tracker's arrays in a checkpoint
_FEW_CELLS = 2  # with no more than these, at video rate, a frame is inspected only on suspicion
_VIDEO_INTERVAL = 2.0  # seconds
_USUAL_CELL = 24.0  # pixels; stands in until a stream has cells


class Stream:
    """Registers and tracks each frame. `positions` are the newest, which an `Editor` amends."""

    def __init__(self, name: str, method: Method, new_id: Callable[[], int]) -> None:
        self.name = name
        self.tracker = method(new_id)
        self.positions = Positions(stream=name, frame=-1, cells=[], events=[], shape=(0, 0))
        self._field = Field()
        self._ground = Ground()
        self._pace = Pace()
        self._header = FrameHeader()
        self._cell_size = _USUAL_CELL

    @property
    def cell_size(self) -> float:
        """About how large its cells are, in pixels."""
        return self.positions.diameter or self._cell_size

    def track(
        self,
        image: np.ndarray,
        header: FrameHeader,
        diameter: float | None,
        calibration: Calibration | None,
    ) -> Positions:
        field = self._field
        field.elapsed, field.diameter = self._pace.advance(header.frame, header.time), diameter
        reported = self._reported_shift(header, calibration)
        self._header = header
        suspect = field.enter(image, diameter or self._cell_size, reported, header.moving)
        unhurried = (self._pace.interval or 0) > _VIDEO_INTERVAL
        if suspect or unhurried or diameter or len(self.positions.cells) > _FEW_CELLS:
            field.inspect()
        outcome = self.tracker.step(field)
        field.cells_show = outcome.cells_show
        self.positions = Positions(
            stream=self.name,
            frame=self._pace.frame,
            time=header.time,
            cells=self.tracker.cells(),
            events=outcome.events,
            shape=(image.shape[0], image.shape[1]),
            shift=(round(field.shift.real, 2), round(field.shift.imag, 2)),
            flaw=field.flaw,
            diameter=diameter,
            untracked=outcome.untracked,
            stage_x=header.stage_x,
            stage_y=header.stage_y,
            pixel_size=header.pixel_size,
            optics=header.optics,
            file=header.file,
        )
        self.positions.ground = self._ground.check(image, self.positions)
        return self.positions

    def measure(self, channels: Mapping[str, np.ndarray], calibration: Calibration | None) -> None:
        """Give the newest cells their signals and stage positions."""
        cells = self.positions.cells
        add_signals(cells, channels)
        if calibration and calibration.holds_for(self._header):
            measures.add_stage_positions(cells, self._header, self.positions.shape, calibration)

    def amend(self, positions: Positions) -> None:
        """Take these as the newest positions, of which the tracker has been told."""
        self.positions = positions
        if cells := positions.cells:
            self._cell_size = statistics.median(math.sqrt(c.width * c.height) for c in cells)

    def rest(self) -> None:
        """Let go of the newest frame, while other streams have their turn."""
        self._field.release(self.cell_size)

    def checkpoint(self, models: bool) -> dict[str, np.ndarray]:
        own = {"moment": np.array([self._pace.frame, self._cell_size]), **self._field.checkpoint()}
        learnt = self.tracker.checkpoint() if models else {}
        return own | {_METHOD + name: array for name, array in learnt.items()}

    def resume(self, last: Positions, checkpoint: Mapping[str, np.ndarray]) -> None:
        self._pace = Pace(last.frame, last.time)
        self._header = FrameHeader(
            stage_x=last.stage_x,
            stage_y=last.stage_y,
            pixel_size=last.pixel_size,
            optics=last.optics,
        )
        learnt = {
            k.removeprefix(_METHOD): v for k, v in checkpoint.items() if k.startswith(_METHOD)
        }
        self.tracker.restore(last.cells, learnt)
        self.amend(last)
        if "sketch" in checkpoint and checkpoint["moment"][0] == last.frame:
            self._cell_size = float(checkpoint["moment"][1])
            self._field.restore(checkpoint["sketch"], checkpoint["facts"])

    def _reported_shift(
        self, header: FrameHeader, calibration: Calibration | None
    ) -> complex | None:
        last = self._header
        if header.stage_x is None or header.stage_y is None:
            return 0j
        if last.stage_x is None or last.stage_y is None:
            return 0j
        move = complex(header.stage_x - last.stage_x, header.stage_y - last.stage_y)
        if not move:
            return 0j
        known = calibration and calibration.holds_for(header)
        return measures.image_shift(move, calibration) if calibration and known else None
