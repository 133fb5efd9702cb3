"""How long a daemon takes to start, stop and resume, and how large its record grows."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import numpy as np
import psutil

from cytoloop.service.launch import DaemonProcess
from cytoloop.service.record import find_run
from cytoloop.service.record.layout import database
from cytoloop_models.simulator import Recipe, simulate


@contextmanager
def timed(what: str) -> Iterator[None]:
    began = time.perf_counter()
    yield
    print(f"{what}: {time.perf_counter() - began:.2f} s")


@click.command(help=__doc__)
@click.option("--positions", default=24)
def main(positions: int) -> None:
    fields = simulate(Recipe(diameter=16, cells=125, world=(320, 320)), frames=4).images
    with tempfile.TemporaryDirectory() as scratch:
        data = Path(scratch)
        with timed("ready, with no run"):
            daemon = DaemonProcess(data, "--diameter", "16")
        with daemon, daemon.client() as client:
            print(f"memory: {psutil.Process(daemon.pid).memory_info().rss / 1e6:.0f} MB")
            rows = 0
            for field in fields:
                image = np.block([[field, field[:, ::-1]], [field[::-1], field[::-1, ::-1]]])
                cells = sum(len(client.track(image, stream=str(n)).cells) for n in range(positions))
                rows += cells
            with timed(f"stopped, saving {cells} cells"):
                daemon.stop()
            with timed("ready, resumed from the checkpoint"):
                daemon.start()
        run = find_run(data)
        with database(run) as record:
            [(size,)] = record.execute("SELECT sum(length(lines)) FROM batches")
        print(f"record: {size / rows:.0f} bytes a row")
        print(f"checkpoint: {(run / 'checkpoint.npz').stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
