import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import zmq

from cytoloop_client import Client, DaemonAway, FrameHeader, FramePublisher, Subscription, publisher
from cytoloop_client.sockets import open_socket
from cytoloop_client.wire import pack_frame
from support.live import free_address, image, is_on, mark
from support.waiting import wait_until


def stand_in(context, address):
    socket = context.socket(zmq.REP)
    socket.linger, socket.rcvtimeo = 0, 30_000
    socket.bind(address)
    return socket


def test_a_request_that_timed_out_is_not_delivered_later():
    address = free_address()
    with Client(address, timeout=0.1) as client, ThreadPoolExecutor() as pool:
        with pytest.raises(DaemonAway, match="is it running"):
            client.end_run()
        client.timeout = 30
        with zmq.Context() as context, stand_in(context, address) as daemon:
            call = pool.submit(client.stop)
            assert daemon.recv_json()["op"] == "stop"
            daemon.send(b"{}")
            call.result()


def test_a_request_is_sent_again_if_the_daemon_dies_before_replying():
    address = free_address()
    with Client(address) as client, ThreadPoolExecutor() as pool:
        call = pool.submit(client.stop)
        with zmq.Context() as context, stand_in(context, address) as daemon:
            request = daemon.recv()
        with zmq.Context() as context, stand_in(context, address) as daemon:
            assert daemon.recv() == request
            daemon.send(b"{}")
            call.result()


def test_numpy_numbers_plain_marks_and_any_memory_layout_are_sent(client):
    at = mark()
    pixels = np.asfortranarray(image(0)).astype(">u2")
    marks = [{"x": np.float32(at.x), "y": np.float64(at.y)}]
    positions = client.track(pixels, frame=np.int64(4), marks=marks)
    assert positions.frame == 4 and is_on(positions.cells[0], 0)


def test_keywords_override_the_header():
    text, _ = pack_frame(image(0), FrameHeader(stream="a", frame=1), {"frame": 2})
    assert json.loads(text).items() >= {"stream": "a", "frame": 2}.items()


def test_a_subscription_keeps_to_its_stream_and_can_skip_to_the_newest(client):
    with client.subscribe("A1") as subscription:
        for stream in ("A10", "A1/x", "A1", "A1", "A1"):
            client.track(image(0), stream=stream)
        assert next(iter(subscription)).sequence == 3
        wait_until(lambda: subscription.newest(30).sequence == 5)
        assert subscription.receive(0) is None


def test_a_clogged_feed_drops_plain_frames_but_never_a_marked_one_unsaid(monkeypatch):
    monkeypatch.setattr(publisher, "FLUSH_MS", 50)
    with FramePublisher("tcp://127.0.0.1:*") as feed, open_socket(zmq.SUB) as stuck:
        stuck.rcvhwm, stuck.rcvbuf = 1, 1024
        stuck.subscribe(b"")
        stuck.connect(feed.address)
        feed.wait(30)
        for _ in range(1000):
            feed.send(image(0))
        with pytest.raises(DaemonAway, match="marked frame"):
            for _ in range(1000):
                feed.send(image(0), marks=[mark()])


def test_waiting_for_an_absent_daemon_times_out():
    with Subscription(free_address()) as subscription, pytest.raises(DaemonAway):
        subscription.wait(0.05)


def test_the_client_imports_nothing_of_the_daemon():
    script = (
        "import sys; from cytoloop_client.commands import main;"
        "main(['--help'], standalone_mode=False);"
        "assert not {'cytoloop', 'cytoloop_models', 'torch', 'cv2'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_a_poller_catches_up_in_one_page_while_the_positions_are_in_memory(client):
    client.track(image(0), marks=[mark()])
    sent = [client.track(image(0), optics="o" * 1000, outlines=False) for _ in range(200)]
    assert client.latest().cells[0].outline
    assert client.history(1, outlines=False).more
    page = client.history(1, outlines=None)
    assert (page.positions, page.more) == (sent, False)
    client.end_run()
    assert client.history(1, outlines=None).positions[0] == sent[0]
