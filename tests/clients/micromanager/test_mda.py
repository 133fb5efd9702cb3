"""`RecentringEngine` under pymmcore-plus, with a real daemon."""

import queue

import numpy as np
import pytest
from pymmcore_plus.core import SequencedEvent
from useq import CustomAction, MDAEvent

from cytoloop_client import Mark
from cytoloop_client.micromanager import MitosisRule
from cytoloop_client.micromanager.mda import RecentringEngine
from cytoloop_client.stage import Limits
from support.cores import demo_core, is_noise, two_camera_core
from support.hooks import CENTRE, Lapse, example, hand_over_calibration, time_points
from support.waiting import wait_until

STACK = {"z_plan": {"range": 4, "step": 1}}


def frames(client):
    return [positions.frame for positions in client.replay()]


def test_the_saved_positions_are_the_shifted_ones(client):
    saved = Lapse(client).attach().run()
    assert (saved[0], saved[-1]) == pytest.approx((0, 15), abs=1.5)
    [report] = client.status().followers
    assert (report.stream, report.label, report.reason) == ("default", "followed", "it was ended")


def test_a_dry_run_keeps_to_the_plan(client):
    lapse = Lapse(client).attach(dry_run=True, keep_focus=True)
    lapse.virtual.sample_z = 1
    assert set(lapse.run(time_points(3, **STACK))) == {0}
    assert client.latest().slices == (-2, -1, 0, 1, 2)


def test_a_position_that_stops_is_still_imaged(client):
    lapse = Lapse(client).attach(limits=Limits(travel=5))
    assert lapse.run() == [0, 0, 0, 0]
    assert "travel range" in lapse.engine.stopped["default"]
    assert [report.reason for report in client.status().followers] == [
        *lapse.engine.stopped.values()
    ]


def test_a_renamed_cell_is_still_followed(client, daemon):
    lapse = Lapse(client)

    def rename_and_move(visit):
        if visit.positions.frame == 3:
            with daemon.client() as other:
                other.rename("followed", "b")
        if visit.positions.frame >= 3:
            lapse.virtual.specimen.cells[1].x += 4

    assert lapse.attach(on_visit=rename_and_move).run(time_points(9))[-1] > 20
    assert not lapse.engine.stopped


def test_the_acquisition_outlives_the_daemon(start_daemon, caplog):
    daemon = start_daemon()
    with daemon.client() as client:
        lapse = Lapse(client).attach()

        @lapse.core.mda.events.eventStarted.connect
        def crash(event):
            if event.index["t"] == 0:
                client.timeout = 0.1
                daemon.kill()

        assert lapse.run(time_points(6)) == [0] * 6
    assert caplog.text.count("was not tracked") == 6


@pytest.mark.parametrize("fields", [{}, {"channel": "DAPI"}, {"z_pos": 0.0}], ids=str)
def test_each_queued_event_without_an_index_is_a_frame(client, fields):
    events = queue.Queue()
    for event in [MDAEvent(**fields)] * 25 + [None]:
        events.put(event)
    saved = Lapse(client).attach().run(iter(events.get, None))
    assert frames(client) == list(range(25))
    assert saved[-1] == pytest.approx(15, abs=1.5)


@pytest.mark.parametrize("order", ["tpcz", "tpzc", "tcpz", "ptcz"])
def test_a_generator_is_tracked_as_its_sequence_is(client, order):
    channels = [{"config": "DAPI", "do_stack": False}, "GFP"]
    positions = [{"x": 0, "y": 0, "name": "default"}, {"x": 9, "y": 9}]
    plans = {"stage_positions": positions, "channels": channels, "z_plan": {"range": 2, "step": 1}}
    sequence, results = time_points(2, axis_order=order, **plans), []
    for events in (sequence, (event.replace(sequence=None) for event in sequence)):
        client.new_run()
        Lapse(client).attach().run(events)
        results.append({(p.stream, p.frame): p.slices for p in client.replay()})
        assert "GFP" in client.latest().cells[0].intensity
    expected = {(name, t): (-1, 0, 1) for name in ("default", "1") for t in (0, 1)}
    assert results == [expected, expected]


def test_an_event_that_takes_no_image_moves_only_the_axes_that_it_names(client):
    lapse, places = Lapse(client).attach(), []
    lapse.core.mda.events.eventStarted.connect(lambda _: places.append(lapse.core.getXPosition()))
    act = CustomAction(name="dispense")
    away, up = MDAEvent(x_pos=500, y_pos=0, action=act), MDAEvent(z_pos=0, action=act)
    image = MDAEvent(x_pos=0, y_pos=0)
    lapse.run(iter([away, up, *[image] * 4, away, up, image]))
    assert places[-3:] == pytest.approx([15, 515, 515], abs=1.5)
    assert frames(client) == list(range(5))


def test_a_queued_visit_is_tracked_without_waiting_for_the_next(client):
    events = queue.Queue()
    for channel in ("DAPI", "GFP"):
        events.put(MDAEvent(channel=channel, index={"t": 0}))
    Lapse(client).attach(on_visit=lambda visit: events.put(None)).run(iter(events.get, None))
    assert "GFP" in client.latest().cells[0].intensity


@pytest.mark.parametrize("plans", [{}, {"stage_positions": [{"x": 0, "y": 0, "name": "default"}]}])
def test_a_second_sequence_stays_on_the_cell(client, plans):
    lapse = Lapse(client).attach()
    lapse.run(time_points(4, **plans))
    assert lapse.run(time_points(2, **plans)) == pytest.approx([15, 15], abs=1.5)
    assert frames(client) == list(range(6))


