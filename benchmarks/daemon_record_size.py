"""The bytes that a row takes in the record, for made-up cells that have nothing in common."""

import sys
from pathlib import Path

import msgspec
import numpy as np

from cytoloop.service.record.layout import Entry, pack_batch

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.records import made_up_frame


def main() -> None:
    for cells, channels in ((700, 1), (700, 3), (700, 5), (1, 1)):
        positions = made_up_frame(np.random.default_rng(0), 0, cells, channels)
        text = msgspec.Raw(msgspec.json.encode(positions))
        batch = pack_batch([Entry(stream="a", sequence=1, at=0, next_cell=1, positions=text)])
        print(
            f"a batch of {cells} rows in {channels} channels: {len(batch) / cells:.0f} bytes a row"
        )


if __name__ == "__main__":
    main()
