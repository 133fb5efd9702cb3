"""What OME-TIFF, OME-Zarr and ImageJ allow, beyond what the usual writers produce."""

import json

import numpy as np
import pytest
import tifffile
import zarr

from cytoloop.formats.movies import open_movie
from support.movies import headers_of, noise, pixels_of

PAGES = noise(6, 32, 48)


def image(contents, order="XYZCT", **attributes):
    attributes = {"SizeX": 48, "SizeY": 32, "SizeZ": 1, "SizeC": 1, "SizeT": 6} | attributes
    text = " ".join(f'{name}="{value}"' for name, value in attributes.items())
    pixels = f'<Pixels Type="uint16" DimensionOrder="{order}" {text}>{contents}</Pixels>'
    return f"<Image>{pixels}</Image>"


def ome(*images, uuid="urn:uuid:0"):
    space = "http://www.openmicroscopy.org/Schemas/OME/2016-06"
    return f'<?xml version="1.0"?><OME xmlns="{space}" UUID="{uuid}">{"".join(images)}</OME>'


def write(path, xml, pages=PAGES):
    tifffile.imwrite(path, pages, description=xml, metadata=None, photometric="minisblack")
    return path


def times(*seconds):
    return "".join(f'<Plane TheT="{t}" DeltaT="{s}"/>' for t, s in enumerate(seconds))


@pytest.mark.parametrize(
    ("described", "pages"),
    [
        (image("<TiffData/>", SizeT=4), [0, 1, 2, 3]),
        (image('<TiffData IFD="3" PlaneCount="2"/>'), [3, 4]),
        (
            image("".join(f'<TiffData IFD="{5 - t}" FirstT="{t}"/>' for t in range(6))),
            range(5, -1, -1),
        ),
        (image("<TiffData/>", "XYTZC", SizeC=2, SizeT=3), [[0, 3], [1, 4], [2, 5]]),
    ],
    ids=["spare pages", "some pages", "reversed", "time within channels"],
)
def test_tiff_data_place_the_pages(tmp_path, described, pages):
    movie = open_movie(write(tmp_path / "a.ome.tif", ome(described)))
    assert np.array_equal(pixels_of(movie), PAGES[np.array(pages)])


def test_an_acquisition_that_was_stopped_keeps_its_times(tmp_path):
    xml = ome(image('<TiffData PlaneCount="3"/>' + times(5, 65, 200), SizeT=100))
    movie = open_movie(write(tmp_path / "a.ome.tif", xml))
    assert [header.time for header in headers_of(movie)] == [5, 65, 200]


@pytest.mark.parametrize(("unit", "seconds"), [("ds", 0.3), ("ks", 3000), ("d", 259200)])
def test_every_unit_of_time(tmp_path, unit, seconds):
    xml = ome(image("<TiffData/>", TimeIncrement=3, TimeIncrementUnit=unit))
    assert headers_of(open_movie(write(tmp_path / "a.ome.tif", xml)))[1].time == seconds


def test_an_image_without_pixels_lends_no_metadata(tmp_path):
    xml = ome(image("<MetadataOnly/>", PhysicalSizeX=9), image("<TiffData/>", PhysicalSizeX=2))
    assert headers_of(open_movie(write(tmp_path / "a.ome.tif", xml)))[0].pixel_size == 2


def test_xml_that_does_not_fit_is_named(tmp_path):
    path = write(tmp_path / "a.ome.tif", ome(image("<TiffData/>", SizeX=96, SizeC=2, SizeT=3)))
    assert "OME-XML does not fit" in open_movie(path).describe()


def test_files_are_found_by_their_uuids(tmp_path):
    parts = [f'<TiffData FirstT="{3 * n}"><UUID>urn:uuid:{n}</UUID></TiffData>' for n in (0, 1)]
    for n, name in enumerate(("b.ome.tif", "a.ome.tif")):
        write(tmp_path / name, ome(image("".join(parts)), uuid=f"urn:uuid:{n}"), PAGES[3 * n :][:3])
    assert np.array_equal(pixels_of(open_movie(tmp_path / "a.ome.tif")), PAGES)


def test_a_companion_may_have_its_images_in_a_subfolder(tmp_path):
    (tmp_path / "images").mkdir()
    parts = ""
    for t, page in enumerate(PAGES):
        write(tmp_path / f"images/{t}.tif", None, page)
        uuid = f'<UUID FileName="images/{t}.tif">urn:uuid:{t + 1}</UUID>'
        parts += f'<TiffData FirstT="{t}" IFD="0">{uuid}</TiffData>'
    (companion := tmp_path / "a.companion.ome").write_text(ome(image(parts)))
    movie = open_movie(companion)
    assert np.array_equal(pixels_of(movie), PAGES)
    assert tmp_path / "images/5.tif" in movie.files


def test_a_spectrum_within_each_channel_gives_more_channels(tmp_path):
    stack = noise(3, 2, 2, 32, 48)
    path = tmp_path / "a.ome.tif"
    tifffile.imwrite(path, stack, photometric="minisblack", metadata={"axes": "TCEYX"})
    assert np.array_equal(pixels_of(open_movie(path)), stack.reshape(3, 4, 32, 48))


