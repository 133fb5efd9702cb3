"""Run the trunk live: in 8-bit integers through ONNX Runtime, or through torch on a GPU."""

from collections.abc import Callable
from pathlib import Path

import cv2
import numpy as np
from safetensors import SafetensorError, safe_open

from cytoloop_models import layout
from cytoloop_models.normalise import INPUT_RANGE

# Outputs travel as bytes: byte 128 is zero, and each channel has its own step.
OUTPUT_STEPS = np.full(layout.CHANNELS, 8 / 127, np.float32)
OUTPUT_STEPS[layout.OFFSET] = 12 / 127
OUTPUT_STEPS[layout.SIZE] = 2.5 / 127
INPUT_STEP = INPUT_RANGE / 127
ZERO = 128

# Takes normalised images (N, H, W) as bytes. Gives bytes (N, H/4, W/4, 2, 2, CHANNELS): the
# grid points of each patch stay together, since unfolding them costs more than using them.
Runner = Callable[[np.ndarray], np.ndarray]


def read_weights(path: Path) -> dict[str, np.ndarray]:
    try:
        with safe_open(path, "numpy") as file:
            if layout.WEIGHTS_FORMAT.items() <= (file.metadata() or {}).items():
                return {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except SafetensorError:
        pass
    raise ValueError(f"{path} is not a weights file made by `cytoloop train`")


def to_bytes(normalised: np.ndarray) -> np.ndarray:
    """The trunk's input for one normalised image."""
    return cv2.addWeighted(normalised, 1 / INPUT_STEP, normalised, 0, ZERO, dtype=cv2.CV_8U)


def unfold(outputs: np.ndarray) -> np.ndarray:
    """A runner's bytes as real values on the plain grid, (N, H/2, W/2, CHANNELS)."""
    count, rows, columns = outputs.shape[:3]
    grid = outputs.swapaxes(2, 3).reshape(count, 2 * rows, 2 * columns, layout.CHANNELS)
    return (grid.astype(np.float32) - ZERO) * OUTPUT_STEPS


def load_runner(path: Path = layout.SHIPPED_WEIGHTS, device: str = "cpu", threads: int = 1) -> Runner:
    if device != "cpu":
        return torch_runner(path, device)
    import onnxruntime

    from cytoloop_models.quantise import integer_graph

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3
    options.enable_mem_pattern = False  # it would keep a plan for every shape of input
    session = onnxruntime.InferenceSession(
        integer_graph(read_weights(path)), options, providers=["CPUExecutionProvider"]
    )

    def run(images: np.ndarray) -> np.ndarray:
        count, height, width = images.shape
        rows, columns = height // layout.PATCH, width // layout.PATCH
        # A patch's row of four bytes moves as one 32-bit word.
        words = images.view(np.uint32).reshape(count, rows, layout.PATCH, columns)
        patches = np.ascontiguousarray(words.swapaxes(2, 3)).view(np.uint8)
        (outputs,) = session.run(["outputs"], {"patches": patches})
        return outputs.reshape(count, rows, columns, 2, 2, layout.CHANNELS)

    return run


def torch_runner(path: Path, device: str) -> Runner:
    import torch

    from cytoloop_models.network import Trunk, torch_device

    trunk = Trunk.load(path).to(torch_device(device))
    steps = torch.from_numpy(OUTPUT_STEPS).to(device)

    @torch.inference_mode()
    def run(images: np.ndarray) -> np.ndarray:
        inputs = (torch.from_numpy(images).to(device).float() - ZERO) * INPUT_STEP
        grid = trunk(inputs[:, None]).unflatten(3, (-1, 2)).unflatten(2, (-1, 2))
        outputs = (grid.permute(0, 2, 4, 3, 5, 1) / steps + ZERO).round().clamp(0, 255)
        return outputs.to(torch.uint8).contiguous().cpu().numpy()

    return run
