"""Tests that the implementations of a benchmark are comparable."""

import numpy as np
import pytest

from sensorimotor import SOM
from sensorimotor.bench import SENSORIMOTOR, merge_som, som
from sensorimotor.bench.datasets import make_table, make_trajectories
from sensorimotor.bench.metrics import compute_map_errors
from sensorimotor.bench.real_data import REAL_DATASETS


def test_compute_map_errors_matches_estimator():
    X = make_table("trajectories", 500, 6, seed=0).astype(float)
    model = SOM((5, 7), init="sample", sigma=0.5, random_state=0).fit(X)
    expected = model.quantization_error(X), model.topographic_error(X)
    assert expected[1] > 0, "a topographic error of zero would not test the adjacency rule"
    assert compute_map_errors(model.weights_, shape=(5, 7), X=X) == pytest.approx(expected)


def test_merge_som_loops_match_numpy_bmus():
    sequences = make_trajectories(10, 16, 5, seed=0).astype(float)
    for benchmark in merge_som.create_benchmarks((6, 6), sequences, size=""):
        expected = benchmark.implementations["NumPy"]()
        assert len(set(expected)) > 10, "the data must activate many units"
        assert benchmark.implementations[SENSORIMOTOR]() == expected, benchmark.task


def test_som_predictors_match_sklearn_bmus():
    workload = som.Workload((4, 5), make_table("noise", 200, 3, seed=0), seed=0, n_threads=1)
    *_, benchmark = som.create_benchmarks(workload, size="", peers=[])
    predictors = benchmark.implementations
    np.testing.assert_array_equal(predictors[SENSORIMOTOR](), predictors["scikit-learn"]())


@pytest.mark.parametrize(
    ("name", "n_features"), [("patches-3", 27), ("tfidf", 500), ("mnist", 784)]
)
def test_real_dataset_shape_and_range(name, n_features):
    pytest.importorskip(REAL_DATASETS[name].module)
    X = REAL_DATASETS[name].sample_rows(50, np.random.default_rng(0))
    assert (X.shape, X.dtype) == ((50, n_features), np.float32)
    assert 0 <= X.min() < X.max() <= 1
