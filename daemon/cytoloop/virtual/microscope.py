"""A camera above a dish of simulated cells."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cytoloop.virtual.defocus import render_slices
from cytoloop.virtual.stage import VirtualStage
from cytoloop_client.messages import Calibration, FrameHeader, Mark
from cytoloop_client.stage.calibration import Snapshot
from cytoloop_client.stage.geometry import as_point
from cytoloop_models.simulator import Cell, Specimen, View


class VirtualMicroscope:
    """With the stage at (0, 0) it looks at the middle of the dish.

    Attributes:
        shape: The frame's height and width.
        pixel_size: Micrometres.
        angle: Degrees by which the camera is turned on the stage.
        mirrored: Whether the frame's x axis is reversed.
        exposure: Seconds on the stage's clock. A frame is `moving` if the stage moved within it.
        pace: Frames of the specimen's life that pass with each picture; 0 holds it still.
        z: Where the focus drive is, in micrometres.
        sample_z: Where it has to be for the cells to be sharp.
        drift: What is added to `sample_z` with each frame of the specimen's life.
        depth_of_field: The micrometres of defocus that blur by a pixel.
    """

    def __init__(
        self,
        specimen: Specimen,
        stage: VirtualStage | None = None,
        *,
        shape: tuple[int, int] = (256, 256),
        pixel_size: float = 0.5,
        angle: float = 0.0,
        mirrored: bool = False,
        exposure: float = 0.01,
        depth_of_field: float = 1.0,
    ) -> None:
        self.specimen, self.stage = specimen, stage or VirtualStage()
        self.shape, self.pixel_size, self.angle, self.mirrored = shape, pixel_size, angle, mirrored
        self.exposure, self.pace = exposure, 1.0
        self.optics = "virtual camera"
        self.z = self.sample_z = self.drift = 0.0
        self.depth_of_field = depth_of_field
        self.frames = 0
        self.view = self._look()
        self._rng = np.random.default_rng(0)

    def advance(self, frames: float) -> None:
        """Let the specimen live, and its focus drift."""
        self.specimen.advance(frames)
        self.sample_z += self.drift * frames

    def snap(self) -> Snapshot:
        header = self._expose()
        if self.z == self.sample_z:
            pixels = self.specimen.render(self.view)
        else:
            pixels = self._render([self.z])[0]
        return Snapshot(header, pixels[:, ::-1] if self.mirrored else pixels)

    def snap_stack(self, slices: Sequence[float]) -> Snapshot:
        """One time point, with a slice at each of these positions of the focus drive."""
        header = self._expose()
        header.axes, header.slices = "ZYX", tuple(map(float, slices))
        pixels = self._render(slices)
        return Snapshot(header, pixels[..., ::-1] if self.mirrored else pixels)

    def locate(self, cell: Cell, label: str | None = None) -> Mark:
        """Where a cell truly is in the last picture."""
        x, y = self.view.to_image(cell.x, cell.y)
        x, size = self.shape[1] - 1 - x if self.mirrored else x, self.specimen.recipe.diameter
        return Mark(x=x, y=y, width=size, height=size, label=label)

    def cells_by_distance(self) -> list[Cell]:
        """From the one nearest the centre of the last picture outwards."""
        centre = self.view.to_world(*self.view.middle)
        return sorted(self.specimen.cells.values(), key=lambda c: math.dist((c.x, c.y), centre))

    def true_calibration(self) -> Calibration:
        cos, sin = math.cos(math.radians(self.angle)), math.sin(math.radians(self.angle))
        matrix = np.array([[cos, -sin], [sin, cos]]) * self.pixel_size
        matrix[:, 0] *= -1 if self.mirrored else 1
        return Calibration(
            matrix=(as_point(matrix[0]), as_point(matrix[1])),
            optics=self.optics,
            pixel_size=self.pixel_size,
        )

    def _expose(self) -> FrameHeader:
        self.advance(self.pace)
        now = self.stage.clock()
        self.view, (x, y) = self._look(), self.stage.position()
        header = FrameHeader(
            frame=self.frames,
            time=now,
            stage_x=x,
            stage_y=y,
            pixel_size=self.pixel_size,
            optics=self.optics,
            moving=self.stage.has_moved_since(now - self.exposure),
        )
        self.frames += 1
        return header

    def _render(self, slices: Sequence[float]) -> NDArray[np.uint16]:
        blurs = [abs(z - self.sample_z) / self.depth_of_field for z in slices]
        return render_slices(self.specimen, self.view, blurs, self._rng)

    def _look(self) -> View:
        middle = np.array(View(self.specimen.recipe.world).middle)
        centre = middle + np.array(self.stage.true_position()) / self.pixel_size
        return View(self.shape, as_point(centre), math.radians(self.angle))
