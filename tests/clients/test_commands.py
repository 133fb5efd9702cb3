import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from cytoloop_client.commands import main
from support.live import image, mark
from support.waiting import wait_until


@pytest.fixture
def run(daemon):
    def invoke(*arguments, status=0):
        environment = {"CYTOLOOP_CONTROL": daemon.control}
        result = CliRunner().invoke(main, list(map(str, arguments)), env=environment)
        assert result.exit_code == status, result.output
        return result.output

    return invoke


def test_a_session_at_the_command_line(run, client):
    assert "_monday" in run("new-run", "monday")
    client.track(image(0))
    assert "cell 1 (7)" in run("mark", mark().x, mark().y, "--label", "7")
    assert "outside" in run("mark", -5, 900, status=1)
    assert "7 tracking" in run("status")
    assert "cell 1 (7)" in run("forget", "7")
    assert "cell 1 (7)" in run("undo")
    assert "cell 1 (anna)" in run("rename", "7", "anna")
    assert "Corrected cell 1 (anna)" in run("correct", "1", mark(cell=1).x, mark(cell=1).y)
    assert "Renamed cell 1 at" in run("rename", "anna")
    assert "_monday  1 frame, open" in run("runs")
    run("find-all", "20")
    assert json.loads(run("status", "--json"))["diameter"] == 20
    assert "Ended run" in run("end-run")
    assert "No run" in run("end-run")


def test_watch_prints_the_followed_cell(daemon, client):
    client.track(image(0), marks=[mark("red\x1b[31m")])
    command = [sys.executable, "-m", "cytoloop", "watch", "--count=1", "--publish", daemon.publish]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watch:
        wait_until(lambda: client.track(image(0)) and watch.poll() is not None)
        assert r"cell 1 (red\x1b[31m) at" in watch.stdout.read()


def test_keys_are_never_overwritten(run, tmp_path):
    run("keys", tmp_path, "rig")
    before = (tmp_path / "daemon.key_secret").read_text()
    assert "Kept the keys of rig" in run("keys", tmp_path, "rig", "laptop")
    assert (tmp_path / "daemon.key_secret").read_text() == before
    assert "cannot name a key" in run("keys", tmp_path, "../rig", status=1)
