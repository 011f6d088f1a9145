import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.feature_selection import f_classif
from sklearn.linear_model import Ridge

from sensorimotor.maps._supervised import ridge, stacking

ALPHA = 3.0


@pytest.fixture(params=[(12, 12), (40, 40), (40, 10)], ids=["dual", "primal", "chunked"])
def problem(request, monkeypatch):
    """A solution, and a function that fits scikit-learn's model to some rows and predicts all."""
    n_rows, n_validation_rows = request.param
    monkeypatch.setattr(ridge, "_ALPHAS", np.full(8, ALPHA / 20))
    monkeypatch.setattr(ridge, "_JITTER", 0)
    rng = np.random.default_rng(0)
    X, y = rng.normal(5, 2, (n_rows, 20)), rng.normal(size=(n_rows, 2))
    weights = rng.uniform(0.2, 3, n_rows)
    validation, others = np.split(rng.permutation(n_rows), [n_validation_rows])
    problem = ridge.RidgeProblem(X[validation], validation, y, weights)
    for indices in filter(len, np.array_split(others, 2)):
        problem.add_rows(X[indices], indices)
    scaled = X / (np.sqrt(np.cov(X.T, aweights=weights, ddof=0).diagonal()) + 1e-3)

    def predict_expected(rows):
        return Ridge(ALPHA).fit(scaled[rows], y[rows], weights[rows]).predict(scaled)

    return X, validation, problem.solve(), predict_expected


def test_solve_matches_sklearn(problem):
    X, _, solution, predict_expected = problem
    assert_allclose(X @ solution.coef.T + solution.intercept, predict_expected(slice(None)))


def test_held_out_outputs_match_refits(problem):
    X, validation, solution, predict_expected = problem
    expected = [predict_expected(np.arange(len(X)) != row)[row] for row in validation[:4]]
    assert_allclose(solution.held_out_outputs[:4], expected)


@pytest.mark.parametrize(("noise_std", "max_error"), [(0, 0.01), (1000, 30)])
def test_penalty_adapts_to_noise(noise_std, max_error):
    rng = np.random.default_rng(0)
    X, coef = rng.normal(size=(60, 30)), rng.normal(size=(8, 30))
    y = X @ coef.T + rng.normal(0, noise_std, (60, 8))
    solution = ridge.RidgeProblem(X, np.arange(60), y, np.ones(60)).solve()
    # The first penalty gives errors of over 0.1 and 100.
    assert np.abs(solution.coef - coef).mean() < max_error


@pytest.mark.parametrize("n_rows", [30, 5000], ids=["dual", "primal"])
def test_solve_finite_on_collinear_float32_features(n_rows):
    rng = np.random.default_rng(0)
    column, weights = rng.random((n_rows, 1), np.float32), rng.lognormal(0, 5, n_rows)
    X, y = column * rng.random(200, np.float32), column.astype(np.float64)
    solution = ridge.RidgeProblem(X, np.arange(n_rows), y, weights / weights.mean()).solve()
    assert_allclose(X @ solution.coef.T + solution.intercept, y, atol=0.01)


@pytest.mark.parametrize("max_joint_cases", [10, 1000], ids=["split", "joint"])
def test_stacking_favors_informative_block(monkeypatch, max_joint_cases):
    monkeypatch.setattr(stacking, "_MAX_JOINT_CASES", max_joint_cases)
    monkeypatch.setattr(stacking, "_MAX_BLOCK_FEATURES", 7)
    X = np.random.default_rng(0).normal(size=(900, 30))
    y, indices = X[:, 27:28] + 4, np.arange(900)
    chunks = [(indices[800:], X[800:])]
    solution = stacking.solve_stacked_ridge(
        X[:800], chunks, indices[:800], y, np.ones(900), [20, 5, 5]
    )
    # The prior weight of the last block is 1/6.
    assert_allclose(solution.coef[0], np.eye(30)[27], atol=0.2)
    outputs = X[:800] @ solution.coef.T + solution.intercept
    assert_allclose(solution.held_out_outputs, outputs, atol=0.1)


@pytest.mark.parametrize("n_rows", [15, 60], ids=["dual", "primal"])
def test_relevance_refit_matches_sklearn(monkeypatch, n_rows):
    monkeypatch.setattr(ridge, "_ALPHAS", np.full(8, ALPHA / 20))
    monkeypatch.setattr(ridge, "_JITTER", 0)
    monkeypatch.setattr(ridge, "_FEATURE_STD_EPSILON", 0)
    labels = np.arange(n_rows) % 3
    X = np.random.default_rng(0).normal(size=(n_rows, 20)) + np.eye(3, 20)[labels]
    y = np.eye(3)[labels]
    solution = ridge.RidgeProblem(X, np.arange(n_rows), y, np.ones(n_rows)).solve(True)
    statistics = f_classif(X, labels)[0]
    r_squared = statistics / (statistics + (n_rows - 3) / 2)
    relevance = r_squared / (1.05 - r_squared)
    scaled = X / X.std(axis=0) * np.sqrt((relevance / relevance.mean() + 0.2) / 1.2)
    expected = Ridge(ALPHA / 10).fit(scaled, y).predict(scaled)
    assert_allclose(X @ solution.coef.T + solution.intercept, expected)
