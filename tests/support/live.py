"""An easy movie for the daemon's tests, and plain sockets to send it through."""

import functools
import json
import socket
from contextlib import contextmanager

import zmq

from cytoloop_client import Mark
from cytoloop_models.simulator import Recipe, simulate

FRAMES = 30


@functools.cache
def _movie():
    return simulate(Recipe(cells=3, world=(128, 128), speed=0.04), FRAMES, seed=3)


def image(frame):
    return _movie().images[frame % FRAMES]


def truth(frame, cell=0):
    return [row for row in _movie().truth if row.frame == frame][cell]


def mark(label="a", frame=0, cell=0):
    at = truth(frame, cell)
    x, y, width, height = map(float, (at.x, at.y, at.width, at.height))
    return Mark(x=x, y=y, width=width, height=height, label=label)


def is_on(found, frame, cell=0):
    at = truth(frame, cell)
    return abs(found.x - at.x) < at.width / 2 and abs(found.y - at.y) < at.height / 2


def message(pixels, **header):
    header = {"dtype": pixels.dtype.name, "shape": pixels.shape} | header
    return [json.dumps(header).encode(), pixels.tobytes()]


@contextmanager
def plain_requests(daemon):
    """A function that sends a message's parts from a bare REQ socket, and gives the reply."""
    with zmq.Context.instance().socket(zmq.REQ) as plain:
        plain.linger, plain.rcvtimeo = 0, 30_000
        plain.connect(daemon.control)

        def ask(*parts):
            plain.send_multipart(parts)
            return json.loads(plain.recv_multipart()[0])

        yield ask


def free_address():
    with socket.create_server(("127.0.0.1", 0)) as holder:
        return f"tcp://127.0.0.1:{holder.getsockname()[1]}"
