"""Sockets as both ends set them up: addresses, keys, and clear errors."""

import ipaddress
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import zmq

DEFAULT_CONTROL = "tcp://127.0.0.1:5570"
DEFAULT_PUBLISH = "tcp://127.0.0.1:5571"
DAEMON_KEY = "daemon"  # the name of the daemon's own pair in a folder of keys
PATIENCE = 0.2  # seconds of one blocking call; on Windows, Ctrl-C is only seen between calls


class DaemonAway(TimeoutError):
    """No daemon answered in time."""


class Closing:
    """Lets a class with `close` be used in a `with` statement."""

    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host == "localhost"


def is_local(address: str) -> bool:
    """Whether a ZeroMQ address can be reached from this computer only."""
    scheme, _, rest = address.partition("://")
    return scheme != "tcp" or is_loopback(rest.rpartition(":")[0])


def split_address(address: str) -> tuple[str, int]:
    """The host and port of HOST:PORT."""
    host, _, port = address.rpartition(":")
    if not (host and port.isdecimal() and int(port) < 2**16):
        raise ValueError(f"{address!r} is not a host and a port, such as 127.0.0.1:8000")
    return host.strip("[]"), int(port)


def open_socket(
    kind: int, key: Path | str | None = None, context: zmq.Context | None = None
) -> zmq.Socket:
    """A socket that never holds up the program's end, encrypted if given a client's key."""
    keys = _client_keys(Path(key)) if key else None
    socket: zmq.Socket = (context or zmq.Context.instance()).socket(kind)
    socket.linger = 0
    # Keep-alives reveal a peer that lost power, which closes no connection.
    socket.tcp_keepalive = 1
    socket.tcp_keepalive_idle = 10
    socket.tcp_keepalive_intvl = 2
    if keys:
        socket.curve_publickey, socket.curve_secretkey, socket.curve_serverkey = keys
    return socket


def read_key_pair(path: Path) -> tuple[bytes, bytes]:
    from zmq.auth import load_certificate

    public, secret = load_certificate(path)
    if secret is None:
        raise ValueError(f"{path} holds no secret key; give the file that ends in .key_secret")
    if len(public) != 40 or len(secret) != 40:
        raise ValueError(f"{path} is damaged; make another with `cytoloop keys`")
    return public, secret


def _client_keys(path: Path) -> tuple[bytes, bytes, bytes]:
    from zmq.auth import load_certificate

    pair = read_key_pair(path)
    daemon = path.with_name(f"{DAEMON_KEY}.key")
    if not daemon.is_file():
        raise ValueError(f"copy the daemon's public key, {daemon.name}, beside {path}")
    return *pair, load_certificate(daemon)[0]


def connect(socket: zmq.Socket, address: str) -> None:
    socket.ipv6 = "[" in address
    try:
        socket.connect(address)
    except zmq.ZMQError:
        socket.close()
        raise ValueError(f"{address!r} is not an address such as {DEFAULT_CONTROL}") from None


def bind(socket: zmq.Socket, address: str) -> str:
    """Listen on an address, and return it with any wildcard port filled in."""
    socket.ipv6 = "[" in address
    try:
        socket.bind(address.replace("//localhost:", "//127.0.0.1:"))
    except zmq.ZMQError as error:
        socket.close()
        raise OSError(f"cannot listen on {address}: {zmq.strerror(error.errno or 0)}") from None
    return socket.getsockopt_string(zmq.LAST_ENDPOINT)


def waiting_messages(socket: zmq.Socket) -> Iterator[list[bytes]]:
    """The messages that have already arrived."""
    while socket.poll(0):
        yield socket.recv_multipart()


def connection_events(monitor: zmq.Socket) -> list[int]:
    """The `zmq.EVENT_*` numbers that a socket's monitor has seen since it was last asked."""
    return [memoryview(parts[0])[:2].cast("H")[0] for parts in waiting_messages(monitor)]
