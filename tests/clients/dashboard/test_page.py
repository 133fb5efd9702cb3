"""The page in a real Chromium, against a real daemon."""

import math
import re

import pytest
from playwright.sync_api import expect, sync_playwright

from support.dashboard import Dashboard, Scene
from support.programs import require
from support.waiting import wait_until

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    program = require("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu"])


@pytest.fixture
def page(browser):
    errors = []
    with browser.new_context(viewport={"width": 1100, "height": 760}) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        yield page
    assert not errors


@pytest.fixture(scope="module")
def dashboard(shared_daemon):
    with Dashboard(shared_daemon.control) as process:
        yield process


def await_frame(page, scene):
    expect(page.locator("#caption")).to_have_text(f"Frame {scene.frame}")


def click_cell(page, scene, index):
    """Click where the cell is drawn, with the 256 by 192 frame fitted to the canvas."""
    await_frame(page, scene)
    box, cell = page.locator("#canvas").bounding_box(), scene.truth(index)
    scale = min(box["width"] / 256, box["height"] / 192)
    x = box["x"] + box["width"] / 2 + (cell.x - 127.5) * scale
    y = box["y"] + box["height"] / 2 + (cell.y - 95.5) * scale
    page.mouse.click(x, y)


def is_on(scene, label, index):
    cell = scene.truth(index)
    named = [(c.x, c.y) for c in scene.client.latest().cells if c.label == label]
    return bool(named) and math.dist(named[0], (cell.x, cell.y)) < 8


def test_a_clicked_cell_is_followed_through_a_restart(page, start_daemon):
    daemon = start_daemon()
    with Dashboard(daemon.control) as dashboard, daemon.client() as client:
        page.goto(dashboard.url)
        expect(page.locator("#blank")).to_contain_text("Waiting for frames")
        scene = Scene(client)
        scene.play(pixel_size=0.5)
        click_cell(page, scene, 0)
        expect(page.locator("#name")).to_have_value("Cell 1")
        scene.play(5, pixel_size=0.5)
        assert is_on(scene, "Cell 1", 0)
        expect(page.locator("#speed")).to_contain_text("µm/min")
        expect(page.locator("#patches img").first).to_be_visible()

        daemon.kill()
        expect(page.locator("#notices")).to_contain_text("Daemon away")
        expect(page.locator("#drop")).to_be_disabled()
        daemon.start()
        scene.play(3, pixel_size=0.5)
        await_frame(page, scene)
        expect(page.locator("#drop")).to_be_enabled()
        assert is_on(scene, "Cell 1", 0)

        address = page.url
        page.goto("about:blank")  # or a last poll of the old page could be taken for the reply
        with page.expect_response(re.compile("api/view")) as reply:
            page.goto(address)
        assert len(reply.value.json()["trails"][0]) == 2 * scene.frame
        expect(page.locator("#name")).to_have_value("Cell 1")
        expect(page.locator("#condition")).to_have_text("Frames stopped")


def test_a_cell_is_named_corrected_and_dropped(page, dashboard, client):
    markup = "<img src=x onerror=alert(1)>"
    scene = Scene(client)
    scene.play()
    scene.mark(0, "A")
    scene.mark(1, "B")
    page.goto(dashboard.url)
    expect(page.locator("#name")).to_have_value("A")

    page.fill("#name", "B")
    page.keyboard.press("Enter")
    expect(page.locator("#toast")).to_contain_text("Another cell")
    assert is_on(scene, "B", 1)
    page.fill("#name", markup)
    page.keyboard.press("Enter")
    expect(page.locator("#named button")).to_have_text([markup, "B"])

    page.keyboard.press("c")
    click_cell(page, scene, 2)
    wait_until(lambda: is_on(scene, markup, 2))

    page.keyboard.press("Delete")
    expect(page.locator("#question-title")).to_contain_text(markup)
    page.get_by_role("button", name="Drop cell").click()
    expect(page.locator("#named button")).to_have_text(["B"])
    assert [cell.label for cell in scene.play().cells] == ["B"]


def test_a_run_is_set_up_downloaded_and_ended(page, dashboard, client):
    page.goto(dashboard.url)
    page.click("#new-run")
    page.keyboard.type("Plate")
    page.keyboard.press("Enter")
    expect(page.locator("#run")).to_contain_text("Plate")
    Scene(client).play(stream="well 1")
    expect(page.locator("#caption")).to_contain_text("well 1")

    page.keyboard.press("a")
    page.fill("#diameter", "24")
    page.keyboard.press("Enter")
    expect(page.locator("#find-setting")).to_have_text("24 px")
    found = Scene(client).play(4, stream="well 2").cells
    page.get_by_role("button", name=f"well 2 {len(found)} cells").click()
    expect(page.locator("#caption")).to_contain_text("well 2")
    page.keyboard.press(".")
    expect(page.locator("#identity")).to_have_text(f"#{found[0].cell}")

    page.click("#end-run")
    page.click("#question-confirm")
    expect(page.locator("#blank")).to_contain_text("Run ended")
    with page.expect_download() as download:
        page.click("#download")
    assert f"well 2,3,180.0,{found[0].cell}," in download.value.path().read_text("utf-8")


def test_a_token_unlocks_marking_by_keyboard(page, daemon, client):
    Scene(client).play()
    with Dashboard(daemon.control, "--token", "open sesame") as locked:
        page.goto(locked.url)
        expect(page.locator("#caption")).to_be_visible()
        expect(page.locator("#end-run")).to_be_disabled()
        page.get_by_role("button", name="Read-only").click()
        page.keyboard.type("open sesame\n")
        expect(page.locator("#end-run")).to_be_enabled()
        page.keyboard.press("ArrowRight")
        page.keyboard.press("Enter")
        expect(page.locator("#name")).to_have_value("Cell 1")
