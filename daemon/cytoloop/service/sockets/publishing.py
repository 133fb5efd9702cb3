"""The publish socket: positions, and heartbeats that tell silence from absence."""

import time

import zmq

from cytoloop_client.replies import Heartbeat
from cytoloop_client.sockets import bind, waiting_messages
from cytoloop_client.wire import HEARTBEAT_TOPIC, encode, topic

HEARTBEAT_SECONDS = 0.5
_MORE = int(zmq.SNDMORE)


class Publisher:
    def __init__(self, socket: zmq.Socket, address: str) -> None:
        self.address = bind(socket, address)
        self._socket = socket
        self._beaten = 0.0

    def send(self, stream: str, positions: bytes) -> None:
        self._socket.send(topic(stream), _MORE)
        self._socket.send(positions)

    def beat(self, heartbeat: Heartbeat) -> None:
        """Send a heartbeat if one is due, or if a subscriber has joined and is waiting for one."""
        joined = list(waiting_messages(self._socket))
        if joined or time.monotonic() - self._beaten >= HEARTBEAT_SECONDS:
            self._beaten = time.monotonic()
            self._socket.send_multipart([HEARTBEAT_TOPIC, encode(heartbeat)])
