"""Arrivals, divisions, meetings and endings."""

import numpy as np
import pytest

from cytoloop.tracking import Engine
from cytoloop_models.simulator import MODALITIES, Recipe, Specimen, simulate
from support.blobs import draw, events, ids_at, mark, place, scatter

BYSTANDERS = [30 + 30j, 225 + 35j, 40 + 165j]
both_modes = pytest.mark.parametrize("diameter", [None, 20])


def track(frames, diameter=20, marks=()):
    engine = Engine(diameter=diameter)
    return [engine.track(f, marks=() if index else marks) for index, f in enumerate(frames)]


def film(scenes, **look):
    return [draw([*centres, *BYSTANDERS], seed, **look) for seed, centres in enumerate(scenes)]


def lone_cell(modality="fluorescence"):
    specimen = Specimen(Recipe(modality=modality, cells=0, speed=0.03, world=(128, 128)), 1)
    return specimen, specimen.add(64, 64)


def shoot(specimen, count):
    for _ in range(count):
        yield specimen.render()
        specimen.advance()


def labelled(positions):
    (cell,) = (cell for cell in positions.cells if cell.label == "a")
    return cell


@pytest.mark.parametrize("diameter", [20, "auto"])
def test_noise_and_hot_pixels_start_no_tracks(diameter):
    frames = [draw([], seed) for seed in range(5)]
    for frame in frames:
        frame[[20, 90, 150], [40, 200, 111]] = 4000
    assert not any(positions.cells for positions in track(frames, diameter))


def test_two_small_cells_in_a_large_noisy_field_are_two_tracks():
    centres = np.array([300 + 200j, 700 + 820j])
    look = {"shape": (1024, 1024), "diameter": 10, "brightness": 150}
    answers = track([draw(centres + step, step, **look) for step in range(4)], 10)
    assert sorted(ids_at(answers[-1], centres + 3)) == [1, 2]
    assert len(events(answers, "appeared")) == 2


@pytest.mark.parametrize("modality", MODALITIES)
@pytest.mark.parametrize("diameter", [12, 45])
def test_the_diameter_is_measured(modality, diameter):
    recipe = Recipe(modality=modality, diameter=diameter, cells=14, world=(9 * diameter,) * 2)
    (positions,) = track(simulate(recipe, 1).images, "auto")
    assert positions.diameter == pytest.approx(diameter, rel=0.2)


def test_cells_past_the_limit_are_counted():
    engine, centres = Engine(diameter=20, max_cells=5), scatter(8)
    for seed in range(3):
        positions = engine.track(draw(centres, seed))
        assert (len(positions.cells), positions.untracked) == (5, 3)


def test_two_thousand_crowded_cells_keep_their_ids():
    centres = (12 * (np.arange(1, 51) + 1j * np.arange(1, 41)[:, None])).ravel()
    centres += np.random.default_rng(0).normal(0, 0.7, (2000, 2)) @ (1, 1j)
    frames = [draw(centres + step, step, (492, 615), diameter=8) for step in range(3)]
    first, _, last = track(frames, 8)
    start = {cell.cell: place(cell) for cell in first.cells}
    assert (len(last.cells), last.untracked) == (2000, 0)
    assert max(abs(place(cell) - start[cell.cell] - 2) for cell in last.cells) < 3


@both_modes
@pytest.mark.parametrize("modality", MODALITIES)
def test_a_division_ends_the_mother_and_passes_her_label_on(modality, diameter):
    specimen, mother = lone_cell(modality)
    frames = list(shoot(specimen, 5))
    specimen.divide(mother)
    answers = track(frames + list(shoot(specimen, 10)), diameter, [mark(64 + 64j)])
    ((frame, event),) = [(p.frame, e) for p in answers for e in events([p], "divided")]
    assert abs(frame - (5 + Recipe.mitosis_frames)) <= 2
    assert (event.cell, event.label) == (1, "a")
    assert {(c.cell, c.parent) for c in answers[-1].cells} == {(d, 1) for d in event.daughters}
    assert labelled(answers[-1]).cell in event.daughters


@both_modes
def test_a_blob_that_splits_has_divided_and_specks_have_not(diameter):
    at = 128 + 96j
    frames = film([[at]] * 6)
    for step, apart in enumerate([7, 10, 13, 15, 17, 18]):
        centres = [at - apart, at + apart, *BYSTANDERS]
        frames.append(draw(centres, step, diameter=[15, 15, 20, 20, 20]))
    for frame in frames[3:]:
        frame[[30, 44], [45, 28]] = 1500
    answers = track(frames, diameter, [mark(at), mark(BYSTANDERS[0], "b")])
    (event,) = events(answers, "divided")
    assert event.label == "a"
    assert set(ids_at(answers[-1], [at - 18, at + 18])) == set(event.daughters)


