"""Work the dashboard's page as a user does."""

from playwright.sync_api import expect

HEIGHT, WIDTH = 192, 256  # of the scenes' frames


def visit(page, dashboard, client):
    """Open the page, once the dashboard has heard of the daemon's present run."""
    dashboard.await_status(client)
    page.goto(dashboard.url)


def await_frame(page, frame):
    expect(page.locator("#caption")).to_have_text(f"Frame {frame}")


def on_screen(page, at):
    """Where a point x + iy is drawn, with the frame fitted to the canvas."""
    box = page.locator("#canvas").bounding_box()
    scale = min(box["width"] / WIDTH, box["height"] / HEIGHT)
    x = box["x"] + box["width"] / 2 + (at.real - (WIDTH - 1) / 2) * scale
    return x, box["y"] + box["height"] / 2 + (at.imag - (HEIGHT - 1) / 2) * scale


def click(page, at):
    page.mouse.click(*on_screen(page, at))


def colour_at(page, at):
    """The canvas's red, green and blue at a point of the frame."""
    script = """([x, y]) => {
      const box = canvas.getBoundingClientRect();
      const [left, top] = [x - box.x, y - box.y].map((value) => value * devicePixelRatio);
      return [...canvas.getContext("2d").getImageData(left, top, 1, 1).data].slice(0, 3);
    }"""
    return page.evaluate(script, on_screen(page, at))


def choose(page, name):
    page.locator("#named").get_by_role("button", name=name, exact=True).click()


def answer(page, question):
    expect(page.locator("#question")).to_be_visible()
    expect(page.locator("#question")).to_contain_text(question)
    page.click("#question-confirm")


def undo(page, entry, button="Undo"):
    row = page.locator("#events .edit", has_text=entry).first
    row.get_by_role("button", name=button, exact=True).click()


def alter_status(page, alter):
    """Have the page told of a state that would take long to bring about."""

    def relay(route):
        reply = route.fetch().json()
        alter(reply["status"])
        route.fulfill(json=reply)

    page.route("**/api/run?", relay)
