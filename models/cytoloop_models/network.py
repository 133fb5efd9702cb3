"""The multi-task trunk in torch, for training and for a GPU."""

from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import nn
from torch.nn import functional

from cytoloop_models import layout
from cytoloop_models.quantise import integer_graph
from cytoloop_models.runtime import read_weights

_HEAT_PRIOR = -4.0  # few grid points are centres


class Trunk(nn.Module):
    """Normalised images (N, 1, H, W) to the channels of `layout`, (N, C, H/2, W/2)."""

    def __init__(self) -> None:
        super().__init__()
        layers = (*layout.FINE, *layout.COARSE, *layout.MERGED)
        self.convolutions = nn.ModuleDict({each.name: _convolution(each) for each in layers})
        self.norms = nn.ModuleDict(
            {each.name: nn.BatchNorm2d(each.outputs, layout.NORM_EPSILON) for each in layers}
        )
        self.output = nn.Conv2d(layout.OUTPUT.inputs, layout.OUTPUT.outputs, 1)
        assert self.output.bias is not None
        self.output.bias.data.view(layout.CHANNELS, -1)[layout.HEAT] = _HEAT_PRIOR

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        patches = functional.pixel_unshuffle(images, layout.PATCH)
        fine = self._run(layout.FINE, patches.contiguous(memory_format=torch.channels_last))
        coarse = functional.interpolate(self._run(layout.COARSE, fine), scale_factor=2)
        outputs = self.output(self._run(layout.MERGED, fine + coarse))
        return functional.pixel_shuffle(outputs, layout.PATCH // layout.STRIDE)

    def _run(self, layers: tuple[layout.Layer, ...], features: torch.Tensor) -> torch.Tensor:
        for layer in layers:
            features = self.norms[layer.name](self.convolutions[layer.name](features))
            features = functional.relu6(features, inplace=True)
        return features

    def save(self, path: Path) -> None:
        weights = {name: value.cpu().contiguous() for name, value in self.state_dict().items()}
        graph = integer_graph({name: value.numpy() for name, value in weights.items()})
        weights[layout.GRAPH] = torch.frombuffer(bytearray(graph), dtype=torch.uint8)
        save_file(weights, path, layout.WEIGHTS_FORMAT)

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
