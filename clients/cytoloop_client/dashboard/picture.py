"""Turn a plane of any number type into something that a browser can show."""

import base64
import io
from functools import cached_property

import numpy as np
from PIL import Image

from cytoloop_client.contrast import stretch

HISTOGRAM_BINS = 64
_BLOCK = 4  # pixels averaged each way for the statistics, so that hot pixels do not count


class Picture:
    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels = pixels

    @cached_property
    def _smooth(self) -> np.ndarray:
        values = np.asarray(Image.fromarray(self.pixels.astype(np.float32)).reduce(_BLOCK))
        finite = values[np.isfinite(values)]
        return finite.astype(float) if finite.size else np.zeros(1)

    @cached_property
    def levels(self) -> tuple[float, float]:
        """The values to show as black and white, unless the user chooses."""
        low, middle, high, peak = np.percentile(self._smooth, (0.1, 50, 99.8, 100))
        # Where cells are few, the percentile lies in the noise and only the peak is a cell.
        high = max(high, (low + peak) / 2)
        # Headroom keeps transmitted light a dark grey, on which the overlay stands out.
        headroom = 0.1 * (high - low) + 0.9 * (middle - low)
        return float(low - 0.1 * (middle - low)), float(high + headroom)

    @cached_property
    def extent(self) -> tuple[float, float]:
        """The range of the histogram, and of the contrast sliders."""
        low, high = self.levels
        margin = (high - low) / 4 or abs(high) or 1.0
        return low - margin, max(high, float(self._smooth.max())) + margin

    @cached_property
    def histogram(self) -> list[int]:
        return np.histogram(self._smooth, HISTOGRAM_BINS, self.extent)[0].tolist()

    def jpeg(self, levels: tuple[float, float]) -> bytes:
        return _encode(stretch(self.pixels, *levels), "jpeg", quality=85)


def png_url(pixels: np.ndarray) -> str:
    return "data:image/png;base64," + base64.b64encode(_encode(pixels, "png")).decode()


def _encode(pixels: np.ndarray, kind: str, **options: int) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, kind, **options)
    return buffer.getvalue()
