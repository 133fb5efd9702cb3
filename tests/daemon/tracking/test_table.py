import numpy as np

from cytoloop.tracking.table import Column, Table


class Points(Table):
    number = Column(np.int64)
    corners = Column(np.float32, 3)


def test_rows_stay_whole_through_any_extending_and_removing():
    rng, table, expected = np.random.default_rng(0), Points(), set()
    for step in range(200):
        first, new = len(table), 10 * step + np.arange(rng.integers(5))
        table.extend(len(new))
        assert not table.corners[first:].any()
        table.number[first:], table.corners[first:] = new, new[:, None]
        rows = rng.permutation(len(table))[: rng.integers(4)]
        expected = (expected | set(new)) - set(table.number[rows])
        table.remove(rows)
        assert sorted(table.number) == sorted(expected)
        assert (table.corners == table.number[:, None]).all()
