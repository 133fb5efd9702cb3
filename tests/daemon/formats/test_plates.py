"""The folders that plate imagers export, and names that can be read in two ways."""

import re
from itertools import product

import numpy as np
import pytest
import tifffile

from cytoloop.formats.movies import Reading, open_movie
from support.acquisitions import plane, save, values
from support.vendor_files import write_metaseries

GUID = "D5F8F51A-3E85-4358-AE51-A465AF8738{t}{c}"
PLATES = {
    "ImageXpress": ("TimePoint_{t}/9987_C0{w}_s{s}_w{c}.TIF", "C03_s2"),
    "ImageXpress store": ("TimePoint_{t}/p-1_C0{w}_s{s}_w{c}" + GUID + ".tif", "C03_s2"),
    "MetaXpress": ("timepoint{t}/p_t{t}_C0{w}_s{s}_w{c}_z0.tif", "C03_s2"),
    "Operetta": ("r03c0{w}f0{s}p01-ch{c}sk{t}fk1fl1.tiff", "C03_f02"),
    "Harmony": ("r03c0{w}f0{s}p01-ch0{c}t0{t}.tiff", "C03_f02"),
    "CellVoyager": ("Assay_1_C0{w}_T000{t}F00{s}L01A0{c}Z01C0{c}.tif", "C03_F002"),
    "CQ1": ("W000{w}F000{s}T000{t}Z001C{c}.tif", "W0003_F0002"),
    "Cytation": ("C{w}_02_{c}_{s}_{name}_00{t}.tif", "C3_2"),
    "ScanR": ("C{w}--W0000{w}--P0000{s}--Z00000--T0000{t}--ch{c}.tif", "W00003_P00002"),
    "screen": ("screen_2012--W000{w}--P00{s}--T0000{t}--Z000--C{c}.tif", "W0003_P002"),
}


@pytest.mark.parametrize("spelling, last", PLATES.values(), ids=PLATES)
def test_wells_and_sites_are_positions(tmp_path, spelling, last):
    names = [
        spelling.format(w=w, s=s, t=t, c=c, name=["Phase Contrast", "GFP 469,525"][c - 1])
        for w, s, t, c in product((2, 3), (1, 2), (1, 2, 3), (1, 2))
    ]
    movie = open_movie(save(tmp_path, *names))
    assert (len(movie.streams), movie.streams[-1]) == (4, last)
    assert values(movie.only(last)) == [[19, 20], [21, 22], [23, 24]]


@pytest.mark.parametrize(
    "clocks",
    [("00d23h30m", "01d00h00m"), ("2021y01m31d_23h45m", "2021y02m01d_00h15m")],
    ids=["elapsed", "dated"],
)
def test_an_incucyte_s_names_tell_the_time(tmp_path, clocks):
    names = [f"plate_{well}_1_{clock}.tif" for well in ("C2", "C3") for clock in clocks]
    movie = open_movie(save(tmp_path, *names))
    assert (movie.streams, values(movie)) == (["C2_1", "C3_1"], [1, 3, 2, 4])
    assert "1800 s a frame" in movie.describe()


def test_imagexpress_projections_thumbnails_and_copies_are_not_data(tmp_path):
    for t, z, (c, name) in product((1, 2), (0, 1, 2), enumerate(["DAPI", "FITC"], 1)):
        taken = t if name == "DAPI" else 1
        path = tmp_path / f"TimePoint_{t}/ZStep_{z}/a_B02_w{c}.TIF"
        write_metaseries(path, plane(10 * t + z), 30 * taken, 5 * z, name, f"Timepoint: {taken}")
        write_metaseries(path.with_stem(f"{path.stem}_thumb"), plane(0, (8, 8)))
    frames = list(open_movie(tmp_path))
    expected = [[[11, 12], [11, 12]], [[21, 22], [np.nan, np.nan]]]
    assert np.array_equal(values(frames), expected, equal_nan=True)
    last = frames[-1][1]
    assert (last.channels, last.pixel_size) == (("DAPI", "FITC"), 0.5)
    assert (last.time, last.slices) == (30, (5, 10))


