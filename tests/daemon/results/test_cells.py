import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

from cytoloop.results import cell_table
from cytoloop_client.messages import Event
from support.lineages import cell, family_run, outlined, positions


def only_cell(run):
    [row] = cell_table(run).itertuples()
    return row


def test_motion_is_in_micrometres_and_minutes():
    path = [(0, 0), (6, 0), (6, 8)]
    row = only_cell([positions(2 * i, [cell(1, *place)]) for i, place in enumerate(path)])
    assert (row.distance, row.displacement, row.speed) == (7, 5, 7 / 4)
    assert row.straightness == 5 / 7
    assert (row.length_unit, row.time_unit) == ("µm", "min")


def test_without_a_scale_it_is_in_pixels_and_frames():
    row = only_cell(pd.DataFrame({"frame": [0, 2], "cell": 1, "x": [0, 6], "y": 0}))
    assert (row.speed, row.length_unit, row.time_unit) == (3, "px", "frame")


def test_one_stream_without_a_scale_puts_all_in_pixels():
    run = [*family_run(), positions(0, [cell(9, 0, 0)], stream="B", pixel_size=None)]
    cells = cell_table(run).set_index("cell")
    assert (cells.speed[1], cells.length_unit[1], cells.time_unit[1]) == (2, "px", "min")


def test_a_lost_cells_guessed_places_add_no_distance():
    run = [[cell(1, 0, 0)], [cell(1, 50, 50, state="lost")], [cell(1, 4, 0)]]
    row = only_cell(positions(frame, cells) for frame, cells in enumerate(run))
    assert (row.distance, row.sure) == (2, 2 / 3)


def test_a_jolt_and_the_stages_jitter_are_not_the_cells_motion():
    field = np.random.default_rng(0).normal(0, 3, 200).round(2) + 40 * (np.arange(200) > 90)
    shifts = np.diff(field, prepend=field[0]).tolist()
    run = [positions(i, [cell(1, i + field[i], 0)], shift=(shifts[i], 0)) for i in range(200)]
    assert only_cell(run).speed == pytest.approx(0.5, rel=0.05)


def drifting(paces, ground=None):
    """The field shifts by 2 px a frame, and each cell at its own pace."""
    return [
        positions(
            frame,
            [cell(n + 1, pace * frame, 30 * n) for n, pace in enumerate(paces)],
            shift=(2, 0),
            ground=ground if frame % 8 == 7 else None,
        )
        for frame in range(20)
    ]


@pytest.mark.parametrize(
    ("paces", "ground", "rule", "speeds"),
    [
        ([2, 2, 2], None, "auto", [0, 0, 0]),
        ([2, 2], None, "auto", [1, 1]),
        ([1, 2, 3], None, "auto", [0.5, 1, 1.5]),
        ([1, 2, 3], "moved", "auto", [0.5, 0, 0.5]),
        ([2, 2, 2], "still", "auto", [1, 1, 1]),
        ([2, 2, 2], "moved", "keep", [1, 1, 1]),
        ([1, 2, 3], "still", "remove", [0.5, 0, 0.5]),
    ],
)
def test_a_steady_shift_is_the_stages_or_the_cells(paces, ground, rule, speeds):
    assert cell_table(drifting(paces, ground), drift=rule).speed.tolist() == pytest.approx(speeds)


def test_the_median_cell_stands_in_for_a_shift_that_only_the_ground_shows():
    for ground, speeds in (("moved", [0.5, 0, 0.5]), ("still", [0.5, 1, 1.5])):
        run = [replace(at, shift=(0, 0)) for at in drifting([1, 2, 3], ground)]
        assert cell_table(run).speed.tolist() == pytest.approx(speeds)


def walks(kind, noise, rng, cells=60, frames=80):
    """A table of measured places, and the true mean step."""
    kicks = rng.normal(size=(frames, cells, 2)) @ (1, 1j)
    steps = {
        "still": 0 * kicks,
        "brownian": kicks,
        "persistent": pd.DataFrame(kicks.view(float))
        .ewm(alpha=0.3)
        .mean()
        .to_numpy()
        .copy()
        .view(complex)
        * 2,
        "even": np.exp(0.4j * kicks.real.cumsum(0) + 3j * kicks.imag[0]),
    }[kind]
    places = (steps.cumsum(0) + rng.normal(0, noise, (frames, cells, 2)) @ (1, 1j)).ravel()
    frame, number = np.indices(steps.shape).reshape(2, -1)
    table = pd.DataFrame({"frame": frame, "cell": number + 1, "x": places.real, "y": places.imag})
    return table, abs(steps).mean()


