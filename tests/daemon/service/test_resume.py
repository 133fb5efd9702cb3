import sys
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from cytoloop.service.launch import DaemonProcess
from cytoloop.service.record import find_run, list_runs, read_info, read_positions
from cytoloop_client import Calibration
from support.live import image, is_on, mark
from support.metrics import scrape
from support.waiting import wait_until


def test_a_killed_daemon_carries_on_where_it_last_answered(start_daemon):
    daemon = start_daemon()
    calibration = Calibration(matrix=((0, 1), (1, 0)))
    with daemon.client() as client:
        client.calibrate(calibration)
        answers = [client.track(image(n), frame=n, marks=[mark()] * (n == 0)) for n in range(5)]
        [kept, dropped] = client.mark(mark("b", 4, cell=1), mark("c", 4, cell=2))
        client.forget("c")
        daemon.kill()
        assert list(read_positions(find_run(daemon.data))) == answers

        with ThreadPoolExecutor() as pool:  # sent while the daemon is away
            again = pool.submit(client.track, image(4), frame=4)
            daemon.start()
            assert again.result().sequence == 5

        after = client.track(image(5), frame=5, marks=[mark("d", 5, cell=2)])
        assert client.calibration() == calibration
    assert (after.run, after.sequence) == (answers[0].run, 6)
    cells = {cell.label: cell for cell in after.cells}
    assert {label: cell.cell for label, cell in cells.items()} == {
        "a": answers[0].cells[0].cell,
        "b": kept.cell,
        "d": dropped.cell + 1,
    }
    assert is_on(cells["a"], 5) and is_on(cells["b"], 5, cell=1)


def test_models_come_from_the_checkpoint_unless_it_is_damaged(start_daemon):
    daemon = start_daemon()
    with daemon.client() as client:
        client.track(image(0), marks=[mark()])
        client.find_all(20)
        queue = [confidence for _, confidence in client.patches(1)]
        client.stop()
        assert daemon.process.wait(30) == 0
        daemon.start()
        assert [confidence for _, confidence in client.patches(1)] == queue
        assert client.status().diameter == 20

        daemon.kill()
        checkpoint = find_run(daemon.data) / "checkpoint.npz"
        checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
        daemon.start()
        [cell] = [cell for cell in client.track(image(1)).cells if cell.label == "a"]
    assert cell.cell == 1 and is_on(cell, 1)
    assert "checkpoint is unusable" in daemon.log.read_text()


def test_a_silent_run_ends_by_itself_and_stays_ended(start_daemon, tmp_path):
    config = tmp_path / "serve.toml"
    config.write_text("idle_hours = 0.00005")
    daemon = start_daemon("--config", config)
    with daemon.client() as client:
        client.track(image(0), marks=[mark()])
        wait_until(lambda: client.status().run is None)
        daemon.kill()
        daemon.start()
        assert client.track(image(1)).cells == []
    first, _ = list_runs(daemon.data)
    assert read_info(first).ended <= time.time()


def test_two_daemons_cannot_share_a_folder(daemon, tmp_path):
    with pytest.raises(OSError, match="another daemon is using"):
        DaemonProcess(daemon.data, log=tmp_path / "log")


@pytest.mark.skipif(sys.platform != "linux", reason="limits another process's file size")
def test_tracking_outlasts_a_full_disk_and_the_record_catches_up(start_daemon):
    daemon = start_daemon()
    process = psutil.Process(daemon.pid)
    room = process.rlimit(psutil.RLIMIT_FSIZE)
    with daemon.client() as client:
        for size in (1000, 2000):  # too little to begin a record; then to finish a line
            process.rlimit(psutil.RLIMIT_FSIZE, (size, room[1]))
            for n in range(10):
                client.track(image(n), marks=[mark()] * (n == 0))
            assert "cannot write" in client.status().storage_error
            assert scrape(daemon)["cytoloop_storage_errors_total"] > 0
            process.rlimit(psutil.RLIMIT_FSIZE, room)
            wait_until(lambda: client.status().storage_error is None)
        assert [positions.sequence for positions in client.replay()] == list(range(1, 21))
