"""How the engine's time and memory grow with cells and positions, and how hard its trunk works.

python benchmarks/scaling.py
"""

import time
import timeit

import cv2
import numpy as np
import psutil

from cytoloop.threads import limit_threads
from cytoloop.tracking import Engine
from cytoloop_models import layout
from cytoloop_models.runtime import load_runner
from cytoloop_models.simulator import Recipe, simulate

TILE = Recipe(diameter=16, cells=20, world=(160, 160), speed=0.05)


def tiled(rows: int, columns: int, frames: int) -> np.ndarray:
    """A field of even density, made of a few simulated tiles."""
    tiles = [simulate(TILE, frames, seed).images for seed in range(7)]
    return np.block([[tiles[(3 * i + j) % 7] for j in range(columns)] for i in range(rows)])


def grow_cells() -> None:
    for rows, columns in ((2, 5), (5, 5), (5, 10), (10, 10)):
        engine, times = Engine(diameter=TILE.diameter), []
        for frame in tiled(rows, columns, 12):
            start = time.perf_counter()
            cells = len(engine.track(frame).cells)
            times.append(1000 * (time.perf_counter() - start))
        each = np.median(times)
        models = sum(array.nbytes for array in engine.checkpoint().values()) / 1e6
        print(f"{cells} cells: {each:.0f} ms a frame, {models:.1f} MB of models")


def grow_positions() -> None:
    frames = [cv2.resize(frame, (2048, 2048)) for frame in tiled(5, 5, 4)]
    engine, peak = Engine(diameter=TILE.diameter * 2048 / 800), 0
    for frame in frames:
        for position in range(24):
            cells = len(engine.track(frame.copy(), stream=str(position)).cells)
            peak = max(peak, psutil.Process().memory_info().rss)
    print(f"24 positions of 2048x2048 with {cells} cells each: {peak / 1e6:.0f} MB")


def trunk_arithmetic() -> None:
    def cost(*layers: layout.Layer) -> int:
        return sum(layer.inputs * layer.outputs * layer.kernel**2 for layer in layers)

    each_patch = cost(*layout.FINE_DOWN, *layout.FINE_UP, layout.EXPAND, layout.OUTPUT)
    each_patch += cost(*layout.COARSE_DOWN, *layout.COARSE_UP) / 4 + cost(*layout.DEEP) / 16
    run = load_runner()
    for side in (64, 512):
        image = np.zeros((1, side, side), np.uint8)
        seconds = min(timeit.repeat(lambda image=image: run(image), number=5, repeat=20)) / 5
        rate = each_patch * image.size / layout.PATCH**2 / seconds
        print(
            f"trunk on {side}x{side}: {1000 * seconds:.2f} ms, {rate / 1e9:.0f} G multiply-adds/s"
        )


if __name__ == "__main__":
    limit_threads(1)
    grow_cells()
    grow_positions()
    trunk_arithmetic()
