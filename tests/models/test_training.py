import cv2
import numpy as np
import pytest
import torch

from cytoloop_models import head, layout
from cytoloop_models.masks import measure_regions, widths
from cytoloop_models.network import Trunk
from cytoloop_models.simulator import Recipe, Specimen
from cytoloop_models.training import loop, schedules
from cytoloop_models.training.augment import Crop, crop_pair
from cytoloop_models.training.losses import losses
from cytoloop_models.training.mitosis import mosaics
from cytoloop_models.training.scenes import Pair, Scene, simulated_scene, still_pairs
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
    return Crop(scene.image, scene.labels, scene, 1)


def targets_for(crops, error=0):
    """With a trunk whose offsets are all wrong by `error`."""
    blind = make_targets(crops, guess := np.zeros((2, 24, 24), complex))
    guess.put(blind.points, blind.offset @ (1, 1j) + error)
    return make_targets(crops, guess)


def test_every_point_on_a_cell_knows_its_centre_and_width():
    targets = targets_for([discs((21, 31)), discs()])
    rows, columns = np.divmod(targets.points, 24)
    places = 2 * np.stack([columns, rows], 1) + 0.5
    assert np.allclose(places + targets.offset, (21, 31), atol=0.05)
    assert np.allclose(layout.WORKING_WIDTH * np.exp(targets.width), 12.5, atol=1)
    assert np.unravel_index(targets.heat.argmax(), (2, 24, 24)) == (0, 15, 10)
    assert not targets.contact.any()


def test_a_rod_s_width_does_not_depend_on_its_length():
    labels = np.zeros((40, 220), np.int32)
    labels[4:12, 10:90], labels[20:28, 10:210] = 1, 2
    assert widths(labels)[1:] == pytest.approx([12, 12], rel=0.07)


def test_a_long_cell_has_a_ridge_of_heat():
    mask = np.zeros((48, 48), np.int32)
    mask[21:25] = 1
    scene = Scene.from_mask(mask, mask, 16)
    heat = targets_for([Crop(scene.image, scene.labels, scene, 1)] * 2).heat.reshape(2, 24, 24)
    assert heat[0, 11, 5:19].min() > 0.7


def test_touching_cells_have_a_peak_each_and_a_contact_and_are_paired_across_crops():
    targets = targets_for([discs((15, 21), (27, 21)), discs((35, 11), (9, 9))])
    assert np.count_nonzero(targets.heat == 1) == 4
    assert {10} <= set(targets.points[targets.contact > 0] % 24) <= {9, 10, 11}
    assert targets.twins.tolist() == [[[0, 10, 7], [0, 10, 13]], [[1, 5, 17], [1, 4, 4]]]


@pytest.mark.parametrize(("error", "column"), [(0, 10), (2.5, 11), (11, 11)])
def test_a_peak_leans_towards_the_trunk_s_guess_but_not_far(error, column):
    heat = targets_for([discs((21, 31))] * 2, error).heat.reshape(2, 24, 24)
    assert np.argwhere(heat[0] == 1).tolist() == [[15, column]]


def test_a_head_learns_to_refuse_a_look_alike_in_numpy_as_in_torch():
    rng = np.random.default_rng(0)
    own, other = rng.normal(0, 1, head.SAMPLE) + rng.normal(0, 0.7, (2, 1, head.SAMPLE))
    own, other = own / np.linalg.norm(own), other / np.linalg.norm(other)
    arguments = own, own[None], np.ones((1, 1)), other[None]
    fitted = head.fine_tune(*arguments)
    assert head.probability(own @ other.T) > 0.7
    assert head.probability(fitted @ other.T) < 0.3 < 0.8 < head.probability(fitted @ own.T)
    assert np.allclose(head.fine_tune(*map(torch.from_numpy, arguments)), fitted)


def test_a_batch_with_no_cells_has_a_finite_loss():
    outputs = Trunk()(torch.zeros(2, 1, 48, 48))
    terms = losses(outputs, targets_for([discs(), discs()]), np.random.default_rng(0))
    assert all(term.isfinite() for term in terms.values())


def test_labels_stay_on_their_cells_through_augmentation():
    scene, rng = simulated_scene(Specimen(Recipe(cells=60))), np.random.default_rng(0)
    for _ in range(20):
        for image, labels, *_ in crop_pair(Pair(scene, scene, 1.2), 96, 0, rng):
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
        assert np.array_equal(regions.areas < 400, scene.classes[regions.ids] == layout.DIVIDING)


def training(mix, steps, seed):
    torch.manual_seed(seed)
    return loop.Training(Trunk(), schedules.Schedule(mix, steps, 1e-2), torch.device("cpu"), seed)


def one_still():
    return [schedules.Source(still_pairs([simulated_scene(Specimen(Recipe(cells=60)))]), 1)]


def test_a_new_trunk_learns():
    heat = [terms["heat"] for terms in training(one_still(), 40, seed=0).run()]
    assert np.mean(heat[-10:]) < 0.7 * np.mean(heat[:10])


def test_a_seed_fixes_the_weights():
    first, again, other = (training(schedules.from_scratch([]).mix, 2, s) for s in (1, 1, 2))
    assert [*first.run()] == [*again.run()] != [*other.run()]
    assert torch.equal(first.average.output.weight, again.average.output.weight)


def test_a_training_goes_on_from_its_checkpoint(tmp_path):
    first, second = training(one_still(), 5, seed=0), training(one_still(), 5, seed=1)
    steps = first.run()
    next(steps), next(steps)
    first.save(tmp_path / "checkpoint")
    second.load(tmp_path / "checkpoint")
    rest = [*second.run()]
    assert (len(rest), rest[0]) == (3, next(steps))
