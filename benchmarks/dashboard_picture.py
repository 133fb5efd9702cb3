"""Take the README's picture of the dashboard, from a folder of frames.

A virtual stage moves a window over the recorded frames, steered by what the daemon tracks in that
window. The defaults suit sequence MI01 of ALFI at half size (640x512).
"""

import shutil
import tempfile
import time
from pathlib import Path

import click
import numpy as np
from dashboard_latency import serve_dashboard
from PIL import Image
from playwright.sync_api import sync_playwright

from cytoloop.service.launch import DaemonProcess
from cytoloop.virtual import VirtualStage
from cytoloop_client import Calibration, Mark
from cytoloop_client.stage import Reporter, Steering

WINDOW = np.array([432, 288])  # width and height
PIXEL_SIZE = 0.5  # micrometres, nominal
INTERVAL = 420.0  # seconds between the recorded frames
LABEL = "Clone A"
SCREEN = {"width": 1600, "height": 996}


def film(client, reporter, files, cell, diameter):
    """Follow the cell at this point of the first frame."""
    matrix = (PIXEL_SIZE, 0), (0, PIXEL_SIZE)
    calibration = Calibration(matrix=matrix, pixel_size=PIXEL_SIZE)
    client.calibrate(calibration)
    client.find_all(diameter)
    client.new_run("U2OS mitosis")
    stage, steering = VirtualStage(), Steering(LABEL, calibration)
    x, y = ((WINDOW - 1) / 2).tolist()
    marks = [Mark(x=x, y=y, width=diameter, height=diameter, label=LABEL)]
    for number, file in enumerate(files):
        stage_x, stage_y = stage.position()
        corner = (cell + np.array([stage_x, stage_y]) / PIXEL_SIZE - WINDOW / 2).round()
        pixels = np.asarray(Image.open(file).crop((*corner, *(corner + WINDOW))))
        positions = client.track(
            pixels,
            time=number * INTERVAL,
            stage_x=stage_x,
            stage_y=stage_y,
            pixel_size=PIXEL_SIZE,
            channels=["DIC"],
            marks=[] if number else marks,
        )
        steering.observe(positions, now=0)
        if target := steering.propose(stage.position):
            stage.move_to(*target)
            steering.commit(target)
        reporter.report(positions.stream, steering)
        yield


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--out", default="docs/images/dashboard.jpg", show_default=True)
@click.option("--cell", type=(float, float), default=(335, 169), help="x and y on the first frame.")
@click.option("--diameter", default=65.0, show_default=True)
@click.option("--frames", default=50, show_default=True)
def main(folder, out, cell, diameter, frames):
    files = sorted(folder.iterdir())[:frames]
    with (
        tempfile.TemporaryDirectory() as data,
        DaemonProcess(Path(data)) as daemon,
        serve_dashboard(daemon.control) as (_, url),
        Reporter(client := daemon.client(), virtual=True) as reporter,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport=SCREEN, color_scheme="dark")
        page.set_default_timeout(120_000)
        page.goto(url)
        for _ in film(client, reporter, files, cell, diameter):
            time.sleep(0.4)
        page.wait_for_selector(f"#measured-frames:text('to {len(files) - 1}')")
        page.screenshot(path=out, quality=88)


if __name__ == "__main__":
    main()
