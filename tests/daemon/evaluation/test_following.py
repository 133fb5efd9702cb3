import numpy as np
import pandas as pd
import pytest

from cytoloop.evaluation import AnnotatedMovie, Following, follow, score_following


def track(cell, frames, x, y=50.0, **columns):
    box = {"x": x, "y": y, "width": 10.0, "height": 10.0}
    return pd.DataFrame({"frame": frames, "cell": cell, "parent": 0} | box | columns)


TRUTH = track(1, range(11), x=20.0 + np.arange(11))
MOVIE = AnnotatedMovie("walk", [np.full((2, 2), frame) for frame in range(11)], TRUTH)


def still(frames, marks):
    return marks


def test_a_tracker_that_stands_still_falls_behind_a_pixel_a_frame():
    result = follow(MOVIE, still)
    assert result.rows.error.tolist() == list(range(1, 11))
    assert result.rows.overlap.tolist() == pytest.approx(
        [(10 - d) / (10 + d) for d in range(1, 11)]
    )
    figures = result.summary()
    assert (figures["centre_error"], figures["precision"]) == (5.5, 1)
    assert (figures["success"], figures["on_target"]) == (0.3, 0.5)
    assert result.precision_curve()[4] == 0.4


def test_a_perfect_tracker_is_perfect_from_any_start():
    def oracle(frames, marks):
        x = [20.0 + frame[0, 0] for frame in frames]
        return track(7, range(len(frames)), x, label=marks.label.iloc[0])

    result = follow(MOVIE, oracle, "tre", starts=5)
    assert result.rows.groupby("trial").frame.min().tolist() == [1, 3, 5, 7, 9]
    assert result.summary()["centre_error"] == 0
    assert result.summary()["auc"] == 20 / 21  # no overlap is above 1


def test_spatial_trials_shift_and_scale_the_first_box():
    boxes = set()

    def spy(frames, marks):
        boxes.update(zip(marks.x, marks.y, marks.width, strict=True))
        return marks

    follow(MOVIE, spy, "sre")
    shifted = {(x, y, 10) for x in (19, 20, 21) for y in (49, 50, 51)} - {(20, 50, 10)}
    assert boxes == shifted | {(20, 50, width) for width in (8, 9, 11, 12)}


def test_giving_up_is_no_way_to_a_better_score():
    rows = TRUTH[:6].assign(label="a")
    assert score_following(TRUTH, rows).rows.error.tolist() == [0] * 5 + [1, 2, 3, 4, 5]


def test_a_label_is_scored_against_the_cell_it_began_on():
    truth = pd.concat([TRUTH, track(2, range(11), x=90.0)])
    swapped = pd.concat([track(5, [0], x=90.0), TRUTH[1:]]).assign(label="a")
    result = score_following(truth, swapped)
    assert set(result.rows.cell) == {2}
    assert result.summary()["on_target"] == 0


def test_either_daughter_may_be_scored_on_request():
    mother, sister = TRUTH[:4].assign(label="a"), TRUTH[4:].assign(cell=3, parent=1)
    rows = pd.concat([mother, sister, sister.assign(cell=2, y=80.0, label="a")])
    assert score_following(TRUTH, rows).summary()["centre_error"] == 21
    assert score_following(TRUTH, rows, either_daughter=True).summary()["centre_error"] == 0


def test_points_have_an_error_but_no_overlap():
    points = AnnotatedMovie("points", MOVIE.frames, TRUTH.drop(columns=["width", "height"]))
    figures = follow(points, still).summary()
    assert figures["centre_error"] == 5.5
    assert np.isnan([figures["success"], figures["auc"], figures["on_target"]]).all()


def test_pooling_weighs_every_frame_alike():
    parts = [follow(MOVIE, still), score_following(TRUTH[:2], TRUTH.assign(label="a"))]
    assert Following.pool(parts).summary()["centre_error"] == 5
