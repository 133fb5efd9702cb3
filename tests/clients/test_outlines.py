import cv2
import numpy as np

from cytoloop_client.outlines import label_image


def test_a_pixel_belongs_to_the_outline_around_its_centre():
    rng = np.random.default_rng(0)
    for _ in range(20):
        turns = np.sort(rng.uniform(0, 2 * np.pi, 9))
        corners = rng.uniform(2, 14, (9, 1)) * np.stack([np.cos(turns), np.sin(turns)], 1)
        corners = (corners + rng.uniform(0, 24, 2)).astype(np.float32)
        inside = [
            [cv2.pointPolygonTest(corners, (x, y), False) > 0 for x in range(24)] for y in range(20)
        ]
        assert (label_image([corners.tolist()], [7], (20, 24)) == 7 * np.array(inside)).all()


def test_outlines_that_share_a_side_share_no_pixel_and_leave_no_gap():
    left, right = [[1, 1], [4, 1], [4, 3], [1, 3]], [[4, 1], [6, 1], [6, 3], [4, 3]]
    assert label_image([left, right], [70_000, 2], (4, 7))[1].tolist() == [
        0,
        *[70_000] * 3,
        2,
        2,
        0,
    ]
    assert not label_image([], [], (4, 7)).any()
