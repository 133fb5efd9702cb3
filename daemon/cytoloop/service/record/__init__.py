"""A run's record: every published position, safe from a crash and readable at any time."""

from cytoloop.service.record.folders import find_run, list_runs
from cytoloop.service.record.layout import RunInfo
from cytoloop.service.record.reading import read_followers, read_info, read_positions

__all__ = ["RunInfo", "find_run", "list_runs", "read_followers", "read_info", "read_positions"]
