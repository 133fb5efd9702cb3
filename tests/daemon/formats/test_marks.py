"""Marks from spreadsheets, Fiji and napari."""

import numpy as np
import pytest
import roifile
import tifffile

from cytoloop.formats.marks import place_marks, read_marks, with_marks
from cytoloop.formats.movies import Reading, open_movie
from cytoloop_client import Mark

HEADER = "label,frame,x,y,width,height\n"
CLEAN = HEADER + "Zoë,0,20.5,30,10,12\nb,3,40,15.25,8,8\n"
MARKS = {
    ("default", 0): (Mark(x=20.5, y=30, width=10, height=12, label="Zoë"),),
    ("default", 3): (Mark(x=40, y=15.25, width=8, height=8, label="b"),),
}


def hyperstack(path, axes="TYX", shape=(5,), pixel_size=None):
    scale = {"resolution": (1 / pixel_size,) * 2} if pixel_size else {}
    metadata = {"axes": axes} | ({"unit": "um"} if pixel_size else {})
    tifffile.imwrite(
        path, np.zeros((*shape, 64, 80), np.uint8), imagej=True, metadata=metadata, **scale
    )
    return open_movie(path)


@pytest.fixture
def movie(tmp_path):
    return hyperstack(tmp_path / "movie.tif")


def placed(text, movie):
    (path := movie.path.with_name("marks.csv")).write_bytes(text.encode())
    return place_marks(read_marks(path, movie), movie)


def test_a_cell_called_max_is_not_taken_for_a_summary(movie):
    marks = placed("label,x,y\nMax,20,30\nMoritz,40,15\n", movie)
    assert [mark.label for mark in marks["default", 0]] == ["Max", "Moritz"]


SPELLINGS = {
    "clean": CLEAN,
    "excel": "\ufeff" + CLEAN.replace("\n", "\r\n") + ",,,,,\r\n",
    "german excel": "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
    "total": CLEAN + "Total,3,60.5,45.25,18,20",
    "tabs": CLEAN.replace(",", "\t"),
    "typed": CLEAN.replace(",", ", ").replace("\nb", "\n\n# the second\nb"),
    "title": "Marks, 3 May\n\n" + CLEAN,
    "headings": CLEAN.replace(HEADER, "Label,FRAME,X (px),Y (px), Width ,Height\n"),
    "pandas": "," + HEADER + "0,Zoë,0.0,20.5,30,10,12\n1,b,3.0,40,15.25,8,8\n",
    "extras": 'y,x,note,frame,height,width,name\n30,20.5,"a, b",0,12,10,Zoë\n15.25,40,,3,,8,b',
}


@pytest.mark.parametrize("text", SPELLINGS.values(), ids=SPELLINGS)
def test_a_table_reads_the_same_however_it_was_saved(movie, text):
    assert placed(text, movie) == MARKS


@pytest.mark.parametrize(
    "text, message",
    [
        ("", "header row with x, y; it is empty"),
        ("a,0,20,30,10,12", "header row with x, y; it starts 'a,0,20"),
        (HEADER, "holds no marks"),
        ("x,y,x\n1,2,3", "two columns headed 'x'"),
        ("t,x,y\n3,20,30", "column 't' but none headed frame"),
        (HEADER + "a,0,20,nan,10,12", "line 2: y must be a number, not 'nan'"),
        (HEADER + "a,,20,30,10,12", "line 2: frame must be a number"),
        (HEADER + "a,1.5,20,30,10,12", "frame must be a whole number"),
        (HEADER + "a,0,20,5,30,10,12", "line 2 has more values"),
        (HEADER + 'a,0,"1,234",30,10,12', "thousands or a fraction"),
        ("x;y\n1.234;5,5", "thousands or a fraction"),
        (HEADER + "a,5,20,30,10,12", "no frame 5; its 5 frames run from 0 to 4"),
        (HEADER + "a,0,-5,900,10,12", r"\(-5, 900\) is outside the 80x64 frame"),
        (HEADER + "a,0,20,30,-1,12", "cannot be -1 pixels across"),
        (HEADER + "b,4,5,5,8,8\nb,4,50,5,8,8", "line 3: the label 'b' is already used .*line 2"),
        ("stream,x,y\nA1,20,30", "no position 'A1'"),
        (" ,Area,Mean,X,Y\n1,0.017,9,0.3,0.4", "not in pixels.*Set Scale"),
    ],
)
def test_mistakes_are_named_with_their_line(movie, text, message):
    with pytest.raises(ValueError, match=message):
        placed(text, movie)


