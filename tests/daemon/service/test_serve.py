import json
import signal
import sys
import threading
import urllib.error
from contextlib import closing
from types import SimpleNamespace

import pytest
import zmq

from cytoloop.service.loop import FrameLoop
from cytoloop.service.monitoring.metrics import Metrics
from cytoloop.service.monitoring.server import monitoring
from cytoloop.service.runs.experiment import Experiment
from cytoloop.service.settings import ServeSettings
from cytoloop.service.sockets import transport
from cytoloop.service.sockets.publishing import Publisher
from cytoloop.service.storage import Storage
from cytoloop_client import DaemonAway, FramePublisher, Mark, RequestError
from support.commands import cytoloop
from support.dashboard import Dashboard
from support.live import free_address, image
from support.metrics import fetch
from support.waiting import wait_until

ANY_PORT = "tcp://127.0.0.1:*"


@pytest.mark.parametrize(
    "address", ["tcp://*:1", "tcp://0.0.0.0:1", "tcp://eth0:1", "tcp://[::]:1"]
)
def test_an_address_beyond_loopback_needs_keys(address):
    with pytest.raises(ValueError, match="needs --keys"):
        transport.check_access("--control", address, keys=None)
    transport.check_access("--control", address, keys="folder")


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("diamter = 20", "no setting 'diamter'"),
        ("source = 'micromanager'", "not a folder"),
        ("source = 'tcp://'", "not an address"),
        ("keys = 'no-such-folder'", "cytoloop keys"),
        ("publish = 'tcp://0.0.0.0:*'", "--publish tcp://0.0.0.0:* could be reached"),
        ("secure_source = true", "needs --keys"),
    ],
)
def test_a_bad_setting_stops_the_start_with_its_cause(tmp_path, settings, cause):
    config = tmp_path / "serve.toml"
    config.write_text(settings)
    assert cause in cytoloop("serve", "--config", config, "--data", tmp_path, fails=True)


def test_only_holders_of_a_listed_key_are_heard(start_daemon, tmp_path):
    keys, source = tmp_path / "keys", free_address()
    cytoloop("keys", keys, "rig", "former")
    (keys / "former.key").unlink()
    key = keys / "rig.key_secret"
    daemon = start_daemon("--keys", keys, "--source", source, "--secure-source")
    with daemon.client(key=key) as client, client.subscribe() as subscription:
        with FramePublisher(source, key=key) as feed:
            feed.wait(30)
            feed.send(image(0))
            assert subscription.receive(30).sequence == 1
        with daemon.client(key=keys / "former.key_secret") as former, pytest.raises(RequestError):
            former.end_run()
        with daemon.client(timeout=0.3) as keyless, pytest.raises(DaemonAway):
            keyless.end_run()
        assert client.status().run


@pytest.mark.posix
@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
def test_ctrl_c_stops_it_cleanly_and_logs_are_one_line_an_event(start_daemon):
    daemon = start_daemon("--log-format", "json")
    with daemon.client() as client:
        client.track(image(0))
        for _ in range(200):
            with pytest.raises(RequestError):
                client.mark(Mark(x=1, y=1), stream="two\nlines")
    daemon.process.send_signal(signal.SIGINT)
    assert daemon.process.wait(30) == 0
    lines = [json.loads(line) for line in daemon.log.read_text().splitlines()]
    assert lines[-1]["message"] == "stopping"
    assert 2 < len(lines) < 200


def test_health_fails_while_the_frame_loop_is_stuck(tmp_path):
    def health():
        try:
            return fetch(SimpleNamespace(metrics=address), "/healthz")
        except urllib.error.HTTPError as error:
            return error.code

    with (
        Storage(tmp_path) as storage,
        transport.receiving_socket(zmq.REP, None) as socket,
        transport.publishing_socket(None) as publishing,
    ):
        experiment = Experiment(ServeSettings(stuck_seconds=0.2), storage)
        loop = FrameLoop(experiment, socket, Publisher(publishing, ANY_PORT))
        metrics = Metrics(experiment, loop.counts, loop.inlet)
        with closing(loop.inlet.backlog), monitoring("127.0.0.1:0", metrics, loop.fault) as address:
            wait_until(lambda: health() == 503)
            thread = threading.Thread(target=loop.run)
            thread.start()
            try:
                wait_until(lambda: health() == "ok\n")
            finally:
                loop.control.stopping.set()
                thread.join()


def test_a_dashboard_that_holds_a_key_needs_its_token(start_daemon, tmp_path):
    cytoloop("keys", tmp_path, "rig")
    key = tmp_path / "rig.key_secret"
    daemon = start_daemon("--keys", tmp_path)
    with (
        daemon.client(key=key) as client,
        Dashboard(daemon.control, "--key", str(key)) as dashboard,
    ):
        client.new_run()
        with pytest.raises(urllib.error.HTTPError, match="403") as refusal:
            dashboard.ask("end_run", {})
        refusal.value.close()
        assert client.status().run