def test_an_operetta_s_index_gives_channels_scale_and_times(tmp_path):
    names = {f"r01c01f01p01-ch{c}sk{t}fk1fl1.tiff": (c, t) for t in (1, 2) for c in (1, 2)}
    channels = "".join(
        f'<Entry ChannelID="{c}"><ChannelName>{name}</ChannelName>'
        '<ImageResolutionX Unit="m">6.5E-07</ImageResolutionX></Entry>'
        for c, name in enumerate(["Hoechst", "EGFP"], 1)
    )
    images = "".join(
        f"<Image><URL>{name}</URL><ChannelID>{c}</ChannelID>"
        f"<AbsTime>2024-01-01T1{t}:00:00.47+01:00</AbsTime></Image>"
        for name, (c, t) in names.items()
    )
    (tmp_path / "Index.xml").write_text(f'<Data xmlns="urn:harmony">{channels}{images}</Data>')
    said = open_movie(save(tmp_path, *names)).describe()
    assert "2 channels (Hoechst, EGFP), 0.65 µm a pixel, 3600 s a frame" in said


def test_a_cellvoyager_s_records_give_scale_and_times(tmp_path):
    root = '<b:Root xmlns:b="http://www.yokogawa.co.jp/BTS/BTSSchema/1.0">{}</b:Root>'
    names = [f"a_D08_T000{t}F001L01A01Z01C01.tif" for t in range(1, 4)]
    channel = '<b:MeasurementChannel b:Ch="1" b:HorizontalPixelDimension="0.325"/>'
    records = "".join(
        f'<b:MeasurementRecord b:Time="2023-09-18T13:{t}0:00+02:00" b:Ch="1">{name}'
        "</b:MeasurementRecord>"
        for t, name in enumerate(names)
    )
    (tmp_path / "MeasurementDetail.mrf").write_text(root.format(channel))
    (tmp_path / "MeasurementData.mlf").write_text(root.format(records))
    save(tmp_path, *names, "DC_DCAM#1_CAM3.tif", "DC_DCAM#2_CAM4.tif")
    assert "0.325 µm a pixel, 600 s a frame; left out 2" in open_movie(tmp_path).describe()


def test_a_cytation_s_images_state_their_width_and_time(tmp_path):
    for t in (1, 2):
        xml = (
            f"<BTIImageMetaData><Date>02/19/24</Date><Time>10:{t}0:22</Time>"
            "<ImageWidthMicrons>64</ImageWidthMicrons></BTIImageMetaData>"
        )
        path = tmp_path / f"A1_01_1_1_GFP_00{t}.tif"
        tifffile.imwrite(path, plane(t), description=xml, metadata=None)
    assert "2 µm a pixel, 600 s a frame" in open_movie(tmp_path).describe()


def spelled(spelling, firsts, seconds=(1,)):
    return [spelling.format(first, second) for first in firsts for second in seconds]


@pytest.mark.parametrize(
    "names, readings",
    [
        (spelled("exp2_c{:02}.png", range(30)), [(1, 30), (1, 1)]),
        (spelled("exp2_s{}.png", range(6)), [(1, 6), (6, 1)]),
        (spelled("exp_C{}_t{}.png", (2, 3), range(4)), [(2, 4), (1, 4)]),
        (spelled("plate_C{}_t{}.png", (1, 2), range(4)), [(2, 4), (1, 4)]),
        (spelled("scan_B0{}.png", (2, 3, 4)), [(3, 1), (1, 3)]),
        (spelled("t00{}/A{}.png", (1, 2, 3), (1, 2)), [(2, 3), (3, 2)]),
    ],
)
def test_where_two_readings_remain_both_are_offered_and_both_work(tmp_path, names, readings):
    with pytest.raises(ValueError, match="could be") as refusal:
        open_movie(save(tmp_path, *names))
    patterns = re.findall(r"--names '([^']+)'", str(refusal.value))
    movies = [open_movie(tmp_path, Reading(names=pattern)) for pattern in patterns]
    assert [(len(m.streams), len(m) // len(m.streams)) for m in movies] == readings


@pytest.mark.parametrize(
    "names, pattern, streams",
    [
        (spelled("C{}-cells_t{}.png", (1, 2), (1, 2)), None, ["default"]),
        (spelled("a-w{}-t{}.png", (1, 2), (1, 2)), None, ["default"]),
        (spelled("T{}/t{}.png", (1, 2), (1, 2)), None, ["T1", "T2"]),
        (spelled("2401/0{1}/A{0}-1-Ph.png", (1, 2), (1, 2)), "*/*/{position}-Ph", ["A1-1", "A2-1"]),
        (spelled("{}/x/{}.png", "AB", (1, 2)), r"{position}\{position}\{time}", ["A_x", "B_x"]),
    ],
)
def test_two_time_points_of_two_series(tmp_path, names, pattern, streams):
    movie = open_movie(save(tmp_path, *names), Reading(names=pattern))
    assert (movie.streams, np.ravel(values(movie)).tolist()) == (streams, [1, 3, 2, 4])
