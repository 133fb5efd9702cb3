import cv2
import numpy as np
import pytest

from cytoloop.tracking.ground import Ground
from support.blobs import draw
from support.lineages import cell, positions

CENTRES = np.array([40 + 50j, 90 + 130j, 150 + 70j])


@pytest.mark.parametrize(
    ("contrast", "ground_pace", "verdicts"), [(1, 2, {"moved"}), (1, 0, {"still"}), (0, 0, set())]
)
@pytest.mark.parametrize("shift", [(2, 0), (0, 0)])
def test_the_ground_tells_drift_from_cells_that_move_together(
    contrast, ground_pace, verdicts, shift
):
    height, width = draw([]).shape
    texture = np.random.default_rng(1).normal(0, 400, (height, width))
    texture, ground, found = cv2.GaussianBlur(texture, (0, 0), 2.5), Ground(), set()
    for frame in range(20):
        centres = CENTRES + 2 * frame
        image = draw(centres, frame) + contrast * np.roll(texture, ground_pace * frame, 1)
        cells = [cell(number, at.real, at.imag) for number, at in enumerate(centres, 1)]
        for one in cells:
            one.width = one.height = 20
        found.add(ground.check(image, positions(frame, cells, shift=shift, diameter=20)))
    assert found - {None} == verdicts
