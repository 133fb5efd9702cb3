"""Where the stage has been for one stream, over the whole run."""

import math

from cytoloop_client.messages import Positions
from cytoloop_client.stage.geometry import Point

MAX_POINTS = 500


class StagePath:
    """Keeps every `stride`th position, and doubles the stride whenever it has too many."""

    def __init__(self) -> None:
        self.distance = 0.0  # micrometres, over every position
        self._kept: list[Point] = []
        self._newest: Point | None = None
        self._count, self._stride = 0, 1

    @property
    def points(self) -> list[Point]:
        if self._newest is None or self._newest == self._kept[-1]:
            return self._kept
        return [*self._kept, self._newest]

    def add(self, positions: Positions) -> None:
        x, y = positions.stage_x, positions.stage_y
        if x is None or y is None or (x, y) == self._newest:
            return
        self.distance += math.dist((x, y), self._newest or (x, y))
        self._newest = x, y
        if self._count % self._stride == 0:
            self._kept.append((x, y))
        self._count += 1
        if len(self._kept) > MAX_POINTS:
            self._kept, self._stride = self._kept[::2], 2 * self._stride
