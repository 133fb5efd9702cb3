"""Each format is read back by the reader that its field uses."""

import json
import sys
from xml.etree import ElementTree

import geff
import numpy as np
import pandas as pd
import pytest
import tifffile
from ctc_metrics import validate_sequence
from geff.validate.data import ValidationConfig
from pandas.testing import assert_frame_equal
from pycellin import load_TrackMate_XML
from traccuracy.loaders import load_ctc_data, load_geff_data

from cytoloop.formats.table import write_table
from cytoloop.results import export, napari_tracks, read_tracks
from cytoloop_models.simulator import Recipe, simulate
from support.commands import cytoloop
from support.lineages import (
    AWKWARD,
    FAMILY_LINKS,
    cell,
    family_run,
    outlined,
    positions,
    random_forest,
)

STRICT = ValidationConfig(graph=True, tracklet=True, lineage=True)


def links_of(graph, name):
    """A graph's edges, with each node named by a function of its attributes."""
    return {(name(graph.nodes[a]), name(graph.nodes[b])) for a, b in graph.edges}


def geff_links(path):
    graph, _ = geff.read(path, data_validation=STRICT)
    return links_of(graph, lambda node: (node["cell"], node["t"]))


def trackmate_links(path):
    families = load_TrackMate_XML(path).get_cell_lineages()
    return set().union(*(links_of(f, lambda node: (node["CELL"], node["FRAME"])) for f in families))


def ctc_links(path):
    assert validate_sequence(str(path), threads=1)["Valid"]
    cells = pd.read_csv(path / "labels.csv", index_col="label").cell
    graph = load_ctc_data(str(path)).graph
    return links_of(graph, lambda node: (cells[node["segmentation_id"]], node["t"]))


READERS = {"geff": geff_links, "trackmate": trackmate_links, "ctc": ctc_links}


@pytest.mark.parametrize("format", READERS)
def test_divisions_and_gaps_survive(tmp_path, format):
    [path] = export(family_run(), tmp_path / "out", format)
    assert READERS[format](path) == FAMILY_LINKS


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("format", READERS)
def test_any_forest_survives(tmp_path, format, seed):
    table, links = random_forest(seed)
    [path] = export(table, tmp_path / "out", format)
    assert READERS[format](path) == links


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_tables_keep_every_row_and_column(tmp_path, suffix):
    run = [
        *outlined(family_run()),
        positions(0, [cell(9, 1, 2, intensity={"GFP": 3.5})], stream="-B"),
    ]
    [path] = export(run, tmp_path / f"out{suffix}")
    assert_frame_equal(read_tracks(path), read_tracks(run))
    theirs = pd.read_csv(path) if suffix == ".csv" else pd.read_parquet(path)
    assert set(theirs.label.dropna()) == {"'" + AWKWARD if suffix == ".csv" else AWKWARD}
    assert theirs.intensity_GFP.sum() == 3.5


def test_geff_has_axes_scales_and_labels(tmp_path):
    [path] = export(family_run(), tmp_path / "out.geff")
    graph, metadata = geff.read(path)
    assert [(axis.name, axis.scale) for axis in metadata.axes] == [
        ("t", 60),
        *zip("yx", [0.5] * 2, strict=True),
    ]
    [node] = (node for node in graph.nodes.values() if (node["cell"], node["t"]) == (1, 2))
    assert (node["x"], node["y"], node["label"]) == (14, 30, AWKWARD)
    assert len(load_geff_data(str(path)).get_divisions()) == 1


def test_trackmate_is_in_micrometres_and_seconds(tmp_path):
    [path] = export(family_run(), tmp_path / "out.xml")
    model = load_TrackMate_XML(path)
    assert (model.get_space_unit(), model.get_time_unit()) == ("micron", "sec")
    spots = model.to_cell_dataframe().set_index(["CELL", "FRAME"])
    assert list(spots.loc[(1, 2), ["cell_x", "cell_y", "POSITION_T"]]) == [7, 15, 120]
    assert ElementTree.parse(path).find(".//Spot[@CELL='1']").get("name") == AWKWARD


def test_the_fields_readers_find_the_outlines(tmp_path):
    run = outlined(family_run())
    graph, metadata = geff.read(export(run, tmp_path / "out.geff")[0])
    assert graph.nodes[0][metadata.polygon].tolist() == [[-3, -4], [-3, 4], [3, -4]]
    spots = load_TrackMate_XML(export(run, tmp_path / "out.xml")[0]).to_cell_dataframe()
    assert spots.ROI_coords[0] == [(-2, -1.5), (2, -1.5), (-2, 1.5)]
    assert spots.INTENSITY_H2B_GFP.min() == 150


def test_trackmate_names_its_movie_and_has_display_settings_and_track_features(tmp_path):
    [path] = export(family_run(), tmp_path / "out.xml", movie=tmp_path / "a & b.tif")
    root = ElementTree.parse(path)
    image, family = root.find("Settings/ImageData"), root.find(".//Track")
    assert (image.get("filename"), image.get("folder")) == ("a & b.tif", str(tmp_path))
    assert json.loads(root.findtext("DisplaySettings"))["spotDisplayedAsRoi"]
    assert (family.get("NUMBER_SPLITS"), family.get("TRACK_DURATION")) == ("1", "300")
    declared = {feature.get("feature") for feature in root.iter("Feature")}
    for element in (family, root.find(".//Spot"), root.find(".//Edge")):
        assert element.attrib.keys() - declared <= {"ID", "name"}


def test_trackmate_stays_well_formed_whatever_the_label(tmp_path):
    [path] = export([positions(0, [cell(1, 0, 0, label="a\x07b")])], tmp_path / "out.xml")
    assert ElementTree.parse(path).find(".//Spot").get("name") == "a b"


