"""A real `cytoloop follow`, whose stage moves a camera over still blobs."""

import itertools
import json
import os
import subprocess
import sys
import threading
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from cytoloop_client import Calibration
from support.blobs import draw, mark, scatter

CENTRE = 127.5 + 95.5j
NAMED = {"a": 150 + 110j, "b": 105 + 80j}  # with the stage at (0, 0); a pixel is a micrometre
_OTHERS = [
    at - 100 - 100j
    for at in scatter(30, shape=(400, 460), apart=50)
    if all(abs(at - 100 - 100j - cell) > 45 for cell in NAMED.values())
]


class FileStage:
    """Appends each position to a file, for another process to read."""

    def __init__(self, path=None):
        self._path = Path(path or os.environ["STAGE_FILE"])
        self.name = str(self._path)

    def position(self):
        whole_lines = self._path.read_text().split("\n")[:-1]
        return tuple(json.loads(whole_lines[-1]))

    def move_to(self, x, y):
        with self._path.open("a") as file:
            print(json.dumps([x, y]), file=file)

    def in_frame(self, label):
        """Where the blob that first had this label is now."""
        return NAMED[label] - complex(*self.position())


@contextmanager
def following(daemon, label, folder):
    """Film, with both cells marked, and follow one. Gives the stage and the follower's process."""
    stage, ending = FileStage(folder / "stage"), threading.Event()
    stage.move_to(0, 0)

    def shoot(client, seed, **header):
        x, y = stage.position()
        centres = np.array([*NAMED.values(), *_OTHERS]) - complex(x, y)
        header |= {"stage_x": x, "stage_y": y, "pixel_size": 1.0, "slices": [12.5], "axes": "ZYX"}
        client.track(draw(centres, seed)[None], **header)

    def film():
        with daemon.client() as client:
            for seed in itertools.takewhile(lambda _: not ending.wait(0.15), itertools.count(1)):
                shoot(client, seed)

    with daemon.client() as client:
        client.calibrate(Calibration(matrix=((1, 0), (0, 1)), pixel_size=1.0))
        shoot(client, 0, marks=[mark(at, name) for name, at in NAMED.items()])
    command = [sys.executable, "-m", "cytoloop", "follow", label, "--control", daemon.control]
    command += ["--stage", "support.followed:FileStage", "--metrics", "127.0.0.1:0"]
    paths = [str(Path(__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
    settings = {"STAGE_FILE": stage.name, "PYTHONPATH": os.pathsep.join(paths)}
    camera = threading.Thread(target=film)
    with subprocess.Popen(command, env=os.environ | settings) as follower:
        camera.start()
        try:
            yield stage, follower
        finally:
            follower.kill()
            ending.set()
            camera.join()
