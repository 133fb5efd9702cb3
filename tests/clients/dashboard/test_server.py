import csv
import io
from urllib.error import HTTPError

import pytest

from cytoloop_client.dashboard.access import Access
from support.dashboard import Dashboard, Scene
from support.waiting import wait_until


def refusal(dashboard, *arguments, **options):
    with pytest.raises(HTTPError) as refused:
        dashboard.ask(*arguments, **options)
    with refused.value as response:
        return response.status, response.read().decode()


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://elsewhere.invalid"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Content-Type": "text/plain"},
        {"Host": "rebound.invalid", "Origin": "http://rebound.invalid"},
    ],
)
def test_another_site_cannot_end_the_run(dashboard, client, headers):
    body = {"run": client.status().run}
    assert refusal(dashboard, "end_run", body, headers)[0] == 403
    assert client.status().run
    dashboard.ask("end_run", body)
    assert client.status().run is None


def test_served_to_others_it_is_read_only_without_the_token_it_prints(daemon, client):
    with Dashboard(daemon.control, "--allow-host", "rig.invalid") as shared:
        token = shared.process.stdout.readline().strip().partition("#token=")[2]
        assert not shared.ask("run", headers={"Host": "rig.invalid"})["may_control"]
        for headers in ({}, {"Authorization": "Bearer wrong"}):
            assert refusal(shared, "end_run", {}, headers)[0] == 403
        assert client.status().run
        shared.ask("end_run", {"run": client.status().run}, {"Authorization": f"Bearer {token}"})
        assert client.status().run is None


def test_listening_beyond_loopback_calls_for_a_token(monkeypatch):
    monkeypatch.setattr("socket.getfqdn", lambda: "rig.invalid")
    assert Access("0.0.0.0").token
    assert Access("127.0.0.1").token is None


def test_quick_clicks_follow_each_cell_once(dashboard, client):
    scene = Scene(client)
    frame = {"run": scene.play().run, "stream": "default", "frame": 0}
    for cell in map(scene.truth, (0, 0, 1)):
        dashboard.ask("follow", frame | {"x": cell.x, "y": cell.y})
    assert [(cell.cell, cell.label) for cell in client.latest().cells] == [(1, None), (2, None)]


@pytest.mark.parametrize("op", ["end_run", "new_run"])
def test_a_page_that_showed_no_run_cannot_end_one(dashboard, client, op):
    run = client.status().run
    assert "has begun meanwhile" in refusal(dashboard, op, {"run": None})[1]
    assert client.status().run == run


def test_a_mistake_is_named(dashboard, client):
    run = Scene(client).play().run
    status, text = refusal(
        dashboard, "follow", {"run": run, "stream": "default", "frame": 0, "x": -50, "y": 9000}
    )
    assert status == 400
    assert "outside" in text
    assert refusal(dashboard, "view", stream="default", black="nan", white=1)[0] == 400


def test_a_dashboard_started_late_has_the_trails_and_the_table(daemon, client):
    scene = Scene(client)
    scene.play()
    scene.mark(0, "=A")
    cells = [scene.play().cells[0] for _ in range(5)]
    with Dashboard(daemon.control) as late:
        trail = wait_until(lambda: late.ask("view", stream="default")["trails"])[0]
        assert len(trail) == 2 * scene.frame
        assert trail[0] == pytest.approx(cells[-2].x + client.latest().shift[0], abs=0.1)
        client.end_run()
        with late.open("api/tracks.csv") as response:
            rows = list(csv.DictReader(io.TextIOWrapper(response, "utf-8")))
    assert [float(row["x"]) for row in rows[-5:]] == [cell.x for cell in cells]
    assert rows[-1]["label"] == "'=A"


def test_a_view_is_sent_once_and_shows_marks_made_between_frames(dashboard, client):
    scene = Scene(client)
    run = scene.play().run
    dashboard.await_status(client)

    def view(**query):
        return dashboard.ask("view", stream="default", **query)

    wait_until(lambda: view()["positions"]["run"] == run)
    key = view()["key"]
    assert view(seen=key) is None
    scene.mark(0, "A")
    assert wait_until(lambda: view(seen=key))["positions"]["cells"][0]["label"] == "A"
