"""Weights that a lab trained with the first release."""

import numpy as np
import pytest
import torch
from safetensors.numpy import save_file
from torch.nn import functional

from cytoloop_models import layout
from cytoloop_models.network import Trunk
from cytoloop_models.runtime import load_runner, to_bytes, unfold

# Each layer's inputs, outputs, kernel and stride, in format 1.
LAYERS = {
    "stem": (16, 64, 3, 1),
    "fine": (64, 64, 3, 1),
    "down": (64, 96, 3, 2),
    "coarse1": (96, 96, 3, 1),
    "coarse2": (96, 96, 3, 1),
    "narrow": (96, 64, 1, 1),
    "merge": (64, 64, 3, 1),
}
NORM = ("running_mean", "running_var", "weight", "bias")


@pytest.fixture(scope="module")
def weights():
    rng = np.random.default_rng(0)
    made = {
        "output.weight": rng.normal(0, 0.1, (100, 64, 1, 1)),
        "output.bias": rng.normal(0, 0.3, 100),
    }
    for name, (inputs, outputs, kernel, _) in LAYERS.items():
        shape = outputs, inputs, kernel, kernel
        made[f"convolutions.{name}.weight"] = rng.normal(0, 1.2 / inputs**0.5 / kernel, shape)
        for part, middle in zip(NORM, (0, 1, 1, 0), strict=True):
            made[f"norms.{name}.{part}"] = middle + rng.uniform(-0.2, 0.2, outputs)
    made = {name: tensor.astype(np.float32) for name, tensor in made.items()}
    counts = {f"norms.{name}.num_batches_tracked": np.array(9) for name in LAYERS}
    return made | counts | {"integer_graph": np.zeros(9, np.uint8)}


def as_released(weights, image):
    tensors = {name: torch.from_numpy(tensor) for name, tensor in weights.items()}

    def run(features, *names):
        for name in names:
            *_, kernel, stride = LAYERS[name]
            features = functional.conv2d(
                features, tensors[f"convolutions.{name}.weight"], None, stride, kernel // 2
            )
            features = functional.relu6(
                functional.batch_norm(features, *(tensors[f"norms.{name}.{part}"] for part in NORM))
            )
        return features

    fine = run(functional.pixel_unshuffle(torch.from_numpy(image)[None, None], 4), "stem", "fine")
    coarse = functional.interpolate(
        run(fine, "down", "coarse1", "coarse2", "narrow"), scale_factor=2
    )
    outputs = functional.conv2d(
        run(fine + coarse, "merge"), tensors["output.weight"], tensors["output.bias"]
    )
    return functional.pixel_shuffle(outputs, 2)[0].permute(1, 2, 0).numpy()


def test_format_1_gives_the_same_maps_to_track_by_and_to_train_from(weights, tmp_path):
    save_file(weights, path := tmp_path / "old.safetensors", {"cytoloop_trunk": "1"})
    image = np.random.default_rng(1).normal(0, 1, (48, 64)).astype(np.float32)
    expected = as_released(weights, image)
    expected[..., layout.WIDTH] = expected[..., 3:5].mean(2) + np.log(0.85 * 16 / 15)
    expected[..., layout.CONTACT] = 0
    trained = Trunk.load(path)(torch.from_numpy(image)[None, None])[0].detach().numpy()
    assert np.allclose(trained, expected, atol=1e-4)
    live = unfold(load_runner(path)(to_bytes(image)[None]))[0]
    assert np.abs(live - expected).mean() < 0.1 * expected.std()


def test_a_later_format_is_refused_by_name(weights, tmp_path):
    save_file(weights, path := tmp_path / "new.safetensors", {"cytoloop_trunk": "3"})
    with pytest.raises(ValueError, match="format 3: upgrade"):
        load_runner(path)
