from contextlib import closing

import numpy as np
import pytest

from cytoloop.service.sources import backlog as module
from cytoloop.service.sources.backlog import Arrival, Backlog
from cytoloop_client import FrameHeader

LONG_AGO, JUST_NOW = -1e9, 1e18


@pytest.fixture
def backlog():
    with closing(Backlog()) as opened:
        yield opened


def put(backlog, frame, stream="a", at=LONG_AGO, skippable=True):
    header = FrameHeader(stream=stream, frame=frame)
    backlog.put(Arrival(np.zeros(10, np.uint8), header, at, skippable))


def taken(backlog):
    return [(a.header.stream, a.header.frame, a.gap) for a in iter(backlog.take, None)]


def test_the_newest_frame_wins_but_never_over_one_with_marks(backlog):
    for frame in range(10):
        put(backlog, frame, skippable=frame != 3)
    assert taken(backlog) == [("a", 3, 3), ("a", 9, 5)]
    assert backlog.skipped == 8


def test_a_busy_stream_starves_no_other(backlog):
    for frame in range(3):
        put(backlog, frame, at=JUST_NOW)
    put(backlog, 0, "b")
    assert taken(backlog) == [("a", 0, 0), ("b", 0, 0), ("a", 1, 0), ("a", 2, 0)]


def test_a_full_backlog_makes_its_source_wait(backlog, monkeypatch):
    monkeypatch.setattr(module, "MAX_BYTES", 20)
    put(backlog, 0, "a")
    put(backlog, 0, "b")
    assert not backlog.wait_for_room(0)
    backlog.take()
    assert backlog.wait_for_room(0)
