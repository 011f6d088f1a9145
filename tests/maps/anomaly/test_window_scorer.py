import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose, assert_array_equal

from sensorimotor._engine import ChannelModel, ScoredWindow, WindowScorer

IDENTITY = ChannelModel(np.zeros(1), np.ones(1))


@pytest.mark.parametrize("subtract_mean", [False, True])
@pytest.mark.parametrize("has_gap", [False, True])
def test_compute_scores_matches_numpy(subtract_mean, has_gap):
    rng = np.random.default_rng(0)
    values, weights = rng.normal(size=60), rng.normal(size=(20, 5)).astype(np.float32)
    weights -= weights.mean(axis=1, keepdims=True)
    if has_gap:
        values[30] = np.nan
    residuals = sliding_window_view(values, 5)[:, None] - weights
    if subtract_mean:
        residuals -= np.nanmean(residuals, axis=2, keepdims=True)
    expected = np.sqrt(np.nanmean(residuals**2, axis=2)).min(axis=1)
    window = ScoredWindow("value", 0, 5, 1, 1, subtract_mean, weights)
    scores = WindowScorer(IDENTITY, [window]).compute_scores(values[:, None])
    assert_allclose(scores[0, 4:], expected, atol=1e-5)


def test_collect_windows_averages_blocks():
    scorer = WindowScorer(IDENTITY, [ScoredWindow("value", 0, 2, 3, 1)])
    steps = np.arange(20.0)
    assert_array_equal(scorer.collect_windows(steps[:, None], steps == 19), [15, 18])


def test_run_length_continues_across_gap():
    scorer = WindowScorer(IDENTITY, [ScoredWindow("run_length", 0, 1, 1, 1)])
    scores = scorer.compute_scores(np.array([[1], [2], [2], [np.nan], [2], [3]]))
    assert_array_equal(scores[0], [0, 0, 1, np.nan, 2, 0])


@pytest.mark.parametrize(
    "fields",
    [{"channel": 1}, {"taps": 0}, {"hop": 0}, {"scale": 0}, {"weights": np.ones(3, np.float32)}],
    ids=lambda fields: next(iter(fields)),
)
def test_invalid_window_error(fields):
    with pytest.raises(ValueError, match=next(iter(fields))):
        WindowScorer(IDENTITY, [ScoredWindow("value", 0, 2, 1, 1)._replace(**fields)])
