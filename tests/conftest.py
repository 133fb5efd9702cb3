import itertools
import os
from contextlib import ExitStack

import pytest

from cytoloop.service.launch import DaemonProcess
from cytoloop.tracking import compiled


def pytest_sessionstart():
    """Here no time limit runs."""
    compiled.load()


# Or each of the many processes that tests start would compile the project again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


@pytest.fixture
def start_daemon(tmp_path):
    """Starts a daemon of the test's own, given any further arguments of `serve`."""
    numbers = itertools.count()
    with ExitStack() as stack:

        def start(*arguments):
            data = tmp_path / f"daemon{next(numbers)}"
            log = data.with_suffix(".log")
            return stack.enter_context(DaemonProcess(data, *map(str, arguments), log=log))

        yield start


@pytest.fixture(scope="session")
def shared_daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("daemon")
    with DaemonProcess(folder / "data", log=folder / "daemon.log") as process:
        yield process


@pytest.fixture
def daemon(shared_daemon):
    """One daemon for all tests, made as new for each. Only its counters run on."""
    with shared_daemon.client() as client:
        client.find_all(None)
        client.calibrate(None)
        client.new_run()
    return shared_daemon


@pytest.fixture
def client(daemon):
    with daemon.client() as connected:
        yield connected
