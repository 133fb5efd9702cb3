"""Positions as hard to compress as real ones: no cell has anything in common with another."""

import numpy as np

from cytoloop_client import Cell, Positions


def made_up_frame(rng, frame, cells, channels=1, radius=(6, 25), decimals=6):
    """Cells with lobed, jittered outlines of 10 to 40 corners, and signals of six digits.

    The engine gives an integer frame's signals to 2 `decimals`.
    """

    def signals():
        levels = (float(f"{rng.lognormal(7, 0.5):.6g}") for _ in range(channels))
        return {f"c{n}": round(level, decimals) for n, level in enumerate(levels)}

    rows = []
    for cell in range(1, cells + 1):
        turn = np.sort(np.arange(count := rng.integers(10, 41)) + rng.uniform(-0.4, 0.4, count))
        turn *= 2 * np.pi / count
        reach = 1 + sum(
            rng.uniform(0, 0.5 / k) * np.cos(k * turn + rng.random() * 7) for k in (2, 3, 5)
        )
        corners = rng.uniform(*radius) * reach * np.exp(1j * turn)
        outline = np.c_[corners.real, corners.imag] + rng.normal(0, 0.3, (count, 2))
        outline = (outline + rng.uniform(50, 2000, 2)).round(1)
        box = [*outline.mean(0).round(2).tolist(), *np.ptp(outline, axis=0).round(2).tolist()]
        minor, major = sorted(round(side * rng.uniform(0.8, 1), 2) for side in box[2:])
        row = Cell(cell, 0, None, *box, round(rng.beta(20, 1), 3), "tracking", rng.random() < 0.1)
        row.outline, row.area = [*map(tuple, outline.tolist())], round(0.8 * minor * major, 1)
        row.minor_axis, row.major_axis, row.orientation = (
            minor,
            major,
            round(rng.uniform(-90, 90), 1),
        )
        row.mitosis = round(rng.beta(1, 20), 2)
        row.intensity, row.ring, row.background = signals(), signals(), signals()
        rows.append(row)
    return Positions(frame=frame, time=300.0 * frame, cells=rows, events=[], shape=(2048, 2048))
