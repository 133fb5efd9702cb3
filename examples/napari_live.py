"""Watch a daemon's image and tracks in napari, live.

pip install "napari[pyqt6]" ./clients
python examples/napari_live.py --stream default
"""

import contextlib
import math
import time
from collections import deque

import click
import napari

from cytoloop_client import Client, DaemonAway, RequestError
from cytoloop_client.commands.options import control_option, key_option, stream_option

KEPT_FRAMES = 200
PREVIEW_SIZE = 1024


def updates(client, stream):
    """Yield the newest picture with the positions that led up to it, or None if nothing is new."""
    recent = deque(maxlen=KEPT_FRAMES)
    while True:
        update = None
        with contextlib.suppress(DaemonAway, RequestError):  # no daemon, or no frame yet
            preview = client.preview(stream, PREVIEW_SIZE)
            if recent and recent[-1].run != preview.positions.run:
                recent.clear()
            for positions in client.replay(recent[-1].sequence if recent else 0, stream):
                recent.append(positions)
                if positions.sequence == preview.positions.sequence:
                    update = preview, list(recent)
                    break
        yield update
        time.sleep(0.2)


def show(viewer, update):
    if update is None:
        return
    (newest, pixels), recent = update
    if "image" not in viewer.layers:
        viewer.add_image(pixels, name="image")
    step = math.ceil(max(newest.shape) / PREVIEW_SIZE)
    image = viewer.layers["image"]
    image.data, image.scale, image.translate = pixels, (step, step), ((step - 1) / 2,) * 2

    rows = [(c.cell, at.frame, c.y, c.x) for at in recent for c in at.cells if c.state != "lost"]
    known = {row[0] for row in rows}
    cells = (cell for at in recent for cell in at.cells if cell.cell in known)
    graph = {cell.cell: [cell.parent] for cell in cells if cell.parent in known}
    if "tracks" in viewer.layers:
        viewer.layers["tracks"].visible = bool(rows)
    if not rows:  # napari refuses an empty table
        return
    if "tracks" not in viewer.layers:
        viewer.add_tracks(rows, name="tracks")
    tracks = viewer.layers["tracks"]
    tracks.data, tracks.graph = rows, graph
    viewer.dims.set_point(0, newest.frame)


@click.command(help=__doc__)
@control_option
@stream_option
@key_option
def main(control, stream, key):
    from napari.qt import create_worker

    viewer = napari.Viewer(title=f"cytoloop: {stream}")
    worker = create_worker(updates, Client(control, timeout=2, key=key), stream)
    worker.yielded.connect(lambda update: show(viewer, update))
    worker.start()
    napari.run()


if __name__ == "__main__":
    main()
