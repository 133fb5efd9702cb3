"""Muon (Jordan et al., 2024): momentum steps whose singular values are evened out.

Torch's own takes no convolutions, and always computes in bfloat16, which many CPUs lack.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

_MOMENTUM = 0.95
_WEIGHT_DECAY = 0.03
_QUINTIC = (3.4445, -4.7750, 2.0315)  # five rounds of it push every singular value towards 1


class Muon:
    """Steps are scaled to the size of AdamW's, so that the two share a learning rate."""

    def __init__(self, kernels: Sequence[Tensor]) -> None:
        self._kernels = kernels
        self._velocities = [torch.zeros_like(kernel) for kernel in kernels]

    @torch.no_grad()
    def step(self, learning_rate: float) -> None:
        for kernel, velocity in zip(self._kernels, self._velocities, strict=True):
            assert kernel.grad is not None
            velocity.lerp_(kernel.grad, 1 - _MOMENTUM)
            ahead = kernel.grad.lerp(velocity, _MOMENTUM).permute(0, 2, 3, 1)  # as it is stored
            direction = _orthogonalise(ahead.flatten(1))
            size = 0.2 * max(direction.shape) ** 0.5
            kernel.mul_(1 - learning_rate * _WEIGHT_DECAY)
            kernel.sub_(direction.view(ahead.shape).permute(0, 3, 1, 2), alpha=learning_rate * size)


def _orthogonalise(matrix: Tensor) -> Tensor:
    linear, cubic, quintic = _QUINTIC
    precision = torch.bfloat16 if torch.is_autocast_enabled(matrix.device.type) else matrix.dtype
    matrix = (matrix / (matrix.norm() + 1e-7)).to(precision)
    for _ in range(5):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=linear)
    return matrix
