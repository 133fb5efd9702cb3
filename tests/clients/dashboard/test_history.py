import io

import numpy as np
import pytest
from PIL import Image

from cytoloop_client import Cell, Event, History, Positions
from cytoloop_client.dashboard import lineage, stage_path
from cytoloop_client.dashboard.curves import curves
from cytoloop_client.dashboard.history import RunHistory
from cytoloop_client.dashboard.picture import Picture
from cytoloop_client.dashboard.trails import TRAIL_POINTS, Trails, speed
from cytoloop_client.messages import Edit


def cell(number, x=0.0, y=0.0, parent=0, state="tracking", confidence=0.9, **fields):
    return Cell(number, parent, None, x, y, 10, 10, confidence, state, **fields)


def at(frame, *cells, events=(), **fields):
    return Positions(
        sequence=frame + 1, frame=frame, cells=[*cells], events=[*events], shape=(99, 99), **fields
    )


def trails_of(frames, room=10**9):
    trails = Trails()
    for positions in frames:
        trails.add(positions, room)
    return trails


def history_of(*frames):
    history = RunHistory("run")
    history.add(History("run", list(frames), len(frames), more=False))
    return history


def test_a_cell_kept_centred_by_the_stage_has_a_trail_and_a_speed():
    frames = [at(n, cell(1, 50, 50), shift=(-3, -4), time=2.0 * n) for n in range(3)]
    trails = trails_of(frames)
    assert trails.behind(frames[-1]) == [[47, 46, 44, 42]]
    pace = speed(trails.samples(1))
    assert (pace.pixels_per_frame, pace.pixels_per_second) == (5, 2.5)


def test_a_trail_ends_at_the_frame_shown_and_leaves_out_guesses():
    states = ["tracking", "lost", "tracking", "tracking"]
    frames = [at(n, cell(1, n, n, state=state)) for n, state in enumerate(states)]
    np.testing.assert_equal(trails_of(frames).behind(frames[2]), [[np.nan, np.nan, 0, 0]])


@pytest.mark.parametrize("time", [None, 7.0])
def test_speed_is_by_the_frame_when_time_does_not_advance(time):
    trails = trails_of(at(n, cell(1, 2 * n), time=time) for n in (0, 1, 4))
    pace = speed(trails.samples(1))
    assert (pace.pixels_per_frame, pace.pixels_per_second) == (2, None)


def test_a_crowd_gets_coarser_trails_and_bounded_memory():
    crowd = [cell(number) for number in range(1, 1001)]
    frames = [at(n, *crowd) for n in range(80)]
    trails = trails_of(frames, room=10**6)
    assert 0 < sum(map(len, trails.behind(frames[-1]))) <= 2 * TRAIL_POINTS
    assert 0.9e6 < trails.size <= 1e6


def test_a_family_holds_mother_and_sister_but_no_stranger():
    division = Event("divided", 1, daughters=(3, 4))
    history = history_of(
        at(0, cell(1), cell(2), events=[Event("appeared", 1), Event("appeared", 2)]),
        at(1, cell(2), cell(3, parent=1), cell(4, parent=1), events=[division]),
    )
    family = [(life.cell, life.first_frame, life.fate) for life in history.lineage.family(4)]
    assert family == [(1, 0, "divided"), (3, 1, None), (4, 1, None)]
    assert [entry.event for entry in history.log.entries()] == [division]


def test_the_oldest_ended_lives_are_forgotten(monkeypatch):
    monkeypatch.setattr(lineage, "MAX_ENDED", 2)
    history = history_of(*(at(n, cell(n + 1), events=[Event("left", n)]) for n in range(5)))
    assert [number for number in range(1, 6) if history.lineage.family(number)] == [3, 4, 5]


def edit(number, frame=0, undoes=0):
    return Edit(
        number=number, edit="corrected", stream="default", frame=frame, cell=1, undoes=undoes
    )


def test_a_correction_replaces_its_frame_and_is_no_motion():
    frames = [at(n, cell(1, n), shift=(1, 0)) for n in range(3)]
    frames.append(at(2, cell(1, 80, corrected=True), shift=(1, 0), edits=(edit(1, 2),)))
    frames.append(at(3, cell(1, 82), shift=(1, 0)))
    trails = trails_of(frames)
    assert [sample.frame for sample in trails.samples(1)] == [0, 1, 2, 3]
    assert speed(trails.samples(1)).pixels_per_frame == 1
    np.testing.assert_equal(trails.behind(frames[-1]), [[81, 0, *[np.nan] * 4]])


def test_edits_stay_listed_in_a_busy_run_and_repeat_no_event():
    division = Event("divided", 1, daughters=(3, 4))
    edits = [edit(1), edit(2, undoes=1), edit(3, undoes=2)]
    amended = [at(0, events=[division], edits=(each,)) for each in edits]
    later = [at(n, events=[Event("left", n)]) for n in range(1, 200)]
    log = history_of(at(0, events=[division]), *amended, *later).log
    assert [e.edit.undone for e in log.entries() if e.edit] == [False, True, False]
    assert log.divisions == 1


def test_thinned_curves_keep_a_dip_and_a_channel_that_is_seldom_taken():
    def measured(n):
        intensity = {"DNA": 5.0} | ({"GFP": n} if n % 10 == 0 else {})
        fields = {"intensity": intensity, "ring": {"DNA": 2.0}, "area": n, "mitosis": 0.5}
        return at(n, cell(1, confidence=0.25 if n == 401 else 1, **fields))

    thinned = curves(trails_of(map(measured, range(1000))).samples(1))
    assert len(thinned.frames) <= 250
    assert (thinned.frames[-1], thinned.area[-1], thinned.mitosis[-1]) == (999, 999, 0.5)
    assert min(thinned.confidence) == 0.25
    np.testing.assert_equal([curve[-1] for curve in thinned.signals["DNA"]], [5, 2, np.nan])
    assert np.isfinite(thinned.signals["GFP"][0]).sum() == 100


def test_the_stages_path_spans_the_whole_run_in_bounded_memory():
    path = history_of(*(at(n, stage_x=n, stage_y=0) for n in range(2222))).stage_paths["default"]
    assert stage_path.MAX_POINTS / 2 <= len(path.points) <= stage_path.MAX_POINTS + 1
    assert (path.points[0], path.points[-1], path.distance) == ((0, 0), (2221, 0), 2221)


def shown(pixels):
    picture = Picture(pixels)
    return np.asarray(Image.open(io.BytesIO(picture.jpeg(picture.levels))))


@pytest.mark.parametrize(
    ("dtype", "floor", "gain"), [("uint8", 10, 100), ("uint16", 100, 80), ("float32", -0.5, 4)]
)
def test_a_lone_cell_shows_bright_on_dark_in_any_range(dtype, floor, gain):
    field = np.random.default_rng(0).normal(0, 0.01, (512, 512))
    field[100:110, 100:110] = 1
    grey = shown((floor + gain * field).astype(dtype))
    assert grey[102:108, 102:108].min() > 200
    assert np.percentile(grey, 99) < 60


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [0, np.nan, np.inf, 3e38])
def test_a_blank_frame_has_a_picture_and_a_histogram(value):
    pixels = np.full((2, 9), value, np.float32)
    assert shown(pixels).shape == (2, 9)
    assert sum(Picture(pixels).histogram) > 0
