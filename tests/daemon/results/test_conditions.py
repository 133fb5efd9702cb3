import numpy as np
import pytest

from cytoloop.results import estimates
from cytoloop.results.conditions import UNLISTED, assign_conditions


@pytest.mark.parametrize(
    ("streams", "conditions"),
    [
        ("ctrl_1 ctrl_2 drug_10uM_1 drug_10uM_2", "ctrl ctrl drug_10uM drug_10uM"),
        ("A1-Site_0 A1-Site_1 A2-Site_0", "A1 A1 A2"),
        ("wt/Pos0 wt/Pos1 ko/Pos0", "wt wt ko"),
        ("wt1/Pos0 wt2/Pos0 ko1/Pos0", "wt wt ko"),
        ("A1 A2 B1", "A1 A2 B1"),
        ("plate_A1 plate_A2 plate_B1", "plate_A1 plate_A2 plate_B1"),
        ("plate_A1_1 plate_A1_2 plate_B1_1", "plate_A1 plate_A1 plate_B1"),
        ("Pos0 Pos1", "Pos0 Pos1"),
    ],
)
def test_names_give_conditions(streams, conditions):
    assert list(assign_conditions(streams.split()).values()) == conditions.split()


@pytest.mark.parametrize(
    "text",
    [
        "well,condition\nA1,control\nA2,drug\n",
        "My plate\n\nPosition;Treatment\na01;control\nA02 ; drug\n;\n",
        "Plate 7\n,1,2,3\nA,control,drug,\nB,,,\n",
    ],
)
def test_a_plate_map_is_a_list_or_a_grid(tmp_path, text):
    (tmp_path / "map.csv").write_text(text)
    found = assign_conditions(["A01-Site_0", "plate/A2", "A10"], tmp_path / "map.csv")
    assert list(found.values()) == ["control", "drug", UNLISTED]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("well,condition\nH1,drug\n", "has H1, but the positions are A1"),
        ("well,condition\nA1,drug\nA1,control\n", "line 3: A1 is given a second condition"),
    ],
)
def test_a_plate_map_that_does_not_fit_is_refused(tmp_path, text, message):
    (tmp_path / "map.csv").write_text(text)
    with pytest.raises(ValueError, match=message):
        assign_conditions(["A1"], tmp_path / "map.csv")


def test_letter_case_makes_no_second_condition(tmp_path):
    (tmp_path / "map.csv").write_text("well,condition\nA1,Drug A\nA2,drug  a\n")
    assert set(assign_conditions(["A1", "A2"], tmp_path / "map.csv").values()) == {"Drug A"}


def test_cycles_that_were_cut_short_do_not_shorten_the_median():
    rng = np.random.default_rng(0)
    cycles, watched = rng.lognormal(np.log(20), 0.35, (200, 150)), rng.uniform(0, 30, (200, 150))
    assert np.median(cycles[cycles < watched]) < 17
    found = [
        estimates.median_time(np.minimum(c, w), c < w) for c, w in zip(cycles, watched, strict=True)
    ]
    assert np.median([each.value for each in found]) == pytest.approx(20, rel=0.02)
    assert 0.9 < np.mean([not (each.low > 20 or each.high < 20) for each in found]) < 1


@pytest.mark.parametrize(
    ("estimate", "size"), [(estimates.mean, 3), (estimates.mean, 8), (estimates.median, 40)]
)
def test_intervals_hold_the_truth_19_times_in_20(estimate, size):
    found = map(estimate, np.random.default_rng(0).normal(size=(1000, size)))
    assert np.mean([each.low < 0 < each.high for each in found]) == pytest.approx(0.955, abs=0.02)


def test_doubling_time_comes_from_the_net_rate_of_enough_divisions():
    assert estimates.doubling_time(120, 20, 1000).value == pytest.approx(6.93, abs=0.01)
    assert np.isnan(estimates.doubling_time(3, 0, 1000).value)
