import numpy as np

from cytoloop_client import FrameHeader
from cytoloop_client.micromanager.shots import Shot
from cytoloop_client.micromanager.visits import Visit, stack_images


def stack(*planes):
    """Each plane is its channel, that channel's index and its z. Its pixel is its turn."""
    shots = {Shot("A", 0, name, turn, index): z for turn, (name, index, z) in enumerate(planes)}
    images = {shot: np.full((1, 1), shot.slice) for shot in shots}
    visit = Visit(FrameHeader(), 0, heights=shots, images=images)
    return stack_images(visit)[..., 0, 0].tolist(), visit.header


def test_a_channel_with_fewer_slices_repeats_them():
    pixels, header = stack(("phase", 0, 1.5), ("GFP", 1, 1), ("GFP", 1, 2))
    assert pixels == [[0, 0], [1, 2]]
    assert (header.axes, header.channels, header.slices) == ("CZYX", ("phase", "GFP"), (1, 2))


def test_a_stack_taken_downwards_lines_up_with_one_taken_upwards():
    pixels, _ = stack(("phase", 0, 1), ("phase", 0, 2), ("GFP", 1, 2), ("GFP", 1, 1))
    assert pixels == [[0, 1], [3, 2]]


def test_a_preset_taken_twice_is_two_channels():
    pixels, header = stack(("GFP", 0, None), ("GFP", 1, None))
    assert (pixels, header.channels, header.slices) == ([[0], [1]], ("GFP", "GFP 2"), ())
