import cv2
import numpy as np
import pytest

from cytoloop.tracking import Engine
from cytoloop.tracking.focus import add_focus, sharp_plane
from cytoloop.tracking.planes import grey_plane
from cytoloop.virtual import VirtualMicroscope
from cytoloop_client import Cell, FrameHeader
from cytoloop_models.simulator import MODALITIES, Recipe, Specimen


def microscope_over(modality, cells=4, seed=0):
    recipe = Recipe(modality=modality, cells=cells, world=(128, 128), speed=0)
    return VirtualMicroscope(Specimen(recipe, seed), shape=(128, 128))


def cell_at(x, y, state="tracking"):
    return Cell(1, 0, None, x, y, 20, 20, 1, state)


def focus_of(volume, slices, x=31.5, y=31.5, state="tracking"):
    add_focus([cell := cell_at(x, y, state)], volume, slices)
    return cell.stage_z, cell.stack_edge


def disc(blur, x=32):
    picture = cv2.circle(np.zeros((64, 64), np.float32), (x, 32), 9, 1.0, -1)
    return cv2.GaussianBlur(picture, (0, 0), np.hypot(blur, 0.7))


@pytest.mark.parametrize("modality", MODALITIES)
@pytest.mark.parametrize("slices", [(8, 9, 10, 11, 12), (12, 10.5, 9.5, 7)], ids=["even", "uneven"])
def test_a_cells_height_is_found_between_slices(modality, slices):
    microscope = microscope_over(modality)
    for microscope.sample_z in (9.3, 10.0, 10.6):
        pixels = microscope.snap_stack(slices).pixels
        for mark in map(microscope.locate, microscope.specimen.cells.values()):
            height, at_edge = focus_of(pixels, slices, mark.x, mark.y)
            assert height == pytest.approx(microscope.sample_z, abs=0.25)
            assert at_edge is False


def test_a_clear_cell_in_bright_field_is_in_focus_where_it_is_faintest():
    """A thin phase object, carried to each slice by Fresnel's transfer function."""
    squared = np.add.outer(*[np.fft.fftfreq(64) ** 2] * 2)
    spectrum, slices = np.fft.fft2(np.exp(0.8j * disc(1))), (-2, -1, 0, 1, 2)
    waves = [np.fft.ifft2(spectrum * np.exp(-12j * (z - 0.3) * squared)) for z in slices]
    volume = np.abs(waves) ** 2
    assert volume.std((1, 2)).argmin() == 2
    assert focus_of(volume, slices) == (pytest.approx(0.3, abs=0.1), False)


@pytest.mark.parametrize(("height", "edge"), [(-3, 0), (4, 2)])
def test_a_cell_beyond_the_stack_is_at_its_edge(height, edge):
    assert focus_of(np.stack([disc(z - height) for z in range(3)]), (0, 1, 2)) == (edge, True)


def test_no_height_is_given_without_grounds():
    stack = np.stack([disc(1), disc(0), disc(1)])
    assert focus_of(stack, (0, 1, 2), state="lost") == (None, None)
    assert focus_of(stack, (1, 1, 1)) == (None, None)
    for flat in (stack[[1, 1, 1]], 0 * stack, np.nan * stack):
        assert focus_of(flat, (0, 1, 2)) == (None, None)


@pytest.mark.parametrize("modality", MODALITIES)
def test_a_flat_sample_is_tracked_on_its_sharp_slice(modality):
    pixels = microscope_over(modality).snap_stack((-1.5, 0, 1.5, 3, 4.5)).pixels
    assert np.array_equal(sharp_plane(pixels), pixels[1])


@pytest.mark.parametrize("contrast", [1000, -1000], ids=["bright cells", "dark cells"])
def test_cells_at_two_heights_are_both_sharp_and_each_has_its_own(contrast):
    slices = (0, 2, 4, 6, 8)
    halves = [np.hstack([disc(z - 2), disc(z - 6)]) for z in slices]
    volume = (2000 + contrast * np.stack(halves)).astype(np.uint16)
    assert [round(focus_of(volume, slices, x)[0]) for x in (32, 96)] == [2, 6]
    plane, inside = sharp_plane(volume), np.hstack([disc(0)] * 2) > 0.9
    assert plane.dtype == np.uint16
    assert (plane[inside] - 2000.0).mean() / contrast > 0.9


@pytest.mark.parametrize("dtype", [bool, np.int64, ">u2", np.float64])
def test_any_pixels_and_the_smallest_frame_will_do(dtype):
    volume = np.random.default_rng(0).integers(0, 2, (3, 8, 9)).astype(dtype)
    assert sharp_plane(volume).shape == (8, 9)
    assert 0 <= focus_of(volume, (0, 1, 2), 0, 7)[0] <= 2


def test_the_engine_gives_heights_from_the_tracked_channel():
    microscope = microscope_over("fluorescence", cells=1)
    microscope.sample_z = 0.6
    header, pixels, _ = microscope.snap_stack((-2, -1, 0, 1, 2))
    header.axes, header.channels = "CZYX", ("other", "tracked")
    header.marks = (microscope.locate(microscope.cells_by_distance()[0]),)
    frame = np.stack([pixels[::-1], pixels])
    positions = Engine(channel="tracked").track(frame, header)
    assert positions.cells[0].stage_z == pytest.approx(0.6, abs=0.2)
    assert positions.slices == header.slices
    assert np.array_equal(grey_plane(frame, header, "tracked"), pixels[3])


@pytest.mark.parametrize("slices", [(0, 1), (0, 1, np.nan)])
def test_slices_must_fit_the_stack(slices):
    engine = Engine()
    with pytest.raises(ValueError, match="each of the frame's 3 slices"):
        engine.track(np.zeros((3, 32, 32)), FrameHeader(axes="ZYX", slices=slices))
    assert engine.streams == []
