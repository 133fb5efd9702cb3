"""The ZeroMQ source: a camera's feed, read as fast as it comes so that no queue grows stale."""

import zmq

from cytoloop.service.sockets.frames import parse_frame
from cytoloop.service.sockets.transport import KeyPair, receive, receiving_socket
from cytoloop.service.sources.inlet import Inlet
from cytoloop_client.sockets import connect, connection_events


def feed_socket(keys: KeyPair | None = None) -> zmq.Socket:
    socket = receiving_socket(zmq.SUB, keys)
    socket.subscribe(b"")
    return socket


def follow_feed(address: str, keys: KeyPair | None, inlet: Inlet) -> None:
    """Subscribe, and do so afresh whenever the connection breaks.

    ZeroMQ would reconnect by itself, but not after it has cut off an oversize message.
    """
    while not inlet.stopping.is_set():
        inlet.note(False, f"nothing is publishing at {address}")
        with feed_socket(keys) as socket:
            watched = zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED
            with socket.get_monitor_socket(watched) as monitor:
                connect(socket, address)
                _read_until_broken(socket, monitor, inlet)
                socket.disable_monitor()


def _read_until_broken(socket: zmq.Socket, monitor: zmq.Socket, inlet: Inlet) -> None:
    while not inlet.stopping.is_set():
        if pass_on(socket, inlet):
            inlet.note(True)
        elif events := connection_events(monitor):
            if events[-1] == zmq.EVENT_DISCONNECTED and not socket.poll(0):
                return
            inlet.note(True)


def pass_on(socket: zmq.Socket, inlet: Inlet) -> bool:
    """Offer the next frame to the loop. False if no message came for a moment."""
    message = receive(socket)
    if message is None:
        return False
    text, parts = message
    try:
        if len(parts) != 1:
            raise ValueError(f"a frame has two parts, a header and pixels, not {len(parts) + 1}")
        inlet.offer(*parse_frame(text, parts[0]))
    except ValueError as error:
        inlet.reject(str(error))
    return True
