"""The source that follows a folder while an acquisition is saved into it."""

import time
from pathlib import Path

from cytoloop.formats.movies import Reading
from cytoloop.formats.movies.growing import Bookmark, GrowingMovie
from cytoloop.service.sources.inlet import Inlet

POLL_SECONDS = 0.1
REST = 10  # times as long as a scan took, so that a huge folder costs little of a core


def follow_folder(folder: Path, inlet: Inlet, names: str | None = None) -> None:
    def bookmark(stream: str) -> Bookmark | None:
        last = inlet.last(stream)
        return Bookmark(last.frame, last.file) if last and last.file else None

    movie = GrowingMovie(folder, Reading(names=names), bookmark, inlet.skip)
    pause = 0.0
    while not inlet.stopping.wait(pause):
        started = time.thread_time()
        try:
            movie.scan()
        except OSError as error:
            inlet.note(False, f"cannot read {folder}: {error.strerror}")
            pause = 1.0
            continue
        pause = min(max(POLL_SECONDS, REST * (time.thread_time() - started)), 2.0)
        inlet.note(True, "" if movie.streams else f"no numbered images in {folder} yet")
        for pixels, header in movie.finished():
            inlet.put(pixels, header)
            if inlet.stopping.is_set():
                return
