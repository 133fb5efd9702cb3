"""Writing tracks to a file as they are made."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from cytoloop.formats.atomic import replacing
from cytoloop_client.messages import Positions
from cytoloop_client.table import TableWriter


@contextmanager
def table_writer(path: Path) -> Iterator[TableWriter]:
    """Take positions for a CSV table, which replaces `path` when the block succeeds."""
    with replacing(path) as draft, draft.open("w+", encoding="utf-8", newline="") as file:
        writer = TableWriter(file)
        yield writer
        writer.finish()


def write_table(positions: Iterable[Positions], path: Path) -> int:
    """Write a CSV table, and return how many rows it has."""
    with table_writer(path) as writer:
        for frame in positions:
            writer.write(frame)
    return writer.rows


def stream_paths(path: Path, streams: Sequence[str]) -> dict[str, Path]:
    """Name each stream's own output: `tracks-A1.xml`, or plain `tracks.xml` for a lone stream."""
    if len(streams) == 1:
        return {streams[0]: path}
    paths = {}
    taken: set[str] = set()
    for stream in streams:
        name = re.sub(r"[^\w-]", "_", stream)[:60]
        while name.casefold() in taken:  # Windows ignores letter case
            name += f"-{len(taken) + 1}"
        taken.add(name.casefold())
        paths[stream] = path.with_name(f"{path.stem}-{name}{path.suffix}")
    return paths
