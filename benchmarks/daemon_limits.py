"""A daemon at its limits: the memory that a plate takes, and the time that many marks take."""

import tempfile
import time
from pathlib import Path

import click
import numpy as np
import psutil

from cytoloop.service.launch import DaemonProcess
from cytoloop_client import Client, Mark

SIDE, CHANNELS = 2048, ("dic", "gfp", "rfp")
PITCH, DIAMETER = 28, 16  # pixels


def plate(client: Client, process: psutil.Process, wells: int) -> None:
    pixels = np.random.default_rng(0).poisson(200, (len(CHANNELS), SIDE, SIDE)).astype(np.uint16)
    most = 0
    for well in [*range(wells)] * 2:
        client.track(pixels, stream=f"well {well}", channels=CHANNELS)
        most = max(most, process.memory_info().rss)
    print(f"{wells} wells of {SIDE}x{SIDE}x{len(CHANNELS)}, twice: at most {most / 1e9:.2f} GB")


def marks(client: Client, process: psutil.Process, count: int) -> None:
    offsets = np.arange(SIDE) % PITCH - PITCH // 2
    spots = 1000 * np.exp(-((np.hypot(offsets, offsets[:, None]) / (DIAMETER / 2)) ** 4))
    image = np.random.default_rng(0).poisson(200 + spots).astype(np.uint16)
    lines = range(PITCH // 2, SIDE - PITCH // 2, PITCH)
    places = [(x, y) for y in lines for x in lines][:count]
    clicks = [Mark(x=x, y=y, label=f"{x} {y}") for x, y in places]
    boxes = [Mark(x=x, y=y, width=DIAMETER, height=DIAMETER, label=f"{y}/{x}") for x, y in places]
    for name, requests in (("boxes", [boxes, boxes]), ("clicks", [clicks, clicks])):
        client.new_run()
        client.track(image)
        for again, request in zip(("", " again"), requests, strict=True):
            began, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
            client.mark(*request)
            wall, cpu = time.perf_counter() - began, sum(process.cpu_times()[:2]) - cpu
            print(f"{len(request)} {name}{again}: {wall:.2f} s, {cpu:.2f} s of the daemon's CPU")


@click.command(help=__doc__)
@click.option("--wells", default=384)
@click.option("--marks", "count", default=5000)
def main(wells: int, count: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        daemon = DaemonProcess(Path(scratch), log=Path(scratch, "log"))
        with daemon, daemon.client(timeout=600) as client:
            if wells:
                plate(client, psutil.Process(daemon.pid), wells)
            if count:
                marks(client, psutil.Process(daemon.pid), count)


if __name__ == "__main__":
    main()
