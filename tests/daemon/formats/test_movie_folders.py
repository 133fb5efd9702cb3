"""Movies that are a folder of files."""

from itertools import product

import numpy as np
import pytest
import tifffile

from cytoloop.formats.movies import Reading, open_movie
from support.acquisitions import (
    NDTiffWriter,
    StackWriter,
    plane,
    save,
    tags,
    values,
    write_separate,
)

ORDERS = {
    "unpadded": ["t1.tif", "t2.tif", "t10.tif"],
    "every fifth": ["0.png", "5.png", "10.png"],
    "mixed suffixes": ["a9.JPG", "a10.jpeg", "a11.jpg"],
    "numbers in the title": ["C2C12 p53 20x_8.bmp", "C2C12 p53 20x_9.bmp", "C2C12 p53 20x_10.bmp"],
    "slices for frames": ["HeLa2_z1.tif", "HeLa2_z2.tif", "HeLa2_z3.tif"],
    "only a position's letter": ["s1.png", "s2.png", "s3.png"],
    "clock": ["2024-01-31_23-55-00.png", "2024-02-01_00-00-00.png", "2024-02-01_00-05-00.png"],
    "counter and clock": ["9_235500.png", "10_000000.png", "11_000500.png"],
    "no numbers": ["a.png", "B.png", "c.png"],
}


@pytest.mark.parametrize("names", ORDERS.values(), ids=ORDERS)
def test_files_are_read_in_number_order(tmp_path, names):
    movie = open_movie(save(tmp_path / "zürich [50%]", *names))
    assert values(movie) == [1, 2, 3]
    assert movie.numbers("default") == [0, 1, 2]


def test_strays_are_left_out_and_named(tmp_path):
    save(
        tmp_path,
        "t1.tif",
        "t2.tif",
        "t3.tif",
        "MAX_t1.tif",
        "._t1.tif",
        "masks/m1.png",
        "masks/m2.png",
    )
    (tmp_path / "Thumbs.db").touch()
    movie = open_movie(tmp_path)
    assert values(movie) == [1, 2, 3]
    assert "left out 1 image (MAX_t1.tif)" in movie.describe()


def test_missing_files_leave_a_gap_in_frames_and_time(tmp_path):
    movie = open_movie(
        save(tmp_path, *(f"t{n}.png" for n in (0, 1, 2, 3, 6))), Reading(interval=10)
    )
    assert [(header.frame, header.time) for _, header in movie][-2:] == [(3, 30), (6, 60)]


@pytest.mark.parametrize("suffix", [".tif", ".png", ".jpg"])
def test_an_unfinished_file_is_skipped_and_counted(tmp_path, suffix, caplog):
    save(tmp_path, *(f"t{n}{suffix}" for n in range(4)))
    for path in (tmp_path / f"t0{suffix}", tmp_path / f"t2{suffix}"):
        path.write_bytes(path.read_bytes()[:-30])
    assert [header.frame for _, header in open_movie(tmp_path)] == [1, 3]
    assert "Skipped 2 of 4 frames" in caplog.text


def test_labelled_numbers_are_positions_channels_and_slices(tmp_path):
    places = list(product(("s1", "s2"), (9, 10), ("w1Phase", "w2GFP"), ("z1", "z2")))
    movie = open_movie(save(tmp_path, *(f"exp_{c}_{p}_t{t}_{z}.TIF" for p, t, c, z in places)))
    assert movie.streams == ["s1", "s2"]
    assert values(movie.only("s2")) == [[[9, 10], [11, 12]], [[13, 14], [15, 16]]]
    assert next(iter(movie))[1].channels == ("w1Phase", "w2GFP")


