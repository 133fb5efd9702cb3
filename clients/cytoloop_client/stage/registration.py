"""How far one picture is shifted from another, with NumPy alone."""

import numpy as np
from numpy.typing import NDArray

from cytoloop_client.stage.geometry import Vector

FINEST = 0.12  # cycles a pixel; noise and hot pixels lie above
COARSEST = 4.0  # cycles a picture; uneven light lies below
LEAST_MATCH = 0.3


def bin_to_grey(pixels: NDArray, factor: int) -> NDArray:
    height, width = pixels.shape[0] // factor, pixels.shape[1] // factor
    blocks = pixels[: height * factor, : width * factor].reshape(height, factor, width, -1)
    return blocks.mean((1, 3), dtype=np.float32)


def measure_shift(before: NDArray, after: NDArray) -> Vector | None:
    """The x and y pixels by which the content moved, or None if the two do not match."""
    first, second = _detail(before), _detail(after)
    padded = tuple(side + side // 2 for side in first.shape)

    def correlate(a: NDArray, b: NDArray) -> NDArray:
        product = np.fft.rfft2(a, padded).conj() * np.fft.rfft2(b, padded)
        return np.fft.irfft2(product, padded)

    # Each shift is scored on the part that the pictures then share.
    ones = np.ones_like(first)
    energy = np.abs(correlate(first**2, ones) * correlate(ones, second**2))
    if not energy.max() > 0:
        return None
    match = correlate(first, second) / np.sqrt(np.maximum(energy, 0.1 * energy.max()))
    peak = np.unravel_index(match.argmax(), padded)
    if match[peak] < LEAST_MATCH:
        return None
    return np.array(
        [_summit(match[peak[0]], int(peak[1])), _summit(match[:, peak[1]], int(peak[0]))]
    )


def _detail(picture: NDArray) -> NDArray:
    """What lies between the noise and the shading, with bright specks tamed."""
    plane = np.nan_to_num(picture.astype(np.float32))
    mirrored = np.pad(plane - plane.mean(), [(0, side) for side in plane.shape], "symmetric")
    rows, columns = np.fft.fftfreq(mirrored.shape[0])[:, None], np.fft.rfftfreq(mirrored.shape[1])
    frequency = np.hypot(rows, columns)
    band = np.exp(-((frequency / FINEST) ** 2))
    band *= -np.expm1(-((frequency * min(plane.shape) / COARSEST) ** 2))
    detail = np.fft.irfft2(np.fft.rfft2(mirrored) * band)[: plane.shape[0], : plane.shape[1]]
    return np.arcsinh(detail / (detail.std() or 1))


def _summit(values: NDArray, index: int) -> float:
    """The top of the parabola through a circular profile's peak, as a signed offset."""
    left, top, right = values.take([index - 1, index, index + 1], mode="wrap")
    signed = index - len(values) if index > len(values) // 2 else index
    return signed + (right - left) / (2 * (2 * top - left - right) or 1)
