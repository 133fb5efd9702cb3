"""From a time point as the camera sent it to one grey plane for each channel."""

import numpy as np

from cytoloop.tracking.focus import sharp_plane
from cytoloop_client.messages import FrameHeader

MIN_SIDE = 8
_COLOUR_SAMPLES = (3, 4)  # RGB, and RGB with alpha or padding


def grey_plane(pixels: np.ndarray, header: FrameHeader, channel: str | int | None) -> np.ndarray:
    """The plane to track on."""
    return split_planes(pixels, header, channel)[0]


def split_planes(
    pixels: np.ndarray, header: FrameHeader, channel: str | int | None
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The plane to track on, which is a stack's sharp one, and the others' maxima by name."""
    if pixels.dtype.kind not in "buif":
        raise ValueError(f"pixels must be real numbers, not {pixels.dtype}")
    axes = _axes(pixels.shape, header)
    if min(pixels.shape[axes.index("Y")], pixels.shape[axes.index("X")]) < MIN_SIDE:
        raise ValueError(
            f"a frame of shape {pixels.shape} ({axes}) is under {MIN_SIDE} pixels on a side; "
            "if its axes are in another order, state them in `axes`"
        )
    if axes == "YX" and channel is None:
        return pixels, {}
    volumes = _volumes(pixels, axes, header)
    tracked = sharp_plane(_grey(volumes.pop(_pick(tuple(volumes), channel))))
    return tracked, {name: _flatten(volume) for name, volume in volumes.items()}


def tracked_stack(pixels: np.ndarray, header: FrameHeader, channel: str | int | None) -> np.ndarray:
    """The tracked channel as (Z, Y, X), checked against the header's `slices`."""
    volumes = _volumes(pixels, _axes(pixels.shape, header), header)
    volume = _grey(volumes[_pick(tuple(volumes), channel)])
    if len(header.slices) != len(volume) or not np.isfinite(header.slices).all():
        raise ValueError(
            f"`slices` must give a finite z for each of the frame's {len(volume)} slices"
        )
    return volume


def _volumes(pixels: np.ndarray, axes: str, header: FrameHeader) -> dict[str, np.ndarray]:
    stack = _as_czyxs(pixels, axes)
    names = header.channels or tuple(map(str, range(len(stack))))
    if len(names) != len(stack) or len(set(names)) != len(names):
        raise ValueError(f"`channels` must name each of the frame's {len(stack)} channels once")
    return dict(zip(names, stack, strict=True))


def _axes(shape: tuple[int, ...], header: FrameHeader) -> str:
    if header.axes is not None:
        axes = header.axes.upper()
        if len(axes) != len(shape) or len(set(axes)) != len(axes) or 0 in shape:
            raise ValueError(f"`axes` {header.axes!r} does not fit a frame of shape {shape}")
        if not {"Y", "X"} <= set(axes) <= set("TCZYXS"):
            raise ValueError(f"`axes` needs Y and X, and may add C, Z and S; not {header.axes!r}")
        return axes
    if len(shape) == 2:
        return "YX"
    if len(shape) == 3:
        if shape[0] in (1, len(header.channels) or 1):
            return "CYX"
        if shape[2] == len(header.channels) > 0:
            return "YXC"
        if shape[2] in (1, *_COLOUR_SAMPLES):
            return "YXS"
    raise ValueError(f"the axes of a frame of shape {shape} are unclear: set `axes`, such as CYX")


def _as_czyxs(pixels: np.ndarray, axes: str) -> np.ndarray:
    missing = "".join(axis for axis in "TCZYXS" if axis not in axes)
    full = pixels.reshape((1,) * len(missing) + pixels.shape)
    times = full.transpose([(missing + axes).index(axis) for axis in "TCZYXS"])
    if len(times) > 1:
        raise ValueError(f"a frame is one time point, and this holds {len(times)}")
    return times[0]


def _flatten(volume: np.ndarray) -> np.ndarray:
    """(Z, Y, X, S) to (Y, X)."""
    return _grey(volume[0] if len(volume) == 1 else np.fmax.reduce(volume))


def _grey(plane: np.ndarray) -> np.ndarray:
    """Drops the last axis, S. Colours count alike, so their order does not matter."""
    if plane.shape[-1] < 3:
        return plane[..., 0]
    grey = np.add(plane[..., 0], plane[..., 1], dtype=np.float32)
    grey += plane[..., 2]
    return np.divide(grey, 3, out=grey)


def _pick(names: tuple[str, ...], channel: str | int | None) -> str:
    if channel in names:
        return str(channel)
    wanted = str(channel or 0).casefold()
    for name in names:
        if name.casefold() == wanted:
            return name
    if wanted.isdecimal() and int(wanted) < len(names):
        return names[int(wanted)]
    raise ValueError(f"no channel {channel!r} to track on; the frame's are: {', '.join(names)}")