@pytest.mark.parametrize(
    "number", ["1,234.5", "1,234.500", "1.234,5", "1\xa0234,5", "1234,5", "1234.5 px"]
)
def test_numbers_that_can_mean_only_one_thing(tmp_path, number):
    (tmp_path / "marks.csv").write_text(f'x,y\n"{number}",7', encoding="utf-8")
    assert read_marks(tmp_path / "marks.csv")[0].mark.x == 1234.5


def test_marks_on_a_movie_with_positions_name_theirs(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((2, 5, 64, 80), np.uint8))
    movie = open_movie(tmp_path / "a.tif", Reading(axes="PTYX"))
    with pytest.raises(ValueError, match="column headed stream, or choose one with --position"):
        placed(CLEAN, movie)
    marks = placed("stream,label,frame,x,y\nPos0,a,0,5,5\nPos1,a,2,6,6", movie)
    assert [(h.stream, h.frame) for _, h in with_marks(movie, marks) if h.marks] == list(marks)


@pytest.mark.parametrize("pixel_size", [None, 0.5, 0.645])
def test_fiji_measures_from_corners_and_frame_one_in_the_images_units(tmp_path, pixel_size):
    movie = hyperstack(tmp_path / "a.tif", pixel_size=pixel_size)
    box = ",".join(f"{pixels * (pixel_size or 1):.3f}" for pixels in (16, 25, 10, 12))
    text = (
        f" ,Label,Mean,BX,BY,Width,Height,Slice\n1,a.tif:big:t:3/5,7,{box},3\n2,Mean,7,1,1,1,1,1\n"
    )
    (mark,) = placed(text, movie)["default", 2]
    assert mark.label == "big"
    assert (mark.x, mark.y, mark.width, mark.height) == pytest.approx(
        (20.5, 30.5, 10, 12), abs=0.01
    )


def test_fiji_points_in_a_hyperstack(tmp_path):
    movie = hyperstack(tmp_path / "a.tif", "TZYX", (5, 4))
    text = " ,Area,Mean,X,Y,Slice,Frame\n1,0,7,20.5,30.5,4,2\n"
    assert placed(text, movie) == {("default", 1): (Mark(x=20, y=30, label="1"),)}


def test_napari_points_and_shapes(movie, tmp_path):
    from napari_builtins.io._write import napari_write_points, napari_write_shapes

    path = str(tmp_path / "layer.csv")
    napari_write_points(path, np.array([[3, 15.25, 40]]), {"properties": {"label": ["b"]}})
    assert place_marks(read_marks(path), movie) == {
        ("default", 3): (Mark(x=40, y=15.25, label="b"),)
    }
    box = np.array([[2, 24, 15], [2, 24, 25], [2, 36, 25], [2, 36, 15]], float)
    napari_write_shapes(path, [box, box + 1], {})
    assert place_marks(read_marks(path), movie)["default", 3] == (
        Mark(x=21, y=31, width=10, height=12, label="2"),
    )


def test_imagej_rois(tmp_path):
    movie = hyperstack(tmp_path / "a.tif", "TCYX", (5, 2))
    oval = roifile.ImagejRoi(
        roitype=roifile.ROI_TYPE.OVAL,
        name="big",
        left=16,
        top=25,
        right=26,
        bottom=37,
        t_position=3,
    )
    points = roifile.ImagejRoi.frompoints([[5, 6], [50, 40]], name="dots")
    points.roitype = roifile.ROI_TYPE.POINT
    points.counters, points.counter_positions = np.zeros(2, np.uint8), np.array([2, 7], np.uint32)
    roifile.roiwrite(tmp_path / "RoiSet.zip", [oval, points])
    oval.tofile(tmp_path / "one.roi")
    marks = place_marks(read_marks(tmp_path / "RoiSet.zip", movie), movie)
    assert marks == {
        ("default", 2): (Mark(x=20.5, y=30.5, width=10, height=12, label="big"),),
        ("default", 0): (Mark(x=5, y=6, label="dots-1"),),
        ("default", 3): (Mark(x=50, y=40, label="dots-2"),),
    }
    assert read_marks(tmp_path / "one.roi")[0].mark == marks["default", 2][0]
    (tmp_path / "bad.roi").write_bytes(b"Iout")
    with pytest.raises(ValueError, match="not an ImageJ ROI"):
        read_marks(tmp_path / "bad.roi")
