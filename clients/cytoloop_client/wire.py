"""How frames are packed for sending, and the topics of the publish socket."""

import re
from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from cytoloop_client.messages import FrameHeader

MAX_FRAME_BYTES = 2**30
HEARTBEAT_TOPIC = b"heartbeat"
POSITIONS_TOPIC = b"positions/"
# These two are sent only while someone asks for them by name, and as {"positions": ...}.
BOXES_TOPIC = b"boxes/"  # positions without outlines
EDITS_TOPIC = b"edits/"  # amended positions

_OUTLINE = re.compile(rb'"outline":\[[][\d.,e-]*\]')  # within a string, the quotes are escaped


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"cannot send a {type(value).__name__}")


encode = msgspec.json.Encoder(enc_hook=_plain).encode


def topic(stream: str, kind: bytes = POSITIONS_TOPIC) -> bytes:
    return kind + stream.encode() + b"/"


def without_outlines(text: bytes) -> bytes:
    """Encoded positions, with null for every outline."""
    return _OUTLINE.sub(b'"outline":null', text)


def pack_frame(
    pixels: ArrayLike, header: FrameHeader | None, fields: dict[str, Any], **request: Any
) -> tuple[bytes, memoryview]:
    """The two parts of a frame's message. `fields` override those of `header`."""
    array = np.ascontiguousarray(pixels)
    if array.dtype.kind not in "buif":
        raise ValueError(f"pixels must be real numbers, not {array.dtype}")
    if array.nbytes > MAX_FRAME_BYTES:
        raise ValueError(f"a frame of {array.nbytes} bytes is over the limit of {MAX_FRAME_BYTES}")
    layout = encode({"dtype": array.dtype.str, "shape": array.shape, **request})
    if header is None and not fields:
        return layout, array.data
    known = encode(msgspec.structs.replace(header or FrameHeader(), **fields))
    return (layout if known == b"{}" else layout[:-1] + b"," + known[1:]), array.data
