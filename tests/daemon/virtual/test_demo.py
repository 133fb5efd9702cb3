import os
import re
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import platformdirs

from cytoloop.cli.demo import if_free


def test_the_demo_follows_its_cell_and_leaves_nothing_behind(tmp_path):
    folders = dict.fromkeys(["HOME", "XDG_DATA_HOME", "TMPDIR", "TEMP"], str(tmp_path))
    folders["XDG_CACHE_HOME"] = str(platformdirs.user_cache_path())  # with the compiled tracker
    arguments = ["demo", "--seconds", "3", "--no-browser", "--any-ports"]
    output = subprocess.check_output(
        [sys.executable, "-m", "cytoloop", *arguments],
        cwd=tmp_path,
        env=os.environ | folders,
        text=True,
    )
    assert re.search(r"turned (29|30)\.\d degrees", output)
    assert "Dashboard at http://127.0.0.1:" in output
    assert re.search(r"stage moves +[1-9]", output)
    assert re.search(r"follower stops +0", output)
    assert not list(tmp_path.iterdir())


def test_a_busy_port_is_given_up_for_any_other():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        assert if_free(port) == 0
    assert if_free(port) == port


def test_the_video_rate_example_runs(capsys):
    runpy.run_path(Path(__file__).parents[3] / "examples" / "video_rate.py", run_name="__main__")
    offsets = re.findall(r"(\d+)% off centre", capsys.readouterr().out)
    assert len(offsets) > 10
    assert max(map(int, offsets[5:])) < 25
