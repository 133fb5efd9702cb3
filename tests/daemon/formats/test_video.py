import cv2
import numpy as np
import pytest

from cytoloop.formats.video import video_writer
from support.lineages import cell, positions

GREY = np.linspace(100, 180, 60 * 80).reshape(60, 80).astype(np.uint16)


def read_back(path):
    video = cv2.VideoCapture(str(path))
    pictures = []
    while (picture := video.read()[1]) is not None:
        pictures.append(picture)
    video.release()
    return pictures


@pytest.mark.parametrize("suffix", [".mp4", ".avi", ".webm"])
def test_a_box_is_drawn_round_the_cell_on_every_frame(tmp_path, suffix):
    path = tmp_path / f"tracks é{suffix}"
    with video_writer(path) as add:
        for frame in range(3):
            add(GREY, positions(frame, [cell(1, 20 + 15 * frame, 30, label="a")]))
    pictures = read_back(path)
    assert len(pictures) == 3
    scale = pictures[0].shape[1] / 80
    for frame, picture in enumerate(pictures):
        lower_edge = np.ptp(picture[round(33 * scale) : round(34 * scale)], axis=2) > 60
        centre = (np.nonzero(lower_edge)[1].mean() + 0.5) / scale - 0.5
        assert centre == pytest.approx(20 + 15 * frame, abs=0.5)
    assert np.ptp(pictures[0][:400, -20:]) > 150  # stretched by the data, not by 16 bits


def test_frames_of_another_size_or_without_numbers_are_kept(tmp_path):
    images = [GREY, np.full((60, 80), np.nan), GREY[:31, :17], np.zeros((60, 80), bool)]
    with video_writer(tmp_path / "a.avi") as add:
        for frame, image in enumerate(images):
            add(image, positions(frame, []))
    assert len(read_back(tmp_path / "a.avi")) == len(images)


def test_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(ValueError, match="mp4"), video_writer(tmp_path / "a.gif"):
        pass
