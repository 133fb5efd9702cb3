"""The trunk's layers and outputs, which training and live inference both build from."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from cytoloop_models.normalise import INPUT_RANGE

SHIPPED_WEIGHTS = Path(__file__).parent / "weights" / "trunk.safetensors"
WEIGHTS_FORMAT = {"cytoloop_trunk": "1"}  # the metadata of a weights file

GRAPH = "integer_graph"  # stored beside the weights, since building it takes longer than a start

# Output channels. Grid point (i, j) is centred on working pixel (2i + 0.5, 2j + 0.5).
STRIDE = 2
HEAT = 0  # logit of a living cell's centre
OFFSET = slice(1, 3)  # x and y to that centre, in working pixels
SIZE = slice(3, 5)  # log of its width and height over the working diameter
FOREGROUND = 5  # logit
CLASSES = slice(6, 9)  # logits of the assistant task, in the order below
EMBEDDING = slice(9, 25)
CHANNELS = 25
NO_CELL, DIVIDING, GENERAL = range(3)

# Live, inputs and outputs travel as bytes: byte 128 is zero, and each channel has its own step.
OUTPUT_STEPS = np.full(CHANNELS, 8 / 127, np.float32)
OUTPUT_STEPS[OFFSET] = 12 / 127
OUTPUT_STEPS[SIZE] = 2.5 / 127
INPUT_STEP = INPUT_RANGE / 127
ZERO = 128

# The trunk works on squares of PATCH x PATCH pixels laid out as channels: wide layers at
# low resolution run several times closer to a processor's limit than narrow ones.
PATCH = 4
ACTIVATION_RANGE = 6.0  # ReLU6, so that 8-bit inference needs no calibration


class Layer(NamedTuple):
    """A convolution with batch norm and ReLU6."""

    name: str
    inputs: int
    outputs: int
    kernel: int = 3
    stride: int = 1


FINE = (Layer("stem", PATCH**2, 64), Layer("fine", 64, 64))
COARSE = (
    Layer("down", 64, 96, stride=2),
    Layer("coarse1", 96, 96),
    Layer("coarse2", 96, 96),
    Layer("narrow", 96, 64, kernel=1),
)
MERGED = (Layer("merge", 64, 64),)  # takes the fine features plus the enlarged coarse ones
OUTPUT = Layer("output", 64, CHANNELS * (PATCH // STRIDE) ** 2, kernel=1)  # no norm or ReLU
NORM_EPSILON = 1e-5
