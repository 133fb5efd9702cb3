"""How frames are packed for sending, and the topics of the publish socket."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from cytoloop_client.messages import FrameHeader

MAX_FRAME_BYTES = 2**30
HEARTBEAT_TOPIC = b"heartbeat"
POSITIONS_TOPIC = b"positions/"


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    raise TypeError(f"cannot send a {type(value).__name__}")


encode = msgspec.json.Encoder(enc_hook=_plain).encode


def topic(stream: str) -> bytes:
    return POSITIONS_TOPIC + stream.encode() + b"/"


def pack_frame(
    pixels: ArrayLike, header: FrameHeader | None, fields: dict[str, Any], id: str | None = None
) -> tuple[bytes, memoryview]:
    """The two parts of a frame's message. `fields` override those of `header`."""
    array = np.ascontiguousarray(pixels)
    if array.dtype.kind not in "buif":
        raise ValueError(f"pixels must be real numbers, not {array.dtype}")
    if array.nbytes > MAX_FRAME_BYTES:
        raise ValueError(f"a frame of {array.nbytes} bytes is over the limit of {MAX_FRAME_BYTES}")
    layout = encode({"dtype": array.dtype.str, "shape": array.shape, "id": id})
    if header is None and not fields:
        return layout, array.data
    known = encode(msgspec.structs.replace(header or FrameHeader(), **fields))
    return (layout if known == b"{}" else layout[:-1] + b"," + known[1:]), array.data
