"""The multi-task trunk in torch, for training and for a GPU."""

from pathlib import Path

import torch
from torch import nn
from torch.nn import functional

from cytoloop_models import layout
from cytoloop_models.weights_file import read_weights, write_weights

_HEAT_PRIOR = -4.0  # few grid points are centres


class Trunk(nn.Module):
    """Normalised images (N, 1, H, W) to the channels of `layout`, (N, H/2, W/2, C)."""

    def __init__(self) -> None:
        super().__init__()
        self.convolutions = nn.ModuleDict({each.name: _convolution(each) for each in layout.LAYERS})
        self.norms = nn.ModuleDict(
            {each.name: nn.BatchNorm2d(each.outputs, layout.NORM_EPSILON) for each in layout.LAYERS}
        )
        self.expand = nn.Conv2d(layout.EXPAND.inputs, layout.EXPAND.outputs, 1)
        self.output = nn.Conv2d(layout.OUTPUT.inputs, layout.OUTPUT.outputs, 1)
        assert self.output.bias is not None
        self.output.bias.data.view(layout.CHANNELS, -1)[layout.HEAT] = _HEAT_PRIOR

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        patches = functional.pixel_unshuffle(images, layout.PATCH)
        fine = self._run(layout.FINE_DOWN, patches.contiguous(memory_format=torch.channels_last))
        coarse = self._run(layout.COARSE_DOWN, fine)
        deep = self._run(layout.DEEP, coarse)
        coarse = self._run(layout.COARSE_UP, coarse + functional.interpolate(deep, scale_factor=2))
        fine = self._run(layout.FINE_UP, fine + functional.interpolate(coarse, scale_factor=2))
        outputs = self.output(functional.relu6(self.expand(fine), inplace=True))
        return functional.pixel_shuffle(outputs, layout.PATCH // layout.STRIDE).permute(0, 2, 3, 1)

    def _run(self, layers: tuple[layout.Layer, ...], features: torch.Tensor) -> torch.Tensor:
        for layer in layers:
            features = self.norms[layer.name](self.convolutions[layer.name](features))
            features = functional.relu6(features, inplace=True)
        return features

    def save(self, path: Path) -> None:
        state = self.state_dict()
        write_weights({name: state[name].cpu().contiguous().numpy() for name in state}, path)

    @classmethod
    def load(cls, path: Path = layout.SHIPPED_WEIGHTS) -> "Trunk":
        trunk = cls()
        weights = read_weights(path)
        trunk.load_state_dict(
            {name: torch.from_numpy(weights[name]) for name in trunk.state_dict()}
        )
        return trunk.eval()


def torch_device(name: str) -> torch.device:
    """The device that a user asked for, if this machine has it."""
    if name == "cuda" and not torch.cuda.is_available():
        raise ValueError("torch sees no CUDA GPU: install a CUDA build, or use --device cpu")
    return torch.device(name)


def _convolution(layer: layout.Layer) -> nn.Conv2d:
    padding = layer.kernel // 2
    return nn.Conv2d(layer.inputs, layer.outputs, layer.kernel, layer.stride, padding, bias=False)