@pytest.mark.parametrize(
    "names, pattern, read",
    [
        (["phase1.png", "phase2.png", "mask1.png", "mask2.png"], "phase*", [1, 2]),
        (["bf_1.png", "bf_2.png", "gfp_1.png", "gfp_2.png"], "{channel}_{time}", [[1, 3], [2, 4]]),
        (["A1_1.png", "A1_2.png", "A2_1.png", "A2_2.png"], "{position}_*.png", [1, 3, 2, 4]),
        (["c1_10.png", "c2_11.png", "c1_20.png", "c2_21.png"], "c1*", [1, 3]),
        (["day1_1.png", "day1_2.png", "day2_1.png"], "*", [1, 2, 3]),
        (["t1.tif", "t2.tif", "t1.png", "t2.png"], "*.png", [3, 4]),
    ],
)
def test_ambiguous_names_ask_for_a_pattern(tmp_path, names, pattern, read):
    with pytest.raises(ValueError, match="--names"):
        open_movie(save(tmp_path, *names))
    assert values(open_movie(tmp_path, Reading(names=pattern))) == read


def test_a_counter_of_every_image_is_not_the_time(tmp_path):
    names = [f"{2 * t + c:05}_t{t:04}_c{c:02}.tif" for t, c in product(range(2), range(2))]
    assert values(open_movie(save(tmp_path, *names))) == [[1, 2], [3, 4]]


def test_subfolders_are_positions(tmp_path):
    movie = open_movie(
        save(tmp_path, "B2/1.png", "B2/2.png", "B10/1.png", "B10/2.png", "plate.png")
    )
    assert (movie.streams, values(movie)) == (["B2", "B10"], [1, 3, 2, 4])


def test_files_with_several_pages_are_time_points_or_movies_as_stated(tmp_path):
    for name in ("f1.tif", "f2.tif"):
        tifffile.imwrite(tmp_path / name, np.stack([plane(n) for n in range(6)]))
    with pytest.raises(ValueError, match="--axes"):
        open_movie(tmp_path).describe()
    assert len(open_movie(tmp_path, Reading(axes="ZYX"))) == 2
    assert open_movie(tmp_path, Reading(axes="TYX")).streams == ["f1", "f2"]


def test_movies_in_a_folder_are_positions_whatever_their_names(tmp_path):
    names = ["control1", "control2", "drug1", "drug2", "washout"]
    for name in names:
        frames = np.stack([plane(0), plane(1)])
        tifffile.imwrite(tmp_path / f"{name}.tif", frames, imagej=True, metadata={"axes": "TYX"})
    assert open_movie(tmp_path).streams == names


