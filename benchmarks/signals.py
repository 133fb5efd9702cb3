"""Processor time that measuring one channel's signals takes on a frame."""

import time

import numpy as np

from cytoloop.tracking.signals import add_signals
from cytoloop_client.messages import Cell

SCENES = [  # cells, their diameter and corners, and the frame's shape
    (1, 30, 20, (2048, 2048)),
    (300, 12, 12, (576, 720)),
    (500, 30, 20, (2048, 2048)),
    (1, 1500, 200, (2048, 2048)),
]


def main() -> None:
    rng = np.random.default_rng(0)
    for count, diameter, corners, shape in SCENES:
        disc = diameter / 2 * np.exp(2j * np.pi * np.arange(corners) / corners)
        cells = [
            Cell(1, 0, None, x, y, diameter, diameter, 1, "tracking")
            for x, y in (rng.uniform(0.03, 0.97, (count, 2)) * shape[::-1]).tolist()
        ]
        for cell in cells:
            cell.outline = np.c_[cell.x + disc.real, cell.y + disc.imag].round(1).tolist()
        channels = {"GFP": rng.poisson(200, shape).astype(np.uint16)}
        times = []
        for _ in range(20):
            start = time.thread_time()
            add_signals(cells, channels)
            times.append(time.thread_time() - start)
        print(f"{count:4} cells of {diameter:4} px in {shape}: {np.median(times) * 1e3:.3f} ms")


if __name__ == "__main__":
    main()
