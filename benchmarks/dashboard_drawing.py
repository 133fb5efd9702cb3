"""The processor time in which Chromium draws 1,000 outlined cells and trails, without a GPU."""

import itertools
import shutil
import tempfile
from pathlib import Path

from dashboard_latency import SCENES, prepare, serve_dashboard
from playwright.sync_api import sync_playwright

from cytoloop.service.launch import DaemonProcess

REDRAW = """async (times) => {
  const { redraw } = await import("./static/js/viewer.js");
  for (let count = 0; count < times; count++) {
    redraw();
    await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
  }
}"""


def processor_seconds(browser):
    processes = browser.new_browser_cdp_session().send("SystemInfo.getProcessInfo")["processInfo"]
    return sum(process["cpuTime"] for process in processes)


def main():
    with tempfile.TemporaryDirectory() as data, DaemonProcess(Path(data)) as daemon:
        client = daemon.client()
        for frame in itertools.islice(prepare(client, *SCENES["crowd"][:2]), 50):
            cells = client.track(frame).cells
        with serve_dashboard(daemon.control) as (_, url), sync_playwright() as playwright:
            browser = playwright.chromium.launch(
                executable_path=shutil.which("chromium"), args=["--disable-gpu"]
            )
            for density in (1, 2):
                window = {"width": 1440, "height": 900}
                page = browser.new_page(viewport=window, device_scale_factor=density)
                page.goto(url)
                page.wait_for_selector("#cell-count-trend path", state="attached")
                page.evaluate(REDRAW, 10)
                before = processor_seconds(browser)
                page.evaluate(REDRAW, 25)
                each = 1000 * (processor_seconds(browser) - before) / 25
                print(f"{len(cells)} cells, pixel density {density}: {each:.0f} ms a redraw")
                page.close()


if __name__ == "__main__":
    main()
