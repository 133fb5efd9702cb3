import numpy as np
import pytest

from cytoloop.tracking.neighbours import best_pairs, near_pairs


@pytest.mark.parametrize("seed", range(12))
def test_near_pairs_are_those_that_trying_all_finds(seed):
    rng = np.random.default_rng(seed)
    points, others = (rng.uniform(-5, 40, (rng.integers(300), 2)) @ (1, 1j) for _ in range(2))
    points, others = points.astype("c8"), others.astype("c8")
    reach = rng.uniform(0, 6, len(points)).astype("f4")
    every = np.nonzero(np.abs(points[:, None] - others) < reach[:, None])
    found = near_pairs(points, others, reach)
    assert sorted(zip(*found, strict=True)) == list(zip(*every, strict=True))
    assert (np.diff(found[0]) >= 0).all()


def test_best_pairs_use_each_side_once():
    first, second = np.array([0, 0, 1, 1, 2]), np.array([0, 1, 0, 1, 1])
    assert best_pairs(first, second, np.array([5, 4, 9, 1, 2])).tolist() == [1, 2]
