"""Feed a daemon 512x512 frames of one cell at a fixed rate, and count what it skips."""

import itertools
import tempfile
import time
from pathlib import Path

import click
import psutil
from daemon_scenes import one_cell

from cytoloop.service.launch import DaemonProcess
from cytoloop_client import FramePublisher


@click.command(help=__doc__)
@click.option(
    "--rate", "rates", multiple=True, default=(500, 1000, 10_000), help="Frames a second."
)
@click.option("--seconds", default=5)
def main(rates: tuple[int, ...], seconds: int) -> None:
    images, mark = one_cell()
    with (
        tempfile.TemporaryDirectory() as scratch,
        FramePublisher("tcp://127.0.0.1:*") as feed,
        DaemonProcess(Path(scratch), "--source", feed.address) as daemon,
        daemon.client() as client,
    ):
        feed.wait()
        client.track(next(images), marks=[mark])
        for image in itertools.islice(images, 200):  # the warm-up
            client.track(image)
        for rate in rates:
            before, began = client.status().frames, time.perf_counter()
            for sent, image in enumerate(itertools.islice(images, rate * seconds)):
                time.sleep(max(began + sent / rate - time.perf_counter(), 0))
                feed.send(image)
            reached = rate * seconds / (time.perf_counter() - began)
            time.sleep(0.2)
            status = client.status()
            skipped = 1 - (status.frames - before) / (rate * seconds)
            print(
                f"{reached:.0f} frames/s: {skipped:.2%} skipped; "
                f"latency {1000 * status.latency:.2f} ms, p99 {1000 * status.latency_p99:.2f} ms; "
                f"{psutil.Process(daemon.pid).memory_info().rss / 1e6:.0f} MB; "
                f"the cell is {status.streams[0].labels.get('a', 'gone')}"
            )


if __name__ == "__main__":
    main()