def test_a_position_that_is_planned_anew_starts_afresh(client):
    lapse = Lapse(client).attach(keep_focus=True)
    lapse.virtual.sample_z = 1
    for x, z in ((0, 0), (15, 1)):
        position = {"x": x, "y": 0, "z": z, "name": "default"}
        saved = lapse.run(time_points(3, stage_positions=[position], **STACK))
    assert (saved[0], lapse.saved[2].z_pos) == (15, 1)
    assert frames(client) == list(range(6))


def test_a_visit_is_one_hardware_sequence_and_is_shifted(client):
    core, started = demo_core(side=160, exposure=1), []
    core.setProperty("Z", "UseSequences", "Yes")
    core.setProperty("Camera", "Mode", "Fluorescent Beads")
    hand_over_calibration(client, core)
    y, x = np.unravel_index(core.snap()[20:60, 20:140].argmax(), (40, 120))
    mark = Mark(x=20.0 + x, y=20.0 + y, width=10, height=10)
    core.mda.set_engine(RecentringEngine(core, client=client, marks={"default": mark}))
    core.mda.events.eventStarted.connect(started.append)
    core.mda.run(time_points(5, z_plan={"range": 0.2, "step": 0.1}))
    assert [isinstance(event, SequencedEvent) and len(event.events) for event in started] == [3] * 5
    [cell] = client.latest().cells
    assert (cell.x, cell.y) == pytest.approx((CENTRE, CENTRE), abs=4)


@pytest.mark.parametrize("camera", ["Camera", "Second"])
def test_one_camera_of_a_multi_camera_is_tracked(client, camera):
    core = two_camera_core()
    hand_over_calibration(client, core, camera=camera)
    core.mda.set_engine(RecentringEngine(core, client=client, camera=camera))
    core.mda.run(time_points(2))
    assert frames(client) == [0, 1]
    assert is_noise(client.preview().pixels) == (camera == "Second")


@pytest.mark.parametrize("modality", ["fluorescence", "phase"])
@pytest.mark.parametrize("keep_focus", [False, True])
def test_the_stack_follows_a_drifting_focus_when_asked(client, modality, keep_focus):
    lapse = Lapse(client, modality)
    lapse.virtual.drift = 0.4
    lapse.attach(keep_focus=keep_focus, on_visit=lambda visit: lapse.virtual.advance(1))
    lapse.run(time_points(8, **STACK))
    assert client.latest().slices[2] == pytest.approx(2.4 * keep_focus, abs=0.4)


def test_a_focus_lock_that_comes_on_stops_the_focus_moves(client, caplog):
    lapse = Lapse(client).attach(keep_focus=True)
    lapse.virtual.sample_z = 1
    lapse.core.isContinuousFocusEnabled = lambda: bool(lapse.saved)
    lapse.run(time_points(3, **STACK))
    assert client.latest().slices[2] == 0
    assert caplog.text.count("focus lock is on") == 1


def test_keeping_focus_is_refused_with_an_autofocus_plan(client):
    lapse = Lapse(client).attach(keep_focus=True)
    with pytest.raises(ValueError, match="focus lock is on"):
        lapse.run(time_points(2, autofocus_plan={"axes": ("t",)}, **STACK))
    assert not lapse.saved


def test_added_events_run_where_the_visit_was_and_are_not_tracked(client):
    lapse = Lapse(client).attach(on_visit=lambda visit: visit.add(MDAEvent(exposure=2)))
    saved = lapse.run(lapse.engine.with_additions(time_points(3)))
    assert saved[::2] == saved[1::2]
    assert saved[-1] > 10
    assert [event.exposure for event in lapse.saved] == [None, 2] * 3
    assert frames(client) == [0, 1, 2]


def test_repeats_fill_a_gap_until_the_acquisition_is_cancelled(client):
    lapse = Lapse(client)

    def on_visit(visit):
        if visit.positions.frame < 3:
            visit.repeat(0, *visit.in_channels(["GFP"]))

    plan = time_points(2, interval=3600, channels=["DAPI"])
    thread = lapse.core.run_mda(lapse.attach(on_visit=on_visit).engine.with_additions(plan))
    try:
        wait_until(lambda: len(lapse.saved) == 7)
    finally:
        lapse.core.mda.cancel()
        thread.join()
    taken = [(event.index["t"], event.channel.config) for event in lapse.saved]
    assert taken == [(0, "DAPI")] + [(t, name) for t in (1, 2, 3) for name in ("DAPI", "GFP")]
    assert lapse.saved[-1].x_pos == pytest.approx(15, abs=1.5)
    assert frames(client) == [0, 1, 2, 3]


def test_a_callback_that_fails_does_not_end_the_acquisition(client, caplog):
    lapse = Lapse(client).attach(on_visit=lambda visit: visit.repeat(1))
    assert lapse.run()[-1] == pytest.approx(15, abs=1.5)
    assert "engine.with_additions(sequence)" in caplog.text


def test_the_mitosis_rule_is_refused_where_it_could_add_nothing(client):
    lapse = Lapse(client).attach(on_visit=MitosisRule(budget=10, interval=1))
    with pytest.raises(ValueError, match="with_additions"):
        lapse.run()


def test_the_time_lapse_example_runs(client):
    example("time_lapse.py")["main"](client)
    for name in ("left", "right"):
        [cell] = client.latest(name).cells
        assert (cell.x, cell.y) == pytest.approx((127.5, 127.5), abs=20)


def test_the_stimulation_example_lights_its_cell(client):
    shares = example("stimulation.py")["main"](client)
    assert len(shares) == 10
    assert min(shares) > 0.8


def test_the_mitosis_example_adds_images_where_a_cell_divides(client, capsys):
    example("fast_mitosis.py")["main"](client, interval=0.1)
    assert "left: " in (report := capsys.readouterr().out)
    assert ", 0 with GFP" not in report.splitlines()[0]
