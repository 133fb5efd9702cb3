import pandas as pd
import pytest

from cytoloop.evaluation import score_field
from cytoloop.evaluation.truth import read_truth
from cytoloop.results import export, read_tracks
from support.lineages import family_run

TRUTH = read_tracks(family_run())  # 15 sightings, 12 links, 1 division


def test_the_truth_scores_one_under_any_ids_and_order():
    rows = read_tracks(family_run(base=100)).sample(frac=1, random_state=0)
    assert set(score_field(TRUTH, rows).values()) == {1}


def test_a_missed_cell_costs_recall_and_an_invented_one_precision():
    scores = score_field(TRUTH, TRUTH[TRUTH.cell != 3])
    assert (scores["detection_precision"], scores["detection_recall"]) == (1, 13 / 15)
    assert scores["DET"] == pytest.approx(13 / 15)
    ghost = TRUTH[:1].assign(cell=9, x=75.0, y=55.0)
    assert score_field(TRUTH, pd.concat([TRUTH, ghost]))["detection_precision"] == 15 / 16


def test_a_division_without_its_links_is_missed():
    scores = score_field(TRUTH, TRUTH.assign(parent=0))
    assert (scores["DET"], scores["division_f1"], scores["link_recall"]) == (1, 0, 10 / 12)


def test_a_division_seen_a_frame_late_counts():
    late = TRUTH[(TRUTH.cell != 5) | (TRUTH.frame != 3)].copy()
    late.loc[(late.cell == 4) & (late.frame == 3), ["cell", "parent"]] = 1, 0
    assert score_field(TRUTH, late)["division_f1"] == 1


def test_finding_nothing_scores_zero():
    scores = score_field(TRUTH, TRUTH[:0])
    assert scores["TRA"] == scores["detection_f1"] == scores["division_f1"] == 0


def test_only_the_frames_with_truth_are_scored():
    assert score_field(TRUTH[TRUTH.frame < 2], TRUTH)["detection_f1"] == 1


def test_true_points_need_a_diameter():
    points, rows = TRUTH.drop(columns=["width", "height"]), TRUTH.assign(x=TRUTH.x + 3)
    with pytest.raises(ValueError, match="--diameter"):
        score_field(points, rows)
    assert [score_field(points, rows, size)["DET"] for size in (4, 8)] == [0, 1]


def test_a_challenge_folder_reads_back_with_its_gaps_joined(tmp_path):
    [folder] = export(family_run(), tmp_path / "01_RES", "ctc")
    rows = read_truth(folder)
    assert rows.groupby("cell").parent.first().to_dict() == {1: 0, 2: 0, 3: 0, 4: 1, 5: 1}
    assert set(score_field(TRUTH, rows).values()) == {1}
