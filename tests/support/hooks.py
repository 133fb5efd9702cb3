"""Rigs for the acquisition hooks."""

import runpy
from pathlib import Path

from useq import MDASequence

from cytoloop.virtual import VirtualMicroscope
from cytoloop_client import Calibration
from cytoloop_client.micromanager import Microscope
from cytoloop_client.micromanager.mda import RecentringEngine
from cytoloop_client.micromanager.tags import read_header
from cytoloop_models.simulator import Recipe, Specimen
from support.cores import virtual_core

SIDE = 160
CENTRE = (SIDE - 1) / 2


def example(name):
    return runpy.run_path(str(Path(__file__).parents[2] / "examples" / name))


def hand_over_calibration(client, core, scale=1.0, camera=None):
    header = read_header(Microscope(core, camera=camera).settings())
    matrix = (scale, 0), (0, scale)
    client.calibrate(Calibration(matrix=matrix, optics=header.optics, pixel_size=header.pixel_size))


def time_points(loops, interval=0, **plans):
    return MDASequence(time_plan={"interval": interval, "loops": loops}, **plans)


class Lapse:
    """One cell, 30 pixels right of the centre, under pymmcore-plus. `saved` holds the events."""

    def __init__(self, client, modality="fluorescence"):
        dish = Specimen(Recipe(modality=modality, cells=0, speed=0, world=(400, 400)))
        cell = dish.add(229.5, 199.5)
        self.virtual = VirtualMicroscope(dish, shape=(SIDE, SIDE), exposure=0.001)
        self.virtual.pace = 0
        self.core, self.client, self.saved = virtual_core(self.virtual), client, []
        for preset in ("DAPI", "GFP"):
            self.core.defineConfig("Channel", preset)
        self.marks = {"default": self.virtual.locate(cell)}
        hand_over_calibration(client, self.core, 0.5)
        self.core.mda.events.frameReady.connect(lambda _, event: self.saved.append(event))

    def attach(self, **options):
        self.engine = RecentringEngine(self.core, client=self.client, marks=self.marks, **options)
        self.core.mda.set_engine(self.engine)
        return self

    def run(self, events=None):
        """Gives the x of each image."""
        self.saved.clear()
        self.core.mda.run(time_points(4) if events is None else events)
        return [event.x_pos for event in self.saved]