def test_movies_with_one_name_are_kept_apart(tmp_path):
    frames = np.stack([plane(0), plane(1)])
    for name in ("A/m.tif", "A/m.tiff", "B/m.tif"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        tifffile.imwrite(tmp_path / name, frames, imagej=True, metadata={"axes": "TYX"})
    assert open_movie(tmp_path, Reading(names="*/*")).streams == ["A/m", "A/m.tiff", "B/m"]


def test_a_broken_movie_does_not_hide_those_beside_it(tmp_path):
    for name in ("control.tif", "drug.tif"):
        tifffile.imwrite(tmp_path / name, np.stack([plane(n) for n in range(6)]))
    (tmp_path / "broken.tif").write_bytes(b"II")
    movie = open_movie(tmp_path)
    assert movie.streams == ["control", "drug"]
    assert "broken.tif is not a complete TIFF" in movie.failures[0]


def test_an_ome_tiff_spread_over_files_is_one_movie(tmp_path):
    data = "".join(
        f'<TiffData FirstT="{t}" PlaneCount="1">'
        f'<UUID FileName="t{t}.ome.tif">urn:uuid:{t}</UUID></TiffData>'
        for t in range(3)
    )
    for t in range(3):
        xml = (
            f'<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" '
            f'UUID="urn:uuid:{t}">'
            '<Image><Pixels DimensionOrder="XYCZT" Type="uint16" SizeX="32" SizeY="24" '
            f'SizeC="1" SizeZ="1" SizeT="3" TimeIncrement="4">{data}</Pixels></Image></OME>'
        )
        tifffile.imwrite(
            tmp_path / f"t{t}.ome.tif", plane(t), description=xml, metadata=None, compression="lzw"
        )
    movie = open_movie(tmp_path)
    assert (movie.streams, values(movie)) == (["default"], [0, 1, 2])
    assert "4 s a frame" in movie.describe()


@pytest.mark.parametrize("holder", ["a.companion.ome", "c0t0.ome.tif"])
def test_an_ome_tiff_that_only_points_to_its_metadata_opens_the_whole_set(tmp_path, holder):
    root = '<?xml version="1.0"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06">'
    taken = [(0, 0), (1, 0), (0, 1), (0, 2), (1, 2)]
    data = "".join(
        f'<TiffData FirstC="{c}" FirstT="{t}" PlaneCount="1">'
        f'<UUID FileName="c{c}t{t}.ome.tif">urn:uuid:{c}{t}</UUID></TiffData>'
        for c, t in taken
    )
    whole = (
        f'{root}<Image><Pixels DimensionOrder="XYCZT" Type="uint16" SizeX="32" SizeY="24" '
        f'SizeC="2" SizeZ="1" SizeT="3">{data}</Pixels></Image></OME>'
    )
    (tmp_path / holder).write_text(whole)
    for c, t in taken:
        name = f"c{c}t{t}.ome.tif"
        xml = whole if name == holder else f'{root}<BinaryOnly MetadataFile="{holder}"/></OME>'
        tifffile.imwrite(tmp_path / name, plane(10 * t + c), description=xml, metadata=None)
    for given in ("c0t2.ome.tif", holder, "."):
        read = values(open_movie(tmp_path / given))
        assert np.array_equal(read, [[0, 1], [10, np.nan], [20, 21]], equal_nan=True)
    (tmp_path / holder).unlink()
    with pytest.raises(ValueError, match=f"its metadata are in {holder}"):
        open_movie(tmp_path / "c0t2.ome.tif")


def test_a_renamed_micro_manager_stack_keeps_its_scale_times_and_slices(tmp_path):
    writer = StackWriter(tmp_path / "control.ome.tif", Slices=2)
    for t, z in product(range(3), range(2)):
        writer.write(plane(t), tags(t, z=z) | {"ZPositionUm": 40 + z})
    _, last = list(open_movie(writer.path))[-1]
    assert (last.pixel_size, last.time, last.slices) == (0.65, 4, (40, 41))


def test_micro_manager_stacks(tmp_path):
    for p in range(2):
        for t in range(3):  # as if each time point had filled a file
            name = f"a_MMStack_Pos{p}{f'_{t}' if t else ''}.ome.tif"
            writer = StackWriter(tmp_path / name, ChNames=["Phase", "GFP"])
            for c in range(2):
                writer.write(plane(100 * p + 10 * t + c), tags(t, c, position=f"Pos{p}"))
    movie = open_movie(tmp_path)
    assert movie.streams == ["Pos0", "Pos1"]
    assert values(open_movie(tmp_path / "a_MMStack_Pos1.ome.tif")) == [
        [100, 101],
        [110, 111],
        [120, 121],
    ]
    _, last = list(movie)[-1]
    assert (last.time, last.stage_x, last.stage_y, last.pixel_size) == (4, 102, -50, 0.65)
    assert last.channels == ("Phase", "GFP")


def test_micro_manager_separate_files_with_a_channel_on_every_other_frame(tmp_path):
    for p, (t, c) in product(range(2), [(0, 0), (0, 1), (1, 0), (2, 0), (2, 1)]):
        write_separate(tmp_path, plane(10 * t + c), t, c, p=p)
    frames = list(open_movie(tmp_path).only("Pos1"))
    assert np.array_equal(values(frames), [[0, 1], [10, np.nan], [20, 21]], equal_nan=True)
    assert (frames[1][1].channels, frames[1][1].time) == (("Phase", "GFP"), 2)


@pytest.mark.parametrize("tagged", [True, False], ids=["axes in the tags", "axes in the index"])
def test_ndtiff(tmp_path, tagged):
    writer = NDTiffWriter(tmp_path)
    for t, p, (c, name), z in product(range(2), range(2), enumerate(["Phase", "GFP"]), (-1, 0)):
        writer.write(
            plane(1000 * p + 100 * t + 10 * c + z + 1),
            tagged,
            time=t,
            position=p,
            channel=name,
            z=z,
        )
    writer.finish()
    movie = open_movie(tmp_path)
    assert values(movie.only("Pos1"))[1] == [[1100, 1101], [1110, 1111]]
    assert "2 frames of 32x24 uint16, 2 channels (Phase, GFP), 2 slices" in movie.describe()
