"""How far the trunk's outputs are from their targets."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cytoloop_models import head, layout
from cytoloop_models.training.scenes import UNKNOWN
from cytoloop_models.training.targets import Targets

_NEIGHBOURS = 5  # cells that a head is fitted against, and tested against
_MOST_TWINS = 160  # in a batch
_STEADINESS = 2.0  # the weight on a cell's looking the same in both crops
_EMBEDDING_NORM = 5.0  # uses most of a byte's range, and seldom more
_POINTS_A_CELL = 250  # in a typical crop: puts sums over cells and over the grid on one footing
_CLASS_WEIGHTS = {layout.NO_CELL: 1.2, layout.DIVIDING: 2.0, layout.GENERAL: 1.0}


def losses(outputs: Tensor, targets: Targets, rng: np.random.Generator) -> dict[str, Tensor]:
    """The terms of the loss, already weighted. `outputs` is (crops, rows, columns, channels)."""

    def tensor(values: np.ndarray) -> Tensor:
        dtype = torch.float32 if values.dtype.kind == "f" else None
        return torch.as_tensor(values, dtype=dtype, device=outputs.device)

    def binary(logits: Tensor, target: np.ndarray, weight: np.ndarray) -> Tensor:
        return functional.binary_cross_entropy_with_logits(
            logits, tensor(target), tensor(weight), reduction="sum"
        )

    def distance(values: Tensor, target: np.ndarray, knee: float) -> Tensor:
        return functional.smooth_l1_loss(values, tensor(target), reduction="none", beta=knee)

    grid = outputs.flatten(0, 2)
    maps, embedding = grid.split([layout.EMBEDDING.start, head.FEATURES], 1)
    maps = maps.float()
    on_cells, weight = maps.index_select(0, tensor(targets.points)), tensor(targets.weight)
    sums = {
        "heat": 0.3 * binary(maps[:, layout.HEAT], targets.heat, targets.heat_weight),
        "foreground": 0.17
        * binary(maps[:, layout.FOREGROUND], targets.foreground, targets.foreground_weight),
        "contact": 0.12
        * binary(on_cells[:, layout.CONTACT], targets.contact, targets.contact_weight),
        "offset": 0.4 * distance(on_cells[:, layout.OFFSET], targets.offset, 0.5).sum(1) @ weight,
        "width": 1.2
        * distance(on_cells[:, layout.WIDTH], targets.width, 0.1)
        @ tensor(targets.width_weight),
        "class": 1.0 * _class_loss(on_cells[:, layout.CLASSES], tensor(targets.kind)) @ weight,
        "identity": 0.5 * _identity_loss(embedding, outputs.shape[1], targets.twins, rng),
    }
    return {name: total * (_POINTS_A_CELL / len(grid)) for name, total in sums.items()}


def _class_loss(logits: Tensor, kinds: Tensor) -> Tensor:
    """A cell of unknown class is at least alive, and most likely not dividing."""
    shares = torch.zeros(4, 3, device=logits.device)
    for kind, weight in _CLASS_WEIGHTS.items():
        shares[kind, kind] = weight
    shares[UNKNOWN, layout.GENERAL], shares[UNKNOWN, layout.DIVIDING] = 0.28, 0.02
    return -(shares[kinds] * logits.log_softmax(1)).sum(1) + 1e-3 * logits.square().sum(1)


def _identity_loss(
    embedding: Tensor, side: int, twins: np.ndarray, rng: np.random.Generator
) -> Tensor:
    """A head fine-tuned on a cell in one crop must accept it in the other, and refuse the rest.

    In both crops, its negatives are the nearest cells and a place beside its own.
    """
    twins = twins[:, :_MOST_TWINS]
    count = twins.shape[1]
    if not count:
        return 0 * embedding[0, 0].float()
    crops, centres = twins[..., 0], twins[..., 1:]
    jitter = rng.choice([-1, 0, 1], centres.shape, p=(0.1, 0.8, 0.1))
    turn = rng.uniform(0, math.tau, crops.shape)
    aside = np.stack([np.cos(turn), np.sin(turn)], 2) * rng.uniform(4, 9, (*crops.shape, 1))
    places = centres + np.stack([jitter, aside]).round().astype(int)
    taps = (places[..., None, :] + head.TAPS).clip(0, side - 1)
    points = torch.as_tensor((crops[..., None] * side + taps[..., 0]) * side + taps[..., 1])
    vectors = embedding.index_select(0, points.flatten().to(embedding.device)).float()
    norms = vectors.norm(dim=-1, keepdim=True) + 1e-3
    cells, beside = (vectors / (norms * math.sqrt(len(head.TAPS)))).view(2, 2, count, -1)

    apart = np.abs(centres[0, :, None] - centres[0]).sum(2) + side * (crops[0, :, None] != crops[0])
    nearest = torch.as_tensor(apart.argsort(1)[:, 1 : _NEIGHBOURS + 1], device=embedding.device)
    neighbours = cells.index_select(1, nearest.flatten()).view(2, *nearest.shape, head.SAMPLE)
    negatives = torch.cat([neighbours, beside[:, :, None]], 2)
    own = cells.flatten(0, 1)
    heads = head.fine_tune(own, own[:, None], own.new_ones(2 * count, 1), negatives.flatten(0, 1))
    later = torch.cat([cells[:, :, None], negatives], 2).flip(0).flatten(0, 1)
    logits = head.logit(later @ heads[..., None])[..., 0]
    verdicts = (
        functional.softplus(-logits[:, 0]).sum() + functional.softplus(logits[:, 1:]).sum() / 2
    )
    return (
        -0.6 * logits.log_softmax(1)[:, 0].sum()
        + 0.4 * verdicts
        + _STEADINESS * (1 - (cells[0] * cells[1]).sum(1)).sum()
        + 0.01 * (norms / _EMBEDDING_NORM).log().square().sum()
    )
