"""What a click changes, and what it must not: in a real Chromium, against a real daemon."""

import re
import time

import pytest
from playwright.sync_api import expect

from cytoloop_models.simulator import Recipe, Specimen
from support.blobs import draw, mark, place
from support.followed import CENTRE, NAMED, following
from support.pages import HEIGHT, WIDTH, answer, await_frame, choose, click, undo, visit
from support.waiting import wait_until

CELLS = [60 + 50j, 190 + 60j, 70 + 140j, 180 + 145j]
BARE = 128 + 100j


def play(client, frames=1, cells=CELLS, **header):
    for seed in range(frames):
        positions = client.track(draw(cells, seed), **header)
    return positions


def named(client):
    """Which of CELLS each label is on."""
    cells = [cell for cell in client.latest().cells if cell.label]
    return {c.label: i for c in cells for i, at in enumerate(CELLS) if abs(place(c) - at) < 6}


def correct(page, at):
    page.click("#correct")
    click(page, at)


def type_name(page, name):
    page.click("#name")
    page.keyboard.type(f"{name}\n")


def test_a_cell_is_named_corrected_and_dropped_and_each_can_be_undone(page, dashboard, client):
    markup = "<img src=x onerror=alert(1)>"
    play(client, marks=[mark(CELLS[1], "B")])
    visit(page, dashboard, client)
    await_frame(page, 0)
    click(page, CELLS[0])
    expect(page.locator("#named button")).to_have_text(["B", "#2"])
    expect(page.locator("#identity")).to_have_text("#2")
    assert [cell.label for cell in play(client).cells] == ["B", None]

    type_name(page, "B")
    expect(page.locator("#toast")).to_contain_text("Another cell")
    page.fill("#name", "n" * 201)
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("A name can have 200 characters")
    type_name(page, "Anna")
    expect(page.locator("#named button")).to_have_text(["Anna", "B"])
    type_name(page, markup)
    wait_until(lambda: named(client) == {markup: 0, "B": 1})

    page.keyboard.press("c")
    click(page, CELLS[2])
    wait_until(lambda: named(client) == {markup: 2, "B": 1})
    page.keyboard.press("Delete")
    answer(page, markup)
    expect(page.locator("#named button")).to_have_text(["B"])
    verbs = ["dropped", "corrected", "renamed", "renamed", "marked"]
    expect(page.locator("#events .edit b")).to_have_text(verbs)

    for entry, button, result in [
        ("dropped", "Undo", {markup: 2}),
        ("corrected", "Undo", {markup: 0}),
        ("Anna →", "Undo", {"Anna": 0}),
        ("(undo)", "Redo", {markup: 0}),
    ]:
        listed = page.locator("#events .edit").count()
        undo(page, entry, button)
        expect(page.locator("#events .edit")).to_have_count(listed + 1)
        assert named(client) == result | {"B": 1}
    expect(page.locator("#events .undone")).to_have_count(3)


def test_a_click_on_bare_background_asks_first(page, dashboard, client):
    play(client)
    visit(page, dashboard, client)
    await_frame(page, 0)
    click(page, BARE)
    expect(page.locator("#question")).to_contain_text("No cell was found there")
    assert not client.latest().cells
    answer(page, "Follow it anyway")
    expect(page.locator("#identity")).to_have_text("#1")

    correct(page, BARE + 100)
    expect(page.locator("#question")).to_contain_text("Move the track anyway")
    page.click("#question-cancel")
    [cell] = client.latest().cells
    assert abs(place(cell) - BARE) < 3


def test_correct_moves_a_track_within_its_box_and_finds_a_lost_one(page, dashboard, client):
    play(client, marks=[mark(CELLS[0], None)])
    visit(page, dashboard, client)
    choose(page, "#1")
    correct(page, CELLS[0] + 5)
    wait_until(lambda: abs(place(client.latest().cells[0]) - (CELLS[0] + 5)) < 2.5)

    wait_until(lambda: play(client, cells=CELLS[1:]).cells[0].state == "lost")
    await_frame(page, client.latest().frame)
    correct(page, CELLS[3])
    expect(page.locator("#cell-state")).to_have_text("Tracking")
    [cell] = play(client).cells
    assert (cell.cell, cell.label) == (1, None)
    assert abs(place(cell) - CELLS[3]) < 3


def test_with_finding_on_a_corrected_track_keeps_its_id(page, dashboard, client):
    play(client, marks=[mark(CELLS[0], "C")])
    visit(page, dashboard, client)
    await_frame(page, 0)
    page.keyboard.press("a")
    page.fill("#diameter", "20")
    page.keyboard.press("Enter")
    expect(page.locator("#prompt")).to_contain_text("from the next frame")
    assert len(play(client, 4).cells) == len(CELLS)
    await_frame(page, 4)
    expect(page.locator("#prompt")).to_be_hidden()

    correct(page, CELLS[3])
    expect(page.locator("#events .edit")).to_contain_text("swapped")
    cells = play(client).cells
    assert named(client) == {"C": 3}
    assert [cell.cell for cell in cells if cell.label] == [1]
    assert len(cells) == len(CELLS)


@pytest.mark.parametrize("button", ["#drop", "#end-run", "#correct", "#name"])
def test_a_new_run_clears_whatever_was_aimed_at_the_old_one(page, dashboard, client, button):
    play(client, marks=[mark(CELLS[0], "A")])
    visit(page, dashboard, client)
    expect(page.locator("#events li")).to_have_count(1)
    page.click(button)
    if button == "#name":
        page.keyboard.type("typed")
    run = client.new_run().run
    play(client, marks=[mark(CELLS[1], None)], frame=7)
    await_frame(page, 7)
    for gone in ("#question", "#cell", "#prompt", "#events li"):
        expect(page.locator(gone)).to_be_hidden()
    status = client.status()
    assert (status.run, status.last_edit) == (run, 0)


