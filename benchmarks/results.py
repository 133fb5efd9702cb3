"""Time and peak memory of `export` and `report` on a long made-up run.

    python benchmarks/results.py --rows 5000000 --streams 24

The run has a frame every five minutes for three days, and cells that wander and divide. Each
has an outline of 16 corners, and signals in one channel. With one stream, the exports that other
programs edit are also read back, into Parquet.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

import msgspec
import numpy as np
import psutil

from cytoloop.formats.table import write_table
from cytoloop.service.record.layout import RUNS, Entry, RunInfo
from cytoloop.service.record.writing import Recorder
from cytoloop.service.storage import Storage
from cytoloop_client.messages import Cell, Event, Positions

FRAMES, INTERVAL, SIDE = 864, 300.0, 2048
CYCLE = 280  # frames, on average
GROWTH = 3.4  # the mean number of cells over the run, for each at its start
DISC = 15 * np.exp(2j * np.pi * np.arange(16) / 16).view(float).reshape(-1, 2)
MEANS = (700, 32, 28, 40, 0.1, 900, 300, 200)  # of the shape, mitosis and signals
OUTPUTS = {
    "csv": ["export", "--out", "out.csv"],
    "parquet": ["export", "--out", "out.parquet"],
    "geff": ["export", "--out", "out.geff"],
    "trackmate": ["export", "--out", "out.xml"],
    "ctc": ["export", "--out", "out", "--format", "ctc"],
    "masks": ["export", "--masks", "out.tif"],
    "report": ["report", "--out", "report.html"],
}
READ_BACK = {"geff": "out.geff", "trackmate": "out.xml", "ctc": "out"}


def add_details(cells: list[Cell], places: np.ndarray, rng: np.random.Generator) -> None:
    outlines = (places[:, None] + DISC + rng.normal(0, 0.5, (len(cells), *DISC.shape))).round(1)
    numbers = rng.normal(MEANS, np.divide(MEANS, 10), (len(cells), len(MEANS))).round(2)
    for cell, outline, row in zip(cells, outlines.tolist(), numbers.tolist(), strict=True):
        cell.outline = outline
        cell.area, cell.major_axis, cell.minor_axis, cell.orientation, cell.mitosis = row[:5]
        cell.intensity, cell.ring, cell.background = ({"GFP": level} for level in row[5:])


def colony(
    stream: str, founders: int, ids: Iterator[int], seed: int, detailed: bool
) -> Iterator[Positions]:
    rng = np.random.default_rng(seed)
    lives = [(next(ids), 0, None if index else "followed") for index in range(founders)]
    places, velocities = rng.uniform(0, SIDE, (founders, 2)), np.zeros((founders, 2))
    due = rng.integers(1, CYCLE, founders)
    for frame in range(FRAMES):
        events = []
        for index in np.flatnonzero(due == frame):
            mother, _, label = lives[index]
            lives[index] = (next(ids), mother, label)
            lives.append((next(ids), mother, None))
            events.append(Event("divided", mother))
            due = np.append(due, 0)
            due[[index, -1]] = frame + rng.normal(CYCLE, CYCLE / 7, 2).clip(20)
            places = np.vstack([places, places[index]])
            velocities = np.vstack([velocities, -velocities[index]])
        velocities = 0.9 * velocities + rng.normal(0, 0.5, places.shape)
        places = (places + velocities).clip(0, SIDE - 1)
        measures = np.c_[places, rng.normal(30, 2, places.shape), rng.beta(30, 1, len(places))]
        cells = [
            Cell(*life, *values, "tracking" if values[-1] > 0.8 else "uncertain")
            for life, values in zip(lives, measures.round(2).tolist(), strict=True)
        ]
        if detailed:
            add_details(cells, places, rng)
        seconds, shape = frame * INTERVAL, (SIDE, SIDE)
        yield Positions(
            stream=stream,
            frame=frame,
            time=seconds,
            cells=cells,
            events=events,
            shape=shape,
            pixel_size=0.65,
        )


def made_up_run(rows: int, streams: int, detailed: bool) -> Iterator[Positions]:
    founders, ids = max(1, round(rows / streams / FRAMES / GROWTH)), count(1)
    colonies = [colony(f"Pos{index}", founders, ids, index, detailed) for index in range(streams)]
    for visit in zip(*colonies, strict=True):
        yield from visit


def write_record(run: Iterator[Positions], data: Path) -> int:
    """Store a run as the daemon does, and return how many rows it has."""
    info = RunInfo(run="1", started=0, software="benchmark", model="none", settings={})
    rows = 0
    with Storage(data) as storage:
        recorder = Recorder(data / RUNS / info.run, info, storage)
        for sequence, positions in enumerate(run, 1):
            numbers = {"sequence": sequence, "at": 0, "next_cell": 1}
            encoded = msgspec.Raw(msgspec.json.encode(positions))
            recorder.append(Entry(stream=positions.stream, positions=encoded, **numbers))
            recorder.tidy()
            rows += len(positions.cells)
        recorder.close()
    return rows


def measure(arguments: list[str], folder: Path) -> tuple[float, float]:
    """A command's seconds of processor time, and its peak memory in MB."""
    seconds = peak = 0.0
    with psutil.Popen(
        [sys.executable, "-m", "cytoloop", *arguments], cwd=folder, stdout=subprocess.DEVNULL
    ) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                seconds = sum(process.cpu_times()[:2])
                peak = max(peak, process.memory_info().rss / 1e6)
            time.sleep(0.01)
    if process.returncode:
        raise SystemExit(f"cytoloop {' '.join(arguments)} failed")
    return seconds, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=5_000_000, help="roughly")
    parser.add_argument("--streams", type=int, default=24)
    parser.add_argument("--only", nargs="+", choices=OUTPUTS, default=list(OUTPUTS))
    parser.add_argument("--record", action="store_true", help="read a data folder, not a table")
    parser.add_argument("--boxes", action="store_true", help="without outlines, shape or signals")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        name, write = ("data", write_record) if options.record else ("tracks.csv", write_table)
        source = Path(scratch, name)
        rows = write(made_up_run(options.rows, options.streams, not options.boxes), source)
        print(f"{rows:,} rows in {options.streams} streams")
        for name in options.only:
            seconds, peak = measure([*OUTPUTS[name], str(source)], Path(scratch))
            print(f"{name:10} {seconds:6.1f} s {peak:6.0f} MB", flush=True)
            if name in READ_BACK and options.streams == 1:
                back = ["export", READ_BACK[name], "--out", "back.parquet"]
                seconds, peak = measure(back, Path(scratch))
                print(f"{'  read':10} {seconds:6.1f} s {peak:6.0f} MB", flush=True)


if __name__ == "__main__":
    main()
