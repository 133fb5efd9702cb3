"""Choose a magnification and windows for a frame, and detect the cells in them."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Self

from cytoloop.tracking import parameters
from cytoloop.tracking.detect import regions
from cytoloop.tracking.detect.detections import View, describe
from cytoloop.tracking.detect.maps import run_trunk
from cytoloop.tracking.detect.windows import Window, whole_frame, windows_around
from cytoloop.tracking.forecast import Forecast
from cytoloop.tracking.method import Scene
from cytoloop.tracking.scorers import Scorer
from cytoloop_models.layout import WORKING_WIDTH
from cytoloop_models.runtime import Runner, load_runner
from cytoloop_models.weights_file import working_widths

NOTHING_EXPECTED = Forecast()


class Detector(NamedTuple):
    run: Runner
    merge: Scorer
    widths: tuple[float, float]  # the least and most that a typical cell is shown at

    @classmethod
    def load(cls, path: Path, merge: Scorer, device: str = "cpu", threads: int = 1) -> Self:
        return cls(load_runner(path, device, threads), merge, working_widths(path))

    def scale_for(self, width: float) -> float:
        """The magnification of a small window, in which time is no concern."""
        return min(WORKING_WIDTH, self.widths[1]) / width

    def everywhere(self, scene: Scene, width: float, expected: Forecast = NOTHING_EXPECTED) -> View:
        """The cells of a whole frame, in which a typical one is `width` pixels wide.

        The trunk's time goes with the pixels that it sees. Where cells are large it can afford
        to see them larger, and mirrored too.
        """
        pixels = scene.image.size
        budget = max(parameters.PIXEL_SHARE * pixels, parameters.LEAST_BUDGET)
        least, most = (each / width for each in self.widths)
        scale = min(max(math.sqrt(budget / pixels), least), most)
        scale = min(scale, math.sqrt(parameters.MOST_WORKING_PIXELS / pixels))
        views = max(n for n in (1, 2, 4) if n == 1 or n * pixels * scale**2 <= budget)
        return self.within(scene, scale, [whole_frame(scene, scale)], expected, views)

    def around(
        self,
        scene: Scene,
        width: float,
        centres: Sequence[complex],
        reaches: Sequence[float],
        expected: Forecast = NOTHING_EXPECTED,
    ) -> View:
        """The cells within so many pixels of these places, at the least."""
        scale = self.scale_for(width)
        whole = whole_frame(scene, scale)
        windows = windows_around([z * scale for z in centres], [r * scale for r in reaches], whole)
        if windows == [whole] and len(centres) > parameters.FEW_CELLS:
            return self.everywhere(scene, width, expected)
        return self.within(scene, scale, windows, expected)

    def within(
        self,
        scene: Scene,
        scale: float,
        windows: Sequence[Window],
        expected: Forecast = NOTHING_EXPECTED,
        views: int = 1,
    ) -> View:
        maps = run_trunk(self.run, scene, scale, windows, views)
        if scene.labels is not None:
            return describe(scene, maps, regions.from_labels(scene.labels))
        found, attachments = regions.from_maps(maps, expected, self.merge)
        view = describe(scene, maps, found)
        view.detections.attachment = attachments
        return view
