"""The training loop."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch.optim.swa_utils import AveragedModel, get_ema_multi_avg_fn

from cytoloop_models import layout
from cytoloop_models.network import Trunk
from cytoloop_models.training.augment import Crop, crop_pair
from cytoloop_models.training.courses import Ingredient
from cytoloop_models.training.losses import losses
from cytoloop_models.training.muon import Muon
from cytoloop_models.training.targets import make_targets

_CROP_SIDES = (40, 56, 64, 64, 96, 96)  # live, the trunk sees small windows and whole frames
_BATCH_PIXELS = 32 * 64 * 64
_WARM_UP_STEPS = 20
_DECAY_SHARE = 0.8  # of the steps, at the end
_AVERAGINGS = 1000  # in a run, of which the average remembers about the last twenty


class Training:
    """Each step improves `trunk`. `average` trails it, and is the better of the two."""

    def __init__(
        self, trunk: Trunk, diet: Sequence[Ingredient], device: torch.device, seed: int
    ) -> None:
        self.trunk = trunk.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
        self._average = AveragedModel(trunk, None, None, get_ema_multi_avg_fn(0.95), True)
        self._diet, self._device, self._rng = diet, device, np.random.default_rng(seed)
        self._muon = Muon(list(trunk.convolutions.parameters()))
        others = [*trunk.norms.parameters(), *trunk.output.parameters()]
        self._adam = torch.optim.AdamW(others, betas=(0.9, 0.99), weight_decay=0.003, fused=True)
        self._precision = torch.autocast(device.type, torch.bfloat16, _has_bfloat16(device))

    @property
    def average(self) -> Trunk:
        assert isinstance(self._average.module, Trunk)
        return self._average.module.eval()

    def run(self, steps: int, learning_rate: float) -> Iterator[dict[str, float]]:
        """Take the steps, and yield the terms of the loss after each."""
        for step in range(steps):
            ramp = min((step + 1) / _WARM_UP_STEPS, 1, (1 - step / steps) / _DECAY_SHARE)
            terms = self._learn(self._batch(), learning_rate * ramp)
            if (steps - 1 - step) % max(steps // _AVERAGINGS, 1) == 0:
                self._average.update_parameters(self.trunk)
            yield terms

    def _batch(self) -> list[Crop]:
        side = int(self._rng.choice(_CROP_SIDES))
        shares = np.array([ingredient.share for ingredient in self._diet])
        picks = self._rng.choice(
            len(shares), _BATCH_PIXELS // (2 * side**2), p=shares / shares.sum()
        )
        crops = []
        for source, _, inversion in (self._diet[pick] for pick in picks):
            crops += crop_pair(source(self._rng), side, inversion, self._rng)
        return crops

    def _learn(self, crops: list[Crop], learning_rate: float) -> dict[str, float]:
        images = torch.from_numpy(np.stack([crop.image for crop in crops])[:, None])
        with self._precision:
            outputs = self.trunk(images.to(self._device))
        heat = outputs[:, layout.HEAT].detach().float().sigmoid().cpu().numpy()
        terms = losses(outputs, make_targets(crops, heat), self._rng)
        self.trunk.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        self._adam.param_groups[0]["lr"] = learning_rate
        self._adam.step()
        with self._precision:
            self._muon.step(learning_rate)
        return {name: term.item() for name, term in terms.items()}


def _has_bfloat16(device: torch.device) -> bool:
    """Where the hardware lacks it, emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()
