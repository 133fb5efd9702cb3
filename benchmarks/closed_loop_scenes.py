"""The virtual microscopes of `closed_loop.py`: a fast crowd, a worm, and what can go wrong."""

import cmath
import dataclasses
import math

import cv2
import numpy as np
from msgspec.structs import replace

from cytoloop.virtual import VirtualMicroscope, VirtualStage
from cytoloop_client import Calibration, FrameHeader, Mark
from cytoloop_models.simulator import MODALITIES, Look, Recipe, Specimen
from cytoloop_models.simulator.motion import crawl, jostle

FIELD, DISH, DIAMETER = 320, 760, 16  # pixels
ROAMING = 200  # pixels from the dish's middle, beyond which the cell tends back
SPEED = 0.5  # diameters a frame, on average; it swells and fades by half
LATE = 2  # frames that pass unchanged after a move is ordered
MISHAP = 30  # the frame at which a cell dies or is removed, or the objective is changed
ZOOM = 4  # of the objective that is then swung in

# The calibration believed is the true one times one of these.
ERRORS = {
    "x flipped": [[-1, 0], [0, 1]],
    "y flipped": [[1, 0], [0, -1]],
    "both flipped": [[-1, 0], [0, -1]],
    "axes swapped": [[0, 1], [1, 0]],
    "turned by 90 degrees": [[0, -1], [1, 0]],
    "turned by 45 degrees": [[0.707, -0.707], [0.707, 0.707]],
    "4x stronger objective": [[4, 0], [0, 4]],
    "2x stronger objective": [[2, 0], [0, 2]],
    "2x weaker objective": [[0.5, 0], [0, 0.5]],
    "4x weaker objective": [[0.25, 0], [0, 0.25]],
}
WRONG = (*ERRORS, "another stage", "4x objective swung in")

WORM = Recipe(  # 1 mm long and at 250 um/s, under 6 um a pixel and 30 frames a second
    modality="brightfield",
    diameter=85,
    cells=1,
    world=(2000, 2000),
    speed=250 / 6 / 30 / 85,
    persistence=100,
    rod=True,
    walled=True,
    elongation=14,
    taper=1,
    undulation=0.6,
    look=Look(
        absorption=0.8, plateau=1, nucleus=0, nucleoli=0, blur=0.01, fringe_width=0.015, grain=0.03
    ),
)


class Scene:
    """A turned camera on a late stage with backlash. The target starts in the middle."""

    def __init__(self, recipe: Recipe, seed: int, rate: float, pixel_size: float) -> None:
        self.rate, self.fault = rate, ""
        self.microscope = microscope = VirtualMicroscope(
            Specimen(recipe, seed),
            shape=(FIELD, FIELD),
            pixel_size=pixel_size,
            angle=np.random.default_rng(seed).uniform(0, 360),
            exposure=0.1 / rate,
        )
        # Once a frame is taken, this clock already shows the next one's time.
        self.stage = microscope.stage = VirtualStage(
            (LATE - 0.5) / rate, backlash=pixel_size, clock=lambda: microscope.frames / rate
        )
        self.target = microscope.cells_by_distance()[0]
        self.target.x = self.target.y = (recipe.world[0] - 1) / 2

    @property
    def field(self) -> float:
        """The side of the field of view, in micrometres."""
        return FIELD * self.microscope.pixel_size

    @property
    def has_gone_wrong(self) -> bool:
        return False

    def calibration(self) -> Calibration:
        """The one that the daemon and the follower believe."""
        return self.microscope.true_calibration()

    def snap(self) -> tuple[FrameHeader, np.ndarray]:
        header, pixels, _ = self.microscope.snap()
        return header, pixels

    def mark(self) -> Mark:
        return self.microscope.locate(self.target, "target")

    def offset(self) -> float:
        """The target's true distance from the centre along its worse axis, in pixels."""
        truth = self.microscope.locate(self.target)
        return max(abs(truth.x - (FIELD - 1) / 2), abs(truth.y - (FIELD - 1) / 2))


class Worm(Scene):
    def __init__(self, seed: int) -> None:
        super().__init__(WORM, seed, rate=30, pixel_size=6)
        self.target.size = self.target.stretch = 1.0

    def mark(self) -> Mark:
        [box] = self.microscope.specimen.truth(self.microscope.view)
        return Mark(x=box.x, y=box.y, width=box.width, height=box.height, label="target")


class Crowd(Scene):
    """About 18 cells of one kind in the field, under each of the four modalities in turn.

    `fault` is one of `WRONG`, "dies", "removed", or empty.
    """

    def __init__(self, seed: int, modality: int, neighbour_speed: float, fault: str = "") -> None:
        recipe = Recipe(
            modality=MODALITIES[modality % len(MODALITIES)],
            diameter=DIAMETER,
            speed=neighbour_speed,
            cells=100,
            world=(DISH, DISH),
        )
        super().__init__(recipe, seed, rate=50, pixel_size=0.5)
        self.fault, self._rng = fault, np.random.default_rng(seed)
        if fault == "another stage":
            self.stage = VirtualStage((LATE - 0.5) / self.rate, clock=self.stage.clock)

    @property
    def field(self) -> float:
        return super().field / (ZOOM if self.fault == "4x objective swung in" else 1)

    @property
    def has_gone_wrong(self) -> bool:
        is_due = self.fault not in ("dies", "removed", "4x objective swung in")
        return bool(self.fault) and (is_due or self.microscope.frames > MISHAP)

    def calibration(self) -> Calibration:
        true, error = super().calibration(), ERRORS.get(self.fault, np.eye(2))
        return replace(true, matrix=(np.array(true.matrix) @ error).tolist())

    def snap(self) -> tuple[FrameHeader, np.ndarray]:
        dish = self.microscope.specimen
        if self.microscope.frames == MISHAP and self.fault in ("dies", "removed"):
            (dish.kill if self.fault == "dies" else dish.remove)(self.target)
        if self.microscope.frames and self.target.id in dish.cells:
            self._hurry(dish)
        reported = self.stage.position()
        header, pixels = super().snap()
        header.stage_x, header.stage_y = reported
        if self.has_gone_wrong and self.fault == "4x objective swung in":
            middle = slice(FIELD * (ZOOM - 1) // (2 * ZOOM), FIELD * (ZOOM + 1) // (2 * ZOOM))
            pixels = cv2.resize(pixels[middle, middle], (FIELD, FIELD))
        return header, pixels

    def _hurry(self, dish: Specimen) -> None:
        """Bring the target up to the full speed, and bend its path away from the dish's wall."""
        target = self.target
        inward = complex(DISH / 2 - target.x, DISH / 2 - target.y)
        if abs(inward) > ROAMING:
            target.heading += 0.5 * math.sin(cmath.phase(inward) - target.heading)
        if dish.recipe.speed >= SPEED:
            return
        extra = dataclasses.replace(
            dish.recipe, speed=SPEED - dish.recipe.speed, persistence=math.inf
        )
        near = [c for c in dish.cells.values() if math.hypot(c.x - target.x, c.y - target.y) < 50]
        for _ in range(3):  # in short steps, so that it shoves its neighbours and enters none
            crawl([target], extra, 1 / 3, self._rng)
            jostle(near, dish.recipe, 0.6)
