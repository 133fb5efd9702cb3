"""A folder that is being written, watched by a clock that the test moves."""

import io
import shutil

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from cytoloop.formats.movies import Reading, open_movie
from cytoloop.formats.movies.growing import Bookmark, GrowingMovie
from support.acquisitions import NDTiffWriter, StackWriter, plane, tags, values, write_separate


class Watcher:
    def __init__(self, folder, names=None):
        self.folder, self.names = folder, names
        self.now, self.frames, self.skipped, self.bookmarks = 0.0, [], [], {}
        self.restart()

    def restart(self):
        self.movie = GrowingMovie(
            self.folder,
            Reading(names=self.names),
            self.bookmarks.get,
            self.skipped.append,
            lambda: self.now,
        )

    def wait(self, seconds=0.5):
        """Let time pass, and give the values of the frames that came."""
        before = len(self.frames)
        for _ in range(round(seconds / 0.25)):
            self.now += 0.25
            self.movie.scan()
            for pixels, header in self.movie.finished():
                self.frames.append((pixels, header))
                self.bookmarks[header.stream] = Bookmark(header.frame, header.file)
        return values(self.frames[before:])

    @property
    def places(self):
        return [(header.stream, header.frame) for _, header in self.frames]


@pytest.fixture
def watcher(tmp_path):
    return Watcher(tmp_path)


def tiff(value):
    tifffile.imwrite(file := io.BytesIO(), plane(value))
    return file.getvalue()


def save(folder, *numbers, name="t{}.tif"):
    for number in numbers:
        (folder / name.format(number)).write_bytes(tiff(number))


