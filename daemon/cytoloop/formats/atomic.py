"""Output that appears whole or not at all."""

import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

BUSY_WAITS = (0.05, 0.1, 0.2, 0.5, 1.0)  # seconds; on Windows a scanner may hold a file briefly


@contextmanager
def replacing(path: Path, folder: bool = False) -> Iterator[Path]:
    """Give a draft path to fill, which takes the place of `path` if the block succeeds."""
    path = path.resolve()
    if path.exists() and not (path.is_dir() if folder else path.is_file()):
        raise ValueError(f"{path} is not a {'folder' if folder else 'file'}; choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".cytoloop-", dir=path.parent) as scratch:
        draft = Path(scratch, "draft" + path.suffix)
        yield draft
        if not folder:
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        if not (folder and path.exists()):
            _rename(draft, path)
            return
        old = Path(scratch, "old")
        _rename(path, old)
        try:
            _rename(draft, path)
        except BaseException:
            old.replace(path)
            raise


def _rename(source: Path, target: Path) -> None:
    for wait in BUSY_WAITS:
        try:
            source.replace(target)
            return
        except PermissionError:
            time.sleep(wait)
    raise PermissionError(f"could not write {target}; close any program that has it open")
