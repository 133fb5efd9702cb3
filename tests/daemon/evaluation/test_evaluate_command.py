import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile

from cytoloop.evaluation import open_annotated
from cytoloop_models.simulator import Recipe, simulate
from support.commands import cytoloop

MOVIE = simulate(Recipe(cells=3, world=(128, 128), spacing=2), frames=6, seed=1)
TRUTH = pd.DataFrame(MOVIE.truth)


def save_frames(folder, name="t{:03d}.tif"):
    folder.mkdir(parents=True)
    for index, image in enumerate(MOVIE.images):
        cv2.imwrite(str(folder / name.format(index)), image)


@pytest.fixture
def movie(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_frames(tmp_path / "movie/frames")
    TRUTH.to_csv("movie/truth.csv", index=False)
    return "movie"


def scores():
    return pd.read_csv("evaluation/scores.csv", index_col="protocol")


def test_marked_cells_are_followed_scored_and_plotted(movie):
    printed = cytoloop("evaluate", movie, "--protocol", "ope", "--protocol", "tre")
    assert "centre_error" in printed
    assert (scores().on_target[["ope", "tre"]] > 0.9).all()
    assert cv2.imread("evaluation/tre.png").std() > 0


def test_with_a_diameter_the_whole_field_is_scored(movie):
    cytoloop("evaluate", movie, "--diameter", 20)
    assert scores().TRA["field"] > 0.7
    assert cv2.imread("evaluation/field.png").std() > 0


def test_another_trackers_table_is_scored_without_the_movie(movie):
    TRUTH.assign(x=TRUTH.x + 2, label="c" + TRUTH.cell.astype(str)).to_csv("theirs.csv", sep=";")
    cytoloop("evaluate", "--truth", "movie/truth.csv", "--tracks", "theirs.csv")
    assert scores().centre_error.to_dict() == {"ope": 2}


def test_truth_that_counts_frames_from_one_is_refused(movie):
    TRUTH.assign(frame=TRUTH.frame + 1).to_csv("movie/truth.csv")
    assert "frames count from 0 to 5" in cytoloop("evaluate", movie, fails=True)


def test_a_movie_without_truth_names_the_option(movie):
    assert "--truth" in cytoloop("evaluate", "movie/frames", fails=True)


def test_tb100_boxes_count_from_one_and_give_their_corner(tmp_path):
    save_frames(tmp_path / "img", "{:04d}.png")
    boxes = tmp_path / "groundtruth_rect.txt"
    boxes.write_text("1,1,3,5\n11\t21\t4\t4\n0 0 0 0\n" * 2)
    movie = open_annotated(tmp_path)
    assert movie.truth[["frame", "x", "y"]].to_numpy()[:3].tolist() == [
        [0, 1, 2],
        [1, 11.5, 21.5],
        [3, 1, 2],
    ]
    assert np.array_equal(movie.frames[2:][1], MOVIE.images[3])
    boxes.write_text("1,1,3,5\n")
    with pytest.raises(ValueError, match="6 pictures but boxes for 1"):
        open_annotated(tmp_path)


def test_a_challenge_sequence_takes_sizes_from_its_silver_outlines(tmp_path):
    save_frames(tmp_path / "01")
    gold, silver = tmp_path / "01_GT/TRA", tmp_path / "01_ST/SEG"
    gold.mkdir(parents=True)
    silver.mkdir(parents=True)
    dot, outline = np.zeros((2, 128, 128), np.uint16)
    dot[30, 40] = outline[25:36, 30:51] = 7
    for frame in range(2):
        tifffile.imwrite(gold / f"man_track{frame:03d}.tif", dot)
    tifffile.imwrite(silver / "man_seg001.tif", outline)
    (gold / "man_track.txt").write_text("7 0 1 0\n")
    truth = open_annotated(tmp_path / "01").truth
    boxes = truth[["cell", "x", "y", "width", "height"]].to_numpy().tolist()
    assert boxes == [[7, 40, 30, 1, 1], [7, 40, 30, 21, 11]]
