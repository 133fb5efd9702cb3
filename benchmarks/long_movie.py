"""Processor time and peak memory to read, and to track, a short and a long movie.

    python benchmarks/long_movie.py [--frames 20000] [KIND...]

Each figure is for a whole process, start-up included, apart from the time for a frame: that is in
the first and in the last tenth of the movie. The long movie's pixels come to 1.5 GB.
It needs Linux.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import tifffile

from cytoloop_models.simulator import Recipe, simulate

SHAPE = (192, 192)
READ = """
import sys, time
from cytoloop.formats.movies import open_movie
clock = [time.process_time() for _ in open_movie(sys.argv[1])]
assert len(clock) == int(sys.argv[2])
tenth = len(clock) // 10
first, last = (1000 * (clock[n + tenth] - clock[n]) / tenth for n in (0, -tenth - 1))
print(f"{first:.2f} to {last:.2f} ms a frame", end=", ")
"""
TRACK = """
from cytoloop.cli import main
main(standalone_mode=False)
"""
REPORT = """
import time
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM")).split()[1]
print(f"{time.process_time():.1f} s, {int(peak) / 1024:.0f} MB")
"""

Frames = Iterator[np.ndarray]


def folder(path: Path, frames: Frames, count: int) -> Path:
    for index, frame in enumerate(frames):
        tifffile.imwrite(path / f"t{index}.tif", frame)
    return path


def imagej(path: Path, frames: Frames, count: int) -> Path:
    return _tiff(path / "a.tif", frames, count, imagej=True)


def ome(path: Path, frames: Frames, count: int) -> Path:
    return _tiff(path / "a.ome.tif", frames, count, bigtiff=True, compression="zstd")


def ndtiff(path: Path, frames: Frames, count: int) -> Path:
    from ndstorage import NDTiffDataset

    dataset = NDTiffDataset(str(path), summary_metadata={}, writable=True)
    state = {f"Device-Property{n}": "value" for n in range(130)}  # as much as a real rig's
    for index, frame in enumerate(frames):
        dataset.put_image({"time": index}, frame, state | {"Axes": {"time": index}})
    dataset.finish()
    return path


def ome_zarr(path: Path, frames: Frames, count: int) -> Path:
    import zarr

    group = zarr.open_group(path / "a.zarr", mode="w", zarr_format=2)
    group.attrs["multiscales"] = [{"axes": list("tyx"), "datasets": [{"path": "0"}]}]
    array = group.create_array("0", shape=(count, *SHAPE), chunks=(1, *SHAPE), dtype="u2")
    for index, frame in enumerate(frames):
        array[index] = frame
    return path / "a.zarr"


def avi(path: Path, frames: Frames, count: int) -> Path:
    video = cv2.VideoWriter(str(path / "a.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 10, SHAPE, False)
    for frame in frames:
        video.write(cv2.normalize(frame, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U))
    video.release()
    return path / "a.avi"


def _tiff(path: Path, frames: Frames, count: int, **options: object) -> Path:
    metadata = {"axes": "TYX"}
    tifffile.imwrite(path, frames, shape=(count, *SHAPE), dtype="u2", metadata=metadata, **options)
    return path


def drop_from_cache(folder: Path) -> None:
    """Else the short movie is read from memory, and the long one from the disk."""
    os.sync()
    for path in filter(Path.is_file, folder.rglob("*")):
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure(program: str, *arguments: object) -> str:
    command = [sys.executable, "-c", program + REPORT, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def main() -> None:
    writers = {writer.__name__: writer for writer in (folder, imagej, ome, ndtiff, ome_zarr, avi)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", default=[*writers, "track"])
    parser.add_argument("--frames", type=int, default=20_000)
    options = parser.parse_args()
    scene = simulate(Recipe(cells=6, world=SHAPE), frames=25)
    there_and_back = [*scene.images, *scene.images[-2:0:-1]]
    cell = scene.truth[0]
    print(f"| | {options.frames // 10:,} frames | {options.frames:,} frames |\n|---|---|---|")
    for kind in options.kinds:
        figures = []
        for count in (options.frames // 10, options.frames):
            with tempfile.TemporaryDirectory() as name:
                write = imagej if kind == "track" else writers[kind]
                movie = write(Path(name), islice(cycle(there_and_back), count), count)
                drop_from_cache(Path(name))
                if kind == "track":
                    marks = Path(name, "marks.csv")
                    marks.write_text(f"x,y,width\n{cell.x},{cell.y},{cell.width}")
                    track = ("track", movie, "--cells", marks, "--out", Path(name, "tracks.csv"))
                    figures.append(measure(TRACK, *track))
                else:
                    figures.append(measure(READ, movie, count))
        print(f"| {kind} | {' | '.join(figures)} |", flush=True)


if __name__ == "__main__":
    main()