def test_an_answer_that_crosses_a_new_run_changes_nothing(page, dashboard, client):
    play(client, marks=[mark(CELLS[0], "A")])
    visit(page, dashboard, client)

    def begin_another_first(route):
        client.new_run()
        play(client, marks=[mark(CELLS[1], "B")])
        route.continue_()

    page.route("**/api/forget", begin_another_first)
    page.click("#drop")
    answer(page, "Stop following A?")
    expect(page.locator("#toast")).to_contain_text("has begun meanwhile")
    assert named(client) == {"B": 1}


@pytest.mark.parametrize(("gap", "count"), [(0.2, 1), (0.8, 2)], ids=["two taps", "slow mouse"])
def test_a_double_click_on_a_tile_only_opens_it(page, dashboard, client, gap, count):
    for stream in "ABC":
        play(client, stream=stream)
    visit(page, dashboard, client)
    page.click("#overview")
    box = page.locator(".tile").last.bounding_box()
    changes = []
    page.on("request", lambda request: request.method == "POST" and changes.append(request.url))
    mouse, began = page.context.new_cdp_session(page), time.time()
    at = {"x": box["x"] + 100, "y": box["y"] + 200, "button": "left"}
    for delay, clicks in ((0, 1), (gap, count)):
        for kind in ("mousePressed", "mouseReleased"):
            event = {"type": kind, "timestamp": began + delay, "clickCount": clicks}
            mouse.send("Input.dispatchMouseEvent", at | event)
        expect(page.locator("#caption")).to_contain_text("C")
    page.keyboard.press("[")
    expect(page.locator("#caption")).to_contain_text("B")
    assert not changes


def divide(client, label):
    """Mark a lone cell. Gives a function that has it divide, and returns its daughters."""
    specimen = Specimen(Recipe(cells=0, speed=0.03, world=(HEIGHT, WIDTH)), 1)
    mother = specimen.add(BARE.real, BARE.imag)

    def film(frames, **header):
        for _ in range(frames):
            cells = client.track(specimen.render(), **header).cells
            specimen.advance()
        return cells

    def happen():
        specimen.divide(mother)
        daughters = film(12)
        assert [cell.parent for cell in daughters] == [1, 1]
        return daughters

    film(1, marks=[mark(BARE, label)])
    film(4)
    return happen


def test_drop_says_that_the_cell_has_divided(page, dashboard, client):
    happen = divide(client, "A")
    visit(page, dashboard, client)
    page.click("#drop")
    happen()
    answer(page, "Stop following A?")
    expect(page.locator("#toast")).to_contain_text("A has since divided into #2 and #3")
    assert len(client.latest().cells) == 2
    expect(page.locator("#lineage text")).to_have_count(3)
    expect(page.locator("#lineage text").last).to_have_text("A")


def test_naming_and_correcting_go_on_with_a_daughter(page, dashboard, client):
    happen = divide(client, None)
    visit(page, dashboard, client)
    choose(page, "#1")
    page.click("#correct")
    page.click("#name")
    page.keyboard.type("An")
    first, second = happen()
    expect(page.locator("#identity")).to_have_text(f"#{first.cell}, daughter of #1")
    page.keyboard.type("na\n")
    expect(page.locator("#prompt")).to_contain_text("really Anna")
    await_frame(page, client.latest().frame)
    click(page, place(second))
    expect(page.locator("#events .edit").first).to_contain_text("swapped")
    [anna] = [cell for cell in client.latest().cells if cell.label == "Anna"]
    assert abs(place(anna) - place(second)) < 3


def test_a_real_follower_is_shown_and_goes_with_each_edit(
    page, dashboard, daemon, client, tmp_path
):
    with following(daemon, "a", tmp_path) as (stage, follower):

        def shown_position():
            return complex(*map(int, re.findall(r"-?\d+", page.text_content("#stage-xy"))))

        def await_centred(blob):
            wait_until(lambda: abs(stage.in_frame(blob) - CENTRE) < 4, timeout=60)
            wait_until(lambda: abs(NAMED[blob] - shown_position() - CENTRE) < 5)
            expect(page.locator("#stage-state")).to_have_text("Following")

        visit(page, dashboard, client)
        await_centred("a")
        expect(page.locator("#stage-cell")).to_have_text("a")
        expect(page.locator("#stage-focus")).to_contain_text("12.5")
        assert "L" in page.locator("#stage-path .curve").get_attribute("d")
        expect(page.locator("#virtual")).to_be_hidden()

        type_name(page, "Anna")
        expect(page.locator("#stage-cell")).to_have_text("Anna")
        correct(page, stage.in_frame("b"))
        answer(page, "The stage follows Anna")
        await_centred("b")
        expect(page.locator("#named button")).to_have_text(["Anna", "b"])
        undo(page, "swapped")
        answer(page, "the cell that the stage follows")
        await_centred("a")

        page.fill("#name", "")
        page.keyboard.press("Enter")
        expect(page.locator("#question")).to_contain_text("will stop")
        page.keyboard.press("Escape")
        assert follower.poll() is None

        page.click("#drop")
        answer(page, "The stage follows this cell, and will stop")
        expect(page.locator("#stage-pill")).to_have_text("Stage stopped")
        expect(page.locator("#notices")).to_contain_text("Anna is no longer tracked")
        expect(page).to_have_title("Stage stopped · cytoloop")
        assert follower.wait(30) == 1
