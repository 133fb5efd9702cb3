"""Where the camera looks."""

import math
from dataclasses import dataclass
from typing import Any, TypeVar

from numpy.typing import NDArray

Floats = NDArray[Any]  # float32, which NumPy's stubs lose track of in arithmetic
Coordinate = TypeVar("Coordinate", float, Floats)


@dataclass(frozen=True)
class View:
    """A field of `shape` (height, width) around `centre` (x, y), in world pixels.

    The image's x axis points along (cos angle, sin angle) in the world. A specimen takes a
    view without a centre to be of the middle of its world.
    """

    shape: tuple[int, int] = (256, 256)
    centre: tuple[float, float] | None = None
    angle: float = 0.0

    @property
    def middle(self) -> tuple[float, float]:
        """The image's own middle, as (x, y)."""
        return (self.shape[1] - 1) / 2, (self.shape[0] - 1) / 2

    def to_image(self, x: Coordinate, y: Coordinate) -> tuple[Coordinate, Coordinate]:
        centre_x, centre_y = self.centre or self.middle
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        dx, dy = x - centre_x, y - centre_y
        return dx * cos + dy * sin + self.middle[0], dy * cos - dx * sin + self.middle[1]

    def to_world(self, x: Coordinate, y: Coordinate) -> tuple[Coordinate, Coordinate]:
        centre_x, centre_y = self.centre or self.middle
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        dx, dy = x - self.middle[0], y - self.middle[1]
        return dx * cos - dy * sin + centre_x, dy * cos + dx * sin + centre_y

    def sees(self, x: float, y: float, margin: float = 0.0) -> bool:
        """Whether a point of the world lies within `margin` pixels of the field."""
        column, row = self.to_image(x, y)
        reach = margin + 0.5
        return -reach <= column < self.shape[1] - 1 + reach and (
            -reach <= row < self.shape[0] - 1 + reach
        )
