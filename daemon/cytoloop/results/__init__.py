"""A run's tracks for analysis: as a data frame, in other tools' formats, or as a report.

Each function's `source` is a tracks table (CSV or Parquet), a daemon's data folder, one run's
folder, a data frame, or `Positions` in order. `run` names a run other than a data folder's
latest, and `stream` picks one field of view.
"""

from cytoloop.results.cells import cell_table
from cytoloop.results.exports import export
from cytoloop.results.napari import napari_tracks
from cytoloop.results.paths import Source
from cytoloop.results.report import write_report
from cytoloop.results.sources import read_tracks

__all__ = ["Source", "cell_table", "export", "napari_tracks", "read_tracks", "write_report"]
