"""How much memory the daemon may take."""

from contextlib import suppress
from pathlib import Path

import psutil

SHARE = 0.8  # of what the computer or its container has
_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def check_memory(limit_gb: float | None) -> None:
    """Refuse a new stream, rather than let the system end the daemon and all the others."""
    limit = limit_gb * 1e9 if limit_gb else SHARE * _available()
    if (used := psutil.Process().memory_info().rss) > limit:
        raise ValueError(
            f"no further stream can be taken: the daemon holds {used / 1e9:.2f} GB of memory, "
            f"over its limit of {limit / 1e9:.2f} GB (the setting memory_gb)"
        )


def _available() -> int:
    with suppress(OSError, ValueError):  # it says "max" where there is no limit
        return min(int(_CONTAINER_LIMIT.read_text()), psutil.virtual_memory().total)
    return psutil.virtual_memory().total
