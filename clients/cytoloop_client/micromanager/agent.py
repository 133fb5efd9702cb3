"""The child process behind `RemoteMicroscope`: a line of JSON in for each call, and one out."""

import json
import os
import signal
import sys
from typing import Any

from cytoloop_client.micromanager import bridge


def reply(**message: Any) -> None:
    print(json.dumps(message), flush=True)


def main(port: int, deadline: float) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # after Ctrl-C, a calibration still goes home
    watchdog = bridge.Watchdog(deadline, lambda sentence: reply(error=sentence))
    try:
        microscope = bridge.connect(port, watchdog)
        for line in sys.stdin:
            method, *arguments = json.loads(line)
            with watchdog.watching():
                result = getattr(microscope, method)(*arguments)
            reply(result=result)
    except Exception as error:
        reply(error=bridge.explain(error))
    finally:
        os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]), float(sys.argv[2]))
