"""Kill a daemon at random moments, and check its record against what it had answered."""

import itertools
import random
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import click
from daemon_scenes import PASSING_DIAMETER, passing_cells

from cytoloop.service.launch import DaemonProcess
from cytoloop.service.record import find_run, read_positions
from cytoloop_client import Positions

PADDING = "x" * 1000  # fills journals sooner, so that kills also fall while they are folded


def send_frames(daemon: DaemonProcess, answers: list[Positions], done: threading.Event) -> None:
    """An acquisition script that knows nothing of the kills. Its frames carry no numbers."""
    with daemon.client(timeout=600) as client:
        for image in itertools.takewhile(lambda _: not done.is_set(), passing_cells()):
            answers.append(client.track(image, optics=PADDING, file=PADDING))


def reused_ids(record: list[Positions]) -> int:
    """Ids that are announced as new, or come back, after they have been used."""
    used: set[int] = set()
    current: set[int] = set()
    reused = 0
    for positions in record:
        cells = {cell.cell for cell in positions.cells}
        new = {event.cell for event in positions.events if event.event == "appeared"}
        reused += len(used & (new | (cells - current)))
        used |= cells
        current = cells
    return reused


@click.command(help=__doc__)
@click.option("--kills", default=200)
def main(kills: int) -> None:
    rng = random.Random(0)
    answers: list[Positions] = []
    done = threading.Event()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        config = Path(scratch, "serve.toml")
        config.write_text(f"diameter = {PASSING_DIAMETER}\ncheckpoint_seconds = 0.05")
        data, log = Path(scratch, "data"), Path(scratch, "log")
        with DaemonProcess(data, "--config", str(config), log=log) as daemon:
            sender = pool.submit(send_frames, daemon, answers, done)
            for _ in range(kills):
                goal = len(answers) + rng.randrange(1, 160)
                while len(answers) < goal and not sender.done():
                    time.sleep(0.01)
                time.sleep(rng.uniform(0, 0.005))
                daemon.kill()
                answered = answers[-1:]
                stored = read_positions(find_run(data), answered[0].sequence - 1)
                assert next(stored) == answered[0], "the last answer is not in the record"
                stored.close()
                daemon.start()
            done.set()
            sender.result()
        record = list(read_positions(find_run(data)))

    stored = {positions.sequence: positions for positions in record}
    lost = sum(len(answer.cells) for answer in answers if stored.get(answer.sequence) != answer)
    ids = {cell.cell for positions in record for cell in positions.cells}
    rows = sum(len(answer.cells) for answer in answers)
    print(f"{kills} kills; {len(answers)} frames answered, with {rows} rows of {len(ids)} cells")
    print(f"rows lost: {lost}; ids reused: {reused_ids(record)}")
    print(f"frames recorded beyond those answered: {len(record) - len(answers)}")


if __name__ == "__main__":
    main()
