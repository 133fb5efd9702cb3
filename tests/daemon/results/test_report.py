"""The report, in a real Chromium."""

import cv2
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from cytoloop.formats.table import write_table
from cytoloop.results import report, write_report
from support.commands import cytoloop
from support.lineages import AWKWARD, cell, family_run, positions
from support.programs import require


@pytest.fixture(scope="module")
def blank_page():
    program = require("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"]).new_page()


@pytest.fixture
def show(blank_page, tmp_path):
    """Opens a run's report, which must raise no error and fetch nothing."""
    faults = []
    blank_page.on("pageerror", lambda error: faults.append(error))
    blank_page.on("console", lambda message: faults.append(message.text))
    blank_page.on("request", lambda sent: sent.is_navigation_request() or faults.append(sent.url))

    def show(run):
        write_report(run, tmp_path / "report.html")
        blank_page.goto((tmp_path / "report.html").as_uri())
        return blank_page

    yield show
    assert not faults


def table(page, name):
    script = "rows => rows.map(row => [...row.cells].map(entry => entry.textContent))"
    return page.eval_on_selector_all(f"#{name} tbody tr", script)


def test_the_page_tells_the_runs_story(show):
    page = show(family_run())
    tiles = page.locator("#tiles dd").all_text_contents()
    assert tiles[:3] == ["3 from 3", "1", "0.5 µm/min"]
    assert table(page, "marked") == [[AWKWARD, "4", "5", "100%", "present"]]
    assert table(page, "cells")[0][3:] == [
        "0",
        "2",
        "1",
        "2",
        "1.00",
        "\N{EN DASH}",
        "100%",
        "divided",
    ]
    [doubt] = table(page, "doubts")
    assert doubt[:3] == ["2", "2", "cell 2"] and "unseen for 2 frames" in doubt[3]
    assert page.locator("#lineage g").count() == 5


def test_a_click_on_a_path_singles_out_its_family(show):
    page = show(family_run())
    canvas = page.locator("#trajectories")
    ink = cv2.imdecode(np.frombuffer(canvas.screenshot(), np.uint8), cv2.IMREAD_GRAYSCALE) < 200
    x, y = np.argwhere(ink[:-30].T)[0].tolist()  # the leftmost, above the scale bar
    canvas.click(position={"x": x, "y": y})
    assert [row[0] for row in table(page, "cells")] == ["1", "4", "5"]
    page.click("#clear")
    page.fill("#search", "died")
    assert [row[0] for row in table(page, "cells")] == ["3"]


def test_streams_are_compared_and_their_names_stay_text(show):
    hostile = "</script><img src=x onerror=alert(1)>"
    page = show(family_run("A") + family_run(hostile, base=10))
    assert {row[0] for row in table(page, "streams")} == {"A", hostile}
    page.select_option("#stream", label=hostile)
    page.click("#cells th:first-child button")
    assert [row[0] for row in table(page, "cells")] == ["15", "14", "13", "12", "11"]


def test_trouble_with_the_whole_field_is_listed_once(show):
    def frame(number):
        dark = number in (5, 6)
        cells = [cell(i, 10 * i, 0, state="lost" if dark else "tracking") for i in (1, 2)]
        shift = (40 * (number == 12), 0)
        return positions(number, cells, flaw="dark" if dark else None, shift=shift)

    page = show([frame(number) for number in [*range(20), 50]])
    assert {(row[0], row[3]) for row in table(page, "doubts")} == {
        ("5", "2 frames dark"),
        ("12", "The field jumped 40 px"),
        ("50", "Nothing was tracked for 31 min before this frame"),
    }


@pytest.mark.parametrize(
    ("run", "extent"),
    [([], "No cells were tracked."), ([positions(0, [cell(1, 0, 0)])], "1 frame")],
)
def test_a_run_with_next_to_nothing_has_a_page(show, run, extent):
    assert extent in show(run).text_content("#extent")


def test_a_long_run_is_thinned_but_measured_in_full(show, monkeypatch, tmp_path):
    monkeypatch.setattr(report, "STREAM_POINTS", 1000)
    rows = pd.MultiIndex.from_product([range(500), range(1, 301)], names=["frame", "cell"])
    tracks = rows.to_frame(index=False).eval("x = frame % 2\ny = cell")
    page = show(tracks)
    assert (tmp_path / "report.html").stat().st_size < 100_000
    assert table(page, "cells")[0][6] == "499"
    page.click("#cells > button")
    assert len(table(page, "cells")) == 300


def test_the_command_writes_the_page_and_the_table_of_cells(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_table(family_run(), tmp_path / "tracks.csv")
    cytoloop("report", "tracks.csv", "--table", "cells.csv")
    assert "<h1>tracks.csv</h1>" in (tmp_path / "report.html").read_text(encoding="utf-8")
    first = pd.read_csv("cells.csv").iloc[0]
    assert (first.label, first.speed) == ("'" + AWKWARD, 1)
    assert ".html" in cytoloop("report", "tracks.csv", "--out", "report.pdf", fails=True)
    assert "being read" in cytoloop("report", "tracks.csv", "--table", "tracks.csv", fails=True)
