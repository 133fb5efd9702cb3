"""`AcquisitionHook` on pycromanager's Python back end, with a real daemon."""

import threading

import numpy as np
import pytest
from pycromanager import Acquisition, multi_d_acquisition_events

from cytoloop_client import Mark
from cytoloop_client.micromanager import AcquisitionHook, Microscope, MitosisRule
from cytoloop_client.stage import Limits
from cytoloop_models.simulator import Recipe, Specimen
from support.cores import demo_core, two_camera_core
from support.hooks import CENTRE, SIDE, Lapse, example, hand_over_calibration


def mark_a_bead(core, place):
    """The brightest that lies well off the centre, and off the edge."""
    microscope = Microscope(core)
    microscope.move_to(*place)
    pixels = microscope.snap().pixels
    reach = np.abs(np.indices(pixels.shape) - CENTRE).max(0)
    y, x = np.unravel_index((pixels * (reach > 15) * (reach < 60)).argmax(), pixels.shape)
    return Mark(x=float(x), y=float(y), width=10, height=10)


def off_centre(client, stream):
    [cell] = client.latest(stream).cells
    return max(abs(cell.x - CENTRE), abs(cell.y - CENTRE))


def test_the_example_centres_each_position(beads, client, tmp_path):
    positions = {"A": (0, 0), "B": (200, 100)}
    marks = {name: mark_a_bead(beads, place) for name, place in positions.items()}
    acquire = example("time_lapse_pycromanager.py")["acquire"]
    acquire(beads, str(tmp_path), positions, 5, 0.05, client=client, marks=marks)
    assert [client.latest(name).frame for name in positions] == [4, 4]
    assert max(off_centre(client, name) for name in positions) < 4


@pytest.mark.parametrize("burst", [False, True])
def test_time_points_with_no_interval(beads, client, burst):
    events = multi_d_acquisition_events(num_time_points=5)
    marks = {"default": mark_a_bead(beads, (0, 0))}
    with (
        AcquisitionHook(beads, events, client=client, marks=marks) as hook,
        Acquisition(show_display=False, **hook.callbacks) as acquisition,
    ):
        acquisition.acquire(events if burst else hook.events)
    assert [positions.frame for positions in client.replay()] == [0, 1, 2, 3, 4]
    assert (off_centre(client, "default") < 4) is not burst


def test_added_images_are_saved_under_axes_of_their_own(beads, client):
    events = multi_d_acquisition_events(2, 600, channel_group="Channel", channels=["DAPI"])
    events[1]["min_start_time"] = 1e9

    def on_visit(visit):
        if visit.positions.frame == 0:
            visit.add(*visit.in_channels(["Cy5"]))
            visit.repeat(0, *visit.in_channels(["FITC"]))
        else:
            threading.Thread(target=acquisition.abort).start()

    with (
        AcquisitionHook(beads, events, client=client, on_visit=on_visit) as hook,
        Acquisition(show_display=False, **hook.callbacks) as acquisition,
    ):
        hook.run(acquisition)  # which the abort must end, long before the next time point
    saved = acquisition.get_dataset().get_image_coordinates_list()
    assert sorted((axes["time"], axes["channel"]) for axes in saved) == [
        (0, "Cy5"),
        (0, "DAPI"),
        (1, "DAPI"),
        (1, "FITC"),
    ]
    assert [positions.frame for positions in client.replay()] == [0, 1]


def test_a_stack_is_shifted_to_the_focus(client):
    lapse = Lapse(client)
    lapse.virtual.sample_z = 11.2
    events = multi_d_acquisition_events(3, z_start=8, z_end=12, z_step=1)
    options = {"client": client, "marks": lapse.marks, "keep_focus": True}
    with AcquisitionHook(lapse.core, events, **options) as hook:
        for event in map(hook.steer, hook.events):
            lapse.core.setXYPosition(event["x"], event["y"])
            lapse.core.setZPosition(event["z"])
            hook.process(lapse.core.snap(), {"Axes": event["axes"]})
    assert client.latest().slices == pytest.approx(11.2 + np.arange(-2, 3), abs=0.3)


@pytest.mark.parametrize("tag", ["CameraChannelIndex", "Multi Camera-CameraChannelIndex"])
def test_only_the_chosen_cameras_images_are_tracked(client, tag):
    core = two_camera_core()
    hand_over_calibration(client, core, camera="Second")
    events = [{"axes": {"time": 0}}]
    with AcquisitionHook(core, events, client=client, camera="Second") as hook:
        hook.steer(events[0])
        for index, side in enumerate((32, 48)):
            hook.process(np.ones((side, side), np.uint16), {"Axes": {"time": 0}, tag: str(index)})
    assert client.latest().shape == (48, 48)


def test_a_late_result_is_dropped(client, caplog):
    core = demo_core()
    hand_over_calibration(client, core)
    events = [{"axes": {"time": time}, "x": 0, "y": 0} for time in range(3)]
    marks = {"default": Mark(x=100, y=100, width=20, height=20)}
    pixels = Specimen(Recipe(world=(SIDE, SIDE))).render()
    limits = Limits(timeout=0.05)
    with AcquisitionHook(core, events, client=client, marks=marks, limits=limits) as hook:
        hook.steer(events[0])
        hook.steer(events[1])
        hook.process(pixels, {"Axes": {"time": 0}})
        assert hook.steer(events[2]) == {"axes": {"time": 2}, "x": 0, "y": 0}
    assert client.latest().cells[0].state == "tracking"
    assert "frame 0 is not back in time" in caplog.text


def test_mistakes_show_before_the_acquisition_starts(client):
    core = demo_core()
    event = {"axes": {"position": "A"}}
    in_dapi = {"axes": {"channel": "DAPI"}, "config_group": ["Channel", "DAPI"]}

    def refuses(words, events=(event,), **options):
        with pytest.raises(ValueError, match=words):
            AcquisitionHook(core, events, client=client, **options)

    refuses("not calibrated")
    hand_over_calibration(client, core)
    refuses("two positions are called 'A'", [event, event])
    refuses("no position is called 'a'", marks={"a": Mark(x=1, y=1)})
    refuses("must name a channel", on_visit=MitosisRule(budget=9, channels=["FITC"]))
    refuses("no preset 'GFP'", [in_dapi], on_visit=MitosisRule(budget=9, channels=["GFP"]))
    refuses("must set its own", [in_dapi], on_visit=MitosisRule(budget=9, channels={"FITC": 50}))
    rule = MitosisRule(budget=9, interval=1)
    with (
        AcquisitionHook(core, [event], client=client, on_visit=rule) as hook,
        pytest.raises(ValueError, match=r"hook\.run"),
    ):
        list(hook.events)
    core.enableContinuousFocus(True)
    refuses("focus lock is on", keep_focus=True)
    core.setProperty("Camera", "Binning", 2)
    refuses("binning has changed")


def test_the_mitosis_example_adds_images_where_a_cell_divides(beads, client, capsys):
    example("fast_mitosis_pycromanager.py")["main"](beads, client, interval=0.1)
    assert "left: " in (report := capsys.readouterr().out)
    assert ", 0 with FITC" not in report.splitlines()[0]
