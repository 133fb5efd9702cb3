"""Offline training of the two papers' networks."""

import logging
from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cytoloop_models.papers.boltzmann import GatedMachine, PoolingMachine
from cytoloop_models.papers.networks import CellCNN, GatedNetwork, as_visible
from cytoloop_models.papers.samples import draw_samples
from cytoloop_models.training.scenes import Scene

log = logging.getLogger(__name__)

MOMENTUM = 0.9
GUIDANCE = 20.0  # the weight of the switches' error, beside contrastive divergence
ACTIVITY = 0.12  # the share of pooling units that should be on, which keeps the filters sparse


def pretrain_he(stills: Sequence[Scene], seed: int = 0, count: int = 30_000) -> CellCNN:
    """The assistant task, with the paper's rate, batch, weight decay and epochs."""
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    network = CellCNN()
    patches, _, classes = map(torch.from_numpy, draw_samples(count, stills, 1.3, rng))

    def loss(rows: Tensor) -> Tensor:
        return functional.cross_entropy(network.classify(patches[rows]), classes[rows])

    optimiser = torch.optim.SGD(network.parameters(), 0.01, MOMENTUM, weight_decay=1e-4)
    _descend("assistant task", loss, optimiser, count, batch=1000, epochs=20)
    unseen = draw_samples(count // 10, stills, 1.3, rng)
    guesses = network.classify(torch.from_numpy(unseen.patches)).argmax(1).numpy()
    log.info("classes right in new patches: %.2f", (guesses == unseen.classes).mean())
    return network


def pretrain_zhong(stills: Sequence[Scene], seed: int = 0, count: int = 6000) -> GatedNetwork:
    """Contrastive divergence, layer by layer, on patches that show cells among their clutter."""
    rng = np.random.default_rng(seed)
    generator = torch.manual_seed(seed)
    network = GatedNetwork()
    patches, masks, _ = map(torch.from_numpy, draw_samples(count, stills, 2.5, rng))
    _train_pooling(network.pooling, as_visible(patches), generator)
    with torch.no_grad():
        pooled = torch.cat([network.pooling(as_visible(part)) for part in patches.split(100)])
    _train_gated(network.gated, pooled, switch_truth(masks), generator)
    patches, masks, _ = map(torch.from_numpy, draw_samples(count // 10, stills, 2.5, rng))
    opened, on_cell = network.switches(patches) > 0.5, switch_truth(masks)
    shares = [opened[where].float().mean().item() for where in (on_cell, ~on_cell)]
    log.info("switches set to the object in new patches: %.2f on cells, %.2f off them", *shares)
    return network


def switch_truth(masks: Tensor) -> Tensor:
    """Whether each switch lies on a cell. The first layer's filters take 2 pixels off each side."""
    return functional.avg_pool2d(masks[:, 2:-2, 2:-2], 2) > 0.5


def _train_pooling(machine: PoolingMachine, visible: Tensor, generator: torch.Generator) -> None:
    def loss(rows: Tensor) -> Tensor:
        excess = machine(visible[rows]).detach().mean((0, 2, 3)) - ACTIVITY
        crowding = excess @ machine.filters.hidden_bias  # as in Lee et al., only the biases feel it
        return machine.contrast(visible[rows], generator) / visible[0].numel() + crowding

    optimiser = torch.optim.SGD(machine.parameters(), 0.1, MOMENTUM, weight_decay=1e-3)
    _descend("pooling machine", loss, optimiser, len(visible), batch=50, epochs=3)


def _train_gated(
    machine: GatedMachine, visible: Tensor, on_cell: Tensor, generator: torch.Generator
) -> None:
    """The paper does not say what makes component 1 the object: here, the cells' masks do.

    They are the switches' data in contrastive divergence. That alone leaves inferred switches
    near chance, so these are also pulled towards the masks.
    """
    switches = torch.stack([on_cell, ~on_cell], 1).float()

    def guided(rows: Tensor) -> Tensor:
        inferred = machine.object_share(visible[rows])
        straying = functional.binary_cross_entropy(inferred, switches[rows, :1])
        contrast = machine.contrast(visible[rows], switches[rows], generator)
        return contrast / on_cell[0].numel() + GUIDANCE * straying

    optimiser = torch.optim.Adam(machine.parameters(), 0.005)
    _descend("gated machine", guided, optimiser, len(visible), batch=50, epochs=6)


def _descend(
    name: str,
    loss: Callable[[Tensor], Tensor],
    optimiser: torch.optim.Optimizer,
    count: int,
    batch: int,
    epochs: int,
) -> None:
    for epoch in range(epochs):
        losses = []
        for rows in torch.randperm(count).split(batch):
            optimiser.zero_grad()
            (value := loss(rows)).backward()
            optimiser.step()
            losses.append(value.item())
        log.info("%s, epoch %d of %d: loss %.3f", name, epoch + 1, epochs, np.mean(losses))
