import imagezmq
import numpy as np
import pytest
import zmq

from cytoloop.service.launch import DaemonProcess
from cytoloop_client import FramePublisher
from support.live import free_address, image, is_on, mark, message
from support.waiting import wait_until


@pytest.fixture(scope="module")
def address():
    return free_address()


@pytest.fixture(scope="module")
def shared_daemon(tmp_path_factory, address):
    with DaemonProcess(tmp_path_factory.mktemp("feed"), "--source", address) as process:
        yield process


@pytest.fixture
def feed(client, address):
    with zmq.Context() as context, context.socket(zmq.XPUB) as socket:
        socket.linger, socket.rcvtimeo = 0, 30_000
        socket.bind(address)
        socket.recv()  # the daemon's subscription
        yield socket
    wait_until(lambda: client.status().source_state == "waiting")


def test_behind_a_fast_feed_the_newest_frame_wins_and_marks_survive(client, feed):
    before = client.status()
    client.find_all(20)
    for n in range(400):
        marks = [{"x": mark().x, "y": mark().y, "label": "a"}] * (n == 200)
        feed.send_multipart(message(np.tile(image(0), (2, 2)), marks=marks))
    wait_until(lambda: [stream.frame for stream in client.status().streams] == [399])
    after = client.status()
    assert after.skipped > before.skipped
    assert after.frames + after.skipped - before.frames - before.skipped == 400
    assert "a" in after.streams[0].labels
    assert after.source_state == "connected"


def test_bad_messages_on_a_feed_cost_no_other_frame(client, feed):
    rejected = client.status().rejected
    with client.subscribe("good") as subscription:
        feed.send(b"hello")
        feed.send_multipart([b"{", b""])
        feed.send_multipart(message(image(0), stream="bad", marks=[{"x": -50, "y": 0}]))
        feed.send_multipart(message(image(0), stream="good"))
        assert subscription.receive(30).sequence == 1
    assert client.status().rejected - rejected == 3


def test_a_feed_that_restarts_with_another_frame_size_is_picked_up(client, address):
    with client.subscribe() as subscription:
        for pixels, marks in ((image(0), [mark()]), (image(1), []), (image(2)[:100], [])):
            with FramePublisher(address) as publisher:
                publisher.wait(30)
                publisher.send(pixels, frame=0, marks=marks)
                positions = subscription.receive(30)
            assert positions.shape == pixels.shape
            if len(pixels) == 128:
                assert is_on(positions.cells[0], 0)
            wait_until(lambda: client.status().source_state == "waiting")


def test_imagezmq_can_be_the_feed(client, address):
    with imagezmq.ImageSender(address, REQ_REP=False) as sender:
        wait_until(lambda: sender.send_image("rig", image(0)) or client.status().sequence)
    assert client.latest().shape == (128, 128)
    wait_until(lambda: client.status().source_state == "waiting")


def test_a_subscriber_that_stops_reading_holds_up_no_one(daemon, client):
    with zmq.Context.instance().socket(zmq.SUB) as stuck, client.subscribe() as reading:
        stuck.linger, stuck.rcvhwm, stuck.rcvbuf = 0, 1, 1024
        stuck.subscribe(b"")
        stuck.connect(daemon.publish)
        assert stuck.poll(30_000)
        for _ in range(1000):
            sent = client.track(image(0)[:16, :16], optics="o" * 1000)
            assert reading.receive(30) == sent