@pytest.mark.parametrize("allocated", [False, True])
def test_a_file_written_in_two_halves_is_read_once_and_whole(watcher, tmp_path, allocated):
    data = tiff(7)
    half = data[: len(data) // 2]
    (tmp_path / "t1.tif").write_bytes(half.ljust(len(data), b"\0") if allocated else half)
    assert watcher.wait(2) == []
    (tmp_path / "t1.tif").write_bytes(data)
    assert watcher.wait(5) == [7]
    assert (watcher.frames[0][0] == 7).all()
    assert not watcher.skipped


def test_a_file_never_finished_holds_up_later_ones_and_is_then_counted(watcher, tmp_path):
    save(tmp_path, 1, 3)
    (tmp_path / "t2.tif").write_bytes(tiff(2)[:500])
    assert watcher.wait(5) == [1]
    assert watcher.wait(10) == [3]
    assert watcher.places == [("default", 0), ("default", 2)]
    assert len(watcher.skipped) == 1
    assert "t2.tif" in watcher.skipped[0]


def test_files_that_come_out_of_order_are_waited_for(watcher, tmp_path):
    save(tmp_path, 1, 2, 4)
    assert watcher.wait(1) == [1, 2]
    save(tmp_path, 3)
    assert watcher.wait() == [3, 4]


def test_a_restart_carries_on_even_if_old_files_were_moved_away(watcher, tmp_path):
    save(tmp_path, *range(1, 6))
    watcher.wait()
    for number in (1, 2, 3):
        (tmp_path / f"t{number}.tif").unlink()
    save(tmp_path, 6, 7)
    watcher.restart()
    assert watcher.wait() == [6, 7]
    assert [frame for _, frame in watcher.places] == list(range(7))
    assert not watcher.skipped


def test_a_folder_emptied_for_a_new_acquisition_is_followed_again(watcher, tmp_path):
    save(tmp_path, 1, 2, 3)
    watcher.wait()
    for path in tmp_path.iterdir():
        path.unlink()
    watcher.wait()
    save(tmp_path, 1, 2)
    assert watcher.wait() == [1, 2]


def test_strays_and_other_series_never_join_the_movie(watcher, tmp_path):
    save(tmp_path, 10, name="overview {}x.tif")
    watcher.wait()
    save(tmp_path, 1)
    assert watcher.wait() == [1]
    save(tmp_path, 90, name="snap{}.tif")
    save(tmp_path, 51, 52, name="mask{}.tif")
    watcher.wait()
    watcher.restart()
    save(tmp_path, 2)
    assert watcher.wait() == [2]
    assert watcher.places == [("default", 0), ("mask#", 0), ("mask#", 1), ("default", 1)]


def test_wells_that_would_be_strung_together_need_a_pattern(watcher, tmp_path):
    for well in ("A1", "A2"):
        save(tmp_path, 1, 2, name=well + "_{}.tif")
    with pytest.raises(ValueError, match="--names"):
        watcher.wait()
    named = Watcher(tmp_path, "{position}_{time}")
    named.wait()
    assert named.places == [("A1", 0), ("A2", 0), ("A1", 1), ("A2", 1)]


def test_a_plate_saved_as_a_folder_for_each_time_point_is_followed_by_well(watcher, tmp_path):
    for t in (1, 2, 3):
        (tmp_path / f"run/TimePoint_{t}").mkdir(parents=True)
        for well in ("B02", "B03"):
            (tmp_path / f"run/TimePoint_{t}/plate_{well}.TIF").write_bytes(tiff(t))
        assert watcher.wait() == [t, t]
        watcher.restart()
    assert watcher.places[-2:] == [("run/B02", 2), ("run/B03", 2)]


def test_a_stack_gives_a_time_point_when_its_last_image_is_whole(watcher, tmp_path):
    stack = StackWriter(tmp_path / "run_1/a_MMStack_Pos0.ome.tif", Channels=2, Slices=1)
    stack.write(plane(1), tags(0, c=0))
    for share in (0.01, 0.5, 0.99):
        stack.write(plane(2), tags(0, c=1), share)
        assert watcher.wait(10) == []
    stack.write(plane(2), tags(0, c=1))
    assert watcher.wait() == [[1, 2]]
    watcher.restart()
    stack.write(plane(3), tags(1, c=0))
    stack.write(plane(4), tags(1, c=1))
    assert watcher.wait() == [[3, 4]]
    assert watcher.places == [("run_1/Pos0", 0), ("run_1/Pos0", 1)]


def test_separate_files_wait_for_every_channel_and_not_for_ever(watcher, tmp_path):
    write_separate(tmp_path, plane(1), t=0, c=0)
    assert watcher.wait(20) == []
    write_separate(tmp_path, plane(2), t=0, c=1)
    assert watcher.wait() == [[1, 2]]
    write_separate(tmp_path, plane(3), t=1, c=0)  # and the acquisition is stopped
    assert np.array_equal(watcher.wait(61), [[3, np.nan]], equal_nan=True)


def test_ndtiff_is_read_before_its_index_is_written(watcher, tmp_path):
    writer = NDTiffWriter(tmp_path)
    for t in range(3):
        for c, name in enumerate(["Phase", "GFP"]):
            assert watcher.wait(1) == []
            writer.write(plane(10 * t + c), time=t, channel=name, position="A1")
        # Nothing says how many channels there are until one time point has shown it.
        assert watcher.wait(0.5 if t else 11) == [[10 * t, 10 * t + 1]]
    writer.finish()
    assert watcher.wait() == []


@settings(max_examples=15, derandomize=True, deadline=None)
@given(
    st.lists(
        st.sampled_from(["write", "write", "half", "look", "restart"]), min_size=10, max_size=40
    )
)
def test_any_interleaving_gives_the_saved_movie(tmp_path_factory, steps):
    folder = tmp_path_factory.mktemp("growing")
    watcher = Watcher(folder)
    stacks = [StackWriter(folder / f"a_MMStack_Pos{p}.ome.tif", Channels=2) for p in range(2)]
    count = 0
    for step in steps + ["write"] * (8 - steps.count("write") % 4):
        t, p, c = np.unravel_index(count, (99, 2, 2))
        if step in ("write", "half"):
            stacks[p].write(
                plane(count), tags(int(t), int(c), position=f"Pos{p}"), 0.5 if step == "half" else 1
            )
            count += step == "write"
        elif step == "look":
            watcher.wait()
        else:
            watcher.restart()
    watcher.wait()
    for stream in ("Pos0", "Pos1"):
        live = [frame for frame in watcher.frames if frame[1].stream == stream]
        assert values(live) == values(open_movie(folder).only(stream))
    assert not watcher.skipped
    shutil.rmtree(folder)