def test_a_small_field_is_kept_and_overviews_and_reduced_copies_are_listed(tmp_path):
    shapes = {"slide": (99, 200), "big": (6, 32, 48), "half": (6, 16, 24), "small": (6, 30, 20)}
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as writer:
        for name, shape in shapes.items():
            writer.write(noise(*shape), metadata={"axes": "TYX"[-len(shape) :], "Name": name})
    movie = open_movie(tmp_path / "a.ome.tif")
    assert movie.streams == ["big", "small"]
    assert "reduced copies (half); left out 1 image without time (slide)" in movie.describe()


@pytest.mark.parametrize(("unit", "slices"), [("micron", (0, 1, 2)), ("cm", ())])
def test_imagej_leaves_out_a_spacing_of_one(tmp_path, unit, slices):
    metadata = {"axes": "TZYX", "unit": unit}
    tifffile.imwrite(tmp_path / "a.tif", noise(2, 3, 32, 48), imagej=True, metadata=metadata)
    assert headers_of(open_movie(tmp_path / "a.tif"))[0].slices == slices


def test_imagej_s_signed_pixels(tmp_path):
    metadata = {"axes": "TYX", "cf": 0, "c0": -32768.0, "c1": 1.0, "vunit": "Gray Value"}
    tifffile.imwrite(tmp_path / "a.tif", PAGES + 32700, imagej=True, metadata=metadata)
    assert np.array_equal(pixels_of(open_movie(tmp_path / "a.tif")), PAGES.astype(int) - 68)


def test_imagej_s_indexed_colours(tmp_path):
    colours, indices = noise(3, 256), PAGES.astype(np.uint8)
    metadata = {"axes": "TYX", "8bitcolor": True}
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, indices, imagej=True, colormap=colours << 8, metadata=metadata)
    assert np.array_equal(pixels_of(open_movie(path)), colours.T[indices])


def zarr_image(group, transforms=(), names="tzyx", time_unit="second", shared=(), **options):
    group.create_array("0", data=noise(2, 3, 32, 48), **options)
    axes = [{"name": names[0], "type": "time", "unit": time_unit}]
    axes += [{"name": name, "type": "space", "unit": "micrometer"} for name in names[1:]]
    datasets = [{"path": "0", "coordinateTransformations": transforms}]
    pyramid = {"axes": axes, "datasets": datasets, "coordinateTransformations": shared}
    group.attrs["multiscales"] = [pyramid]


@pytest.fixture
def store(tmp_path):
    return zarr.open_group(tmp_path / "a.zarr", mode="w", zarr_format=2)


def scale(*factors):
    return {"type": "scale", "scale": factors}


def test_zarr_axes_go_by_type_and_transformations_apply_in_order(store, tmp_path):
    moved = {"type": "translation", "translation": [0, -10, 0, 0]}
    names = ["when", "depth", "row", "column"]
    zarr_image(store, [scale(1, 2, 1, 1), moved], names, shared=[scale(60, 2, 0.5, 0.5)])
    _, second = headers_of(open_movie(tmp_path / "a.zarr"))
    assert (second.axes, second.time, second.pixel_size) == ("ZYX", 60, 0.5)
    assert second.slices == (-20, -16, -12)


@pytest.mark.parametrize("transform", [scale(1, 1, 2, 2), {"type": "scale", "path": "scales"}])
def test_an_interval_that_the_store_does_not_give_is_unknown(store, tmp_path, transform):
    zarr_image(store, [transform], time_unit="millisecond")
    header = headers_of(open_movie(tmp_path / "a.zarr"))[1]
    assert (header.time, header.pixel_size) == (None, 2 if "scale" in transform else None)


def test_a_converted_store_has_its_times_in_xml(store, tmp_path):
    for name in "01":
        zarr_image(store.require_group(name), [scale(1, 1, 1, 1)], time_unit="millisecond")
    store.require_group("OME").attrs["series"] = ["1", "0"]
    xml = ome(*(image(times(start, start + 300), SizeT=2) for start in (7, 2)))
    (tmp_path / "a.zarr/OME/METADATA.ome.xml").write_text(xml)
    assert [h.time for h in headers_of(open_movie(tmp_path / "a.zarr"))] == [2, 7, 302, 307]


def test_labels_and_what_a_well_does_not_list_are_no_positions(store, tmp_path):
    for name in ("A/1/0", "A/1/1", "A/1/projection", "labels/nuclei"):
        zarr_image(store.require_group(name))
    store["A/1"].attrs["well"] = {"images": [{"path": name} for name in "012"]}
    store["labels"].attrs["labels"] = ["nuclei"]
    assert open_movie(tmp_path / "a.zarr").streams == ["A/1/0", "A/1/1"]


def test_chunks_that_would_all_be_missed_are_refused(store, tmp_path):
    zarr_image(store, chunk_key_encoding={"name": "v2", "separator": "/"})
    layout = json.loads((path := tmp_path / "a.zarr/0/.zarray").read_text())
    del layout["dimension_separator"]
    path.write_text(json.dumps(layout))
    with pytest.raises(ValueError, match="dimension_separator"):
        open_movie(tmp_path / "a.zarr")
