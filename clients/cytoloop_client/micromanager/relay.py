"""Behind `serve --source micro-manager`: Live mode in, a frame feed out."""

import time
from collections.abc import Iterator

from cytoloop_client import FramePublisher
from cytoloop_client.micromanager.live import Live
from cytoloop_client.micromanager.microscope import Microscope

PERIOD = 0.2  # seconds between two pieces of news
QUIET = 10.0  # seconds without a frame that are worth a word


def relay(
    microscope: Microscope, address: str, settle: float, first_frame: int, camera: str | None
) -> Iterator[tuple[bool, str]]:
    """Send frames for ever. Yields, several times a second, whether they come and why not."""
    microscope.camera = camera
    live, feed = Live(microscope, settle, first_frame), FramePublisher(address, bind=False)
    last_frame = time.monotonic()
    while True:
        if idle := _why_idle(microscope):
            yield False, idle
            live.forget()
            time.sleep(PERIOD)
            last_frame = time.monotonic()
            continue
        if time.monotonic() - last_frame > QUIET:
            yield False, f"Micro-Manager is in Live mode, but has given no frame for {QUIET:g} s"
        else:
            yield True, "Micro-Manager is in Live mode"
        end = time.monotonic() + PERIOD
        while time.monotonic() < end:
            if frame := live.poll():
                feed.send(*frame)
                last_frame = time.monotonic()


def _why_idle(microscope: Microscope) -> str | None:
    if microscope.is_acquiring():
        return "Micro-Manager is running an acquisition; follow that with --source FOLDER"
    return None if microscope.is_live() else "Micro-Manager's Live mode is off"
