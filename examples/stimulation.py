"""Light one cell, and no other, after each visit of a time-lapse under pymmcore-plus.

It runs as it is, on a virtual microscope, and needs the `mmcore` extra. On a rig, `core` is your
`CMMCorePlus` with an SLM or DMD, and `CAMERA_TO_SLM` is what you have measured for that device.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from pymmcore_plus.experimental.unicore import SLMDevice
from useq import MDAEvent, MDASequence, SLMImage

from cytoloop.service.launch import DaemonProcess
from cytoloop.virtual import VirtualMicroscope
from cytoloop.virtual.devices import virtual_core
from cytoloop_client.micromanager import Microscope
from cytoloop_client.micromanager.mda import RecentringEngine
from cytoloop_client.outlines import label_image
from cytoloop_client.stage import measure_calibration
from cytoloop_models.simulator import Recipe, Specimen, View

LABEL = "target"
SLM_SHAPE = 384, 384
CAMERA_TO_SLM = np.array([[2.0, 0.0, 0.5], [0.0, 2.0, 0.5]])  # takes a pixel's (x, y, 1)


def stimulate(visit):
    """The events run before the stage is shifted again, so the outline is still in place."""
    positions = visit.positions
    cell = next((cell for cell in positions.cells if cell.label == LABEL), None)
    if cell is None or cell.state != "tracking" or positions.flaw:
        return  # in doubt, light nothing
    outline = np.array(cell.outline) @ CAMERA_TO_SLM[:, :2].T + CAMERA_TO_SLM[:, 2]
    mask = label_image([outline], [255], SLM_SHAPE).astype(np.uint8)
    visit.add(MDAEvent(channel="Stimulus", exposure=5, slm_image=SLMImage(data=mask, exposure=5)))


class VirtualSLM(SLMDevice):
    """Notes how much of each pattern falls on the labelled cell."""

    def __init__(self, virtual, cell):
        super().__init__()
        self.virtual, self.cell, self.shares = virtual, cell, []
        self.pattern, self.exposure = np.zeros(SLM_SHAPE, np.uint8), 0.0

    def shape(self):
        return SLM_SHAPE

    def dtype(self):
        return np.uint8

    def set_image(self, pixels):
        self.pattern = pixels

    def set_exposure(self, interval_ms):
        self.exposure = interval_ms

    def get_exposure(self):
        return self.exposure

    def display_image(self):
        dish, stage = self.virtual.specimen, self.virtual.stage.true_position()
        centre = View(dish.recipe.world).middle + np.array(stage) / self.virtual.pixel_size
        cells = dish.labels(View(self.virtual.shape, tuple(centre)))
        self.shares.append(np.mean(cells[self.pattern[::2, ::2] > 0] == self.cell.id))


def main(client):
    dish = Specimen(Recipe(cells=24, world=(400, 400), speed=0.04, persistence=40))
    virtual = VirtualMicroscope(dish, shape=(192, 192))
    core = virtual_core(virtual)
    virtual.pace = 0  # calibrate on a sample that keeps still
    microscope = Microscope(core)
    client.calibrate(measure_calibration(microscope, microscope.snap).calibration)
    virtual.pace = 1

    cell = virtual.cells_by_distance()[0]
    slm = VirtualSLM(virtual, cell)
    core.loadPyDevice("SLM", slm)
    core.initializeDevice("SLM")
    core.setSLMDevice("SLM")
    for preset in ("H2B", "Stimulus"):
        core.defineConfig("Channel", preset)

    sequence = MDASequence(
        time_plan={"interval": 0.1, "loops": 10}, channels=[{"config": "H2B", "exposure": 10}]
    )
    marks = {"default": virtual.locate(cell, LABEL)}
    engine = RecentringEngine(core, client=client, marks=marks, on_visit=stimulate)
    core.mda.set_engine(engine)
    core.mda.run(engine.with_additions(sequence))

    print(f"{len(slm.shares)} pulses; {np.mean(slm.shares):.0%} of their light fell on the cell")
    return slm.shares


if __name__ == "__main__":
    with (
        TemporaryDirectory() as folder,
        DaemonProcess(Path(folder)) as daemon,
        daemon.client() as client,
    ):
        main(client)
