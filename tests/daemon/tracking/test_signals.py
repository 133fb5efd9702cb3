import cv2
import numpy as np
import pytest

from cytoloop.tracking.signals import add_signals
from cytoloop_client.messages import Cell
from cytoloop_client.outlines import label_image

SHAPE = (200, 240)


def ellipse(x, y, long=16.0, short=16.0, angle=0.0):
    turn = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    corners = (long * np.cos(turn) + 1j * short * np.sin(turn)) * np.exp(1j * np.radians(angle))
    return np.c_[x + corners.real, y + corners.imag].tolist()


def cell(outline, state="tracking"):
    (x, y), (width, height) = np.mean(outline, 0), np.ptp(outline, axis=0)
    return Cell(1, 0, None, x, y, width, height, 1, state, outline=outline)


def scene(*layers, ground=150, shape=SHAPE):
    """Outlines with their levels, one over another, through a camera's blur and noise."""
    outlines, levels = zip(*layers, strict=True)
    painted = label_image(outlines, levels, shape)
    image = cv2.GaussianBlur(np.where(painted, painted, ground).astype(float), (0, 0), 0.7)
    return (image + np.random.default_rng(0).normal(0, 8, shape)).astype(np.uint16)


def signals(outline, plane, neighbours=()):
    add_signals([one := cell(outline)], {"A": plane}, neighbours)
    return [each.get("A") for each in (one.intensity, one.ring, one.background)]


@pytest.mark.parametrize("clockwise", [1, -1])
@pytest.mark.parametrize(("aspect", "angle"), [(1, 0), (3, 0), (3, 45), (8, 110)])
def test_signals_do_not_depend_on_shape_or_angle(aspect, angle, clockwise):
    long, short = 16 * aspect**0.5, 16 / aspect**0.5
    nucleus = ellipse(120, 100, long, short, angle)
    plane = scene((ellipse(120, 100, long + 16, short + 14, angle), 850), (nucleus, 350))
    assert signals(nucleus[::clockwise], plane) == pytest.approx([350, 850, 150], abs=4)


def test_the_background_is_found_under_cytoplasm_that_covers_most_of_it():
    plane = scene((ellipse(120, 100, 75, 75), 400), (ellipse(120, 100), 900))
    assert signals(ellipse(120, 100), plane)[2] == pytest.approx(150, abs=5)


def test_a_ring_holds_no_other_cell_whether_or_not_that_is_measured():
    one, other = ellipse(100, 100), ellipse(133, 100)
    plane = scene((one, 500), (other, 5000))
    assert signals(one, plane)[1] > 400
    assert signals(one, plane, [np.array(other)]) == pytest.approx([500, 150, 150], abs=4)
    add_signals(cells := [cell(one), cell(other), cell(other, "lost")], {"A": plane})
    assert cells[0].ring["A"] == pytest.approx(150, abs=4) and cells[2].ring is None


def test_every_pixel_inside_counts():
    for x, y in np.random.default_rng(0).integers(-8, 9, (10, 2)):
        plane = np.zeros(SHAPE, np.float32)
        plane[100 + y, 120 + x] = 1e-3
        assert signals(ellipse(120, 100), plane)[0] == pytest.approx(
            1e-3 / (np.pi * 13.4**2), rel=0.05
        )


@pytest.mark.parametrize("blank", [0, np.nan])
def test_a_channel_that_was_not_taken_is_empty_but_a_dark_cell_is_0(blank):
    plane = np.full(SHAPE, blank, np.float32)
    assert signals(ellipse(60, 60), plane) == [None] * 3
    plane[:], plane[199, 239] = 0, 1
    assert signals(ellipse(60, 60), plane) == [0] * 3


def test_a_margin_of_zeros_and_the_frames_edge_are_not_background():
    plane = scene((ellipse(40, 18), 500))
    plane[:, :22] = 0
    assert signals(ellipse(40, 18), plane) == pytest.approx([500, 150, 150], abs=4)


def test_huge_tiny_and_absent_outlines():
    huge = ellipse(500, 400, 260, 200)
    plane = scene((huge, 500), shape=(801, 1001))
    assert signals(huge, plane) == pytest.approx([500, 150, 150], abs=5)
    assert signals(ellipse(500.3, 400.3, 0.1, 0.1), plane)[0] == pytest.approx(500, abs=15)
    assert signals(ellipse(-500, -500), plane) == [None] * 3
    boxed = Cell(1, 0, None, 500, 400, 520, 400, 1, "tracking")
    add_signals([boxed], {"A": plane})
    assert boxed.intensity["A"] == pytest.approx(500, abs=1)