@pytest.mark.parametrize("noise", [0, 0.7])
@pytest.mark.parametrize("kind", ["brownian", "persistent", "even"])
def test_noise_in_the_centres_is_not_speed(kind, noise):
    table, true = walks(kind, noise, np.random.default_rng(0))
    cells = cell_table(table)
    assert cells.speed.median() == pytest.approx(true, rel=0.08)
    assert cells.raw_speed.median() > 1.25 * true if noise else cells.speed.equals(cells.raw_speed)


def test_still_cells_with_noisy_centres_are_nearly_still():
    cells = cell_table(walks("still", 0.3, np.random.default_rng(0), frames=30)[0])
    assert cells.speed.median() < 0.1 * cells.raw_speed.median()


def test_a_correction_is_not_motion():
    run = [positions(i, [cell(1, 2 * i + 50 * (i > 2), 0, corrected=i == 3)]) for i in range(6)]
    row = only_cell(run)
    assert (row.speed, row.displacement) == (1, 4)


def test_a_change_of_binning_is_not_motion():
    fine = [positions(i, [cell(1, 20.5 + 2 * i, 8.5, area=40)]) for i in range(3)]
    coarse = {"pixel_size": 1.0, "shape": (30, 40)}
    binned = [positions(i, [cell(1, 10 + i, 4, area=10)], **coarse) for i in range(3, 6)]
    row = only_cell(fine + binned)
    assert (row.speed, row.displacement, row.area, row.length_unit) == (1, 5, 10, "µm")


def test_shape_and_signals_are_means_over_a_cells_sightings():
    two = cell_table(outlined(family_run())).set_index("cell").loc[2]
    assert (two.area, two["intensity_H2B-GFP"], two["signal_H2B-GFP"]) == (6, 175, 75)
    assert two["ratio_H2B-GFP"] == pytest.approx(np.mean([20 / 50, 20 / 60, 20 / 90, 20 / 100]))


def test_doubtful_cycles_are_flagged():
    lengths, rows, start = [1, 10, 10, 2, 10, 25, 10, 1], [], 0
    for number, length in enumerate(lengths, 1):
        frames = [f for f in range(start, start + length) if not (number == 5 and f == start + 4)]
        rows += [(frame, number, number - 1) for frame in frames] + [
            (start, 50 + number, number - 1)
        ]
        rows += [(frame, 99, 0) for frame in range(start, start + length)]
        start += length
    cells = cell_table(pd.DataFrame(rows, columns=["frame", "cell", "parent"]).assign(x=0, y=0))
    doubts = cells.set_index("cell").cycle_doubt.dropna().to_dict()
    assert doubts == {4: "short", 5: "unseen for a time", 6: "long"}


@pytest.mark.parametrize("scale", [{"pixel_size": None}, {"shift": (-6, 0)}])
def test_a_cell_kept_centred_moves_with_the_stage(scale):
    run = [positions(i, [cell(1, 40, 30, stage_x=3 * i, stage_y=0)], **scale) for i in range(5)]
    row = only_cell(run)
    assert (row.speed, row.length_unit) == (3, "µm")


@pytest.mark.parametrize(
    ("stamps", "speed", "unit"),
    [([5, 5, 5, 5, 5, 5], 1, "frame"), ([0, 30, 60, -3510, 120, 150], 2, "min")],
)
def test_bad_time_stamps_do_not_spoil_speeds(stamps, speed, unit):
    row = only_cell([positions(i, [cell(1, 2 * i, 0)], time=t) for i, t in enumerate(stamps)])
    assert (row.speed, row.time_unit) == (speed, unit)


def test_fates_and_cycle_times():
    later = [cell(6, 16, 20, 4), cell(7, 16, 25, 4), cell(2, 60, 15, state="lost")]
    run = [*family_run(), positions(6, later, [Event("left", 5)])]
    cells = cell_table(run).set_index("cell")
    assert cells.fate.tolist() == ["divided", "lost", "died", "divided", "left", *["present"] * 2]
    assert cells.cycle_time.dropna().to_dict() == {4: 3}  # cell 1's birth was not seen
    assert cells.last_frame[2] == 5  # its last sighting, not the last guess
    assert cells.family.tolist() == [1, 2, 3, 1, 1, 1, 1]


def test_an_empty_run_has_an_empty_table():
    assert cell_table([]).empty
