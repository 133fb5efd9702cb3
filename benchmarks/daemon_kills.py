"""Kill a daemon at random moments, and check its record against what it had answered.

Cells are edited all the while. Before every fifth kill the disk is full for a time, and after every
fifth a byte of a journal or of a stored batch is changed. It needs Linux, to limit the files' size.
"""

import itertools
import random
import sqlite3
import tempfile
import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import click
import psutil
from daemon_scenes import PASSING_DIAMETER, passing_cells

from cytoloop.service.launch import DaemonProcess
from cytoloop.service.record import find_run, read_positions
from cytoloop.service.record.layout import DATABASE
from cytoloop_client import Client, Mark, Positions, RequestError

PADDING = "x" * 1000  # fills journals sooner, so that kills also fall while they are folded
EDITED_SHARE = 0.1  # of frames


class Acquisition:
    """A script and a user who know nothing of the kills. The frames carry no numbers."""

    def __init__(self, daemon: DaemonProcess, pool: ThreadPoolExecutor) -> None:
        self.answers: list[Positions] = []
        self.edits: list[Positions] = []  # as each answered edit left them
        self.done = threading.Event()
        self._rng = random.Random(1)
        self.sender: Future[None] = pool.submit(self._send, daemon)

    def await_frames(self, count: int) -> None:
        goal = len(self.answers) + count
        while len(self.answers) < goal and not self.sender.done():
            time.sleep(0.01)

    def _send(self, daemon: DaemonProcess) -> None:
        with daemon.client(timeout=600) as client:
            for image in itertools.takewhile(lambda _: not self.done.is_set(), passing_cells()):
                self.answers.append(client.track(image, optics=PADDING, file=PADDING))
                if self._rng.random() < EDITED_SHARE:
                    with suppress(RequestError):  # the cell has gone, or the disk is full
                        self._edit(client, self.answers[-1])
                        self.edits.append(client.latest())

    def _edit(self, client: Client, now: Positions) -> None:
        rng, label = self._rng, f"cell {now.frame}"
        x, y = (rng.uniform(0, side - 1) for side in now.shape)
        cell = rng.choice(now.cells).cell if now.cells else 0
        edits = (
            lambda: client.mark(Mark(x=x, y=y, label=label)),
            lambda: client.rename(cell, rng.choice([label, None])),
            lambda: client.correct(cell, Mark(x=x, y=y)),
            lambda: client.forget(cell),
            lambda: client.forget(cell),
            client.undo,
        )
        rng.choice(edits)()


def fill_disk(daemon: DaemonProcess, acquisition: Acquisition, frames: int) -> None:
    """For so many frames, in which the run must refuse to end. Then let the record catch up."""
    process = psutil.Process(daemon.pid)
    room = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (0, room[1]))
    acquisition.await_frames(frames)
    with daemon.client() as client:
        with suppress(RequestError):
            client.end_run()
            raise AssertionError("a run was ended on a full disk")
        process.rlimit(psutil.RLIMIT_FSIZE, room)
        while client.status().unwritten_frames:
            time.sleep(0.05)


def damage(run: Path, rng: random.Random, damaged: set[int]) -> None:
    """Change a byte of the newest journal, or of a batch that has not been damaged before."""

    def changed(text: bytes) -> bytes:
        at = rng.randrange(len(text))
        return text[:at] + bytes([text[at] ^ rng.randrange(1, 256)]) + text[at + 1 :]

    journals = [path for path in sorted(run.glob("*.journal")) if path.stat().st_size]
    with closing(sqlite3.connect(run / DATABASE)) as database, database:
        query = "SELECT number, lines FROM batches ORDER BY number DESC"
        number, lines = database.execute(query).fetchone() or (0, b"")
        if lines and number not in damaged and (not journals or rng.random() < 0.5):
            damaged.add(number)
            database.execute(
                "UPDATE batches SET lines = ? WHERE number = ?", (changed(lines), number)
            )
        elif journals:
            journals[-1].write_bytes(changed(journals[-1].read_bytes()))


def reused_ids(record: list[Positions]) -> int:
    """Ids that are announced as new twice, or come back without an undo."""
    announced: set[int] = set()
    used: set[int] = set()
    current: set[int] = set()
    reused = 0
    for positions in record:
        cells = {cell.cell for cell in positions.cells}
        events = [] if positions.edits else positions.events
        new = {event.cell for event in events if event.event == "appeared"}
        restored = {edit.cell for edit in positions.edits if edit.edit == "restored"}
        reused += len((announced & new) | (used & (cells - current - restored)))
        announced |= new
        used |= cells
        current = cells
    return reused


@click.command(help=__doc__)
@click.option("--kills", default=200)
def main(kills: int) -> None:
    rng, damaged, findings = random.Random(0), set[int](), list[str]()
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        config = Path(scratch, "serve.toml")
        config.write_text(f"diameter = {PASSING_DIAMETER}\ncheckpoint_seconds = 0.05")
        data, log = Path(scratch, "data"), Path(scratch, "log")
        with DaemonProcess(data, "--config", str(config), log=log) as daemon:
            acquisition = Acquisition(daemon, pool)
            try:
                for kill in range(kills):
                    acquisition.await_frames(1)
                    if kill % 5 == 1:
                        fill_disk(daemon, acquisition, rng.randrange(3, 300))
                    acquisition.await_frames(rng.randrange(160))
                    time.sleep(rng.uniform(0, 0.005))
                    daemon.kill()
                    if kill % 5 == 3:
                        damage(find_run(data), rng, damaged)
                    daemon.start()
            finally:
                acquisition.done.set()
            acquisition.sender.result()
        record = list(read_positions(find_run(data), on_damage=findings.append))

    answers, edits = acquisition.answers, acquisition.edits
    frames = {each.sequence: each for each in record if not each.edits}
    amended = {each.edits[0].number: each for each in record if each.edits}
    lost = sum(len(answer.cells) for answer in answers if frames.get(answer.sequence) != answer)
    lost_edits = sum(not e.edits or amended.get(e.edits[0].number) != e for e in edits)
    ids = {cell.cell for positions in record for cell in positions.cells}
    rows = sum(len(answer.cells) for answer in answers)
    print(f"{kills} kills; {len(answers)} frames answered, with {rows} rows of {len(ids)} cells")
    print(f"rows lost: {lost}; ids reused: {reused_ids(record)}")
    print(f"edits answered: {len(edits)}; lost: {lost_edits}; recorded: {len(amended)}")
    print(f"frames recorded beyond those answered: {len(frames) - len(answers)}")
    print(f"full disks: {(kills + 3) // 5}")
    print(f"damaged bytes: {(kills + 1) // 5}; reported: {len(findings)}")


if __name__ == "__main__":
    main()
