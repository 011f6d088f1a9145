import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sensorimotor.imagery import collect_corpus


def test_collect_corpus_traces_all_objects(corpus):
    assert corpus.traced.all()


def test_collect_corpus_matches_ground_truth(corpus, assert_matches_ground_truth):
    assert_matches_ground_truth(corpus)


def test_collect_corpus_size_balance(corpus):
    assert 0.35 < (corpus.sizes > 0.5).mean() < 0.6


def test_collect_corpus_covers_starts_and_directions(corpus):
    assert len({*zip(corpus.n_corners, corpus.start_corners, corpus.clockwise, strict=True)}) == 14


def test_collect_corpus_covers_eye_range(corpus):
    assert_allclose(np.abs(corpus.fixations_deg).max(axis=(0, 1)), [35, 12], atol=0.5)


def test_collect_corpus_n_jobs_invariance(corpus):
    parallel = collect_corpus(110, random_state=0, n_jobs=2)
    assert_array_equal(parallel.fixations_deg, corpus[:110].fixations_deg)


def test_collect_corpus_depends_on_seed(corpus):
    assert not np.allclose(collect_corpus(3, random_state=1).sizes, corpus.sizes[:3])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"world": "round"}, "world must be 'upright' or 'polygons'"),
        ({"n_objects": 0}, "n_objects must be at least 1"),
    ],
)
def test_collect_corpus_invalid_arguments(arguments, message):
    with pytest.raises(ValueError, match=message):
        collect_corpus(**arguments)
