"""The two papers' networks. Each takes patches of (count, SIDE, SIDE) and returns logits."""

from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from cytoloop_models.papers.boltzmann import GatedMachine, PoolingMachine, pool
from cytoloop_models.papers.patches import SIDE

WEIGHTS = Path(__file__).parent / "weights"
CONTRAST = 3.0  # of a patch, over the noise that the first machine assumes
_PIXELS = torch.arange(SIDE)
_LOCAL_MEAN = (-((_PIXELS - _PIXELS[:, None]) / 3).square() / 2).softmax(1)


class CellCNN(nn.Module):
    """He et al.: two convolutions and two poolings, shared by two tasks.

    The paper gives no widths or filter sizes.
    """

    file = "he2017.safetensors"

    def __init__(self) -> None:
        super().__init__()
        self.first = nn.Conv2d(1, 8, 5)
        self.second = nn.Conv2d(8, 16, 5)
        self.assistant = nn.Linear(16 * 5 * 5, 3)
        self.main = nn.Linear(16 * 5 * 5, 2)

    def classify(self, patches: Tensor) -> Tensor:
        """The assistant task: no living cell, a dividing one, or any other."""
        return self.assistant(self._features(patches))

    def forward(self, patches: Tensor) -> Tensor:
        """The main task. The sigmoid of this difference is the two-way softmax's "this cell"."""
        other, this = self.main(self._features(patches)).unbind(1)
        return this - other

    def _features(self, patches: Tensor) -> Tensor:
        maps = _max_pool(self.first(patches[:, None])).relu()
        return _max_pool(self.second(maps)).relu().flatten(1)


class GatedNetwork(nn.Module):
    """Zhong et al.'s CPGDN: two Boltzmann machines, and a layer on the object's component.

    The paper gives only the first machine's 12 filters of 5x5. Without `gating`, every switch
    is held on the object's component, which leaves a plain convolutional machine.
    """

    file = "zhong2016.safetensors"

    def __init__(self, gating: bool = True) -> None:
        super().__init__()
        self.gating = gating
        self.pooling = PoolingMachine(filters=12, size=5)
        self.gated = GatedMachine(channels=12, filters=8, size=5)
        self.main = nn.Linear(8 * 10 * 10, 1)

    def switches(self, patches: Tensor) -> Tensor:
        """The probability that each of (count, 14, 14) places is given to the object."""
        return self.gated.object_share(self.pooling(as_visible(patches)))[:, 0]

    def forward(self, patches: Tensor) -> Tensor:
        pooled = self.pooling(as_visible(patches))
        switch = self.gated.object_share(pooled) if self.gating else 1.0
        return self.main(self.gated.object.hidden(switch * pooled).flatten(1))[:, 0]


def _max_pool(maps: Tensor) -> Tensor:
    """Torch's own pooling is the faster only where a gradient follows."""
    return nn.functional.max_pool2d(maps, 2) if maps.requires_grad else pool(maps, torch.maximum)


def as_visible(patches: Tensor) -> Tensor:
    """Whiten roughly, by taking off the local mean: else every filter learns to be a blur."""
    return CONTRAST * (patches - _LOCAL_MEAN @ patches @ _LOCAL_MEAN.T)[:, None]


def pretrained(network: CellCNN | GatedNetwork) -> nn.Module:
    """Give a network its shipped weights."""
    network.load_state_dict(load_file(WEIGHTS / network.file))
    return network
