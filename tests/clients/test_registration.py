import numpy as np
import pytest

from cytoloop_client.registration import band_pass, match_pictures


@pytest.mark.parametrize("seed", range(5))
def test_any_shift_within_half_the_picture_is_found(seed):
    rng = np.random.default_rng(seed)
    sample, (rows, columns) = rng.random((300, 300)), rng.integers(60, 100, 2)
    x, y = rng.integers(-28, 29, 2)
    before = band_pass(sample[100:, 100:][:rows, :columns])
    after = band_pass(sample[100 - y :, 100 - x :][:rows, :columns])
    shift, correlation = match_pictures(before, after)
    assert abs(shift - complex(x, y)) < 0.3
    assert 0.9 < correlation <= 1
    assert match_pictures(before, band_pass(sample[-rows:, :columns])).correlation < 0.6


def test_a_blank_picture_matches_nothing():
    assert match_pictures(np.zeros((9, 8)), np.ones((9, 8))) == (0, 0)
