"""Wall time of `cytoloop track` on four movies, with one job and with more.

    python benchmarks/jobs.py [--frames 100] [--jobs 2]

It needs that many idle cores. Each figure is for the whole command, start-up included.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
import tifffile

from cytoloop_models.simulator import Recipe, simulate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=100)
    parser.add_argument("--jobs", type=int, default=2)
    options = parser.parse_args()
    images = list(simulate(Recipe(cells=200, world=(768, 768)), frames=12).images)
    frames = np.stack(list(islice(cycle(images + images[-2:0:-1]), options.frames)))
    seconds = {}
    with tempfile.TemporaryDirectory() as folder:
        movies = [Path(folder, f"{name}.tif") for name in "abcd"]
        for movie in movies:
            tifffile.imwrite(movie, frames, imagej=True, metadata={"axes": "TYX"})
        for jobs in (1, options.jobs):
            command = [sys.executable, "-m", "cytoloop", "track", *movies, "--diameter", "20"]
            command += ["--out", Path(folder, f"{jobs}.csv"), "--jobs", str(jobs)]
            start = time.perf_counter()
            subprocess.run(command, check=True, capture_output=True)
            seconds[jobs] = time.perf_counter() - start
            print(f"--jobs {jobs}: {seconds[jobs]:.1f} s, {seconds[1] / seconds[jobs]:.2f}x")


if __name__ == "__main__":
    main()
