"""The publish socket: positions, and heartbeats that tell silence from absence."""

import time

import zmq

from cytoloop_client.replies import Heartbeat
from cytoloop_client.sockets import bind, waiting_messages
from cytoloop_client.wire import (
    BOXES_TOPIC,
    EDITS_TOPIC,
    HEARTBEAT_TOPIC,
    encode,
    topic,
    without_outlines,
)

HEARTBEAT_SECONDS = 0.5
_MORE = int(zmq.SNDMORE)


class Publisher:
    def __init__(self, socket: zmq.Socket, address: str) -> None:
        self.address = bind(socket, address)
        self._socket = socket
        self._beaten = 0.0
        self._joined = False
        self._asked: set[bytes] = set()  # subscriptions to the topics that are sent on demand

    def send(self, stream: str, positions: bytes) -> None:
        self._socket.send(topic(stream), _MORE)
        self._socket.send(positions)
        if self._asked and (subject := self._if_asked(stream, BOXES_TOPIC)):
            self._send_wrapped(subject, without_outlines(positions))

    def send_amended(self, stream: str, positions: bytes) -> None:
        if subject := self._if_asked(stream, EDITS_TOPIC):
            self._send_wrapped(subject, positions)

    def beat(self, heartbeat: Heartbeat) -> None:
        """Send a heartbeat if one is due, or if a subscriber has joined and is waiting for one."""
        self._read_subscriptions()
        if self._joined or time.monotonic() - self._beaten >= HEARTBEAT_SECONDS:
            self._beaten, self._joined = time.monotonic(), False
            self._socket.send_multipart([HEARTBEAT_TOPIC, encode(heartbeat)])
            self._read_subscriptions()  # whoever has heard that must miss nothing more

    def _read_subscriptions(self) -> None:
        for message, *_ in waiting_messages(self._socket):
            subscribes, subject = message[:1] == b"\x01", message[1:]
            self._joined |= subscribes
            if not subscribes:
                self._asked.discard(subject)
            elif subject.startswith((BOXES_TOPIC, EDITS_TOPIC)):
                self._asked.add(subject)

    def _if_asked(self, stream: str, kind: bytes) -> bytes | None:
        subject = topic(stream, kind)
        return subject if subject.startswith(tuple(self._asked)) else None

    def _send_wrapped(self, subject: bytes, positions: bytes) -> None:
        """With no `cells` key of its own, so that a subscriber to every topic passes over it."""
        self._socket.send_multipart([subject, b'{"positions":%s}' % positions])
