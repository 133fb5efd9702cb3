"""What Micro-Manager's tags say about a frame."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cytoloop_client.messages import FrameHeader

Tags = Mapping[str, Any]

OBJECTIVE = re.compile(r"objective|nose_?piece|magnif|optovar|tube ?lens", re.IGNORECASE)
PIXEL_TYPES = {
    "GRAY8": (np.uint8, 1),
    "GRAY16": (np.uint16, 1),
    "GRAY32": (np.float32, 1),
    "RGB32": (np.uint8, 4),
    "RGB64": (np.uint16, 4),
}


def read_header(tags: Tags) -> FrameHeader:
    """The optics, pixel size and channel. A pixel size of 0 means that none was ever set."""
    lenses = [tags[key] for key in sorted(tags) if key.endswith("-Label") and OBJECTIVE.search(key)]
    return FrameHeader(
        optics=", ".join([tags["Camera"], f"binning {tags.get('Binning', 1)}", *lenses]),
        pixel_size=round(float(tags.get("PixelSizeUm", 0)), 6) or None,
        channels=(tags["Channel"],) if tags.get("Channel") else (),
    )


def decode_pixels(pixels: NDArray, tags: Tags) -> NDArray | None:
    """Grey rows, or rows of R, G and B. None if the camera was set anew since the exposure."""
    if pixels.ndim == 3 or tags.get("PixelType") not in PIXEL_TYPES:
        return pixels if pixels.ndim > 1 else None
    dtype, samples = PIXEL_TYPES[tags["PixelType"]]
    height, width = pixels.shape if pixels.ndim == 2 else (int(tags["Height"]), int(tags["Width"]))
    if pixels.nbytes != height * width * samples * np.dtype(dtype).itemsize:
        return None
    picture = np.ascontiguousarray(pixels).view(dtype).reshape(height, width, samples)
    return picture[..., 0] if samples == 1 else picture[..., 2::-1]
