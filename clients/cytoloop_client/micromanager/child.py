"""The child process of a `Bridge`. It serves a `Microscope`'s methods, and `relay`."""

import json
import os
import signal
import sys
import threading
import time
from types import SimpleNamespace
from typing import Any, NoReturn

import pyjavaz.bridge
from pyjavaz import JavaObject  # pycromanager's bridge, without its slow imports

from cytoloop_client.micromanager.bridge import DEADLINE
from cytoloop_client.micromanager.microscope import Microscope
from cytoloop_client.micromanager.relay import relay

STDOUT = 1


def reply(**message: Any) -> None:
    os.write(STDOUT, json.dumps(message).encode() + b"\n")


def exit_with_parent() -> NoReturn:
    """A write to its pipe fails once the parent has gone, even while the main thread hangs.

    It starts after the imports, and does not wait on standard input: on Windows, a thread in a
    call on a standard stream can hang the loading of DLLs, such as SciPy's.
    """
    try:
        while True:
            time.sleep(1)
            os.write(STDOUT, b"\n")
    finally:
        os._exit(0)


def serve(port: int) -> None:
    # PyJavaZ would leave an exit handler behind for every frame, a gigabyte of them in a day.
    pyjavaz.bridge.atexit = SimpleNamespace(register=lambda handler: None)
    reply(result="loaded")
    threading.Thread(target=exit_with_parent, daemon=True).start()
    core = JavaObject("mmcorej.CMMCore", port=port, timeout=round(1000 * DEADLINE))
    try:
        acquisitions = JavaObject("org.micromanager.Studio", port=port).acquisitions()
    except Exception:  # a headless Micro-Manager has no window, and so no acquisitions
        acquisitions = None
    microscope = Microscope(core, acquisitions)
    reply(result="attached")
    for line in sys.stdin:
        method, *arguments = json.loads(line)
        if method == "relay":
            for news in relay(microscope, *arguments):
                reply(result=news)
        else:
            reply(result=getattr(microscope, method)(*arguments))


def main(port: int) -> NoReturn:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # after Ctrl-C, a calibration still goes home
    sys.stdout = sys.stderr  # whatever a library prints is no reply
    try:
        serve(port)
    except Exception as error:
        line = str(error).partition("\n")[0]  # Java's stack follows it
        reply(error=line if isinstance(error, ValueError) else f"Micro-Manager failed: {line}")
    finally:
        os._exit(0)  # an ordinary exit waits for Java


if __name__ == "__main__":
    main(int(sys.argv[1]))
