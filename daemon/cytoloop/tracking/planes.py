"""From a time point as the camera sent it to one grey plane for each channel."""

import math
from collections.abc import Collection

import numpy as np

from cytoloop.tracking.focus import sharp_plane
from cytoloop_client.messages import FrameHeader

MIN_SIDE = 8
_COLOUR_SAMPLES = (3, 4)  # RGB, and RGB with alpha or padding
_COLOURS = ("red", "green", "blue")
_FAINTEST = 20  # noise deviations: a channel with less contrast than this is not amplified to match
_SAMPLES = 20_000  # pixels from which a channel's level, noise and contrast are taken


def grey_plane(pixels: np.ndarray, header: FrameHeader, channel: str | int | None) -> np.ndarray:
    """The plane to track on."""
    return split_planes(pixels, header, channel)[0]


def split_planes(
    pixels: np.ndarray, header: FrameHeader, channel: str | int | None
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The plane to track on, and every channel by name. `channel` may list several: "A,B".

    A stack is tracked on its sharp plane, and measured on its maximum.
    """
    if pixels.dtype.kind not in "buif":
        raise ValueError(f"pixels must be real numbers, not {pixels.dtype}")
    axes = _axes(pixels.shape, header)
    if min(pixels.shape[axes.index("Y")], pixels.shape[axes.index("X")]) < MIN_SIDE:
        raise ValueError(
            f"a frame of shape {pixels.shape} ({axes}) is under {MIN_SIDE} pixels on a side; "
            "if its axes are in another order, state them in `axes`"
        )
    if axes == "YX" and channel is None and len(header.channels) < 2:
        return pixels, {header.channels[0] if header.channels else "0": pixels}
    volumes, chosen = _choose(_volumes(pixels, axes, header), channel, header.segmentation)
    planes = {name: _flatten(volume) for name, volume in volumes.items()}
    sharp = [planes[n] if len(volumes[n]) == 1 else sharp_plane(_grey(volumes[n])) for n in chosen]
    return _combine(sharp), planes


def was_taken(plane: np.ndarray) -> bool:
    """A channel that was skipped at this time point comes as all zeros or all NaN."""
    extremes = (np.fmax.reduce, np.fmin.reduce)
    return any(abs(float(end(part, None))) > 0 for part in (plane[::64], plane) for end in extremes)


def tracked_stack(pixels: np.ndarray, header: FrameHeader, channel: str | int | None) -> np.ndarray:
    """The first tracked channel as (Z, Y, X), checked against the header's `slices`."""
    volumes = _volumes(pixels, _axes(pixels.shape, header), header)
    volumes, chosen = _choose(volumes, channel, header.segmentation)
    volume = _grey(volumes[chosen[0]])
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


def _choose(
    volumes: dict[str, np.ndarray], channel: str | int | None, labels: str | None
) -> tuple[dict[str, np.ndarray], list[str]]:
    """The channels, and the names of those to track on. Naming a colour makes each a channel."""
    if channel is None:
        return volumes, [next((name for name in volumes if name != labels), next(iter(volumes)))]
    wanted = [str(channel)] if _find(str(channel), volumes) else str(channel).split(",")
    first, *rest = volumes.values()
    coloured = not rest and first.shape[-1] >= len(_COLOURS)
    if coloured and not all(_find(each, volumes) for each in wanted):
        volumes = {name: first[..., index, None] for index, name in enumerate(_COLOURS)}
    names = [_find(each, volumes) for each in wanted]
    if None in names:
        raise ValueError(
            f"no channel {wanted[names.index(None)]!r} to track on; "
            f"the frame's are: {', '.join(volumes)}"
        )
    return volumes, [name for name in dict.fromkeys(names) if name is not None]


def _find(wanted: str, names: Collection[str]) -> str | None:
    """By its name in any letter case, or else by its index."""
    if wanted in names:
        return wanted
    wanted = wanted.strip().casefold()
    numbered = {str(index): name for index, name in enumerate(names)}
    return next((name for name in names if name.casefold() == wanted), numbered.get(wanted))


def _combine(planes: list[np.ndarray]) -> np.ndarray:
    """The sum of the channels that were taken, each scaled to the contrast of the strongest."""
    if len(planes) > 1:
        planes = list(filter(was_taken, planes)) or planes[:1]
    if len(planes) == 1:
        return planes[0]
    levels, contrasts = np.array(list(map(_level_and_contrast, planes))).T
    gains = contrasts.max() / np.where(contrasts > 0, contrasts, np.inf)
    total = np.full(planes[0].shape, levels.sum() - levels @ gains, np.float32)
    for plane, gain in zip(planes, gains.tolist(), strict=True):
        total += np.multiply(plane, gain, dtype=np.float32)
    return total


def _level_and_contrast(plane: np.ndarray) -> tuple[float, float]:
    step = math.isqrt(plane.size // _SAMPLES) + 1
    pairs = np.array([plane[::step, :-1:step], plane[::step, 1::step]], float)
    left, right = np.nan_to_num(pairs, posinf=0, neginf=0)
    level = np.median(left)
    noise = 1.05 * np.median(abs(left - right))  # as a standard deviation
    return float(level), float(max(np.quantile(abs(left - level), 0.999), _FAINTEST * noise))
