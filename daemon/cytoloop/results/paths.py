"""Which run or files a source means."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
from natsort import natsorted

from cytoloop.formats.sheet import find_layout
from cytoloop.results.readers import ctc, geff
from cytoloop.results.schema import REQUIRED
from cytoloop.service.record import find_run
from cytoloop.service.record.layout import DATABASE, RUNS
from cytoloop_client.messages import Positions

Source: TypeAlias = str | os.PathLike[str] | pd.DataFrame | Iterable[Positions] | Sequence[Any]


def run_folder(source: Source, run: str | None) -> Path | None:
    """The folder of the run that a source means, unless the source is a table."""
    if isinstance(source, str | os.PathLike) and (path := Path(source)).is_dir():
        other = (geff.is_geff, ctc.is_ctc, _tables_in)
        if _is_recorded(path) or not any(is_other(path) for is_other in other):
            return find_run(path, run)
    if run is not None:
        raise ValueError("a run can be chosen only from a data folder, not from a table")
    return None


def _tables_in(folder: Path) -> list[Path]:
    """The tracks tables in a folder such as `track` writes, which may hold other files too."""
    if not folder.is_dir() or ctc.is_ctc(folder):
        return []
    return natsorted(filter(_is_table, folder.glob("*.csv")))


def _is_table(path: Path) -> bool:
    try:
        return bool(find_layout(path, REQUIRED))
    except ValueError:
        return False


def check_spares_source(source: Source, path: Path) -> None:
    read = several_files(source) or (
        [Path(source)] if isinstance(source, str | os.PathLike) else []
    )
    if path.exists() and any(map(path.samefile, read)):
        raise ValueError(f"{path} is what is being read; choose another name for the output")


def several_files(source: Source) -> list[Path]:
    """The files meant by a list of paths or a folder of tables; none for any other source."""
    if isinstance(source, str | os.PathLike):
        return [] if _is_recorded(Path(source)) else _tables_in(Path(source))
    if isinstance(source, list | tuple) and source and not isinstance(source[0], Positions):
        return [path for each in source for path in several_files(each) or [Path(each)]]
    return []


def distinct_names(paths: list[Path]) -> list[str]:
    """The files' names or, where some are alike, their paths from where they part."""
    whole = [path.resolve() for path in paths]
    if len(set(whole)) < len(whole):
        raise ValueError(f"{max(whole, key=whole.count)} is named twice")
    if len({path.stem for path in whole}) == len(whole):
        return [path.stem for path in whole]
    below = [path.relative_to(os.path.commonpath(whole)) for path in whole]
    folders = [path.parent.as_posix() for path in below]
    return folders if len(set(folders)) == len(below) else [path.as_posix() for path in below]


def _is_recorded(folder: Path) -> bool:
    return (folder / RUNS).is_dir() or (folder / DATABASE).is_file()
