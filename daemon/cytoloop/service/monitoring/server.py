"""The HTTP server for `/metrics` and `/healthz`."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any

from prometheus_client import CollectorRegistry, generate_latest
from prometheus_client.registry import Collector

from cytoloop_client.sockets import split_address

log = logging.getLogger(__name__)

PLAIN_TEXT = "text/plain; version=0.0.4; charset=utf-8"


class _Server(ThreadingTCPServer):
    """Not `HTTPServer`, whose start waits for a name look-up."""

    daemon_threads = True
    allow_reuse_address = os.name != "nt"  # there it would let two daemons share the port

    def handle_error(self, *_: Any) -> None:
        log.warning("a scrape failed", exc_info=True)


@contextmanager
def monitoring(address: str, metrics: Collector, fault: Callable[[], str | None]) -> Iterator[str]:
    """Serve in a thread, and give the address bound. `fault` says what is unhealthy, if any."""
    host, port = split_address(address)
    registry = CollectorRegistry()
    registry.register(metrics)

    class Handler(BaseHTTPRequestHandler):
        timeout = 10

        def do_GET(self) -> None:
            status, body = 404, b"try /metrics or /healthz\n"
            match self.path.partition("?")[0]:
                case "/metrics":
                    status, body = 200, generate_latest(registry)
                case "/healthz":
                    trouble = fault()
                    status, body = 503 if trouble else 200, f"{trouble or 'ok'}\n".encode()
            self.send_response(status)
            self.send_header("Content-Type", PLAIN_TEXT)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_message(self, *_: Any) -> None:
            """Scrapes are not events."""

    try:
        server = _Server((host, port), Handler)
    except OSError as error:
        raise OSError(f"cannot listen on {address}: {error.strerror}") from None
    with server:
        threading.Thread(target=server.serve_forever, args=(0.2,), daemon=True).start()
        try:
            yield f"{host}:{server.server_address[1]}"
        finally:
            server.shutdown()