@both_modes
def test_cells_that_touch_and_part_keep_their_identities(diameter):
    gaps = [30, 26, 22, 18, 14, 11, 7, 7, 7, 7, 7, 11, 14, 18, 22, 26, 30, 30, 30, 30]
    scenes = [[128 + 96j - gap, 128 + 96j + gap] for gap in gaps]
    answers = track(film(scenes), diameter, [mark(scenes[0][0]), mark(scenes[0][1], "b")])
    assert ids_at(answers[-1], scenes[-1]) == ids_at(answers[0], scenes[0])
    assert [labelled(answers[frame]).state for frame in (8, -1)] == ["uncertain", "tracking"]
    assert not events(answers, "divided", "died")


@both_modes
def test_cells_that_cross_keep_their_identities(diameter):
    scenes = [[68 + 94j + 6 * step, 188 + 98j - 6 * step] for step in range(21)]
    answers = track(film(scenes), diameter, [mark(scenes[0][0]), mark(scenes[0][1], "b")])
    assert ids_at(answers[-1], scenes[-1]) == ids_at(answers[0], scenes[0])


@both_modes
def test_a_lost_cell_comes_back_under_its_own_id(diameter):
    scenes = [[100 + 96j]] * 5 + [[]] * 6 + [[135 + 106j]] * 5
    answers = track(film(scenes), diameter, [mark(100 + 96j)])
    assert labelled(answers[8]).state == "lost"
    assert ids_at(answers[-1], scenes[-1]) == [labelled(answers[0]).cell]
    assert labelled(answers[-1]).state == "tracking"
    assert [e.event for e in events(answers, "lost", "found")] == ["lost", "found"]


@pytest.mark.parametrize("company", [[], BYSTANDERS])
def test_a_track_does_not_leap_to_a_far_cell(company):
    scenes = [[28 + 96j]] * 5 + [[228 + 96j]] * 18
    answers = track([draw([*scene, *company], seed) for seed, scene in enumerate(scenes)])
    (gone,), (come,) = ids_at(answers[0], scenes[0]), ids_at(answers[-1], scenes[-1])
    assert gone != come
    assert [event.cell for event in events(answers, "ended", "died", "left")] == [gone]


@both_modes
@pytest.mark.parametrize("company", [[], BYSTANDERS])
def test_a_cell_that_walks_out_has_left(diameter, company):
    frames = [draw([216 + 96j + 5 * step, *company], step) for step in range(20)]
    answers = track(frames, diameter, [mark(216 + 96j)])
    assert [e.event for e in events(answers, "left", "died", "ended") if e.label] == ["left"]
    assert all(c.state != "tracking" for p in answers[11:] for c in p.cells if c.label)
    assert not any(positions.flaw for positions in answers)


@pytest.mark.parametrize("modality", ["fluorescence", "phase"])
def test_a_death_ends_a_track_once(modality):
    specimen, cell = lone_cell(modality)
    frames = list(shoot(specimen, 6))
    specimen.kill(cell)
    answers = track(frames + list(shoot(specimen, 24)))
    assert [(e.event, e.cell) for e in events(answers, "died", "ended", "divided")] == [("died", 1)]
    assert not answers[-1].cells


def test_a_marked_cell_is_kept_although_it_is_judged_dead():
    specimen, cell = lone_cell()
    frames = list(shoot(specimen, 6))
    specimen.kill(cell)
    answers = track(frames + list(shoot(specimen, 30)), None, [mark(64 + 64j)])
    assert len(events(answers, "died")) == 1
    assert abs(place(labelled(answers[-1])) - complex(cell.x, cell.y)) < 10


def test_a_passer_by_does_not_revive_a_cell_that_faded():
    frames = []
    for step in range(34):
        frame = draw([20 + 100j + 6 * step, *BYSTANDERS], step)
        share = np.clip(1 - (step - 3) / 6, 0, 1)
        frames.append(frame + draw([150 + 96j], 0, frame.shape, 8 + 12 * share, 1000 * share, 0))
    answers = track(frames)
    walker, victim = ids_at(answers[0], [20 + 100j, 150 + 96j])
    assert [event.cell for event in events(answers, "died", "ended", "left")] == [victim]
    assert ids_at(answers[-1], [218 + 100j]) == [walker]


