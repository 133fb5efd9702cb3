"""Output that appears whole or not at all."""

import os
import secrets
import shutil
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

BUSY_WAITS = (0.05, 0.1, 0.2, 0.5, 1.0)  # seconds; on Windows a scanner may hold a file briefly
_LITTER = (".DS_Store", "Thumbs.db")  # left by file browsers


@contextmanager
def replacing(path: Path, folder_of: Collection[str] | None = None) -> Iterator[Path]:
    """Give a draft path to fill, which takes the place of `path` if the block succeeds.

    For a folder, `folder_of` has the patterns of the names in it. A folder that holds
    anything else is not an earlier output, and is never replaced.
    """
    path = path.resolve()
    _check_replaceable(path, folder_of)
    # On Windows, a file made in one of tempfile's folders stays closed to other users.
    scratch = path.with_name(f".cytoloop-{secrets.token_hex(4)}")
    try:
        scratch.mkdir(parents=True)
    except OSError as error:
        raise OSError(f"cannot write to {path.parent}: {error.strerror}") from None
    try:
        draft = scratch / f"draft{path.suffix}"
        yield draft
        if folder_of is None:
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        if folder_of is not None and path.exists():
            _swap_folder(draft, path, scratch / "old")
        else:
            _rename(draft, path)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _check_replaceable(path: Path, folder_of: Collection[str] | None) -> None:
    if not path.exists():
        return
    if folder_of is None:
        if not path.is_file():
            raise ValueError(f"{path} is not a file; choose another name")
        return
    if not path.is_dir():
        raise ValueError(f"{path} is not a folder; choose another name")
    for entry in path.iterdir():
        if not any(map(entry.match, (*folder_of, *_LITTER))):
            raise ValueError(f"{path} holds other files, such as {entry.name}; name a new folder")


def _swap_folder(draft: Path, path: Path, old: Path) -> None:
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
