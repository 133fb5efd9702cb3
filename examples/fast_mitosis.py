"""A time-lapse under pymmcore-plus that images a position faster, and in GFP, during a mitosis.

It runs as it is, on a virtual microscope, and needs the `mmcore` extra. On a rig, `core` is your
`CMMCorePlus`, and the client is a `Client()` of `cytoloop serve --diameter auto`.
"""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

from useq import MDASequence

from cytoloop.service.launch import DaemonProcess
from cytoloop.virtual import VirtualMicroscope
from cytoloop.virtual.devices import virtual_core
from cytoloop_client.micromanager import Microscope, MitosisRule
from cytoloop_client.micromanager.mda import RecentringEngine
from cytoloop_client.stage import measure_calibration
from cytoloop_models.simulator import Recipe, Specimen

POSITIONS = {"left": (-60, 0), "right": (60, 0)}  # micrometres
DIAMETER = 20  # pixels


def virtual_rig(client):
    """A calibrated core over a dish in which one cell, on the left, is about to divide."""
    recipe = Recipe(cells=30, world=(240, 480), diameter=DIAMETER, speed=0.02, mitosis_frames=6)
    virtual = VirtualMicroscope(Specimen(recipe), shape=(160, 160))
    core = virtual_core(virtual)
    for preset in ("H2B", "GFP"):
        core.defineConfig("Channel", preset)
    virtual.pace = 0
    microscope = Microscope(core)
    client.calibrate(measure_calibration(microscope, microscope.snap).calibration)
    microscope.move_to(*POSITIONS["left"])
    microscope.snap()
    virtual.specimen.divide(virtual.cells_by_distance()[0])
    virtual.pace = 0.3
    return core


def main(client, interval=1.0):
    core = virtual_rig(client)
    client.find_all(DIAMETER)
    sequence = MDASequence(
        time_plan={"interval": interval, "loops": 12},
        stage_positions=[{"name": name, "x": x, "y": y} for name, (x, y) in POSITIONS.items()],
        channels=["H2B"],
    )
    taken = []
    core.mda.events.frameReady.connect(lambda image, event: taken.append(event))

    rule = MitosisRule(budget=100, interval=interval / 5, channels=["GFP"])
    engine = RecentringEngine(core, client=client, on_visit=rule)
    core.mda.set_engine(engine)
    core.mda.run(engine.with_additions(sequence))

    for name in POSITIONS:
        channels = [event.channel.config for event in taken if event.pos_name == name]
        print(f"{name}: {channels.count('H2B')} visits, {channels.count('GFP')} with GFP")
    print(f"{rule.spent} of {rule.budget} further exposures were used")


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("cytoloop_client.micromanager").setLevel(logging.INFO)
    with (
        TemporaryDirectory() as folder,
        DaemonProcess(Path(folder)) as daemon,
        daemon.client() as client,
    ):
        main(client)
