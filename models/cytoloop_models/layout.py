"""The layers and outputs of the trunk: the network that all cells share."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from cytoloop_models.normalise import INPUT_RANGE

SHIPPED_WEIGHTS = Path(__file__).parent / "weights" / "trunk.safetensors"

# A frame is rescaled until its cells are about this wide, in working pixels. A cell's width is
# six times the mean distance from its pixels to its outline: a disc's diameter, or one and a half
# times that of a rod.
WORKING_WIDTH = 15.0

# Output channels. Grid point (i, j) is centred on working pixel (2i + 0.5, 2j + 0.5).
STRIDE = 2
HEAT = 0  # logit of a cell's centre, or of a long cell's midline
OFFSET = slice(1, 3)  # x and y to that, in working pixels
WIDTH = 3  # log of the cell's width over WORKING_WIDTH
CONTACT = 4  # logit that two cells meet here
FOREGROUND = 5  # logit
CLASSES = slice(6, 9)  # logits of the assistant task, in the order below; NO_CELL is a dead one
EMBEDDING = slice(9, 25)
CHANNELS = 25
NO_CELL, DIVIDING, GENERAL = range(3)
LONGEST_OFFSET = 12.0

# Live, inputs and outputs travel as bytes: byte 128 is zero, and each channel has its own step.
OUTPUT_STEPS = np.full(CHANNELS, 8 / 127, np.float32)
OUTPUT_STEPS[OFFSET] = LONGEST_OFFSET / 127
OUTPUT_STEPS[WIDTH] = 2.5 / 127
INPUT_STEP = INPUT_RANGE / 127
ZERO = 128

# The trunk works on squares of PATCH x PATCH pixels laid out as channels: wide layers at
# low resolution run several times closer to a processor's limit than narrow ones.
PATCH = 4
BLOCK = 16  # the sides of its input are multiples of this
VIEW = 80  # working pixels: an output depends on no input farther off
ACTIVATION_RANGE = 6.0  # ReLU6, so that 8-bit inference needs no calibration


class Layer(NamedTuple):
    """A convolution with batch norm and ReLU6."""

    name: str
    inputs: int
    outputs: int
    kernel: int = 3
    stride: int = 1


# A U-Net of three levels. Each level's layers on the way up take the sum of its own features and
# the enlarged ones from below.
FINE_DOWN = (Layer("stem", PATCH**2, 64), Layer("fine", 64, 64))
COARSE_DOWN = (Layer("down", 64, 96, stride=2), Layer("coarse1", 96, 96))
DEEP = (Layer("deep1", 96, 96, stride=2), Layer("deep2", 96, 96), Layer("deep3", 96, 96))
COARSE_UP = (Layer("coarse2", 96, 96), Layer("narrow", 96, 64, kernel=1))
FINE_UP = (Layer("merge", 64, 64),)
LAYERS = (*FINE_DOWN, *COARSE_DOWN, *DEEP, *COARSE_UP, *FINE_UP)
EXPAND = Layer("expand", 64, 96, kernel=1)  # no norm
OUTPUT = Layer("output", 96, CHANNELS * (PATCH // STRIDE) ** 2, kernel=1)  # no norm or ReLU
NORM_EPSILON = 1e-5
