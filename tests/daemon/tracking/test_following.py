"""Marked cells."""

import numpy as np
import pytest

from cytoloop.tracking import Engine
from cytoloop_client import Mark
from cytoloop_models.simulator import MODALITIES, Recipe, simulate
from support.blobs import draw, events, ids_at, mark, place, scatter


def follow(frames, *marks, **settings):
    engine = Engine(**settings)
    return [engine.track(f, marks=() if index else marks) for index, f in enumerate(frames)]


def walk(start, step, count=12, **look):
    path = start + step * np.arange(count)
    return path, [draw([at], seed, **look) for seed, at in enumerate(path)]


@pytest.mark.parametrize("modality", MODALITIES)
def test_simulated_cells_are_followed(modality):
    movie = simulate(Recipe(modality=modality, cells=12, world=(192, 192)), 25, seed=2)
    truth = {(row.frame, str(row.cell)): complex(row.x, row.y) for row in movie.truth}
    marks = [mark(at, label) for (frame, label), at in truth.items() if frame == 0]
    answers = follow(movie.images, *marks)
    errors = [abs(place(c) - truth[p.frame, c.label]) for p in answers for c in p.cells if c.label]
    assert len(errors) == len(truth)
    assert max(errors) < 7
    assert np.mean(errors) < 1.5


@pytest.mark.parametrize("diameter", [5, 20, 120, 500])
def test_cells_of_any_size_are_followed_to_a_fraction_of_it(diameter):
    side = max(3 * diameter, 64)
    look = {"shape": (side, side), "diameter": diameter}
    path, frames = walk(side * (0.4 + 0.45j), diameter * 0.07, 6, **look)
    answers = follow(frames, mark(path[0], diameter=diameter))
    for at, positions in zip(path, answers, strict=True):
        (cell,) = positions.cells
        assert abs(place(cell) - at) < 0.08 * diameter
        assert cell.width == pytest.approx(diameter, rel=0.3)
        assert cell.state == "tracking"


def with_holes(frame):
    floats = (frame / 300 - 0.5).astype(np.float32)
    floats[::37, ::41] = np.nan
    return floats


