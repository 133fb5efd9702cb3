"""Loops over cells and grid points, which numba compiles once for each installation.

They are plain Python too, and run as that until they are loaded: some hundred times slower.
Compiled code takes the values that constants had when it was compiled.
"""

import hashlib
import importlib
import importlib.util
import logging
import shutil
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import wraps
from pathlib import Path
from typing import Any, TypeVar, cast, get_args, get_type_hints

import numpy as np
import platformdirs
from filelock import FileLock

from cytoloop.tracking.table import Table
from cytoloop_models import head, layout

log = logging.getLogger(__name__)

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, but NaN and infinity keep their meaning.
_OPTIONS = {"error_model": "numpy", "fastmath": {"reassoc", "contract"}}

_DONE = "done"  # a file in the cache

_kernels: list[Callable[..., Any]] = []
_running: list[Callable[..., Any]] = []  # each kernel, or its compiled form
_helpers: dict[Callable[..., Any], bool] = {head.logit: True, head.probability: True}
_loading = threading.Lock()  # taken once, and kept


def compiled(kernel: Function) -> Function:
    """For a function that Python calls. Its arguments must be annotated with `table`'s types."""
    index = len(_kernels)
    hints = get_type_hints(kernel).values()
    tables = [at for at, hint in enumerate(list(hints)[:-1]) if issubclass(hint, Table)]
    _kernels.append(kernel)
    _running.append(kernel)

    @wraps(kernel)
    def call(*arguments: Any) -> Any:
        plain = list(arguments)
        for at in tables:
            plain[at] = plain[at].rows
        return _running[index](*plain)

    return cast(Function, call)


def helper(function: Function) -> Function:
    """For a function that compiled ones call."""
    _helpers[function] = True
    return function


def unchecked(function: Function) -> Function:
    """For a helper whose indices cannot be out of range. Without checks, its loops use SIMD."""
    _helpers[function] = False
    return function


def load(wait: bool = True) -> None:
    """Switch to compiled code. If there is none yet, wait for it or have it made on the side."""
    if not _loading.acquire(blocking=False):
        return
    if not (ready := is_compiled()):
        log.warning("compiling the tracker: that takes up to a minute, once for each installation")
    if ready or wait:
        _load()
    else:
        threading.Thread(target=_load_when_made, name="compiler", daemon=True).start()


def is_compiled() -> bool:
    return (_cache() / _DONE).exists()


def _load_when_made() -> None:
    """In another process, since compiling holds the interpreter's lock."""
    command = "from cytoloop.tracking.compiled import load; load()"
    quiet: Any = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    subprocess.run([sys.executable, "-c", command], check=False, **quiet)
    _load()
    log.info("the tracker is now at full speed")


def _load() -> None:
    importlib.import_module("cytoloop.tracking.engine")  # and with it every kernel
    if ((cache := _cache()) / _DONE).exists():
        return _compile(cache)
    with suppress(OSError):
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache.parent.with_suffix(".lock")):
            for outdated in set(cache.parent.iterdir()) - {cache}:
                shutil.rmtree(outdated, ignore_errors=True)
            _compile(cache)
            return (cache / _DONE).touch()
    log.warning("%s cannot be written to, so each start must compile again", cache)
    return _compile(None)


def _compile(cache: Path | None) -> None:
    import numba
    from numba.extending import register_jitable

    while _helpers:
        function, checked = _helpers.popitem()
        register_jitable(boundscheck=checked, **_OPTIONS)(function)
    usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(cache)  # type: ignore[attr-defined]
    try:
        jit: Any = {"cache": bool(cache), "boundscheck": True, **_OPTIONS}
        _running[:] = [numba.njit(_signature(each), **jit)(each) for each in _kernels]
    finally:
        numba.config.CACHE_DIR = usual  # type: ignore[attr-defined]


def _signature(kernel: Callable[..., Any]) -> tuple[Any, ...]:
    import numba

    def convert(hint: Any) -> Any:
        if get_args(hint):
            dtype, dimensions, order = get_args(hint)[1:]
            return numba.types.Array(numba.from_dtype(np.dtype(dtype)), dimensions, order)
        return numba.typeof(hint(1).rows if issubclass(hint, Table) else hint())

    hints = get_type_hints(kernel, include_extras=True)
    return tuple(convert(hint) for name, hint in hints.items() if name != "return")


def _cache() -> Path:
    """The folder for this installation, and for this very code.

    numba notices a change to a kernel's own file, but not one to a helper or constant elsewhere.
    """
    package, numba = Path(__file__).parent, importlib.util.find_spec("numba")
    others = head.__file__, layout.__file__, numba.origin if numba else None
    files = sorted([*package.rglob("*.py"), *(Path(each) for each in others if each)])
    state = [(file.stat().st_mtime_ns, file.stat().st_size) for file in files]
    cache = platformdirs.user_cache_path("cytoloop", appauthor=False)
    return cache / _digest((package, sys.version)) / _digest(state)


def _digest(value: object) -> str:
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]
