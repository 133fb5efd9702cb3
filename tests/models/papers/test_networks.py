"""What pre-training teaches, and what the shipped weights have learnt."""

import numpy as np
import pytest
import torch

from cytoloop_models.papers.networks import CellCNN, GatedNetwork, pretrained
from cytoloop_models.papers.pretrain import pretrain_he, pretrain_zhong, switch_truth
from cytoloop_models.papers.samples import draw_samples


def unseen(zoom):
    return map(torch.from_numpy, draw_samples(800, [], zoom, np.random.default_rng(99)))


def test_the_shipped_assistant_task_tells_its_three_classes_apart():
    patches, _, classes = unseen(zoom=1.3)

    guesses = pretrained(CellCNN()).classify(patches).argmax(1)

    assert all((guesses[classes == kind] == kind).float().mean() > 0.5 for kind in range(3))


def test_the_shipped_switches_open_on_cells():
    patches, masks, _ = unseen(zoom=2.5)

    opened, on_cell = pretrained(GatedNetwork()).switches(patches) > 0.5, switch_truth(masks)

    assert opened[on_cell].float().mean() > 2 * opened[~on_cell].float().mean()


@pytest.mark.parametrize("pretrain", [pretrain_he, pretrain_zhong])
def test_pretraining_moves_every_layer_but_the_main_task(pretrain):
    trained = pretrain([], seed=3, count=100)
    torch.manual_seed(3)
    fresh = type(trained)().state_dict()

    for name, weights in trained.state_dict().items():
        assert weights.isfinite().all()
        assert torch.equal(weights, fresh[name]) == name.startswith("main.")
