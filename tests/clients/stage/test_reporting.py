"""A follower and a real daemon."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from click.testing import CliRunner

from cytoloop.virtual import VirtualMicroscope
from cytoloop_client import Client
from cytoloop_client.commands import main
from cytoloop_client.stage import Follower, Limits, Reporter, Steering, Stopped
from cytoloop_models.simulator import Recipe, Specimen
from support.rig import PLAIN, seen
from support.waiting import wait_until


def reported(client):
    return [(each.state, each.label, each.reason) for each in client.status().followers]


def test_the_daemon_hears_of_a_rename_a_pause_and_a_stop(client):
    microscope = VirtualMicroscope(
        Specimen(Recipe(cells=1, world=(96, 96), speed=0)), shape=(96, 96)
    )
    [cell] = microscope.specimen.cells.values()
    cell.x = cell.y = 47.5

    def film_until(*expected, light=1):
        def film():
            header, pixels, _ = microscope.snap()
            header.time = None
            header.marks = () if header.frame else (microscope.locate(cell, "a"),)
            client.track(pixels * light, header)
            return reported(client) == [expected]

        wait_until(film)

    with (
        client.subscribe(edits=True) as positions,
        Reporter(client) as reporter,
        ThreadPoolExecutor() as pool,
    ):
        known, limits = microscope.true_calibration(), Limits(timeout=60)
        follower = Follower("a", microscope.stage, known, limits, reporter=reporter)
        outcome = pool.submit(follower.run, positions)
        try:
            film_until("following", "a", "")
            client.rename("a", "b")
            film_until("following", "b", "")
            film_until("paused", "b", "the frame is dark", light=0)
            client.forget("b")
            with pytest.raises(Stopped):
                outcome.result(30)
        finally:
            follower.end()
    assert reported(client) == [("stopped", "b", "b is no longer tracked")]


def test_a_follower_that_is_ended_says_so(client):
    steering = Steering("a", PLAIN)
    steering.observe(seen(stage=(3, 4), slices=(4, 5, 6)), 0)
    with Reporter(client) as reporter:
        reporter.report("default", steering)
    [report] = client.status().followers
    assert (report.state, report.cell, report.stage_x, report.stage_z) == ("stopped", 1, 3, 5)


def test_follow_refuses_a_papers_tracker(start_daemon):
    daemon = start_daemon("--method", "zhong2016")
    with Client(daemon.control) as client:
        client.calibrate(PLAIN)
    arguments = ["follow", "a", "--stage", "cytoloop.virtual:VirtualStage"]
    result = CliRunner().invoke(main, [*arguments, "--control", daemon.control])
    assert result.exit_code == 1
    assert "--any-method" in result.output
