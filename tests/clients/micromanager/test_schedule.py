"""The schedule and the mitosis rule, on a clock of the test's own and hand-made positions."""

from collections import namedtuple
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycromanager import multi_d_acquisition_events

from cytoloop_client import Cell, Event, Positions
from cytoloop_client.micromanager import MitosisRule
from cytoloop_client.micromanager.pycro import PycroFormat
from cytoloop_client.micromanager.schedule import Schedule

FORM = PycroFormat(SimpleNamespace(check_preset=lambda group, name: None))

Image = namedtuple("Image", "time position time_point channel is_planned")


class Clock:
    time = 0.0

    def now(self):
        return self.time

    def sleep(self, seconds):
        self.time += seconds
        return True


class Dish:
    """`mitoses` has each cell's position, start, end and ending, by its id."""

    def __init__(self, mitoses, label=None):
        self.mitoses, self.label, self.told = mitoses, label, set()

    def look(self, position, frame, now):
        cells, events = [], []
        for number, (at, start, end, ending) in self.mitoses.items():
            if at != position or now < start:
                continue
            kind = "mitosis" if now < end else ending
            if kind != "divided":
                mitosis = 0.05 if kind is None else 0.9
                cells.append(Cell(number, 0, None, 9, 9, 9, 9, 1, "tracking", mitosis=mitosis))
            if kind and (number, kind) not in self.told:
                self.told.add((number, kind))
                events.append(Event(kind, number, self.label))
        return Positions(stream=position, frame=frame, cells=cells, events=events, shape=(9, 9))


def acquire(on_visit, dish=None, positions="AB", loops=5, interval=100, exposure=1.0):
    plan = multi_d_acquisition_events(
        loops,
        interval,
        channel_group="Channel",
        channels=["phase"],
        xy_positions=[(0, 0)] * len(positions),
        position_labels=list(positions),
    )
    for event in plan:
        event.setdefault("min_start_time", 0)
    schedule, clock, images = Schedule(FORM, on_visit), Clock(), []
    for events, size in schedule.run(plan, clock, lambda stream: None):
        for shot in map(FORM.read, events):
            is_planned = shot.start is not None
            images.append(Image(clock.time, shot.stream, shot.time_point, shot.channel, is_planned))
            clock.time += exposure
        if size:
            positions = (dish or Dish({})).look(shot.stream, shot.time_point, clock.time)
            schedule.tell(positions, shot.time_point)
    schedule.stop()
    return images


def times(images, position="A", channel="phase"):
    return [each.time for each in images if (each.position, each.channel) == (position, channel)]


def test_a_position_is_imaged_faster_from_mitosis_to_division():
    rule = MitosisRule(budget=99, interval=30)
    images = acquire(rule, Dish({1: ("A", 50, 250, "divided")}))
    assert times(images) == [0, 100, 130, 160, 190, 200, 230, 260, 300, 400]
    assert [each.time_point for each in images if each.position == "A"] == list(range(10))
    assert times(images, "B") == [1, 101, 201, 301, 401]
    assert rule.spent == 5


def test_further_channels_alone_keep_the_plans_times():
    rule = MitosisRule(budget=99, channels=["GFP"])
    images = acquire(rule, Dish({1: ("A", 50, 250, "divided")}))
    assert times(images) == [0, 100, 200, 300, 400]
    assert times(images, channel="GFP") == [101, 201]


def test_each_visit_in_mitosis_has_the_further_channel_once():
    rule = MitosisRule(budget=99, interval=60, channels=["GFP"])
    images = acquire(rule, Dish({1: ("A", 50, 250, "divided")}))
    assert [each.time_point for each in images if each.channel == "GFP"] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("ending", "end", "last_added"),
    [("died", 140, 160), (None, 110, 190), ("divided", 9999, 260)],
    ids=["death", "false alarm", "arrest"],
)
def test_a_mitosis_that_comes_to_nothing_is_given_up(ending, end, last_added):
    rule = MitosisRule(budget=99, interval=30, longest=150)
    images = acquire(rule, Dish({1: ("A", 50, end, ending)}))
    assert [each.time for each in images if not each.is_planned][-1] == last_added


@pytest.mark.parametrize("label", [None, "a"])
def test_the_rule_can_heed_labelled_cells_alone(label):
    rule = MitosisRule(budget=99, interval=30, labelled_only=True)
    acquire(rule, Dish({1: ("A", 50, 250, "divided")}, label))
    assert bool(rule.spent) == bool(label)


def test_two_mitoses_share_the_gaps_evenly():
    dish = Dish({1: ("A", 0, 9999, None), 2: ("B", 0, 9999, None)})
    images = acquire(MitosisRule(budget=9999, interval=0.1), dish)
    assert abs(len(times(images)) - len(times(images, "B"))) <= 5
    assert len(images) > 400


def test_what_is_added_after_the_next_visit_has_begun_is_dropped():
    added = []
    schedule = Schedule(FORM, lambda visit: added.append(visit.add({"axes": {"channel": "UV"}})))
    batches = schedule.run(multi_d_acquisition_events(3), Clock(), lambda stream: None)
    next(batches), next(batches)
    schedule.tell(Dish({}).look("default", 0, 0), 0)
    assert added[0].dropped
    assert [events for events, _ in batches] == [[{"axes": {"time": 2}}]]


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    budget=st.integers(1, 300),
    fast=st.floats(0.1, 60),
    interval=st.sampled_from([0, 20, 100]),
    channels=st.sampled_from([(), ("GFP",)]),
    starts=st.lists(st.floats(0, 300), min_size=6, max_size=6),
)
def test_the_budget_holds_and_no_position_starves(budget, fast, interval, channels, starts):
    names = "ABCDEF"
    dish = Dish({n: (names[n], start, start + 150, "divided") for n, start in enumerate(starts)})
    rule = MitosisRule(budget=budget, interval=fast, channels=channels)
    images = acquire(rule, dish, names, interval=interval)
    planned = [each for each in images if each.is_planned]
    assert len(images) - len(planned) == rule.spent <= budget
    assert "".join(each.position for each in planned) == names * 5
    assert len({each[1:4] for each in images}) == len(images)
    # A round takes at most half as long again, after one added visit.
    rounds = np.reshape([each.time for each in planned], (5, 6))
    if interval:
        assert (rounds - interval * np.arange(5)[:, None] <= 1.5 * np.arange(6) + 2).all()
    elif not channels:
        assert rounds[-1, -1] <= 1.5 * len(planned)


@pytest.mark.parametrize("options", [{}, {"interval": 0}, {"interval": 1, "budget": -1}])
def test_a_rule_that_could_do_nothing_is_refused(options):
    with pytest.raises(ValueError, match=r"must be above 0|give an interval"):
        MitosisRule(**{"budget": 1} | options)
