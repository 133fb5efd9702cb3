"""A time-lapse under pycromanager that images a position faster, and in FITC, during a mitosis.

It runs as it is, on Micro-Manager's demo devices (`pip install mm-test-adapters`), with the virtual
microscope's pictures in place of their camera's. On a rig, call `acquire` with your `Core()`, a
`Client()` of `cytoloop serve --diameter auto`, and a folder, and leave out `replace_image`.
"""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import mm_test_adapters
from msgspec.structs import replace
from pycromanager import (
    Acquisition,
    Core,
    multi_d_acquisition_events,
    start_headless,
    stop_headless,
)

from cytoloop.service.launch import DaemonProcess
from cytoloop.virtual import VirtualMicroscope
from cytoloop_client.micromanager import AcquisitionHook, Microscope, MitosisRule
from cytoloop_client.micromanager.tags import read_header
from cytoloop_models.simulator import Recipe, Specimen

POSITIONS = {"left": (-60, 0), "right": (60, 0)}  # micrometres
DIAMETER = 20  # pixels


def acquire(core, client, folder, interval, replace_image=lambda image, metadata: image):
    events = multi_d_acquisition_events(
        num_time_points=12,
        time_interval_s=interval,
        channel_group="Channel",
        channels=["DAPI"],
        xy_positions=list(POSITIONS.values()),
        position_labels=list(POSITIONS),
    )
    rule = MitosisRule(budget=100, interval=interval / 5, channels=["FITC"])
    with AcquisitionHook(core, events, client=client, on_visit=rule) as hook:

        def process(image, metadata):
            return hook.process(replace_image(image, metadata), metadata)

        callbacks = hook.callbacks | {"image_process_fn": process}
        with Acquisition(folder, "mitosis", show_display=False, **callbacks) as acquisition:
            hook.run(acquisition)

    saved = acquisition.get_dataset().get_image_coordinates_list()
    for name in POSITIONS:
        channels = [axes["channel"] for axes in saved if axes["position"] == name]
        print(f"{name}: {channels.count('DAPI')} visits, {channels.count('FITC')} with FITC")
    print(f"{rule.spent} of {rule.budget} further exposures were used")


def main(core, client, interval=1.0):
    """Look at a dish in which one cell, on the left, is about to divide."""
    recipe = Recipe(cells=30, world=(240, 480), diameter=DIAMETER, speed=0.02, mitosis_frames=6)
    virtual = VirtualMicroscope(Specimen(recipe), shape=(160, 160))
    virtual.pace = 0.3

    def look(image, metadata):
        virtual.stage.move_to(metadata["XPosition_um_Intended"], metadata["YPosition_um_Intended"])
        return virtual.snap().pixels

    virtual.stage.move_to(*POSITIONS["left"])
    virtual.snap()
    virtual.specimen.divide(virtual.cells_by_distance()[0])
    demo = read_header(Microscope(core).settings())
    client.calibrate(
        replace(virtual.true_calibration(), optics=demo.optics, pixel_size=demo.pixel_size)
    )
    client.find_all(DIAMETER)
    acquire(core, client, None, interval, look)


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("cytoloop_client.micromanager").setLevel(logging.INFO)
    adapters = mm_test_adapters.device_adapter_path()
    start_headless(adapters, "MMConfig_demo.cfg", python_backend=True, buffer_size_mb=32)
    try:
        with (
            TemporaryDirectory() as folder,
            DaemonProcess(Path(folder)) as daemon,
            daemon.client() as client,
        ):
            main(Core(), client)
    finally:
        stop_headless()
