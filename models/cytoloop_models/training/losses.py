"""How far the trunk's outputs are from their targets."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cytoloop_models import layout
from cytoloop_models.training.scenes import UNKNOWN
from cytoloop_models.training.targets import Targets

_HEAD_TAPS = torch.cartesian_prod(*[torch.tensor([-2, 0, 2])] * 2)  # a cell's head, in grid points
_TEMPERATURE = 0.08
_STEADINESS = 4.0  # the weight on a cell's looking the same in both crops
_EMBEDDING_NORM = 5.0  # uses most of a byte's range, and seldom more
_POINTS_A_CELL = 250  # in a typical crop: puts sums over cells and over the grid on one footing
_CLASS_WEIGHTS = {layout.NO_CELL: 1.5, layout.DIVIDING: 2.0, layout.GENERAL: 1.0}


def losses(outputs: Tensor, targets: Targets, rng: np.random.Generator) -> dict[str, Tensor]:
    """The terms of the loss, already weighted."""

    def tensor(values: np.ndarray) -> Tensor:
        dtype = torch.float32 if values.dtype.kind == "f" else None
        return torch.as_tensor(values, dtype=dtype, device=outputs.device)

    grid = outputs.permute(0, 2, 3, 1).flatten(0, 2)
    maps, embedding = grid.split(
        [layout.EMBEDDING.start, layout.CHANNELS - layout.EMBEDDING.start], 1
    )
    maps = maps.float()
    on_cells, weight = maps.index_select(0, tensor(targets.points)), tensor(targets.weight)

    def binary(channel: int, target: np.ndarray, weight: np.ndarray) -> Tensor:
        return functional.binary_cross_entropy_with_logits(
            maps[:, channel], tensor(target), tensor(weight), reduction="sum"
        )

    def distance(channels: slice, target: np.ndarray, weight: Tensor, knee: float) -> Tensor:
        errors = functional.smooth_l1_loss(
            on_cells[:, channels], tensor(target), reduction="none", beta=knee
        )
        return errors.sum(1) @ weight

    background = tensor(np.flatnonzero(targets.foreground == 0)[::5])
    sums = {
        "heat": 0.35 * binary(layout.HEAT, targets.heat, targets.heat_weight),
        "foreground": 0.02
        * binary(layout.FOREGROUND, targets.foreground, targets.foreground_weight),
        "offset": 0.25 * distance(layout.OFFSET, targets.offset, weight, 0.5),
        "size": 1.0 * distance(layout.SIZE, targets.size, tensor(targets.size_weight), 0.1),
        "class": 0.8 * _class_loss(on_cells[:, layout.CLASSES], tensor(targets.kind)) @ weight,
        "no cell": 0.02 * _no_cell_loss(maps.index_select(0, background)),
        "identity": 0.5 * _identity_loss(embedding, outputs.shape[-1], tensor(targets.twins), rng),
    }
    return {name: total * (_POINTS_A_CELL / len(grid)) for name, total in sums.items()}


def _class_loss(logits: Tensor, kinds: Tensor) -> Tensor:
    """A cell of unknown class is at least alive, and most likely not dividing."""
    shares = torch.zeros(4, 3, device=logits.device)
    for kind, weight in _CLASS_WEIGHTS.items():
        shares[kind, kind] = weight
    shares[UNKNOWN, layout.GENERAL], shares[UNKNOWN, layout.DIVIDING] = 0.28, 0.02
    return -(shares[kinds] * logits.log_softmax(1)).sum(1) + 1e-3 * logits.square().sum(1)


def _no_cell_loss(maps: Tensor) -> Tensor:
    return -maps[:, layout.CLASSES].log_softmax(1)[:, layout.NO_CELL].sum()


def _identity_loss(embedding: Tensor, side: int, twins: Tensor, rng: np.random.Generator) -> Tensor:
    """A head cut from a cell in one crop must pick that cell in the other.

    Its rivals there are the other cells, and a place beside each cell's centre.
    """
    crops, centres = twins[..., 0], twins[..., 1:]
    jitter = rng.choice([-1, 0, 1], centres.shape, p=(0.1, 0.8, 0.1))
    turn = rng.uniform(0, math.tau, crops.shape)
    aside = np.stack([np.cos(turn), np.sin(turn)], 2) * rng.uniform(3.5, 7, (*crops.shape, 1))
    shifts = torch.as_tensor(np.stack([jitter, aside]).round(), device=twins.device).long()
    taps = ((centres + shifts)[..., None, :] + _HEAD_TAPS.to(twins.device)).clamp(0, side - 1)
    points = (crops[..., None] * side + taps[..., 0]) * side + taps[..., 1]
    vectors = embedding.index_select(0, points.flatten()).float().unflatten(0, points.shape)
    norms = vectors.norm(dim=-1, keepdim=True) + 1e-3
    heads, decoys = (vectors / norms).flatten(-2)

    rivals = torch.cat([heads, decoys], 1).flip(0)
    scores = heads @ rivals.mT / (len(_HEAD_TAPS) * _TEMPERATURE)
    elsewhere = crops[0, :, None] != crops[0].repeat(2)
    picks = scores.masked_fill(elsewhere, -1e4).log_softmax(2).diagonal(dim1=1, dim2=2)
    drift = 1 - (heads[0] * heads[1]).sum(1) / len(_HEAD_TAPS)
    return (
        -picks.sum()
        + _STEADINESS * drift.sum()
        + 0.01 * (norms / _EMBEDDING_NORM).log().square().sum()
    )
