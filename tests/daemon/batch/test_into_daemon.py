"""Saved frames reach a real daemon: by `cytoloop feed`, and through a watched folder."""

from functools import partial
from pathlib import Path

import tifffile

from support.acquisitions import StackWriter, tags
from support.commands import cytoloop
from support.live import free_address
from support.metrics import scrape
from support.waiting import wait_until

feed = partial(cytoloop, "feed")


def mark_first_cell(scene):
    cell = scene.truth[0]
    Path("marks.csv").write_text(f"label,x,y,width\nmine,{cell.x},{cell.y},20\n")


def test_feed_sends_every_frame_with_its_marks(movies, scenes, daemon, client):
    assert "Mark some with --cells" in feed("b.tif", "--control", daemon.control, "--stream", "B")
    mark_first_cell(scenes[0])
    feed("a.tif", "--cells", "marks.csv", "--control", daemon.control, "--fps", "100")
    seen = [(p.frame, [cell.label for cell in p.cells]) for p in client.replay(stream="default")]
    assert seen == [(frame, ["mine"]) for frame in range(8)]
    assert client.latest("B").frame == 7


def test_feed_can_be_the_camera_that_a_daemon_subscribes_to(movies, scenes, start_daemon):
    address = free_address()
    mark_first_cell(scenes[0])
    with start_daemon("--source", address).client() as client:
        feed("a.tif", "--cells", "marks.csv", "--bind", address, "--fps", "50")
        wait_until(lambda: [stream.frame for stream in client.status().streams] == [7])
        assert [cell.label for cell in client.latest("default").cells] == ["mine"]


def test_a_killed_daemon_carries_on_with_its_folder_and_tracks_no_frame_twice(
    scenes, tmp_path, start_daemon
):
    watched = tmp_path / "not there yet"
    daemon = start_daemon("--source", watched, "--diameter", 20)
    stack = StackWriter(watched / "mda/a_MMStack_A1.ome.tif", Channels=1)
    (watched / "camera").mkdir()

    def acquire(frames):
        for frame in frames:
            stack.write(scenes[0].images[frame], tags(frame, position="A1"))
            tifffile.imwrite(watched / f"camera/img{frame + 8}.tif", scenes[1].images[frame])

    with daemon.client() as client:
        acquire(range(4))
        wait_until(lambda: client.status().sequence == 8)
        daemon.kill()
        (watched / "camera/img8.tif").unlink()
        acquire(range(4, 8))
        daemon.start()
        wait_until(lambda: [stream.frame for stream in client.status().streams] == [7, 7])
        for stream in ("mda/A1", "camera"):
            assert [positions.frame for positions in client.replay(stream=stream)] == list(range(8))
        assert client.latest("mda/A1").stage_x == 107
    assert scrape(daemon)["cytoloop_frames_skipped_total"] == 0
