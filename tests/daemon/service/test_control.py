import imagezmq
import msgspec
import numpy as np
import pytest

from cytoloop.service.record import find_run, read_followers
from cytoloop.tracking.recent import shrink
from cytoloop_client import Calibration, FollowerReport, Mark, RequestError
from support.live import image, is_on, mark, message, plain_requests
from support.metrics import fetch, scrape


def test_a_marked_cell_is_followed_published_and_counted(daemon, client):
    before = scrape(daemon)
    with client.subscribe() as subscription:
        replies = [client.track(image(n), marks=[mark()] * (n == 0)) for n in range(10)]
        assert [subscription.receive(30) for _ in replies] == replies
    assert [(p.sequence, p.frame) for p in replies] == [(n + 1, n) for n in range(10)]
    assert all(is_on(p.cells[0], p.frame) for p in replies)
    after = scrape(daemon)
    for counter in ("cytoloop_frames_total", "cytoloop_frame_latency_seconds_count"):
        assert after[counter] - before[counter] == 10
    assert after['cytoloop_labelled_cells{state="tracking"}'] == 1
    assert fetch(daemon, "/healthz") == "ok\n"


def test_imagezmq_requests_are_each_tracked(daemon):
    with imagezmq.ImageSender(daemon.control) as sender:
        replies = [sender.send_image("rig", image(0)) for _ in range(3)]
    assert [msgspec.json.decode(reply)["frame"] for reply in replies] == [0, 1, 2]


def test_a_late_subscriber_gets_the_whole_state_and_can_catch_up(daemon, client):
    missed = [client.track(image(n), marks=[mark()] * (n == 0)) for n in range(3)]
    assert client.status().sequence == 3  # and so it has been published too
    with daemon.subscribe() as subscription:
        client.track(image(3))
        first = subscription.receive(30)
    assert (first.sequence, first.cells[0].label) == (4, "a")
    assert list(client.replay()) == [*missed, first]


def test_history_comes_in_pages_and_by_stream(client):
    streams = ["a" * 200, "b" * 200]
    sent = [client.track(image(0), stream=streams[n % 2], optics="o" * 1000) for n in range(400)]
    assert client.history().more
    assert list(client.replay(after=7)) == sent[7:]
    client.end_run()
    assert list(client.replay(after=7)) == sent[7:]
    assert list(client.replay(stream=streams[1])) == sent[1::2]


def test_cells_are_marked_on_a_recent_frame_and_forgotten(client):
    for n in range(5):
        client.track(image(n))
    [cell] = client.mark(mark("late", frame=2), frame=2)
    assert [c.cell for c in client.latest().cells] == [cell.cell]
    assert is_on(client.track(image(5)).cells[0], 5)
    assert client.forget("late").cell == cell.cell
    assert client.track(image(6)).cells == []


def test_a_preview_comes_with_the_positions_of_its_own_frame(client):
    for n in range(5):
        client.track(image(n), marks=[mark()] * (n == 0))
        positions, pixels = client.preview()
        assert np.array_equal(pixels, image(positions.frame))
    assert client.preview(size=50).pixels.shape == (42, 42)
    patches = client.patches(positions.cells[0].cell)
    assert patches and all(picture.dtype == np.uint8 for picture, _ in patches)


@pytest.mark.parametrize("dtype", ["bool", ">u2", "int32", "float16", "float64"])
def test_any_plane_can_be_shrunk(dtype):
    assert np.array_equal(shrink(np.ones((2, 90), dtype), 30), np.ones((1, 30)))


@pytest.mark.parametrize("known_by", [{"frame": 7}, {"id": "x"}, {"time": 1.5}])
def test_a_frame_sent_twice_is_tracked_once(daemon, known_by):
    with plain_requests(daemon) as ask:
        first = ask(*message(image(0), **known_by))
        assert ask(*message(image(0), **known_by)) == first
        assert ask(b'{"op": "status"}')["sequence"] == 1


def test_a_frame_that_differs_in_one_pixel_is_no_repeat(daemon):
    other = image(0).copy()
    other[0, 1] += 1
    with plain_requests(daemon) as ask:
        ask(*message(image(0), time=5))
        assert ask(*message(other, time=5))["sequence"] == 2


def test_a_command_sent_twice_is_carried_out_once(daemon):
    with plain_requests(daemon) as ask:
        request = b'{"op": "new_run", "id": "once"}'
        assert ask(request)["run"] == ask(request)["run"]


BAD_MESSAGES = {
    "not JSON": ([b"\x80\x04pickle", b""], "malformed"),
    "objects": (message(image(0), dtype="object"), "not a real number type"),
    "short": (message(image(0), shape=[128, 129]), "needs 33024 bytes"),
    "empty": (message(image(0), shape=[0, 128]), "shape"),
    "huge": (message(image(0), shape=[10**6, 10**6]), "over the limit"),
    "long header": (message(image(0), note="x" * 2**20), "over the limit"),
    "deep header": ([b'{"note":' + b"[" * 200_000, b""], "nested"),
    "long stream": (message(image(0), stream="s" * 201), "stream"),
    "long label": (message(image(0), marks=[{"x": 9, "y": 9, "label": "x" * 201}]), "label"),
    "many marks": (message(image(0), marks=[{"x": 9, "y": 9}] * 5001), "5001 marks"),
    "mark outside": (message(image(0), marks=[{"x": -5, "y": 900}]), "outside"),
    "three parts": ([b"topic", *message(image(0))], "not 3"),
    "no op": ([b"{}"], "`op`"),
    "unknown op": ([b'{"op": "dance"}'], "dance"),
    "unknown stream": ([b'{"op": "latest", "stream": "B2"}'], "'B2'"),
    "unknown cell": ([b'{"op": "forget", "cell": 99}'], "99"),
    "empty name": ([b'{"op": "rename", "cell": "a", "label": ""}'], "label"),
    "far correction": ([b'{"op": "correct", "cell": "a", "mark": {"x": 900, "y": 1}}'], "outside"),
    "nothing to undo": ([b'{"op": "undo"}'], "no edit"),
    "another run": ([b'{"op": "forget", "cell": "a", "run": "0000"}'], "meant for run 0000"),
    "expired": ([b'{"op": "forget", "cell": "a", "expires": 5}'], "expired"),
    "a path for a run": ([b'{"op": "history", "run": ".."}'], "no run"),
    "unknown channel": ([b'{"op": "preview", "channel": "red"}'], "no channel 'red'"),
    "tiny diameter": ([b'{"op": "find_all", "diameter": -1}'], "diameter"),
    "flat matrix": ([b'{"op":"calibrate","calibration":{"matrix":[[1,1],[1,1]]}}'], "invertible"),
}