@pytest.mark.parametrize("calm", [1, 20])
def test_an_unmarked_neighbour_that_touches_is_no_daughter(calm):
    gaps = [28] * calm + [24, 20, 16, 12, 7, 7, 7, 7, 7, 12, 16, 20, 24, 28, 28]
    scenes = [[128 + 96j - gap, 128 + 96j + gap] for gap in gaps]
    answers = track(film(scenes), None, [mark(scenes[0][0])])
    assert ids_at(answers[-1], scenes[-1][:1]) == [1]
    assert not events(answers, "divided")


def test_a_lost_cell_does_not_take_over_a_bystander():
    scenes = [[100 + 96j, 156 + 96j]] * 5 + [[156 + 96j]] * 40
    answers = track(film(scenes), None, [mark(100 + 96j)])
    assert {labelled(positions).state for positions in answers[5:]} == {"lost"}


def test_a_mark_on_nothing_is_lost():
    answers = track(film([[]] * 8), None, [mark(128 + 96j)])
    assert {labelled(positions).state for positions in answers[1:]} == {"lost"}


def just_divided(diameter):
    """An engine on the frame of a marked cell's division, and the specimen."""
    specimen, mother = lone_cell()
    engine = Engine(diameter=diameter)
    for index, frame in enumerate(shoot(specimen, 20)):
        if events([engine.track(frame, marks=[mark(64 + 64j)] * (not index))], "divided"):
            return engine, specimen
        if index == 4:
            specimen.divide(mother)
    raise AssertionError("it did not divide")


@both_modes
@pytest.mark.parametrize("action", ["drop the sister", "stop finding"])
def test_an_edit_at_a_birth_makes_no_second_division(diameter, action):
    engine, specimen = just_divided(diameter)
    if action == "drop the sister":
        engine.forget(next(cell.cell for cell in engine.cells() if not cell.label))
    else:
        engine.find_all(None)
    answers = [engine.track(frame) for frame in shoot(specimen, 8)]
    assert not events(answers, "divided", "appeared")
    assert len(answers[-1].cells) == (1 if action == "drop the sister" else 2)


def test_cells_tracked_before_finding_remain_after_it():
    engine, specimen = just_divided(None)
    sisters = {cell.cell for cell in engine.cells()}
    specimen.add(20, 20)
    for diameter, count in ((20, 3), (None, 2)):
        engine.find_all(diameter)
        *_, last = (engine.track(frame) for frame in shoot(specimen, 3))
        assert len(last.cells) == count
    assert {cell.cell for cell in last.cells} == sisters


@pytest.mark.parametrize("modality", MODALITIES)
def test_mitosis_is_announced_once_before_the_division_and_is_no_death(modality):
    recipe = Recipe(
        modality, cells=0, speed=0.02, world=(128, 128), elongation=1.7, mitosis_frames=24
    )
    specimen = Specimen(recipe, 1)
    mother, *_ = (specimen.add(*at) for at in ((64, 64), (24, 30), (100, 28), (30, 104), (104, 98)))
    frames = list(shoot(specimen, 4))
    specimen.divide(mother)
    answers = track(frames + list(shoot(specimen, 32)), marks=[mark(64 + 64j)])
    told = [(p.frame, e.event, e.label) for p in answers[1:] for e in p.events]
    assert [each[1:] for each in told] == [("mitosis", "a"), ("divided", "a")]
    assert 4 < told[0][0] < told[1][0] - 12
    assert labelled(answers[2]).mitosis < 0.2 < 0.7 < labelled(answers[20]).mitosis


def test_a_bud_names_its_mother_who_keeps_her_label():
    yeast = {"walled": True, "budding": True, "elongation": 1.1, "spacing": 1, "shortest_cycle": 30}
    specimen = Specimen(
        Recipe("phase", diameter=26, cells=0, speed=0.005, world=(128, 128), **yeast), 1
    )
    mother = specimen.add(64, 64)
    frames = list(shoot(specimen, 4))
    specimen.divide(mother)
    answers = track(frames + list(shoot(specimen, 22)), 26, [mark(64 + 64j, diameter=26)])
    larger, bud = sorted(answers[-1].cells, key=lambda cell: -cell.area)
    assert (larger.label, larger.parent, bud.parent) == ("a", 1, 1)


def test_no_cell_divides_again_straight_after_its_birth():
    specimen = Specimen(Recipe(cells=30, speed=0.03, spacing=1.5), 2)
    mother = min(specimen.cells.values(), key=lambda cell: abs(complex(cell.x - 128, cell.y - 128)))
    frames = list(shoot(specimen, 6))
    specimen.divide(mother)
    frames += shoot(specimen, 10)
    specimen.divide(next(cell for cell in specimen.cells.values() if cell.parent))
    assert len(events(track(frames + list(shoot(specimen, 9))), "divided")) == 1
