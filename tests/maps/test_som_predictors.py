import pickle

import dask.array as da
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array, random_array
from sklearn.datasets import load_diabetes, load_digits, load_iris, make_moons
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from sensorimotor import SOM, SOMClassifier, SOMRegressor, load

IRIS, SPECIES = load_iris(return_X_y=True)
NAMES = np.array(["setosa", "versicolor", "virginica"])
IS_HIDDEN = np.arange(150) % 3 > 0
parametrize_predictors = pytest.mark.parametrize("cls", [SOMClassifier, SOMRegressor])


def compute_outputs(model, X):
    return model.predict_proba(X) if isinstance(model, SOMClassifier) else model.predict(X)


@parametrize_with_checks([SOMClassifier(), SOMRegressor()])
def test_predictor_passes_sklearn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("model", "baseline", "data", "margin"),
    [
        (SOMClassifier(), KNeighborsClassifier(), load_digits(return_X_y=True), -0.015),
        (SOMClassifier(), KNeighborsClassifier(), make_moons(2000, noise=0.3, random_state=0), 0),
        (SOMRegressor(), KNeighborsRegressor(), load_diabetes(return_X_y=True), 0),
    ],
    ids=["digits", "moons", "diabetes"],
)
def test_score_matches_nearest_neighbors(model, baseline, data, margin):
    differences = []
    for seed in range(100, 103):
        X, X_test, y, y_test = train_test_split(*data, random_state=seed)
        scores = [estimator.fit(X, y).score(X_test, y_test) for estimator in (model, baseline)]
        differences.append(scores[0] - scores[1])
    assert np.mean(differences) > margin


def test_parameters_are_those_of_som():
    expected = {key: value for key, value in SOM().get_params().items() if key != "total_steps"}
    assert SOMRegressor().get_params() == expected
    assert SOMClassifier().get_params() == expected | {"unlabeled": "auto"}
    values = {key: object() for key in expected}
    assert SOMClassifier(**values).get_params() == values | {"unlabeled": "auto"}


def test_unit_statistics_match_definition():
    weights = np.random.default_rng(0).random(150)
    y = np.where(IS_HIDDEN, np.nan, SPECIES)
    classifier = SOMClassifier((6, 6)).fit(IRIS, y, weights)
    regressor = SOMRegressor((6, 6)).fit(IRIS, y, weights)
    assert_array_equal(classifier.som_.weights_, SOM((6, 6)).fit(IRIS, None, weights).weights_)
    for unit in range(36):
        is_member, expected = (classifier.som_.labels_ == unit) & ~IS_HIDDEN, np.full(3, np.nan)
        if is_member.any():
            expected = np.average(np.eye(3)[SPECIES[is_member]], 0, weights[is_member])
        assert_allclose(classifier.class_fractions_[unit], expected)
        assert_allclose(regressor.unit_means_[unit], expected @ [0, 1, 2], atol=1e-12)
    codebook = classifier.som_.weights_
    assert_allclose(classifier.predict_proba(codebook), classifier.unit_probabilities_)
    assert_allclose(regressor.predict(codebook), regressor.unit_predictions_)


def test_few_labels_spread_along_unlabeled_rows():
    X, y = make_moons(1500, noise=0.07, random_state=0)
    partial = np.where(np.arange(1500) < 8, y, -1)
    assert SOMClassifier(unlabeled=-1).fit(X, partial).score(X, y) > 0.98
    assert KNeighborsClassifier(1).fit(X[:8], y[:8]).score(X, y) < 0.95


@pytest.mark.parametrize(
    ("classes", "marker", "convert"),
    [
        ([0, 1, 2], -1, np.array),
        ([0, 1, 2], np.nan, np.array),
        ([0, 1, 2], None, lambda labels: pd.Series(labels, dtype="Int64")),
        (NAMES, None, list),
        (NAMES, np.nan, list),
        (NAMES, -1, np.array),
        (NAMES, -1, lambda labels: np.array(labels, object)),
        (NAMES, None, lambda labels: pd.Series(labels, dtype="category")),
        (NAMES, "setosa", lambda labels: np.ma.array(labels, mask=IS_HIDDEN)),
    ],
)
def test_unlabeled_markers_are_equivalent(classes, marker, convert):
    y = convert([marker if IS_HIDDEN[row] else classes[SPECIES[row]] for row in range(150)])
    model = SOMClassifier((5, 5)).fit(IRIS, y)
    expected = SOMClassifier((5, 5)).fit(IRIS, np.where(IS_HIDDEN, np.nan, SPECIES))
    assert_array_equal(model.classes_, classes)
    assert_array_equal(model.predict_proba(IRIS), expected.predict_proba(IRIS))
    assert model.score(IRIS, y) == np.mean((expected.predict(IRIS) == SPECIES)[~IS_HIDDEN])