def test_ctc_gives_a_gap_a_new_label_that_is_no_division(tmp_path):
    [path] = export(family_run(), tmp_path / "01_RES", "ctc")
    lines = (path / "res_track.txt").read_text().splitlines()
    assert lines == ["1 0 2 0", "2 0 1 0", "3 0 1 0", "4 3 5 1", "5 3 5 1", "6 4 5 2"]
    assert len(load_ctc_data(str(path)).get_divisions()) == 1
    mask = tifffile.imread(path / "mask002.tif")
    assert (mask.shape, mask.dtype) == ((60, 80), np.uint16)
    assert np.argwhere(mask == 1).mean(0) == pytest.approx([30, 14], abs=0.3)


def test_ctc_renumbers_an_id_beyond_16_bits(tmp_path):
    [path] = export(family_run(base=69_999), tmp_path / "out", "ctc")
    expected = {tuple((cell + 69_999, frame) for cell, frame in link) for link in FAMILY_LINKS}
    assert ctc_links(path) == expected


def test_ctc_refuses_more_labels_than_16_bits_hold(tmp_path):
    table = pd.DataFrame({"frame": 0, "cell": np.arange(1, 70_001), "x": 1, "y": 1})
    with pytest.raises(ValueError, match="70,000 labels"):
        export(table, tmp_path / "out", "ctc")
    assert not any(tmp_path.iterdir())


def test_an_empty_run_exports_to_every_format(tmp_path):
    for name in ("a.csv", "a.parquet", "a.geff", "a.xml"):
        export([], tmp_path / name)
    export([], tmp_path / "ctc", "ctc")
    assert pd.read_csv(tmp_path / "a.csv").empty and pd.read_parquet(tmp_path / "a.parquet").empty
    assert geff_links(tmp_path / "a.geff") == set()
    # pycellin cannot hold a model without cells.
    assert ElementTree.parse(tmp_path / "a.xml").find("Model/AllSpots").get("nspots") == "0"
    assert (tmp_path / "ctc/res_track.txt").read_text() == ""


def test_napari_takes_the_tracks_with_their_lineage():
    from napari.layers import Tracks

    data, options = napari_tracks(family_run())
    layer = Tracks(data, **options)
    assert layer.graph == {4: [1], 5: [1]}
    assert [1, 2, 30, 14] in layer.data.tolist()
    assert layer.features.family[layer.data[:, 0] == 5].tolist() == [1, 1, 1]
    with pytest.raises(ValueError, match="no cells"):
        napari_tracks([])
    with pytest.raises(ValueError, match="choose a stream: A, B"):
        napari_tracks(family_run("A") + family_run("B"))


def test_daughters_of_a_mother_who_was_filtered_out_are_roots():
    tracks = read_tracks(family_run())
    assert napari_tracks(tracks[tracks.cell != 1])[1]["graph"] == {}


def test_each_stream_gets_a_file_and_none_does_if_one_is_faulty(tmp_path):
    good = read_tracks(family_run("A") + family_run("B"))
    paths = export(good, tmp_path / "out.xml")
    assert [path.name for path in paths] == ["out-A.xml", "out-B.xml"]
    before = [path.read_bytes() for path in paths]
    with pytest.raises(ValueError, match="cell 5 has two rows on frame 5"):
        export(pd.concat([good, good.tail(1)]).assign(x=0), tmp_path / "out.xml")
    assert [path.read_bytes() for path in paths] == before


def test_a_cell_cannot_be_its_own_ancestor(tmp_path):
    table = pd.DataFrame({"frame": [0, 1], "cell": [1, 2], "parent": [2, 1], "x": 0, "y": 0})
    with pytest.raises(ValueError, match="cell 1 begins on frame 0, before its mother 2 ends"):
        export(table, tmp_path / "out.xml")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--out", "a.xlsx"], "end the name with .csv"),
        (["--out", "a", "--format", "hdf"], "unknown format"),
        (["--out", "tracks.csv"], "is what is being read"),
        (["--out", ".", "--format", "ctc"], "holds other files"),
        (["--out", "a.csv", "--run", "2"], "only from a data folder"),
    ],
)
def test_a_mistake_gets_one_message_and_writes_nothing(tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    write_table(family_run(), tmp_path / "tracks.csv")
    assert message in cytoloop("export", "tracks.csv", *arguments, fails=True)
    assert [path.name for path in tmp_path.iterdir()] == ["tracks.csv"]


def test_a_missing_library_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "geff", None)
    with pytest.raises(ValueError, match=r'pip install .*"geff>=[\d.]+" "zarr'):
        export(family_run(), tmp_path / "a.geff")


def test_a_running_daemons_latest_run_is_exported(daemon, client, tmp_path):
    images = simulate(Recipe(cells=3, world=(96, 96)), frames=4).images
    client.find_all(20)
    replies = [client.track(image) for image in images]
    earlier = replies[0].run
    for name in ("a.csv", "a.parquet"):
        cytoloop("export", daemon.data, "--out", tmp_path / name)
        assert_frame_equal(read_tracks(tmp_path / name), read_tracks(replies))
    client.new_run()
    assert read_tracks(daemon.data).empty
    assert len(read_tracks(daemon.data, run=earlier)) == sum(len(r.cells) for r in replies) > 0


def test_ctc_gives_each_hidden_cell_a_pixel(tmp_path):
    table = pd.DataFrame({"frame": 0, "cell": range(1, 41), "x": 20, "y": 20})
    [path] = export(table.assign(frame_width=2048, frame_height=200), tmp_path / "out", "ctc")
    assert np.unique(tifffile.imread(path / "mask000.tif")).tolist() == list(range(41))
