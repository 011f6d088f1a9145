import pytest
from scipy import stats

from sensorimotor.mirror.study.results import Estimate


def test_estimate_interval_matches_scipy():
    values = [1.0, 4.0, 2.5, 3.0]
    estimate = Estimate.from_seeds(dict(enumerate(values)))
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (estimate.low, estimate.high) == pytest.approx(expected)
