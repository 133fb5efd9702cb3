"""The formats of Nikon, Zeiss, Leica and MetaMorph."""

import pickle
from itertools import product

import nd2
import numpy as np
import pytest

from cytoloop.formats.movies import Reading, open_movie
from support.acquisitions import plane, values
from support.vendor_files import (
    write_czi,
    write_lif,
    write_lsm,
    write_metaseries,
    write_nd2,
    write_stk,
)


def noise(*shape):
    return np.random.default_rng(0).integers(0, 60_000, shape, np.uint16)


def read(movie, stream="default"):
    """One position's pixels and last header, as a worker in another process gets them."""
    frames = list(pickle.loads(pickle.dumps(movie.only(stream))))
    return np.array([pixels for pixels, _ in frames]), frames[-1][1]


def test_nd2(tmp_path):
    stack = noise(3, 2, 4, 2, 10, 12)
    write_nd2(tmp_path / "a.nd2", stack, ["control", "drug"], ["Phase", "GFP"])
    assert np.array_equal(nd2.imread(tmp_path / "a.nd2"), stack)
    movie = open_movie(tmp_path / "a.nd2")
    pixels, last = read(movie, "drug")
    assert movie.streams == ["control", "drug"]
    assert np.array_equal(pixels, stack[:, 1].swapaxes(1, 2))
    assert (last.channels, last.pixel_size, last.time) == (("Phase", "GFP"), 0.5, 20)
    assert last.slices == (0, 2, 4, 6)


def test_an_nd2_that_was_stopped_early_has_no_blank_frames(tmp_path):
    write_nd2(tmp_path / "a.nd2", noise(9, 2, 1, 1, 10, 12), ["", ""], ["Phase"], taken=5)
    movie = open_movie(tmp_path / "a.nd2")
    assert "stopped after 3 of 9 time points" in movie.describe()
    assert [len(read(movie, stream)[0]) for stream in ("Pos0", "Pos1")] == [3, 2]


def test_numbered_nd2_files_are_time_points(tmp_path):
    stack = noise(3, 1, 1, 1, 1, 10, 12)
    for number, pixels in enumerate(stack):
        write_nd2(tmp_path / f"Seq{number:04}.nd2", pixels, [""], ["Phase"])
    assert np.array_equal(read(open_movie(tmp_path))[0], stack.squeeze())


@pytest.mark.parametrize("zstd", [False, True])
def test_czi_joins_tiles_and_leaves_a_channel_that_was_not_taken_empty(tmp_path, zstd):
    stack = noise(2, 3, 2, 10, 24)
    tiles = [
        (stack[s, t, c, :, 12 * m :][:, :12], {"X": 12 * m - 500 * s, "S": s, "T": t, "C": c})
        for s, t, c, m in product(range(2), range(3), range(2), range(2))
        if (t, c) != (1, 1)
    ]
    write_czi(tmp_path / "a.czi", tiles, ["B2", "B3"], ["DIC", "H2B"], zstd)
    pixels, last = read(open_movie(tmp_path / "a.czi"), "B3")
    expected = stack[1].astype(float)
    expected[1, 1] = np.nan
    assert np.array_equal(pixels, expected, equal_nan=True)
    assert (last.channels, last.pixel_size, last.time) == (("DIC", "H2B"), 0.5, 120)


def test_a_microscope_s_z_stack_is_not_a_movie_unless_the_user_says_so(tmp_path):
    write_czi(tmp_path / "a.czi", [(plane(z), {"Z": z}) for z in range(6)], [], [])
    assert values(open_movie(tmp_path / "a.czi")) == [[0, 1, 2, 3, 4, 5]]
    assert values(open_movie(tmp_path / "a.czi", Reading(axes="TYX"))) == [0, 1, 2, 3, 4, 5]


def test_lif_gives_each_tile_of_each_time_lapse(tmp_path):
    tiled, upright = noise(3, 2, 4, 2, 10, 12), noise(5, 2, 10, 12)
    images = {"tiled": ("TMZCYX", tiled), "snap": ("CYX", upright[0]), "xzt": ("TCZX", upright)}
    write_lif(tmp_path / "a.lif", images)
    movie = open_movie(tmp_path / "a.lif")
    assert movie.streams == ["tiled/0", "tiled/1", "xzt"]
    assert "left out 1 image without time (snap)" in movie.describe()
    pixels, last = read(movie, "tiled/1")
    assert np.array_equal(pixels, tiled[:, 1].swapaxes(1, 2))
    assert (last.channels, last.pixel_size, last.time) == (("Green", "Red"), 0.5, 60)
    assert last.slices == (0, 0.5, 1, 1.5)
    assert np.array_equal(read(movie, "xzt")[0], upright)


@pytest.mark.parametrize("name, write", [("a.lsm", write_lsm), ("a.stk", write_stk)])
def test_lsm_and_stk_state_their_scale_and_times(tmp_path, name, write):
    stack = noise(3, 10, 12)
    write(tmp_path / name, stack, [100, 160, 250])
    movie = open_movie(tmp_path / name)
    pixels, last = read(movie)
    assert np.array_equal(pixels, stack)
    assert (last.pixel_size, last.time, movie.notes) == (0.5, 150, ())


@pytest.mark.parametrize("given", ["exp.nd", "."])
def test_nd_names_its_stages_and_wavelengths(tmp_path, given):
    (tmp_path / "exp.nd").write_text(
        '"NDInfoFile", Version 1.0\r\n"DoTimelapse", TRUE\r\n"DoStage", TRUE\r\n'
        '"Stage1", "control"\r\n"Stage2", "drug, high"\r\n"DoWave", TRUE\r\n'
        '"WaveName1", "Phase"\r\n"WaveName2", "488_nm"\r\n"DoZSeries", TRUE\r\n"EndFile"\r\n',
        newline="",
    )
    for s, t in product((1, 2), (1, 2, 3)):
        write_metaseries(tmp_path / f"exp_w1Phase_s{s}_t{t}.TIF", plane(10 * s + t), 60 * t)
        write_metaseries(tmp_path / f"exp_w1Phase_thumb_s{s}_t{t}.TIF", plane(0, (8, 8)))
        if t != 2:
            slices = np.stack([plane(t), plane(t + 1)])
            write_stk(tmp_path / f"exp_w2488-nm_s{s}_t{t}.stk", slices, [1, 2], step=3)
    movie = open_movie(tmp_path / given)
    assert movie.streams == ["control", "drug, high"]
    first, between, (_, last) = movie.only("drug, high")
    assert values([first]) == [[[21, 21], [1, 2]]]
    assert np.array_equal(values([between]), [[22, np.nan]], equal_nan=True)
    assert (last.channels, last.time, last.slices) == (("Phase", "488_nm"), 120, (0, 3))
