import io
import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from sensorimotor import TableMap, load
from sensorimotor.tabular import model as model_module
from support.tables import format_text, generate_customers

CUSTOMERS = pl.read_csv(io.StringIO(format_text(generate_customers())))
RNG = np.random.default_rng(0)
NOISE = RNG.normal(size=60)


@pytest.fixture(scope="module")
def model():
    return TableMap(label="segment").fit(CUSTOMERS)


def test_assign_matches_exhaustive_search(model):
    table = CUSTOMERS.drop_nulls()
    features = model.encode(table)
    distances = cdist(features, model.som_.weights_)
    result = model.assign(table)
    assert_array_equal(result["unit"], distances.argmin(axis=1))
    assert_allclose(result["distance"], distances.min(axis=1), atol=1e-5)
    assert_array_equal(
        result["unit_row"] * model.som_.shape_[1] + result["unit_column"], result["unit"]
    )
    assert_array_equal(result["cluster"], model.unit_clusters_[result["unit"]])


def test_assign_pandas_keeps_index(model):
    table = pd.DataFrame(CUSTOMERS.to_dict(as_series=False), index=range(100, 160))
    table = table.astype({"city": "category", "visits": "Int64", "joined": "datetime64[ns]"})
    table.loc[100, ["income", "share", "visits", "city"]] = None
    table["member"] = table["member"].astype("boolean").mask(table.index == 100)
    result = model.assign(table)
    assert result.loc[100].isna().all()
    assert result.loc[101:, "unit"].tolist() == model.predict(CUSTOMERS)[1:].tolist()
    assert model.predict(table)[0] == -1


def test_fit_large_table_on_sample(monkeypatch):
    monkeypatch.setattr(model_module, "_MAX_TRAINING_ROWS", 30)
    monkeypatch.setattr(model_module, "_CHUNK_VALUES", 0)
    monkeypatch.setattr("sensorimotor.tabular._columns.column._MIN_PARALLEL_ROWS", 0)
    monkeypatch.setattr(model_module, "_MIN_CHUNK_ROWS", 7)
    model = TableMap(label="segment", n_clusters=3).fit(CUSTOMERS)
    assert len(model.som_.labels_) == 30
    assert (
        model.assign(CUSTOMERS).with_columns(CUSTOMERS["segment"]).n_unique(["cluster", "segment"])
        == 3
    )


@pytest.mark.parametrize(
    ("name", "cells", "expected"),
    [
        ("PassengerId", RNG.integers(999, size=60), "identifier"),
        ("Invoice No", RNG.choice(10**6, 60, replace=False), "identifier"),
        ("account", RNG.integers(10**9, 10**10, 60), "identifier"),
        ("parcel", [f"{n:05}" for n in RNG.integers(9999, size=60)], "identifier"),
        ("email", [f"u{n}@example.org" for n in range(60)], "identifier"),
        ("Zeile", RNG.permutation(60), "row counter"),
        ("seen", [f"{1 + n % 3} Jan 2024" for n in range(60)], "date or time"),
        ("seen", [f"{1 + n % 9}.10.2024" for n in range(60)], "date or time"),
        ("created_at", RNG.integers(16 * 10**8, 17 * 10**8, 60), "date or time"),
        (
            "review",
            ["it was not what I had ordered", "the box came late and wet"] * 30,
            "free text",
        ),
        ("town", [f"town {n % 40}" for n in range(60)], "too many categories"),
        ("mass", [f"{n} {'kg' if n % 4 else 'g'}" for n in range(60)], "numbers mixed with text"),
        ("version", [0.1] * 60, "constant"),
        ("spare", ["NA"] * 60, "empty"),
        ("tags", [[1]] * 60, "lists or bytes"),
        ("paid", RNG.choice(10**5, 60, replace=False), "numeric"),
        ("time", RNG.integers(500, size=60), "numeric"),
        ("income", np.sort(RNG.choice(10**5, 60, replace=False)), "numeric"),
        ("dose", ["oops", *NOISE[1:].astype(str)], "numeric"),
        ("dose", ["<LOD"] * 20 + list(NOISE[20:].astype(str)), "numeric"),
        ("rooms", ["1", "2", "3", "4+"] * 15, ["1", "2", "3", "4+"]),
        ("zip", [10115, 20095] * 30, ["10115", "20095"]),
        ("deck", ["A1", "B2", "C3"] * 20, ["A1", "B2", "C3"]),
        ("region", ["NA", "EU", "n/a"] * 20, ["EU", "NA"]),
        ("genotype", ["AA", "Aa", "aa"] * 20, ["AA", "Aa", "aa"]),
        ("plan", ["None", "Basic", "Basic", " BASIC", "?"] * 12, ["Basic", "None"]),
    ],
)
def test_fit_infers_column(name, cells, expected):
    model = TableMap((2, 2)).fit(pl.DataFrame({"x": NOISE, name: cells}))
    categories = dict(
        zip(model.encoder_.feature_names_in_, model.encoder_.categories_, strict=True)
    )
    if name in categories:
        assert (categories[name] or "numeric") == expected
    else:
        assert model.unused_columns_[name].partition(",")[0] == expected


