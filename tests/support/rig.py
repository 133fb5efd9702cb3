"""A closed loop without pictures: a point on a virtual stage, and a tracker that never errs."""

import numpy as np

from cytoloop.virtual import VirtualStage
from cytoloop_client import Calibration, Cell, Positions
from cytoloop_client.stage import Steering

FIELD = 256
CENTRE = (FIELD - 1) / 2
SCALE = 0.5
PLAIN = Calibration(matrix=((SCALE, 0), (0, SCALE)))


def seen(offset=(0, 0), stage=(0, 0), frame=0, state="tracking", cell=1, label="a", **fields):
    """The positions of a frame with one cell, so many pixels off centre."""
    x, y = (float(CENTRE + value) for value in offset)
    defaults = {
        "cells": [Cell(cell, 0, label, x, y, 16, 16, 0.99, state)],
        "events": [],
        "shape": (FIELD, FIELD),
        "stage_x": stage[0],
        "stage_y": stage[1],
    }
    return Positions(frame=frame, **defaults | fields)


def answer(steering, positions, now=0, here=None):
    steering.observe(positions, now)
    return steering.propose(lambda: here or (positions.stage_x, positions.stage_y))


def wander(seed, frames, speed=8.0, persistence=10):
    """A persistent random walk's steps, in pixels."""
    rng = np.random.default_rng(seed)
    headings = rng.uniform(0, 7) + rng.normal(0, np.sqrt(2 / persistence), frames).cumsum()
    steps = np.column_stack([np.cos(headings), np.sin(headings)])
    return speed * (steps + rng.normal(0, 0.2, (frames, 2)))


class Loop:
    """`matrix` is how the camera really lies. The stage's clock counts frames.

    With `picture_noise`, in pixels, the frames carry the measured shift of the whole picture.
    """

    def __init__(
        self,
        matrix=PLAIN.matrix,
        believed=PLAIN,
        limits=None,
        start=(0, 0),
        picture_noise=None,
        **stage,
    ):
        self.frame, self.picture_noise, self.rng = 0, picture_noise, np.random.default_rng(0)
        self.table = np.zeros(2)
        self.matrix = np.array(matrix, float)
        self.stage = VirtualStage(**{"delay": 2.5} | stage, clock=lambda: self.frame)
        self.steering = Steering("a", believed, limits)
        self.place = self.matrix @ start
        self.moves, self.offsets = [], []

    def run(self, steps, **fields):
        for step in steps:
            self.place = self.place + self.matrix @ step
            offset = np.linalg.solve(self.matrix, self.place - self.stage.true_position())
            self.offsets.append(np.abs(offset).max())
            flaw = "moving" if self.stage.has_moved_since(self.frame - 0.2) else None
            positions = seen(offset, self.stage.position(), self.frame, **{"flaw": flaw} | fields)
            before, self.table = self.table, np.array(self.stage.true_position())
            if self.picture_noise is not None:
                shift = np.linalg.solve(self.matrix, before - self.table)
                positions.shift = tuple(self.rng.normal(shift, self.picture_noise))
                positions.shift_measured = True
            self.steering.observe(positions, now=self.frame)
            if target := self.steering.propose(self.stage.position):
                self.stage.move_to(*target)
                self.steering.commit(target)
                self.moves.append(target)
            self.frame += 1
        return self
