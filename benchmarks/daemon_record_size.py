"""The bytes that a row takes in the record, for made-up cells that have nothing in common."""

import sys
from pathlib import Path

import msgspec
import numpy as np

from cytoloop.service.record.layout import Entry, pack_batch

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.records import made_up_frame


def row_bytes(cells: int, channels: int, **look: int) -> int:
    positions = made_up_frame(np.random.default_rng(0), 0, cells, channels, **look)
    text = msgspec.Raw(msgspec.json.encode(positions))
    batch = pack_batch([Entry(stream="a", sequence=1, at=0, next_cell=1, positions=text)])
    return round(len(batch) / cells)


def main() -> None:
    for cells, channels in ((700, 1), (700, 3), (700, 5), (1, 1)):
        print(
            f"a batch of {cells} rows in {channels} channels: "
            f"{row_bytes(cells, channels, decimals=2)} bytes a row with signals to two decimals, "
            f"{row_bytes(cells, channels)} with six digits each"
        )


if __name__ == "__main__":
    main()
