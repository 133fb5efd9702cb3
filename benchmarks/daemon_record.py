"""What the record adds to one cell's round trip: one daemon, with it on and off by turns."""

import itertools
import multiprocessing
import tempfile
import time
from multiprocessing.sharedctypes import Synchronized
from pathlib import Path

import click
import numpy as np
from daemon_scenes import one_cell

from cytoloop.service.daemon import serve
from cytoloop.service.launch import DaemonProcess
from cytoloop.service.record.writing import Recorder
from cytoloop.service.settings import ServeSettings

FRAMES = 232  # a whole number of passes over the movie


def serve_with_switch(settings: ServeSettings, recording: Synchronized) -> None:
    """The product has no way to turn its record off, so one is patched in."""
    append = Recorder.append
    Recorder.append = lambda self, line: append(self, line) if recording.value else None
    serve(settings)


@click.command(help=__doc__)
@click.option("--rounds", default=30)
def main(rounds: int) -> None:
    images, mark = one_cell()
    seconds: dict[bool, list[float]] = {True: [], False: []}
    spawn = multiprocessing.get_context("spawn")  # OpenCV hangs in a forked process
    recording = spawn.RawValue("b", True)
    with tempfile.TemporaryDirectory() as scratch:
        with DaemonProcess(Path(scratch)) as ports:  # only to find free ones
            places = {name: getattr(ports, name) for name in ("control", "publish", "metrics")}
        settings = ServeSettings(data=scratch, **places)
        daemon = spawn.Process(target=serve_with_switch, args=(settings, recording), daemon=True)
        daemon.start()
        with ports.client() as client:
            client.track(next(images), marks=[mark])
            for image in itertools.islice(images, 2 * FRAMES):
                client.track(image)
            for on in (True, False) * rounds:
                recording.value = on
                for image in itertools.islice(images, FRAMES):
                    began = time.perf_counter()
                    client.track(image)
                    seconds[on].append(time.perf_counter() - began)
            client.stop()
        daemon.join()
    for on, times in seconds.items():
        median, tail = 1000 * np.percentile(times, [50, 99])
        print(
            f"record {'on ' if on else 'off'}: mean {1000 * np.mean(times):.3f} ms, "
            f"median {median:.3f} ms, 99th percentile {tail:.3f} ms"
        )
    print(f"the record adds {np.mean(seconds[True]) / np.mean(seconds[False]) - 1:.1%} to the mean")


if __name__ == "__main__":
    main()