@pytest.mark.parametrize(
    ("labels", "unlabeled", "expected"),
    [
        ([-1, 1, 1], "auto", [-1, 1]),
        ([-1, 1, np.nan], "auto", [-1, 1]),
        ([-2, -1, 1], "auto", [-2, -1, 1]),
        ([-1, 0, 1], None, [-1, 0, 1]),
        ([-1, 0, 1], -1, [0, 1]),
        (["a", "?", "b"], "?", ["a", "b"]),
    ],
)
def test_minus_one_can_be_a_class(labels, unlabeled, expected):
    y = np.array(labels)[SPECIES]
    model = SOMClassifier((4, 4), unlabeled=unlabeled).fit(IRIS, y)
    assert_array_equal(model.classes_, expected)
    assert_array_equal(np.unique(model.predict(IRIS)), expected)


def test_ambiguous_minus_one_warns():
    with pytest.warns(UserWarning, match="unlabeled=None") as records:
        SOMClassifier((4, 4)).fit(IRIS, SPECIES - 1)
    assert records[0].filename == __file__


def test_outputs_with_different_missing_targets_match_single_fits():
    Y = np.column_stack([np.where(IS_HIDDEN, np.nan, IRIS[:, 2]), 1e6 * IRIS[:, 3]])
    model = SOMRegressor().fit(IRIS[:, :2], pd.DataFrame(Y).astype("Float64"))
    singles = [SOMRegressor().fit(IRIS[:, :2], y) for y in Y.T]
    assert_allclose(model.predict(IRIS[:, :2]).T, [one.predict(IRIS[:, :2]) for one in singles])
    scores = [one.score(IRIS[:, :2], y) for one, y in zip(singles, Y.T, strict=True)]
    assert model.score(IRIS[:, :2], Y) == pytest.approx(np.mean(scores))


def test_regressor_interpolates_within_units_and_clips_outside():
    X = np.random.default_rng(0).random((2000, 2))
    y = X @ [1, 2]
    model = SOMRegressor((4, 4)).fit(X, y)
    assert np.std(model.predict(X) - y) < 0.2 * np.std(model.unit_means_[model.som_.labels_] - y)
    assert_array_equal(model.predict([[-9, -9], [9, 9]]), [y.min(), y.max()])


@parametrize_predictors
def test_missing_values(cls):
    X = np.where(np.random.default_rng(0).random(IRIS.shape) < 0.15, np.nan, IRIS)
    X[0] = np.nan
    model = cls(allow_missing=True).fit(X[::2], SPECIES[::2])
    assert model.score(X[1::2], SPECIES[1::2]) > 0.85
    prior = np.array([24, 25, 25]) / 74
    assert_allclose(compute_outputs(model, X[:1])[0], prior if cls is SOMClassifier else 75 / 74)
    with pytest.raises(ValueError, match="set allow_missing=True"):
        cls().fit(X, SPECIES)


@parametrize_predictors
@pytest.mark.parametrize("scale", [1e-30, 1e30])
def test_fit_scale_invariance(cls, scale):
    X, weights = np.random.default_rng(0).normal(IRIS, 0.1), np.linspace(0.5, 2, 150)
    expected = compute_outputs(cls((5, 5)).fit(X, SPECIES, weights), X)
    model = cls((5, 5)).fit(X * scale, SPECIES, weights * scale)
    assert_allclose(compute_outputs(model, X * scale), expected, atol=1e-6)


@parametrize_predictors
def test_dask_input_matches_array(cls):
    model = cls((4, 4), sigma=1).fit(da.from_array(IRIS, chunks=(40, 4)), SPECIES)
    expected = compute_outputs(cls((4, 4), sigma=1).fit(IRIS, SPECIES), IRIS)
    assert_allclose(compute_outputs(model, da.from_array(IRIS, chunks=(40, 4))), expected)


