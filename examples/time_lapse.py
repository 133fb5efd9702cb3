"""A multi-position time-lapse under pymmcore-plus that keeps one cell centred at each position.

It runs as it is, on a virtual microscope, and needs the `mmcore` extra. On a rig, `core` is your
`CMMCorePlus`, and the client is a `Client()` of the daemon that `cytoloop serve` started.
"""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

from useq import MDASequence

from cytoloop.service.launch import DaemonProcess
from cytoloop.virtual import VirtualMicroscope, VirtualStage
from cytoloop.virtual.devices import virtual_core
from cytoloop_client.micromanager import Microscope
from cytoloop_client.micromanager.mda import RecentringEngine
from cytoloop_client.stage import measure_calibration
from cytoloop_models.simulator import Recipe, Specimen

POSITIONS = {"left": (-80, 0), "right": (80, 0)}  # micrometres


def choose_cell(virtual, core, place):
    """Stands in for you: mark cells in the dashboard once their first images are in."""
    core.setXYPosition(*place)
    core.waitForSystem()
    core.snapImage()
    return virtual.locate(virtual.cells_by_distance()[0], "chosen")


def main(client):
    dish = Specimen(Recipe(cells=40, world=(600, 800), speed=0.08, persistence=40))
    virtual = VirtualMicroscope(dish, VirtualStage(speed=20_000, backlash=1), angle=90)
    core = virtual_core(virtual)

    virtual.pace = 0  # calibrate on a sample that keeps still
    microscope = Microscope(core)
    client.calibrate(measure_calibration(microscope, microscope.snap).calibration)
    marks = {name: choose_cell(virtual, core, place) for name, place in POSITIONS.items()}
    virtual.pace = 1

    sequence = MDASequence(
        time_plan={"interval": 0.1, "loops": 10},
        stage_positions=[{"name": name, "x": x, "y": y} for name, (x, y) in POSITIONS.items()],
    )
    core.mda.set_engine(RecentringEngine(core, client=client, marks=marks))  # the one added line
    core.mda.run(sequence)

    for name in POSITIONS:
        [cell] = client.latest(name).cells
        print(f"{name}: the cell ended at pixel {cell.x:.0f}, {cell.y:.0f} of 256, {cell.state}")


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("cytoloop_client.micromanager").setLevel(logging.INFO)  # shows each move
    with (
        TemporaryDirectory() as folder,
        DaemonProcess(Path(folder)) as daemon,
        daemon.client() as client,
    ):
        main(client)
