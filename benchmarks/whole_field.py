"""Every cell of a movie, against a watershed plus LapTrack in the same run, on one thread.

    python benchmarks/whole_field.py [MOVIE DIAMETER]

Without a movie, a simulated one is used. The peer needs: pip install laptrack scikit-image
"""

import time
from collections.abc import Sequence
from pathlib import Path

import click
import cv2
import numpy as np
from laptrack import LapTrack
from skimage.feature import peak_local_max
from skimage.filters import threshold_otsu
from skimage.measure import regionprops
from skimage.segmentation import watershed

from cytoloop.formats.movies import open_movie
from cytoloop.threads import limit_threads
from cytoloop.tracking import Engine
from cytoloop_models.simulator import Recipe, simulate


def segment(image: np.ndarray, diameter: float) -> np.ndarray:
    """The centres of bright objects, split where they touch."""
    smoothing = diameter / 12
    background = np.ones((2 * round(1.5 * diameter) + 1,) * 2, np.uint8)
    smooth = cv2.GaussianBlur(image.astype(np.float32), (0, 0), smoothing)
    flat = np.sqrt(cv2.morphologyEx(smooth, cv2.MORPH_TOPHAT, background))
    objects = flat > threshold_otsu(flat)
    inside = cv2.distanceTransform(objects.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_5)
    inside = cv2.GaussianBlur(inside, (0, 0), smoothing)
    basins = np.zeros(image.shape, np.int32)
    tops = peak_local_max(inside, max(int(diameter / 3), 2), diameter / 10, exclude_border=False)
    basins[tops[:, 0], tops[:, 1]] = range(1, len(tops) + 1)
    regions = regionprops(watershed(-inside, basins, mask=objects))
    return np.reshape([region.centroid for region in regions], (-1, 2))


def with_laptrack(frames: Sequence[np.ndarray], diameter: float) -> None:
    cutoffs = dict.fromkeys(("cutoff", "gap_closing_cutoff", "splitting_cutoff"), diameter**2)
    LapTrack(**cutoffs).predict([segment(frame, diameter) for frame in frames])


def with_cytoloop(frames: Sequence[np.ndarray], diameter: float) -> None:
    engine = Engine(diameter=diameter)
    for frame in frames:
        engine.track(frame)


@click.command(help=__doc__)
@click.argument("movie", required=False, type=click.Path(exists=True, path_type=Path))
@click.argument("diameter", default=24.0)
def main(movie: Path | None, diameter: float) -> None:
    limit_threads(1)
    if movie:
        frames = [pixels for pixels, _ in open_movie(movie)]
    else:
        recipe = Recipe(diameter=diameter, cells=200, world=(768, 1024), division_rate=0.005)
        frames = list(simulate(recipe, 50).images)
    times = []
    for track in (with_laptrack, with_cytoloop):
        track(frames[:3], diameter)
        start = time.perf_counter()
        track(frames, diameter)
        times.append(1000 * (time.perf_counter() - start) / len(frames))
    peer, ours = times
    print(f"watershed + LapTrack {peer:.1f} ms a frame, cytoloop {ours:.1f}: {peer / ours:.1f}x")


if __name__ == "__main__":
    main()
