"""Send a daemon a million frames of cells coming and going, and watch its memory and pace."""

import itertools
import statistics
import tempfile
from pathlib import Path

import click
import psutil
from daemon_scenes import PASSING_DIAMETER, passing_cells

from cytoloop.service.launch import DaemonProcess

PARTS = 10  # the first is the warm-up


@click.command(help=__doc__)
@click.option("--frames", default=1_000_000)
def main(frames: int) -> None:
    images, part, cells = passing_cells(), frames // PARTS, 0
    rows = []
    with (
        tempfile.TemporaryDirectory() as scratch,
        DaemonProcess(Path(scratch), "--diameter", str(PASSING_DIAMETER)) as daemon,
        daemon.client(timeout=600) as client,
    ):
        process = psutil.Process(daemon.pid)
        print("   frames  cells so far  memory MB  median latency ms  CPU ms a frame")
        for done in range(part, frames + 1, part):
            cpu = sum(process.cpu_times()[:2])
            latencies = []
            for image in itertools.islice(images, part):
                positions = client.track(image)
                latencies.append(positions.latency)
                cells = max([cells, *(cell.cell for cell in positions.cells)])
            memory = process.memory_info().rss / 1e6
            latency = 1000 * statistics.median(latencies)
            cpu = 1000 * (sum(process.cpu_times()[:2]) - cpu) / part
            rows.append((memory, latency, cpu))
            print(f"{done:9} {cells:13} {memory:10.1f} {latency:18.2f} {cpu:15.3f}", flush=True)
    for name, values in zip(("memory", "latency", "CPU"), zip(*rows[1:], strict=True), strict=True):
        print(f"{name} after the warm-up spans {max(values) / min(values) - 1:.1%}")


if __name__ == "__main__":
    main()
