"""The child process behind `serve --source micro-manager`: Live mode in, a frame feed out.

It prints `STATE: sentence` whenever its state changes, and exits when Micro-Manager stalls or
fails, for the daemon to start it again.
"""

import os
import sys
import threading
import time
from functools import lru_cache

import click

from cytoloop_client import FramePublisher
from cytoloop_client.micromanager import bridge
from cytoloop_client.micromanager.live import SETTLE, Live
from cytoloop_client.micromanager.microscope import Microscope

REST = 0.2  # seconds between looks while there is nothing to read
QUIET = 10.0  # seconds without a frame that are worth a word


@lru_cache(maxsize=1)  # so that a state is said once
def say(state: str, sentence: str) -> None:
    click.echo(f"{state}: {sentence}".encode())


def why_idle(microscope: Microscope) -> str | None:
    if microscope.is_acquiring():
        return "Micro-Manager is running an acquisition; follow that with --source FOLDER"
    return None if microscope.is_live() else "Micro-Manager's Live mode is off"


def relay(
    microscope: Microscope, live: Live, feed: FramePublisher, watchdog: bridge.Watchdog
) -> None:
    last_frame = time.monotonic()
    while True:
        with watchdog.watching():
            idle = why_idle(microscope)
            frame = None if idle else live.poll()
        if idle:
            say("idle", idle)
            live.forget()
            time.sleep(REST)
        elif frame:
            feed.send(*frame)
            say("live", "Micro-Manager is in Live mode")
        elif time.monotonic() - last_frame > QUIET:
            say("idle", f"Micro-Manager is in Live mode, but has given no frame for {QUIET:g} s")
        if idle or frame:
            last_frame = time.monotonic()


def exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


@click.command()
@click.option("--to", "address", required=True, help="The daemon's socket for frames.")
@click.option("--port", default=bridge.DEFAULT_PORT)
@click.option("--settle", default=SETTLE)
@click.option("--first-frame", default=0)
@click.option("--deadline", default=bridge.DEADLINE)
def main(address: str, port: int, settle: float, first_frame: int, deadline: float) -> None:
    threading.Thread(target=exit_with_parent, daemon=True).start()
    watchdog = bridge.Watchdog(deadline, lambda sentence: say("away", sentence))
    try:
        feed = FramePublisher(address, bind=False)
        while problem := bridge.absence(port):
            say("away", problem)
            time.sleep(REST)
        microscope = bridge.connect(port, watchdog)
        relay(microscope, Live(microscope, settle, first_frame), feed, watchdog)
    except Exception as error:
        say("away", bridge.explain(error))
    finally:
        os._exit(1)


if __name__ == "__main__":
    main()