@pytest.mark.parametrize("case", BAD_MESSAGES)
def test_a_bad_message_is_refused_and_costs_nothing_else(daemon, client, case):
    parts, cause = BAD_MESSAGES[case]
    client.track(image(0), marks=[mark()])
    rejected = client.status().rejected
    with plain_requests(daemon) as ask:
        assert cause in ask(*parts)["error"]
    after = client.track(image(1))
    assert (after.sequence, after.frame, len(after.cells)) == (2, 1, 1)
    assert client.status().rejected - rejected == (len(parts) > 1)


def test_one_bad_mark_cancels_its_whole_request(client):
    client.track(image(0))
    with pytest.raises(RequestError):
        client.mark(mark(), Mark(x=-5, y=900))
    assert client.track(image(1)).cells == []


def test_runs_share_a_calibration_but_no_cells(client):
    calibration = Calibration(matrix=((0.5, 0), (0, 0.5)))
    client.calibrate(calibration)
    old = client.track(image(0), marks=[mark()])
    assert client.end_run().run is None
    new = client.track(image(1))
    assert (new.cells, new.sequence) == ([], 1)
    assert new.run > old.run
    assert client.calibration() == calibration


def test_a_run_name_is_no_path(daemon, client):
    run = client.new_run("../../up/there").run
    assert run.endswith("_up-there")
    assert (daemon.data / "runs" / run).is_dir()


def test_new_streams_add_nothing_to_the_metrics_page(daemon, client):
    before = scrape(daemon)
    for n in range(50):
        client.track(image(0), stream=f"well {n}", marks=[mark(f"cell {n}")])
    assert scrape(daemon).keys() == before.keys()


def test_outlines_can_be_done_without(client):
    with client.subscribe(outlines=False) as subscription:
        label = '"outline":[[1,2]]'
        [cell] = client.track(image(0), marks=[mark(label)], outlines=False).cells
        bare = [
            subscription.receive(30),
            client.latest(outlines=False),
            client.preview(outlines=False).positions,
            *client.replay(outlines=False),
        ]
    [whole] = client.latest().cells
    client.end_run()
    bare += client.replay(outlines=False)
    assert whole.outline and msgspec.structs.replace(whole, outline=None) == cell
    assert [positions.cells for positions in bare] == [[cell]] * 5


def test_a_preview_shows_any_channel_at_full_size(client):
    pixels = np.random.default_rng(0).integers(0, 255, (2, 16, 5000), np.uint8)
    client.track(pixels, channels=["dic", "gfp"])
    assert client.status().streams[0].channels == ("dic", "gfp")
    assert np.array_equal(client.preview(size=5000, channel="gfp").pixels, pixels[1])


def test_earlier_runs_are_listed_and_read(client):
    sent = [client.track(image(n)) for n in range(3)]
    client.new_run("next")
    *_, earlier, latest = client.runs()
    assert (earlier.run, earlier.frames, bool(earlier.ended)) == (sent[0].run, 3, True)
    assert (latest.name, latest.frames, latest.ended) == ("next", 0, None)
    assert list(client.replay(run=earlier.run)) == sent


def test_a_follower_is_shown_counted_and_recorded_when_it_changes(daemon, client):
    following = FollowerReport(state="following", cell=1, label="a", stage_x=1.0)
    paused = FollowerReport(state="paused", cell=1, label="a", reason="a dark frame", stage_z=4.0)
    for report in (following, msgspec.structs.replace(following, stage_x=2.0), paused):
        client.report(report)
    [shown] = client.status().followers
    assert (shown.reason, shown.stage_z, shown.silent) == ("a dark frame", 4.0, False)
    assert scrape(daemon)['cytoloop_followers{state="paused"}'] == 1
    assert client.end_run().followers == ()
    assert [each.report for each in read_followers(find_run(daemon.data))] == [following, paused]


def test_flaws_that_last_are_counted(daemon, client):
    for n in range(4):
        client.track(image(n), moving=n > 0)
    metrics = scrape(daemon)
    assert metrics['cytoloop_flawed_streams{flaw="moving"}'] == 1
    assert metrics["cytoloop_flawed_frames_in_a_row"] == 3


def test_past_the_memory_limit_only_new_streams_are_refused(start_daemon, tmp_path):
    (tmp_path / "serve.toml").write_text("memory_gb = 0.01")
    with start_daemon("--config", tmp_path / "serve.toml").client() as client:
        client.track(image(0), stream="A1")
        with pytest.raises(RequestError, match=r"over its limit of 0\.01 GB"):
            client.track(image(0), stream="A2")
        assert client.track(image(1), stream="A1").frame == 1
