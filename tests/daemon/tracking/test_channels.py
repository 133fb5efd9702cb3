"""Axes, channels and streams."""

import numpy as np
import pytest

from cytoloop.tracking import Engine
from support.blobs import draw, ids_at, mark

CENTRES = [60 + 60j, 180 + 120j]


@pytest.mark.parametrize("channel", ["dic", "DIC", "1", 1])
@pytest.mark.parametrize("axes", ["CZYX", "ZYXC"])
def test_one_channel_is_tracked_and_all_are_measured(axes, channel):
    empty = draw([])
    reporter = draw(CENTRES[:1], diameter=40, brightness=500)
    stack = np.array([[reporter, empty], [empty, draw(CENTRES)]])
    pixels = stack.transpose(["CZYX".index(axis) for axis in axes])
    engine = Engine(diameter=20, channel=channel)
    positions = engine.track(pixels, axes=axes, channels=["GFP", "DIC"])
    cells = {cell.cell: cell for cell in positions.cells}
    bright, dim = (cells[cell].intensity for cell in ids_at(positions, CENTRES))
    assert (bright["GFP"], dim["GFP"]) == (pytest.approx(700, abs=20), pytest.approx(200, abs=9))
    assert bright["DIC"] == pytest.approx(dim["DIC"], rel=0.1)


def test_a_reporter_that_changes_colour_stays_one_cell():
    """The second channel has a tenth of the first's gain, and is skipped on the first frame."""
    engine, ids = Engine(diameter=20, channel="red, Green"), set()
    for frame, green in enumerate([0, 0, 0.25, 0.5, 0.75, 1, 1]):
        channels = [draw(CENTRES, frame, brightness=900 * (1 - green))]
        channels.append(draw(CENTRES, 9 + frame, brightness=900 * green) / 10 * bool(frame))
        positions = engine.track(np.array(channels), channels=["red", "green"])
        assert len(positions.cells) == 2
        ids |= {cell.cell for cell in positions.cells if cell.state != "lost"}
        assert ("green" in positions.cells[0].intensity) == bool(frame)
    assert ids == set(ids_at(positions, CENTRES))


def test_one_colour_of_an_rgb_frame_can_be_tracked():
    pixels = np.dstack([draw([]), draw(CENTRES[:1]), draw(CENTRES)])
    [cell] = Engine(diameter=20, channel="green").track(pixels).cells
    assert cell.intensity["green"] > 2 * cell.intensity["red"]
    with pytest.raises(ValueError, match=r"no channel 'pink'.* red, green, blue"):
        Engine(channel="green,pink").track(pixels)


@pytest.mark.parametrize(
    ("shape", "fields", "message"),
    [
        ((3, 64, 80), {}, "set `axes`"),
        ((64, 80, 2), {}, "set `axes`"),
        ((64,), {}, "set `axes`"),
        ((2, 64, 80), {"axes": "YX"}, "does not fit"),
        ((2, 64, 80), {"axes": "TYX"}, "one time point"),
        ((2, 64, 80), {"axes": "YXC"}, "under 8 pixels"),
        ((2, 64, 80), {"axes": "CYX", "channels": ["a"]}, "name each"),
        ((64, 80), {"strem": "a"}, "unknown FrameHeader field: strem"),
        ((64, 80), {"time": float("nan")}, "finite"),
    ],
)
def test_an_unclear_frame_is_refused(shape, fields, message):
    with pytest.raises(ValueError, match=message):
        Engine().track(np.zeros(shape), **fields)


def test_streams_have_their_own_cells_and_share_no_id():
    engine = Engine(max_streams=2)
    for stream, at in zip("ab", CENTRES, strict=True):
        engine.track(draw([at]), stream=stream, marks=[mark(at)])
    assert ids_at(engine.track(draw(CENTRES), stream="b"), CENTRES[1:]) == [2]
    assert ids_at(engine.track(draw(CENTRES), stream="a"), CENTRES[:1]) == [1]
    with pytest.raises(ValueError, match="at most 2 streams"):
        engine.track(draw([]), stream="c")


@pytest.mark.parametrize("seed", range(6))
def test_any_sequence_of_frames_and_marks_gives_sound_cells(seed):
    rng = np.random.default_rng(seed)
    engine, ended = Engine(), set()
    for _ in range(60):
        if rng.random() < 0.2 or not engine.streams:
            shape = tuple(rng.integers(8, 150, 2))
            centres = rng.random((rng.integers(12), 2)) @ (shape[1] - 1, 1j * (shape[0] - 1))
        if rng.random() < 0.1:
            engine.find_all([None, 9, 30, "auto"][rng.integers(4)])
        marks = [mark(at, str(rng.integers(4)), float(rng.integers(1, 300))) for at in centres[:1]]
        frame = draw(centres + rng.normal(0, 4), 0, shape, rng.uniform(5, 30)) * (
            rng.random() > 0.1
        )
        positions = engine.track(frame, marks=marks if rng.random() < 0.3 else [])
        ended |= {e.cell for e in positions.events if e.event in ("divided", "left", "ended")}
        ids = [cell.cell for cell in positions.cells]
        labels = [cell.label for cell in positions.cells if cell.label]
        assert (len(set(ids) - ended), len(set(labels))) == (len(ids), len(labels))
        for cell in positions.cells:
            assert np.isfinite([cell.x, cell.y]).all()
            assert min(cell.width, cell.height) > 0 <= cell.confidence <= 1
