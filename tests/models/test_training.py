from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch

from cytoloop_models import layout
from cytoloop_models.masks import measure_regions
from cytoloop_models.network import Trunk
from cytoloop_models.simulator import Recipe, Specimen
from cytoloop_models.training import courses, loop
from cytoloop_models.training.augment import Crop, crop_pair
from cytoloop_models.training.losses import losses
from cytoloop_models.training.mitosis import mosaics
from cytoloop_models.training.scenes import Scene, simulated_scene, still_source
from cytoloop_models.training.targets import make_targets


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(loop, "_BATCH_PIXELS", 2 * 96 * 96)


def discs(*centres):
    """A crop with a disc 13 pixels across at each (x, y), labelled in order."""
    mask = np.zeros((48, 48), np.int32)
    for label, centre in enumerate(centres, 1):
        cv2.circle(mask, centre, 6, [label], cv2.FILLED)
    scene = Scene.from_mask(mask, mask, 16)
    return Crop(scene.image, scene.labels, scene)


def targets_for(crops):
    return make_targets(crops, np.full((2, 24, 24), 0.5))


def test_every_point_on_a_cell_knows_its_centre_and_size():
    targets = targets_for([discs((21, 30)), discs()])
    rows, columns = np.divmod(targets.points, 24)
    places = 2 * np.stack([columns, rows], 1) + 0.5
    assert np.allclose(places + targets.offset, (21, 30), atol=0.05)
    assert np.allclose(16 * np.exp(targets.size), 13)
    assert np.unravel_index(targets.heat.argmax(), (2, 24, 24)) == (0, 15, 10)


def test_touching_cells_have_a_peak_each_and_are_paired_across_crops():
    targets = targets_for([discs((15, 21), (25, 21)), discs((35, 11), (9, 9))])
    assert np.count_nonzero(targets.heat == 1) == 4
    assert targets.twins.tolist() == [[[0, 10, 7], [0, 10, 12]], [[1, 5, 17], [1, 4, 4]]]


def test_a_peak_leans_towards_the_trunk_s_guess_but_not_far():
    guess = np.full((2, 24, 24), 0.3)
    guess[0, 15, 11] = guess[1, 15, 13] = 0.6
    heat = make_targets([discs((21, 30))] * 2, guess).heat.reshape(2, 24, 24)
    assert np.argwhere(heat == 1).tolist() == [[0, 15, 11], [1, 15, 10]]


def test_a_dead_cell_has_no_heat():
    crop = discs((21, 21))
    dead = crop._replace(scene=replace(crop.scene, classes=np.full(2, layout.NO_CELL)))
    assert targets_for([crop, crop]).heat.any()
    assert not targets_for([dead, dead]).heat.any()


def test_a_batch_with_no_cells_has_a_finite_loss():
    outputs = Trunk()(torch.zeros(2, 1, 48, 48))
    terms = losses(outputs, targets_for([discs(), discs()]), np.random.default_rng(0))
    assert all(term.isfinite() for term in terms.values())


def test_labels_stay_on_their_cells_through_augmentation():
    scene, rng = simulated_scene(Specimen(Recipe(cells=60))), np.random.default_rng(0)
    for _ in range(20):
        for image, labels, _ in crop_pair((scene, scene), 96, 0, rng):
            assert image[labels > 0].mean() > image[labels == 0].mean() + 1


def test_close_clicks_share_the_room_between_them():
    scene = Scene.from_centres(np.zeros((40, 40)), np.array([(16, 20), (22, 20)]), 20)
    areas = measure_regions(scene.labels).areas
    assert not scene.outlined
    assert areas[0] == pytest.approx(areas[1], 0.2)


def test_mosaics_keep_each_patch_s_class():
    resting = cv2.circle(np.zeros((64, 64), np.uint8), (32, 32), 14, [100], cv2.FILLED)
    plate = cv2.line(np.zeros((64, 64), np.uint8), (32, 22), (32, 42), [200], 5)
    for scene in mosaics([(resting, layout.GENERAL), (plate, layout.DIVIDING)], seed=0)[:5]:
        regions = measure_regions(scene.labels)
        assert np.array_equal(regions.areas < 150, scene.classes[regions.ids] == layout.DIVIDING)


def train(diet, steps, seed):
    torch.manual_seed(seed)
    training = loop.Training(Trunk(), diet, torch.device("cpu"), seed)
    return [terms["heat"] for terms in training.run(steps, 1e-2)], training.average


def test_a_new_trunk_learns():
    scene = simulated_scene(Specimen(Recipe(cells=60)))
    heat, _ = train([courses.Ingredient(still_source([scene]), 1)], 40, seed=0)
    assert np.mean(heat[-10:]) < 0.7 * np.mean(heat[:10])


def test_a_seed_fixes_the_weights():
    first, again, other = (train(courses.from_scratch([]).diet, 2, s)[1] for s in (1, 1, 2))
    assert torch.equal(first.output.weight, again.output.weight)
    assert not torch.equal(first.output.weight, other.output.weight)
