"""Edits on their way to the record and to subscribers, and requests that come too late."""

import time

import psutil
import pytest

from cytoloop.results import read_tracks
from cytoloop_client import DaemonAway, RequestError, connection
from support.live import image, is_on, mark


def test_the_table_shows_edits_after_the_newest_frame(daemon, client):
    client.track(image(0))
    client.mark(mark("a"), mark("b", cell=1))
    client.track(image(1))
    client.rename("a", "anna")
    client.correct("anna", mark(frame=1, cell=2))
    client.forget("b")
    rows = {(row.frame, row.label): row for row in read_tracks(daemon.data).itertuples()}
    assert rows.keys() == {(0, "a"), (0, "b"), (1, "anna"), (1, "b")}
    assert rows[1, "b"].fate == "ended"
    assert is_on(rows[1, "anna"], 1, cell=2) and rows[1, "anna"].corrected


@pytest.mark.parametrize("ended", [False, True])
def test_amended_frames_go_to_those_who_ask(client, ended):
    def gist(series):
        return [(each.sequence, [edit.number for edit in each.edits]) for each in series]

    with client.subscribe() as plain, client.subscribe(edits=True) as asking:
        client.track(image(0), stream="A1")
        client.track(image(0), stream="A2")
        client.mark(mark(), stream="A1")
        client.undo()
        client.track(image(1), stream="A1")
        everything = [(1, []), (2, []), (1, [1]), (1, [2]), (3, [])]
        assert gist(asking.receive(30) for _ in range(5)) == everything
        assert gist(plain.receive(30) for _ in range(3)) == [(1, []), (2, []), (3, [])]
    if ended:
        client.end_run()
    assert gist(client.replay()) == [(1, []), (2, []), (3, [])]
    assert gist(client.replay(edits_after=0)) == everything
    assert gist(client.replay(2, edits_after=1)) == everything[3:]


@pytest.mark.parametrize("late", [lambda client: client.forget(1), lambda client: client.end_run()])
def test_a_request_meant_for_an_earlier_run_is_refused(daemon, client, late):
    client.track(image(0), marks=[mark()])
    with daemon.client() as script:
        script.new_run()
        script.track(image(0), marks=[mark("new")])
        with pytest.raises(RequestError, match="has begun since"):
            late(client)
        assert script.status().streams[0].labels.keys() == {"new"}


def test_a_request_that_times_out_while_the_daemon_hangs_changes_nothing(daemon, client):
    client.track(image(0), marks=[mark()])
    process = psutil.Process(daemon.pid)
    process.suspend()
    try:
        client.timeout = 0.3
        with pytest.raises(DaemonAway):
            client.forget("a")
    finally:
        process.resume()
    client.timeout = 30
    assert [len(client.track(image(n)).cells) for n in (1, 2)] == [1, 1]


@pytest.mark.parametrize(("local", "skew"), [(True, -3600), (False, -3600), (False, 3600)])
def test_a_client_whose_clock_differs_is_served(client, monkeypatch, local, skew):
    monkeypatch.setattr(connection, "is_local", lambda address: local)
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + skew)
    assert client.new_run("skewed").run_name == "skewed"
