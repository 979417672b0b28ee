import numpy as np
import pytest
import scipy.stats
from hypothesis import given
from hypothesis import strategies as st

from audiofew.experiment.statistics import adjust_p_values, estimate_mean


@given(st.integers(2, 30), st.integers(0, 999))
def test_estimate_mean_matches_scipy(count, seed):
    first, second = np.random.default_rng(seed).normal([[0.8], [0.79]], 0.01, (2, count))
    actual, expected = (
        estimate_mean((first - second).tolist()),
        scipy.stats.ttest_rel(first, second),
    )
    assert actual.p == pytest.approx(expected.pvalue)
    assert (actual.mean - actual.ci95, actual.mean + actual.ci95) == pytest.approx(
        expected.confidence_interval()
    )


def test_estimate_mean_has_no_p_value_without_variance():
    assert estimate_mean([0.3])[1:3] == (None, None)
    assert estimate_mean([0.3, 0.3]).p is None


def test_adjust_p_values_follows_holm():
    assert adjust_p_values([0.04, None, 0.01, 0.03, 0.9]) == pytest.approx(
        [0.09, None, 0.04, 0.09, 0.9]
    )
