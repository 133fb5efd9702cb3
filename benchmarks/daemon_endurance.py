"""Send a daemon a million frames, and watch its memory and pace.

Every cell is tracked. Every twentieth frame is of a stream where cells keep entering, being named
and leaving; the rest are of one slow cell.

A second daemon gets a few of the same frames, each time in a new run. Frame time is given
relative to it as well, since the computer's own speed drifts over so long a test.
"""

import itertools
import statistics
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

import click
import msgspec
import psutil
import zmq
from daemon_scenes import back_and_forth

from cytoloop.service.launch import DaemonProcess
from cytoloop_client import Mark, Positions
from cytoloop_client.wire import pack_frame
from cytoloop_models.simulator import Recipe, simulate

PARTS = 10  # the first is the warm-up
BATCH = 200  # frames sent before their replies are read, so that the daemon is never idle
COMPARED_EVERY = 20  # batches


class Subject:
    def __init__(self, stack: ExitStack) -> None:
        data = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        daemon = DaemonProcess(data, "--diameter", "16", log=data / "log")
        self.daemon = stack.enter_context(daemon)
        self.socket = stack.enter_context(zmq.Context.instance().socket(zmq.DEALER))
        self.socket.connect(daemon.control)

    def track(self, batch: list[tuple[bytes, memoryview]]) -> list[Positions]:
        for frame in batch:
            self.socket.send_multipart([b"", *frame])
        replies = [self.socket.recv_multipart()[1] for _ in batch]
        return [msgspec.json.decode(reply, type=Positions) for reply in replies]


def frames_to_send() -> Iterator[tuple[bytes, memoryview]]:
    resting = simulate(Recipe(diameter=16, cells=1, world=(40, 40), speed=0.002), 100)
    passing = simulate(Recipe(diameter=16, cells=4, world=(96, 96), speed=0.2, persistence=30), 400)
    entrants = {
        row.frame: row for row in passing.truth if max(abs(row.x - 48), abs(row.y - 48)) < 14
    }

    def marks(x: float, y: float, label: str | None = None) -> dict:
        return {"marks": (Mark(x=x, y=y, width=16, height=16, label=label),)}

    visits = back_and_forth(range(len(passing.images)))
    for index, image in enumerate(back_and_forth(resting.images)):
        # Each batch starts with the mark, which changes nothing unless the run is new.
        start = resting.truth[0]
        yield pack_frame(
            image, None, {} if index % (BATCH - BATCH // 20) else marks(start.x, start.y, "a")
        )
        if index % 19 == 18:
            row = entrants.get(visit := next(visits))
            fields = marks(row.x - 28, row.y - 28, f"cell {row.cell}") if row else {}
            yield pack_frame(
                passing.images[visit, 28:68, 28:68], None, {"stream": "passing", **fields}
            )


def median_ms(answers: list[Positions]) -> float:
    return 1000 * statistics.median(positions.latency for positions in answers)


@click.command(help=__doc__)
@click.option("--frames", default=1_000_000)
def main(frames: int) -> None:
    messages = frames_to_send()
    rows = []
    with ExitStack() as stack:
        old, young = Subject(stack), Subject(stack)
        print("   frames  cells so far  memory MB  frame ms  relative to a new run")
        for _ in range(PARTS):
            with young.daemon.client() as client:
                client.new_run()
            times, ratios, cells = [], [], 0
            for index in range(frames // PARTS // BATCH):
                batch = list(itertools.islice(messages, BATCH))
                answers = old.track(batch)
                times.append(median_ms(answers))
                cells = max([cells, *(cell.cell for each in answers for cell in each.cells)])
                if index % COMPARED_EVERY == 0:
                    ratios.append(times[-1] / median_ms(young.track(batch)))
            memory = psutil.Process(old.daemon.pid).memory_info().rss / 1e6
            time, ratio = statistics.median(times), statistics.median(ratios)
            rows.append((memory, time, ratio))
            done = answers[-1].sequence
            print(f"{done:9} {cells:13} {memory:10.1f} {time:9.2f} {ratio:22.3f}", flush=True)
    names = "memory", "frame time", "relative frame time"
    for name, values in zip(names, zip(*rows[1:], strict=True), strict=True):
        print(f"after the warm-up, {name} spans {max(values) / min(values) - 1:.1%}")


if __name__ == "__main__":
    main()
