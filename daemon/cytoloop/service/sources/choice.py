"""Choosing the source that `--source` names, and keeping it running."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import zmq

from cytoloop.service.settings import ServeSettings
from cytoloop.service.sockets.transport import KeyPair
from cytoloop.service.sources.feed import follow_feed
from cytoloop.service.sources.inlet import Inlet
from cytoloop.service.sources.micro_manager import follow_micro_manager
from cytoloop_client.sockets import connect, open_socket

log = logging.getLogger(__name__)

RETRY_SECONDS = 2.0

Source = Callable[[Inlet], None]


def choose_source(settings: ServeSettings, keys: KeyPair | None) -> Source | None:
    name = settings.source
    if settings.secure_source and not keys:
        raise ValueError("--secure-source needs --keys")
    if name is None:
        return None
    if name == "micro-manager":
        return partial(follow_micro_manager, settings)
    if "://" in name:
        with open_socket(zmq.SUB) as trial:
            connect(trial, name)  # a mistyped address stops the start, not just the source
        return partial(follow_feed, name, keys if settings.secure_source else None)
    folder = Path(name).expanduser()
    # A folder may be yet to come, but a bare word is more likely a slip.
    if not folder.is_dir() and (folder.exists() or folder.name == name):
        raise ValueError(f"--source {name} is not a folder, tcp://HOST:PORT or micro-manager")
    from cytoloop.service.sources.folder import follow_folder

    return lambda inlet: follow_folder(folder, inlet, settings.names)


@contextmanager
def running(source: Source, inlet: Inlet) -> Iterator[None]:
    inlet.state = "waiting"
    thread = threading.Thread(target=_keep_up, args=(source, inlet), name="source", daemon=True)
    thread.start()
    try:
        yield
    finally:
        inlet.stopping.set()
        thread.join(timeout=1.0)


def _keep_up(source: Source, inlet: Inlet) -> None:
    while not inlet.stopping.is_set():
        try:
            source(inlet)
        except Exception as error:
            if not isinstance(error, ValueError | OSError):
                log.exception("the source failed")
            inlet.restarts += 1
            inlet.note(False, str(error))
        inlet.stopping.wait(RETRY_SECONDS)
        inlet.await_tracked()
