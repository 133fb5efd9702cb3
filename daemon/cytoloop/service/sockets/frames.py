"""Turning a message into a frame, within the daemon's limits."""

import math
import re
import zlib
from collections.abc import Sequence
from typing import Annotated, TypeVar

import msgspec
import numpy as np
from msgspec import Meta

from cytoloop_client.messages import DEFAULT_STREAM, FrameHeader, Mark
from cytoloop_client.requests import MAX_NAME, Name, Whole
from cytoloop_client.wire import MAX_FRAME_BYTES, encode

MAX_JSON_BYTES = 2**20
MAX_MARKS = 5000
MAX_CHANNELS = 64
MAX_SLICES = 4096
MAX_AXES = 6
SAMPLED_PIXELS = 251  # a prime, so that the sample does not run down one column

Message = TypeVar("Message")
Micrometres = Annotated[float, Meta(ge=-1e9, le=1e9)]

_DTYPES = {
    spelling: dtype
    for code in ("b1", "u1", "u2", "u4", "u8", "i1", "i2", "i4", "i8", "f2", "f4", "f8")
    for spelling in (np.dtype(code).name, code, *(order + code for order in "<>|="))
    for dtype in [np.dtype(spelling)]
}


class WireHeader(FrameHeader, kw_only=True):
    """A header as it is sent: with the pixels' layout, and bounds on every field."""

    dtype: Name
    shape: Annotated[
        tuple[Annotated[int, Meta(ge=1, le=MAX_FRAME_BYTES)], ...],
        Meta(min_length=2, max_length=MAX_AXES),
    ]
    id: Name | None = None
    outlines: bool = True  # in the reply
    stream: Name = DEFAULT_STREAM
    frame: Whole | None = None
    time: Annotated[float, Meta(ge=-1e20, le=1e20)] | None = None
    stage_x: Micrometres | None = None
    stage_y: Micrometres | None = None
    pixel_size: Annotated[float, Meta(ge=0, le=1e6)] | None = None
    optics: Annotated[str, Meta(max_length=5 * MAX_NAME)] | None = None
    file: Annotated[str, Meta(max_length=5 * MAX_NAME)] | None = None
    axes: Annotated[str, Meta(max_length=MAX_AXES)] | None = None
    channels: Annotated[
        tuple[Annotated[str, Meta(max_length=MAX_NAME)], ...], Meta(max_length=MAX_CHANNELS)
    ] = ()
    slices: Annotated[tuple[Micrometres, ...], Meta(max_length=MAX_SLICES)] = ()
    segmentation: Name | None = None


_HEADERS = msgspec.json.Decoder(WireHeader)


def decode(decoder: msgspec.json.Decoder[Message], text: bytes, what: str) -> Message:
    """Decode JSON from outside. Any fault is a ValueError that says what was being read."""
    if len(text) > MAX_JSON_BYTES:
        raise ValueError(f"a {what} of {len(text)} bytes is over the limit of {MAX_JSON_BYTES}")
    try:
        return decoder.decode(text)
    except RecursionError:
        raise ValueError(f"bad {what}: it is nested too deeply") from None
    except ValueError as error:
        raise ValueError(f"bad {what}: " + re.sub(r"`\$\.?", "`", str(error))[-300:]) from None


def parse_frame(text: bytes, data: bytes | memoryview) -> tuple[np.ndarray, WireHeader]:
    """The pixels, which are a view of `data`, and their header."""
    header = decode(_HEADERS, text, "frame header")
    dtype = _DTYPES.get(header.dtype)
    if dtype is None:
        raise ValueError(f"dtype {header.dtype!r} is not a real number type such as uint16")
    size = math.prod(header.shape) * dtype.itemsize
    if size > MAX_FRAME_BYTES:
        raise ValueError(f"a frame of {size} bytes is over the limit of {MAX_FRAME_BYTES}")
    if size != len(data):
        raise ValueError(
            f"shape {list(header.shape)} of {header.dtype} needs {size} bytes, but {len(data)} came"
        )
    if header.marks:
        check_marks(header.marks)
    if header.pixel_size == 0:  # how Micro-Manager says that it is not known
        header.pixel_size = None
    return np.ndarray(header.shape, dtype, data), header


def check_marks(marks: Sequence[Mark]) -> None:
    """Check the limits. Whether a mark lies on the frame is for the engine to say."""
    if len(marks) > MAX_MARKS:
        raise ValueError(f"{len(marks)} marks are over the limit of {MAX_MARKS}")
    if any(len(mark.label or "") > MAX_NAME for mark in marks):
        raise ValueError(f"a label is over the limit of {MAX_NAME} characters")


def identity(pixels: np.ndarray, header: WireHeader) -> str | None:
    """What a frame has in common with itself sent again, or None if nothing tells."""
    if header.frame is None and (header.id or header.time is None):
        return header.id
    sample = pixels.ravel()[:: pixels.size // SAMPLED_PIXELS + 1].tobytes()
    checksum = zlib.crc32(sample + encode(header.marks))
    return f"{header.time if header.frame is None else header.frame} {checksum:x}"
