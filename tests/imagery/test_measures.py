import numpy as np
import pytest
from numpy.testing import assert_allclose

from sensorimotor.imagery import measures

SQUARE_PATH = np.array([[0.0, 0], [10, 0], [10, 10], [0, 10], [0, 0]])
STATIONARY_PATH = np.zeros_like(SQUARE_PATH)


@pytest.fixture
def paper_scores():
    """The scores of the paper's Table 1."""
    return measures.confusion([1] * 40 + [0] * 40, [1] * 35 + [0] * 45)


def test_closure_scales_by_axis_range():
    assert_allclose(measures.closure(np.array([[1, 1], [9, 9], [4.5, -2]])), [0.9, 0.75])


def test_closure_stationary_path():
    assert measures.closure(STATIONARY_PATH).tolist() == [1, 1]


def test_fidelity_uses_max_error():
    imagined = SQUARE_PATH + np.array([[0, 0], [0.1, 0], [0.3, 0.4], [0, 0], [0, 0]])
    assert measures.compute_fidelity(imagined, SQUARE_PATH) == pytest.approx(0.95)


def test_fidelity_stationary_path():
    assert measures.compute_fidelity(STATIONARY_PATH, SQUARE_PATH) == 0


def test_confusion_matches_paper_table_2(paper_scores):
    scores = [round(paper_scores[key], 2) for key in ("precision", "recall", "accuracy", "f1")]
    assert scores == [1, 0.88, 0.94, 0.93]


def test_confusion_without_positives():
    scores = measures.confusion([0, 0], [0, 0])
    assert [scores[key] for key in ("true_negatives", "precision", "recall", "f1")] == [2, 0, 0, 0]


def test_f1_interval_contains_score(paper_scores):
    lower, upper = measures.compute_f1_interval(paper_scores)
    assert 0.8 < lower < paper_scores["f1"] < upper < 1


def test_proportion_interval_perfect_score():
    interval = measures.compute_proportion_interval([True] * 40)
    assert_allclose(interval, [40 / (40 + 1.96**2), 1], rtol=1e-4)
