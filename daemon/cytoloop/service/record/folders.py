"""The runs in a data folder."""

import re
import time
from pathlib import Path

from cytoloop.service.record.layout import DATABASE, RUNS
from cytoloop.service.record.reading import read_info


def run_number(folder: Path) -> int:
    number = folder.name.partition("_")[0]
    return int(number) if number.isdecimal() else 0


def new_run_id(data: Path, name: str | None) -> str:
    """A number first, so that runs keep their order whatever the clock does."""
    number = max(map(run_number, (data / RUNS).glob("*")), default=0) + 1
    slug = re.sub(r"[^A-Za-z0-9]+", "-", name or "")[:40].strip("-")
    return f"{number:04}_{time.strftime('%Y-%m-%d_%H%M%S')}_{slug}".rstrip("_")


def list_runs(data: Path) -> list[Path]:
    """The folders of a data folder's runs, oldest first."""
    found = (path.parent for path in (data / RUNS).glob(f"*/{DATABASE}"))
    return sorted(found, key=lambda folder: (run_number(folder), folder.name))


def find_run(path: Path, name: str | None = None) -> Path:
    """A run's own folder, or a data folder's latest run: of those with this id, number or name."""
    runs = [path] if (path / DATABASE).is_file() else list_runs(path)
    if not runs:
        raise ValueError(f"{path} holds no recorded run")
    for folder in reversed(runs):
        if name in (None, folder.name, str(run_number(folder))) or name == read_info(folder).name:
            return folder
    raise ValueError(f"{path} has no run {name!r}; its latest is {runs[-1].name}")
