"""Keep one fast cell centred, with your own camera and stage and no Micro-Manager.

It runs as it is, on a virtual microscope. On a rig, give `follow` your own `snap` and `stage`,
and a `Client()` of the daemon that `cytoloop serve` started.
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

from cytoloop.service.launch import DaemonProcess
from cytoloop.virtual import VirtualMicroscope, VirtualStage
from cytoloop_client.stage import Steering, measure_calibration
from cytoloop_models.simulator import Recipe, Specimen


def follow(snap, stage, client, mark, frames):
    """`snap` gives a header that has the stage's position during the exposure, and the pixels."""
    steering = Steering(mark.label, client.calibration())
    for frame in range(frames):
        header, pixels, _ = snap()
        header.marks = () if frame else (mark,)
        # This raises Stopped, with the reason, if it is not safe to go on.
        steering.observe(client.track(pixels, header), time.perf_counter())
        if target := steering.propose(stage.position):
            stage.move_to(*target)
            steering.commit(target)
            x, y = target
            print(f"frame {frame}: {steering.offset:.0%} off centre, move to {x:.1f}, {y:.1f} um")


if __name__ == "__main__":
    dish = Specimen(Recipe(cells=30, world=(800, 800), speed=0.2, persistence=40))
    stage = VirtualStage(delay=0.004, speed=10_000, backlash=0.5)
    microscope = VirtualMicroscope(dish, stage, angle=15, exposure=0.001)

    with (
        TemporaryDirectory() as folder,
        DaemonProcess(Path(folder)) as daemon,
        daemon.client() as client,
    ):
        microscope.pace = 0  # calibrate on a sample that keeps still
        measurement = measure_calibration(stage, microscope.snap)
        client.calibrate(measurement.calibration)
        print(f"Calibrated: {measurement}")

        microscope.pace = 1
        mark = microscope.locate(microscope.cells_by_distance()[0], "swimmer")
        follow(microscope.snap, stage, client, mark, frames=100)
