import numpy as np

from cytoloop.tracking.table import Column, Table


class Points(Table):
    number = Column(np.int64)
    corners = Column(np.float32, 3)


def test_rows_stay_whole_through_any_appending_and_removing():
    rng, table, expected = np.random.default_rng(0), Points(), set()
    for step in range(200):
        new = Points(int(rng.integers(5)))
        new.number[:] = 10 * step + np.arange(len(new))
        new.corners[:] = new.number[:, None]
        table.append(new)
        rows = rng.permutation(len(table))[: rng.integers(4)]
        expected = (expected | set(new.number)) - set(table.number[rows])
        table.remove(rows)
        assert sorted(table.number) == sorted(expected)
        assert (table.corners == table.number[:, None]).all()