@parametrize_predictors
@pytest.mark.parametrize("X", [np.ones((6, 2)), np.eye(2).repeat(3, axis=0)])
@pytest.mark.parametrize("shape", [None, (1, 1), (9, 9)])
def test_degenerate_data_gives_local_means(cls, X, shape):
    y = np.array([0, 0, 0, 1, 1, 1])
    model = cls(shape).fit(X, y)
    is_separable = shape != (1, 1) and not X.all()
    actual = compute_outputs(model, X).reshape(6, -1)[:, -1]
    assert_allclose(actual, y if is_separable else 0.5, atol=0.02)


@pytest.mark.parametrize(
    ("cls", "y", "message"),
    [
        (SOMClassifier, SPECIES[1:], r"y must have 150 rows like X, got shape \(149,\)"),
        (SOMClassifier, np.full(150, -1), "y must have a labeled row"),
        (SOMClassifier, IRIS[:, 0], "continuous.* got 4.3"),
        (SOMRegressor, np.full(150, np.nan), "got none for output 0"),
        (SOMRegressor, np.where(IS_HIDDEN, np.inf, 0), "got inf at row 1"),
        (SOMRegressor, NAMES[SPECIES], "y must be an array of real numbers"),
    ],
)
def test_invalid_target_leaves_fit_unchanged(cls, y, message):
    model = cls((3, 3)).fit(IRIS, SPECIES)
    expected = model.predict(IRIS)
    with pytest.raises(ValueError, match=message):
        model.fit(-IRIS, y)
    assert_array_equal(model.predict(IRIS), expected)


@pytest.mark.parametrize(
    ("cls", "y", "attribute"),
    [
        (SOMClassifier, NAMES[SPECIES].astype(object), "class_fractions_"),
        (SOMRegressor, SPECIES, "unit_means_"),
        (SOMRegressor, SPECIES[:, None], "unit_means_"),
        (SOMRegressor, IRIS[:, :3], "unit_means_"),
    ],
)
def test_save_and_pickle_preserve_model(cls, y, attribute, tmp_path):
    X = pd.DataFrame(IRIS, columns=list("abcd"))
    model = cls(topology="hexagonal", sigma=(2, 0.5)).fit(X, y)
    model.save(tmp_path / "model.npz")
    for copy in (load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert copy.get_params() == model.get_params()
        assert_array_equal(compute_outputs(copy, X), compute_outputs(model, X), strict=True)
        assert_array_equal(copy.predict(X), model.predict(X), strict=True)
        assert_array_equal(getattr(copy, attribute), getattr(model, attribute), strict=True)
        with pytest.raises(ValueError, match="feature names"):
            copy.predict(X[list("dcba")])


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "correlation", "manhattan"])
def test_feature_of_zero_weight_has_no_effect(metric, tmp_path):
    X = pd.DataFrame(IRIS, columns=list("abcd")).assign(leak=100.0 * SPECIES)
    model = SOMClassifier(metric=metric, feature_weights={"leak": 0, "c": 2}, allow_missing=True)
    model.fit(X[::2], SPECIES[::2]).save(tmp_path / "model.npz")
    for leak in (-500.0, np.nan):
        actual = load(tmp_path / "model.npz").predict_proba(X.assign(leak=leak))
        assert_allclose(actual, model.predict_proba(X), atol=1e-9)
    assert model.score(X[1::2], SPECIES[1::2]) > 0.9
    unobserved = pd.DataFrame([[np.nan] * 4 + [1.0]], columns=X.columns)
    assert_allclose(model.predict_proba(unobserved), 1 / 3)


def test_cosine_ignores_the_scale_of_rows():
    X = np.vstack([IRIS, np.zeros((20, 4))])
    model = SOMRegressor(metric="cosine").fit(X, np.append(SPECIES, [50] * 20))
    assert_allclose(
        model.predict(IRIS * np.arange(1, 151)[:, None]), model.predict(IRIS), atol=1e-9
    )
    assert model.score(IRIS, SPECIES) > 0.9
    assert_allclose(model.predict(X[-1:]), SPECIES.mean())


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
@pytest.mark.parametrize("n_features", [20, 2000])
def test_sparse_input_matches_dense(metric, n_features):
    y = np.arange(200) % 2
    X = random_array((200, n_features), density=5 / n_features, rng=0).toarray()
    X[np.arange(200), y] += 3
    model = SOMClassifier((4, 4), metric=metric).fit(csr_array(X[:100]), y[:100])
    assert_allclose(model.predict_proba(csr_array(X)), model.predict_proba(X), atol=1e-9)
    assert model.score(csr_array(X[100:]), y[100:]) > 0.95