def test_fit_accepts_parquet_types():
    values = pl.Series(NOISE)
    table = pl.DataFrame({"^x$": values.cast(pl.Float32), "amount": values.cast(pl.Decimal(9, 2))})
    table = table.with_columns(wait=(1e7 * values).cast(pl.Duration), day=values.cast(pl.Date))
    assert TableMap().fit(table).unused_columns_ == {"day": "date or time"}


def test_options_override_inference():
    options = {"ignore": ["CITY", "segment"], "numeric": ["id"], "categorical": ["visits", "name"]}
    model = TableMap(**options).fit(CUSTOMERS)
    assert model.unused_columns_ == {
        "joined": "date or time",
        "city": "ignored",
        "segment": "ignored",
    }
    assert {"id", "visits=5", "name=(other)"} <= set(model.encoder_.get_feature_names_out())
    assert_array_equal(model.predict(CUSTOMERS), model.som_.labels_)


def test_label_does_not_affect_map(model):
    assert_array_equal(TableMap().fit(CUSTOMERS.drop("segment")).som_.weights_, model.som_.weights_)


def test_predict_ignores_order_and_other_columns(model):
    table = CUSTOMERS[:, ::-1].drop("segment", "id").rename(str.upper).with_columns(extra=NOISE)
    assert_array_equal(model.predict(table), model.predict(CUSTOMERS))
    assert model.predict(table[7:8]).tolist() == [model.predict(CUSTOMERS)[7]]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (CUSTOMERS.drop("city"), "absent columns as missing: 'city'"),
        (CUSTOMERS.with_columns(city=pl.lit("Oslo")), "training did not have 'Oslo'"),
    ],
)
def test_predict_treats_unknown_as_missing(model, table, message):
    with pytest.warns(UserWarning, match=message):
        units = model.predict(table)
    assert_array_equal(units, model.predict(CUSTOMERS.with_columns(city=None)))


def test_predict_warns_about_other_scale(model):
    with pytest.warns(UserWarning, match="'income': most values are outside the training range"):
        model.predict(CUSTOMERS.with_columns(pl.col("income") / 1000))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (CUSTOMERS[["id", "city"]], "lacks 4 of the model's 5 variables"),
        (
            CUSTOMERS.with_columns(income="city"),
            "'income' had numbers in training, but has 'Zürich'",
        ),
    ],
)
def test_predict_error_names_cause(model, table, message):
    with pytest.raises(ValueError, match=message):
        model.predict(table)


def test_predict_rejects_other_unit():
    model = TableMap().fit(pl.DataFrame({"mass": ["1 kg", "5 kg", "2 kg"]}))
    with pytest.raises(ValueError, match="'mass' is in 'lb', but was in 'kg'"):
        model.predict(pl.DataFrame({"mass": ["3 lb"]}))


def test_save_and_pickle_keep_model(model, tmp_path):
    model.save(tmp_path / "model.npz")
    for copy in load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model)):
        assert copy.get_params() == model.get_params()
        assert copy.assign(CUSTOMERS).equals(model.assign(CUSTOMERS))


def test_saved_keys_unchanged(tmp_path):
    sample = load(Path(__file__).parents[1] / "saved/table_map_v3.npz")
    assert sample.unused_columns_ == {"id": "identifier", "kind": "label"}
    sample.save(tmp_path / "model.npz")
    with np.load(tmp_path / "model.npz") as archive:
        state = json.loads(archive["header"].item())["state"]
    encoder = state["encoder"]["state"]
    parts = [state, state["columns"][0], encoder, *encoder["variables"]]
    assert {" ".join(part) for part in parts} == {
        "params columns encoder som unit_clusters",
        "name reason unit range",
        "params feature_names variables library transform_output",
        "mean std median cofactor",
        "categories frequencies has_other is_unknown_missing",
    }
    assert set(state["params"]) == set(sample.get_params())
    assert set(encoder["params"]) == set(sample.encoder_.get_params())
