"""A line for each cell: how it moved, how long it took to divide, and how it ended."""

import numpy as np
import pandas as pd

from cytoloop.results.lineage import Lineage
from cytoloop.results.paths import Source
from cytoloop.results.sources import open_streams
from cytoloop.results.streams import Stream
from cytoloop.results.units import Units


def cell_table(source: Source, run: str | None = None, stream: str | None = None) -> pd.DataFrame:
    """Each cell's speed, distance, straightness, cycle time and fate.

    The columns `length_unit` and `time_unit` say what they are measured in.
    """
    with open_streams(source, run, stream) as streams:
        units = Units.of(streams)
        tables = [measure_cells(each, units) for each in streams]
    return pd.concat(tables, ignore_index=True)


def measure_cells(stream: Stream, units: Units) -> pd.DataFrame:
    """One stream's cells, in order of id."""
    cells = _lives(stream, units).join(_motion(sample_paths(stream, units)), on="cell")
    return cells.assign(length_unit=units.length, time_unit=units.time)


def sample_paths(stream: Stream, units: Units) -> pd.DataFrame:
    """The `cell`, `time`, `x` and `y` of each sighting, by cell and then by time."""
    cells = stream["cell"]
    order = np.argsort(cells, kind="stable")
    order = order[(stream.text("state") != "lost")[order]]
    columns = {"cell": cells, "time": units.times(stream)}
    columns["x"], columns["y"] = units.places(stream)
    return pd.DataFrame({name: column[order] for name, column in columns.items()}, copy=False)


def _lives(stream: Stream, units: Units) -> pd.DataFrame:
    lineage = Lineage(stream)
    times, states, frames = units.times(stream), stream.text("state"), stream["frame"]
    owners = lineage.per_row(np.arange(len(lineage.cells)))
    seen = np.flatnonzero(states != "lost")
    last_seen = lineage.first.copy()
    np.maximum.at(last_seen, owners[seen], seen)
    return pd.DataFrame(
        {
            "stream": stream.name,
            "cell": lineage.cells,
            "label": pd.array(stream.text("label")[lineage.last], "string"),
            "parent": np.where(lineage.mother >= 0, lineage.cells[lineage.mother], 0),
            "family": lineage.founders(),
            "first_frame": frames[lineage.first],
            "last_frame": frames[last_seen],
            "start": times[lineage.first],
            "end": times[last_seen],
            "cycle_time": _cycle_times(lineage, times),
            "fate": _fates(stream, lineage, np.asarray(states[lineage.last] == "lost")),
            "sure": np.bincount(owners, states == "tracking") / lineage.lengths,
        }
    )


def _motion(paths: pd.DataFrame) -> pd.DataFrame:
    steps = np.hypot(paths.x.diff(), paths.y.diff()).where(paths.cell.diff() == 0, 0.0)
    distance = steps.groupby(paths.cell).sum()
    by_cell = paths.groupby("cell")
    change = by_cell.last() - by_cell.first()
    displacement = np.hypot(change.x, change.y)
    return pd.DataFrame(
        {
            "speed": distance / change.time,
            "distance": distance,
            "displacement": displacement,
            "straightness": (displacement / distance).clip(upper=1),
        }
    )


def _cycle_times(lineage: Lineage, times: np.ndarray) -> np.ndarray:
    """From a cell's birth to its daughters', where both divisions were seen."""
    divides = lineage.daughters() > 1
    daughters = (lineage.mother >= 0) & divides[lineage.mother]
    born = times[lineage.first]
    daughters_born = np.full(len(born), np.nan)
    np.fmin.at(daughters_born, lineage.mother[daughters], born[daughters])
    return np.where(daughters, daughters_born - born, np.nan)


def _fates(stream: Stream, lineage: Lineage, lost: np.ndarray) -> np.ndarray:
    recorded = stream.text("fate")[lineage.last]
    last_steps = stream["step"][lineage.last]
    fates = {
        "divided": (recorded == "divided") | (lineage.daughters() > 1),
        "died": recorded == "died",
        "left": recorded == "left",
        "lost": lost,
        "present": recorded.isna() & (last_steps == last_steps.max(initial=0)),
    }
    return np.select(list(fates.values()), list(fates), "ended")
