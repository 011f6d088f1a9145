import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import pdist
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from sensorimotor import SOM, TableEncoder, load

RNG = np.random.default_rng(0)
COLUMNS = {
    "mass": RNG.normal(4000, 800, 200).tolist(),
    "count": RNG.integers(9, size=200).tolist(),
    "island": RNG.choice(list("abcdefg"), 200).tolist(),
    "is_adult": (RNG.random(200) < 0.2).tolist(),
}
INCOMPLETE = {"size": [1.0, None, 3.0], "color": ["red", "blue", None], "flag": [None, True, False]}
CREATE_TABLE = {
    "pandas": pd.DataFrame,
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "polars": pl.DataFrame,
    "polars categorical": lambda columns: pl.DataFrame(columns).cast({pl.String: pl.Categorical}),
    "list": lambda columns: list(zip(*columns.values(), strict=True)),
}
parametrize_tables = pytest.mark.parametrize("create", CREATE_TABLE.values(), ids=CREATE_TABLE)


@parametrize_with_checks([TableEncoder()])
def test_sklearn_checks(estimator, check):
    check(estimator)


@parametrize_tables
def test_each_variable_adds_equal_distance(create):
    encoder = TableEncoder()
    features = encoder.fit_transform(create(COLUMNS))
    assert encoder.variable_indices_.tolist() == [0, 1, *[2] * 7, 3, 3]
    for index in range(4):
        distances = pdist(features[:, encoder.variable_indices_ == index], "sqeuclidean")
        assert distances.mean() == pytest.approx(2 * 200 / 199)
    expected = StandardScaler().fit_transform(pd.DataFrame(COLUMNS)[["mass", "count"]])
    assert_allclose(features[:, :2], expected)


@parametrize_tables
def test_missing_value_stays_missing(create):
    features = TableEncoder().fit_transform(create(INCOMPLETE))
    assert np.isnan(features).astype(int).tolist() == [
        [0, 0, 0, 1, 1],
        [1, 0, 0, 0, 0],
        [0, 1, 1, 0, 0],
    ]


@pytest.mark.parametrize("library", [pd, pl])
def test_inverse_transform_restores_table(library, tmp_path):
    table = library.DataFrame(INCOMPLETE)
    TableEncoder().fit(table).save(tmp_path / "encoder.npz")
    encoder = load(tmp_path / "encoder.npz")
    assert encoder.inverse_transform(encoder.transform(table)).equals(table)
    expected_names = ["size", "color=blue", "color=red", "flag=False", "flag=True"]
    assert encoder.get_feature_names_out().tolist() == expected_names


def test_rare_categories_share_other():
    encoder = TableEncoder(max_categories=3).fit([[cell] for cell in "ccbbbaz"])
    assert encoder.categories_ == [["b", "c", "(other)"]]
    features = encoder.transform([["a"], ["unseen"], ["c"]])
    assert encoder.inverse_transform(features).tolist() == [["(other)"], ["(other)"], ["c"]]


@pytest.mark.parametrize(("mode", "expected"), [("ignore", -(0.5**0.5)), ("missing", np.nan)])
def test_handle_unknown(mode, expected):
    encoder = TableEncoder(handle_unknown=mode).fit([["a"], ["b"]])
    assert_allclose(encoder.transform([["c"]]), [[expected, expected]])


@parametrize_tables
def test_categorical_features_selects_codes(create):
    encoder = TableEncoder(categorical_features=[1]).fit(create(COLUMNS))
    assert encoder.categories_[:2] == [None, list(range(9))]


@pytest.mark.parametrize("outlier", [1e9, 1e300])
def test_compress_tails_keeps_variance_of_other_rows(outlier):
    X = np.random.default_rng(0).normal(size=(5000, 2))
    X[0, 0] = outlier
    encoder = TableEncoder(compress_tails=True)
    features = encoder.fit_transform(X)
    assert features[1:, 0].std() > (0.5 if outlier == 1e9 else 0.04)
    assert_allclose(features[:, 1], TableEncoder().fit_transform(X)[:, 1])
    assert_allclose(encoder.inverse_transform(features), X, rtol=1e-9, atol=1e-9)


def test_constant_and_empty_columns_add_no_distance():
    table = pd.DataFrame({"a": [0.1] * 3, "b": ["x"] * 3, "c": [np.nan] * 3})
    assert_array_equal(TableEncoder().fit_transform(table), [[0, 0, np.nan]] * 3)


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_pipeline_maps_frame(library):
    table = CREATE_TABLE[library](COLUMNS)
    encoder = TableEncoder().set_output(transform=library)
    pipeline = make_pipeline(encoder, SOM((3, 3))).fit(table)
    assert_array_equal(pipeline.predict(table), pipeline[-1].labels_)
    assert encoder.inverse_transform(pipeline[-1].weights_).shape == (9, 4)


@pytest.mark.parametrize(
    ("table", "params", "message"),
    [
        (pd.DataFrame({"t": pd.date_range("2026", periods=2)}), {}, "dates .* column 't'"),
        (pl.DataFrame({"t": [1]}).cast(pl.Date), {}, "dates .* column 't'"),
        (pl.DataFrame({"x": [1, np.inf]}, strict=False), {}, "infinity at row 1 of column 'x'"),
        (pl.DataFrame({"x": [1]}), {"categorical_features": ["y"]}, "got 'y'"),
        (pd.Series([1, 2]), {}, "must be a table"),
    ],
)
def test_fit_error_names_cause(table, params, message):
    with pytest.raises(ValueError, match=message):
        TableEncoder(**params).fit(table)
