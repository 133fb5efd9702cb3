"""What the report's page is told about each stream, thinned so that it stays quick."""

from typing import Any

import numpy as np
import pandas as pd

from cytoloop.results.cells import sample_paths
from cytoloop.results.report.doubts import find_doubts
from cytoloop.results.streams import Stream, run_starts
from cytoloop.results.units import Units

CURVE_POINTS = 400
_GRID = 8000  # trajectories are rounded to this share of the area's longer side
_SHOWN = [
    *("cell", "label", "parent", "family", "start", "end"),
    *("speed", "distance", "straightness", "cycle_time", "fate", "sure"),
]


def digest(stream: Stream, units: Units, cells: pd.DataFrame, points: int) -> dict[str, Any]:
    """`points` is about how many points the stream's trajectories may have."""
    doubts, doubt_count = find_doubts(stream, units, cells)
    times = units.times(stream)[run_starts(stream["step"])]
    counts = _count_cells(cells, times)
    shown = np.unique(np.linspace(0, len(times) - 1, min(len(times), CURVE_POINTS)).astype(int))
    return {
        "name": stream.name,
        "frames": len(times),
        "growth": {"times": times[shown].round(5).tolist(), "counts": counts[shown].tolist()},
        "doubling": _doubling_time(times, counts) if (cells.fate == "divided").any() else None,
        "cells": {name: _plain(cells[name]) for name in _SHOWN},
        "paths": _encode_paths(sample_paths(stream, units), cells, points),
        "doubts": [doubt[2:] for doubt in doubts],
        "doubtCount": doubt_count,
    }


def _count_cells(cells: pd.DataFrame, times: np.ndarray) -> np.ndarray:
    """A cell counts from its first sighting to its last, so a dark frame makes no dip."""
    begun = np.searchsorted(np.sort(cells.start), times, side="right")
    return begun - np.searchsorted(np.sort(cells.end), times, side="left")


def _doubling_time(times: np.ndarray, counts: np.ndarray) -> float | None:
    """From an exponential fit, if the fit grows by a fifth or more."""
    times, counts = times[counts > 0], counts[counts > 0]
    if len(times) < 3:
        return None
    doublings, _ = np.polyfit(times, np.log2(counts), 1)
    return float(1 / doublings) if doublings * np.ptp(times) >= np.log2(1.2) else None


def _encode_paths(paths: pd.DataFrame, cells: pd.DataFrame, points: int) -> dict[str, Any]:
    """For each cell x, y, then steps in x and y, as whole multiples of `unit`."""
    stride = len(paths) // points + 1
    ends = (paths.cell.diff() != 0) | (paths.cell.diff(-1) != 0)
    paths = paths[ends | (np.arange(len(paths)) % stride == 0)]
    places = paths[["x", "y"]] - paths[["x", "y"]].min()
    unit = float(np.max(places.to_numpy(), initial=0)) / _GRID or 1.0
    grid = (places / unit).round()
    steps = grid.groupby(paths.cell).diff().fillna(grid).to_numpy(int)
    pieces = np.split(steps, np.searchsorted(paths.cell, cells.cell, side="right"))[:-1]
    return {"unit": unit, "stride": stride, "steps": [piece.ravel().tolist() for piece in pieces]}


def _plain(column: pd.Series) -> list[Any]:
    values = column.astype(object).where(column.notna(), None).tolist()
    return [float(f"{value:.6g}") if isinstance(value, float) else value for value in values]
