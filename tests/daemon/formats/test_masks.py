"""Label images: the masks that are written, and the segmentations that are read."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from cytoloop.formats import masks
from cytoloop.formats.movies import open_movie
from cytoloop.formats.segmentation import read_segmentation
from cytoloop_client.messages import Cell, Positions

SQUARE = [[1.5, 2.5], [5.5, 2.5], [5.5, 4.5], [1.5, 4.5]]


@pytest.mark.parametrize("limit, big", [(masks.CLASSIC_BYTES, False), (300, True)])
def test_page_n_is_frame_n_and_large_ids_do_not_wrap(tmp_path, monkeypatch, limit, big):
    monkeypatch.setattr(masks, "CLASSIC_BYTES", limit)
    path = tmp_path / "m.tif"
    with masks.mask_writer(path) as writer:
        writer.write(1, (8, 12), [70_000], [SQUARE])
        writer.write(4, (8, 12), [2], [np.add(SQUARE, (3, 0))])
        writer.write(5, (8, 12), [], [])
    expected = np.zeros((6, 8, 12), int)
    expected[1, 3:5, 2:6], expected[4, 3:5, 5:9] = 70_000, 2
    assert np.array_equal(tifffile.imread(path), expected)
    with tifffile.TiffFile(path) as tiff, Image.open(path) as independent:
        assert tiff.is_bigtiff == big
        independent.seek(1)
        assert np.array_equal(independent, expected[1])
    assert list(tmp_path.iterdir()) == [path]


def test_a_box_is_drawn_as_an_ellipse_and_a_lost_cell_not_at_all(tmp_path):
    cells = [
        Cell(1, 0, None, 15, 15, 20, 10, 1, "tracking"),
        Cell(2, 0, None, 30, 30, 9, 9, 0, "lost"),
    ]
    with masks.mask_writer(tmp_path / "m.tif") as writer:
        writer.write_positions(Positions(frame=0, cells=cells, events=[], shape=(40, 40)))
    page = tifffile.imread(tmp_path / "m.tif", key=0)
    assert page.max() == 1
    assert page.sum() == pytest.approx(np.pi * 50, rel=0.1)


@pytest.fixture
def movie(tmp_path):
    frames = np.zeros((3, 20, 30), np.uint8)
    tifffile.imwrite(tmp_path / "movie.tif", frames, imagej=True, metadata={"axes": "TYX"})
    return open_movie(tmp_path / "movie.tif")


def two_cells(dtype="u2", first=7, second=200):
    labels = np.zeros((3, 20, 30), dtype)
    for frame in range(3):
        labels[frame, frame : frame + 5, 2:8], labels[frame, 10:15, 20:25] = first, second
    return labels


def read(path, movie):
    (segmentation,) = read_segmentation(path, movie).values()
    return np.array([segmentation.labels(frame, (20, 30)) for frame in range(3)])


@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i8", "u8", "f4"])
def test_a_short_stack_of_any_type_is_labels(tmp_path, movie, dtype):
    tifffile.imwrite(tmp_path / "l.tif", two_cells(dtype), photometric="minisblack")
    labels = read(tmp_path / "l.tif", movie)
    assert labels.dtype.kind in "iu"
    assert np.array_equal(labels, two_cells())


@pytest.mark.parametrize("suffix, name", [("png", "l"), ("tif", "l"), ("png", "l/*_masks.png")])
def test_a_folder_is_labels(tmp_path, movie, suffix, name):
    (tmp_path / "l").mkdir()
    for frame, labels in enumerate(two_cells()):
        cv2.imwrite(tmp_path / f"l/t{frame + 9}_masks.{suffix}", labels)
    assert np.array_equal(read(tmp_path / name, movie), two_cells())


def test_each_region_of_a_binary_mask_is_a_cell(tmp_path, movie):
    tifffile.imwrite(tmp_path / "l.tif", two_cells("u1", 255, 255), imagej=True)
    assert np.array_equal(read(tmp_path / "l.tif", movie), two_cells("u1", 1, 2))


def test_positions_find_their_labels_by_name(tmp_path):
    for folder, suffix in (("movies", ""), ("labels", "_masks")):
        (tmp_path / folder).mkdir()
        for number in (1, 10):
            path = tmp_path / folder / f"A{number}{suffix}.tif"
            tifffile.imwrite(path, two_cells(first=number), imagej=True, metadata={"axes": "TYX"})
    paired = read_segmentation(tmp_path / "labels", open_movie(tmp_path / "movies"))
    firsts = {stream: its.labels(0, (20, 30))[0, 2] for stream, its in paired.items()}
    assert firsts == {"A1": 1, "A10": 10}


@pytest.mark.parametrize(
    "labels, message",
    [
        (two_cells()[:2], "2 label images, but the movie has 3 frames"),
        (two_cells()[:, :, :25], "25x20 pixels, but the movie's size is 30x20"),
        (two_cells("f4", 0.5), "labels are whole numbers"),
    ],
)
def test_labels_that_do_not_fit_are_refused(tmp_path, movie, labels, message):
    tifffile.imwrite(tmp_path / "l.tif", labels, photometric="minisblack")
    with pytest.raises(ValueError, match=message):
        read_segmentation(tmp_path / "l.tif", movie)
