"""The daemon's log: one line an event, as text or JSON, and never in the frame loop's way."""

import logging
import queue
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from cytoloop_client.text import printable
from cytoloop_client.wire import encode

BURST, BURST_SECONDS = 50, 10.0  # lines of one kind; any more in that time are only counted
WAITING_LINES = 1000


class _Line(logging.Formatter):
    def __init__(self, as_json: bool) -> None:
        super().__init__()
        self._as_json = as_json

    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created).astimezone().isoformat("T", "milliseconds")
        level, message = record.levelname.lower(), super().format(record)
        if self._as_json:
            return encode({"time": time, "level": level, "message": message}).decode()
        return f"{time} {level:<7} {printable(message)}"


class _Throttled(logging.Handler):
    """Queues lines for a thread, since a full pipe or a paused console blocks its writer."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: queue.Queue[str | None] = queue.Queue()
        self._bursts: dict[tuple[str, int], tuple[float, int]] = {}

    def emit(self, record: logging.LogRecord) -> None:
        kind = record.pathname, record.lineno
        began, count = self._bursts.get(kind, (record.created, 0))
        if abs(record.created - began) > BURST_SECONDS:
            if count > BURST:
                record.msg = f"{record.msg} ({count - BURST} more like this were left out)"
            began, count = record.created, 0
        self._bursts[kind] = began, count + 1
        if count < BURST and self.lines.qsize() < WAITING_LINES:
            self.lines.put(self.format(record))

    def write_all(self) -> None:
        for line in iter(self.lines.get, None):
            with suppress(OSError):  # the log may be on the disk that is full
                print(line, file=sys.stderr, flush=True)


@contextmanager
def logging_to_stderr(as_json: bool) -> Iterator[None]:
    handler = _Throttled()
    handler.setFormatter(_Line(as_json))
    logging.getLogger().addHandler(handler)
    logging.getLogger("cytoloop").setLevel(logging.INFO)
    logging.captureWarnings(True)
    writer = threading.Thread(target=handler.write_all, name="log", daemon=True)
    writer.start()
    try:
        yield
    finally:
        logging.getLogger().removeHandler(handler)
        handler.lines.put(None)
        writer.join(timeout=0.5)