@pytest.mark.parametrize(
    "convert",
    [
        lambda frame: (frame // 6).astype(np.uint8),
        lambda frame: 100 + frame // 16,
        lambda frame: frame.astype(np.int32) - 70_000,
        lambda frame: frame.astype(">u2"),
        lambda frame: frame * 1e-12,
        lambda frame: frame * 1e25,
        lambda frame: frame + 1e9,
        lambda frame: frame.astype(np.float16),
        lambda frame: np.dstack([frame, frame // 2, frame * 0]),
        np.asfortranarray,
        with_holes,
    ],
)
@pytest.mark.parametrize("diameter", [None, 20])
def test_pixel_type_and_range_do_not_matter(convert, diameter):
    path, frames = walk(80 + 90j, 2 + 1j, 6)
    answers = follow(map(convert, frames), mark(path[0]), diameter=diameter)
    for at, positions in zip(path, answers, strict=True):
        (cell,) = positions.cells
        assert abs(place(cell) - at) < 1.5
        assert (cell.state, positions.flaw) == ("tracking", None)


def test_the_same_input_gives_the_same_output():
    images = simulate(Recipe(cells=15, division_rate=0.03), 15).images
    assert follow(images, diameter=20) == follow(images, diameter=20)


def test_a_fast_cell_is_followed_from_its_first_step():
    path, frames = walk(30 + 90j, 16, 13)
    answers = follow(frames, mark(path[0]))
    assert [ids_at(p, [at]) for p, at in zip(answers, path, strict=True)] == [[1]] * 13


def test_something_that_is_no_cell_is_followed_by_its_head():
    texture = np.kron(np.random.default_rng(1).random((30, 40)), np.ones((8, 8)))
    frames = [np.zeros((192, 256)) + np.linspace(0, 1, 256) for _ in range(12)]
    for index, frame in enumerate(frames):
        frame[70:118, 60 + 3 * index : 108 + 3 * index] = texture[:48, :48]
    *_, last = follow(frames, mark(83.5 + 93.5j, diameter=48))
    assert ids_at(last, [116.5 + 93.5j], within=10) == [1]


def test_a_head_is_fitted_again_only_when_its_confidence_falls():
    movie = simulate(Recipe(cells=1, world=(96, 96), deformation=0.3, roughness=0.15), 40)
    start = mark(complex(movie.truth[0].x, movie.truth[0].y))

    def updates(threshold):
        return sum(
            p.cells[0].updated for p in follow(movie.images, start, update_threshold=threshold)
        )

    counts = [updates(threshold) for threshold in (0, 0.9, 0.95, 0.98, 0.99, 1)]
    assert counts == sorted(counts)
    assert (counts[0], counts[-1]) == (0, 39)
    assert any(0 < count < 39 for count in counts)


@pytest.mark.parametrize("diameter", [8, 20, 70])
def test_a_click_finds_the_centre_and_size(diameter):
    frame = draw([120 + 90j], diameter=diameter)
    (positions,) = follow([frame], Mark(x=120 + diameter / 4, y=90))
    (cell,) = positions.cells
    assert abs(place(cell) - (120 + 90j)) < 0.15 * diameter
    assert cell.width == pytest.approx(diameter, rel=0.3)


def test_a_cell_in_the_corner_is_followed():
    answers = follow([draw([2 + 2j], seed) for seed in range(8)], mark(2 + 2j))
    assert ids_at(answers[-1], [2 + 2j], within=7) == [1]


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        (Mark(x=-5, y=900), "outside the 256x192 frame"),
        (Mark(x=float("nan"), y=9), "outside"),
        (Mark(x=5, y=5, width=9), "both a width and a height"),
        (Mark(x=5, y=5, width=0, height=3), "pixels wide"),
        (Mark(x=5, y=5, label="a"), "two marks"),
    ],
)
def test_a_bad_mark_changes_nothing(bad, message):
    engine = Engine()
    with pytest.raises(ValueError, match=message):
        engine.track(draw([90 + 90j]), marks=[mark(90 + 90j), bad])
    assert (engine.streams, engine.next_cell) == ([], 1)


def test_marks_name_move_and_drop_cells():
    one, other = centres = scatter(2)
    engine = Engine()
    engine.track(draw(centres), marks=[mark(one)])
    assert [(c.cell, c.label) for c in engine.mark([mark(one, "b")])] == [(1, "b")]
    assert [(c.cell, c.label) for c in engine.mark([mark(other, "b")])] == [(1, "b")]
    assert ids_at(engine.track(draw(centres, 1)), [other]) == [1]
    engine.forget("b")
    positions = engine.track(draw(centres, 2))
    assert (positions.cells, [(e.event, e.label) for e in positions.events]) == (
        [],
        [("ended", "b")],
    )


def test_a_mark_on_an_earlier_frame_finds_the_cell_where_it_now_is():
    path, frames = walk(40 + 90j, 6)
    engine = Engine()
    for frame in frames:
        engine.track(frame)
    (cell,) = engine.mark([Mark(x=path[2].real, y=90, label="a")], frame=2)
    assert abs(place(cell) - path[-1]) < 2
    with pytest.raises(ValueError, match="not among the recent"):
        engine.mark([mark(path[0])], frame=99)


def test_marked_and_found_cells_mix():
    centres = scatter(6)
    engine = Engine()
    engine.track(draw(centres), marks=[mark(centres[0])])
    engine.find_all(20)
    answers = [engine.track(draw(centres, seed)) for seed in range(3)]
    assert ids_at(answers[-1], centres)[0] == 1
    assert (len(answers[-1].cells), events(answers, "divided")) == (6, [])
    assert engine.mark([mark(centres[1], "b")])[0].cell == ids_at(answers[-1], centres)[1]
    engine.find_all(None)
    assert {cell.label for cell in engine.track(draw(centres)).cells} == {"a", "b"}


@pytest.mark.parametrize("saved", [True, False])
@pytest.mark.parametrize("diameter", [None, 20])
def test_an_engine_resumes_with_or_without_a_checkpoint(saved, diameter):
    centres = scatter(6)
    first = Engine(diameter=diameter)
    last = first.track(draw(centres), stream="a/b", marks=[mark(centres[0])])
    second = Engine(diameter=diameter)
    second.resume([last], first.next_cell, first.checkpoint() if saved else None)
    cell = second.cells("a/b")[0].cell
    assert (
        np.array_equal(second.patches(cell, "a/b")[0][0], first.patches(cell, "a/b")[0][0]) == saved
    )
    for step in range(1, 4):
        now = second.track(draw(centres + 2 * step, step), stream="a/b")
    assert now.frame == 3
    assert ids_at(now, [place(c) + 6 for c in last.cells]) == [c.cell for c in last.cells]
    assert {(c.label, c.state) for c in now.cells} == {(c.label, "tracking") for c in last.cells}
