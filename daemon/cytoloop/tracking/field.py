"""The whole field from frame to frame: whether it moved, and whether a frame is fit to use."""

import math
from typing import NamedTuple

import numpy as np

from cytoloop.tracking.sketch import Sketch, measure_shift
from cytoloop_client.messages import Flaw

_GLANCE_SIDE = 16
_ALIKE = 0.45
_PATIENCE = 10  # flawed frames in a row, after which a change that leaves cells visible is normal
_DARK, _WASHED_OUT = 0.25, 0.5  # of the usual contrast
_BLURRED = 0.7  # of the last good frame's sharpness
_CONTRAST_RISE = 1.5  # a frame, so that one bright frame does not make the next look dark


class _Glance(NamedTuple):
    """A few pixels of a frame, which cost next to nothing however large it is."""

    steps: np.ndarray  # from each pixel to the next
    level: float
    spread: float
    likeness: float  # correlation with the glance before


class Field:
    """Compares each frame with the last good one, and is the `Scene` that a tracker is given."""

    def __init__(self) -> None:
        self.image = np.empty((0, 0))
        self.elapsed = 1.0
        self.shift = 0j
        self.flaw: Flaw | None = None
        self.diameter: float | None = None
        self.cells_show = True  # what the tracker made of the last frame
        self._shape: tuple[int, ...] = ()
        self._cell_size = 1.0
        self._reported: complex | None = 0j
        self._sketch: Sketch | None = None  # of this frame, once it is inspected
        self._good_image: np.ndarray | None = None
        self._good_sketch: Sketch | None = None
        self._since_good = 0j  # the shift already announced on flawed frames
        self._flawed = 0
        self._contrast = 0.0
        self._glance: _Glance | None = None
        self._looks_alike = False

    def enter(
        self, image: np.ndarray, cell_size: float, reported: complex | None, moving: bool
    ) -> bool:
        """Glance at a new frame, and say whether it deserves `inspect`.

        `reported` is the shift that the stage's move should cause: None if it moved, but how
        that shows is not known.
        """
        if self.flaw is None and (self.image.size or self._sketch):
            self._good_image = self.image if self.image.size else None
            self._good_sketch = self._sketch
            self._since_good, self._flawed = 0j, 0
        else:
            self._since_good += self.shift
            self._flawed += 1
        if image.shape != self._shape:
            self._shape = image.shape
            self._good_image = self._good_sketch = self._glance = None
        was_flawed = self.flaw is not None
        self.image, self._cell_size, self._sketch = image, cell_size, None
        self._reported, self.shift = reported, reported or 0j
        self.flaw = "moving" if moving else None
        return self._take_glance() or was_flawed or reported != 0

    def inspect(self) -> bool:
        """Compare the whole frame, once. True if that changed `shift` or `flaw`."""
        if self._sketch is not None:
            return False
        before = self.shift, self.flaw
        self._sketch = sketch = Sketch.of(self.image, self._cell_size)
        good = self._reference(sketch)
        if good is None:
            self.flaw = self.flaw or _blank(sketch)
            return before != (self.shift, self.flaw)
        expected = self._since_good + self.shift
        shift, likeness = measure_shift(good, sketch, expected, moved=self._reported != 0)
        self.shift = shift - self._since_good
        if not self._flawed:
            self._contrast = min(good.contrast, _CONTRAST_RISE * self._contrast) or good.contrast
        flaw = _flaw(good, self._contrast + 1e-300, sketch, likeness)
        if self._flawed >= _PATIENCE and self.cells_show and not sketch.featureless:
            flaw, self._contrast = None, 0.0
        self.flaw = self.flaw or flaw
        return abs(self.shift - before[0]) > 0.2 * self._cell_size or self.flaw != before[1]

    def release(self, cell_size: float) -> None:
        """Keep sketches only, and no frame."""
        if self.image.size and (self._sketch is None or cell_size != self._cell_size):
            self._sketch, self._cell_size = Sketch.of(self.image, cell_size), cell_size
        self.image, self._good_image = np.empty((0, 0)), None

    def checkpoint(self) -> dict[str, np.ndarray]:
        """The newest frame's sketch, for the first one after a restart to be compared with."""
        if self.flaw or not (self.image.size or self._sketch):
            return {}
        sketch = self._sketch or Sketch.of(self.image, self._cell_size)
        facts = sketch.scale, self._cell_size, sketch.clipped, *self._shape
        return {"sketch": sketch.small, "facts": np.array(facts)}

    def restore(self, sketch: np.ndarray, facts: np.ndarray) -> None:
        scale, cell_size, clipped, *shape = facts.tolist()
        self._good_sketch = Sketch(sketch, scale, cell_size, clipped)
        self._shape, self._contrast = tuple(map(int, shape)), self._good_sketch.contrast

    def _reference(self, sketch: Sketch) -> Sketch | None:
        if self._good_sketch is None or self._good_sketch.scale != sketch.scale:
            image = self._good_image
            self._good_sketch = None if image is None else Sketch.of(image, self._cell_size)
        return self._good_sketch

    def look_again(self) -> bool:
        return not self._looks_alike and self.inspect()

    def _take_glance(self) -> bool:
        """Say whether the frame looks changed, and note whether it plainly is not."""
        height, width = self.image.shape
        down, across = max(height // _GLANCE_SIDE, 1), max(width // _GLANCE_SIDE, 1)
        pixels = self.image[down // 2 :: down, across // 2 :: across].astype(np.float64).ravel()
        level = float(np.add.reduce(pixels)) / len(pixels)
        steps = pixels[1:] - pixels[:-1]  # free of shading, which stays put when the field moves
        spread, last = math.sqrt(steps.dot(steps) / len(steps)), self._glance
        if last is None:
            self._glance, self._looks_alike = _Glance(steps, level, spread, 0.0), False
            return True
        likeness = float(steps.dot(last.steps)) / (len(steps) * spread * last.spread + 1e-300)
        self._glance = _Glance(steps, level, spread, likeness)
        self._looks_alike = likeness > _ALIKE and spread > 0.9 * last.spread
        steady = abs(level - last.level) <= 0.4 * max(spread, last.spread)
        return not steady or spread < 0.7 * last.spread or last.likeness - likeness > _ALIKE


def _blank(sketch: Sketch) -> Flaw | None:
    """The flaw that shows with no other frame to go by."""
    if sketch.contrast:
        return None
    full = sketch.level >= 255 and math.log2(round(sketch.level) + 1).is_integer()
    return "saturated" if full else "dark"


def _flaw(good: Sketch, usual_contrast: float, sketch: Sketch, likeness: float) -> Flaw | None:
    change = sketch.level - good.level
    if change > 2 * good.contrast and sketch.clipped > min(good.clipped + 0.3, 0.99):
        return "saturated"
    dimmer = change < -good.contrast
    # When the only cell goes, its frame is none the worse for that.
    several = good.support > 1.5 and not good.featureless
    contrast = sketch.contrast / usual_contrast
    blank = not sketch.contrast and not good.peripheral
    if blank or (contrast < _DARK and (dimmer or (several and likeness < 0.3))):
        return "dark"
    blurred = contrast < 1 and sketch.sharpness < _BLURRED * good.sharpness
    washed_out = contrast < _WASHED_OUT and several and abs(change) < 0.1 * good.contrast
    return "defocused" if (blurred and likeness > 0.3) or washed_out else None
