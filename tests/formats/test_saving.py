import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal, assert_equal

from sensorimotor import SOM, MergeSOM, MergeSOMClassifier, load
from sensorimotor.mirror import MirrorSystem

# Written by format version 1. These files never change: every release must open them.
SAVED_DIRECTORY = Path(__file__).parents[1] / "saved"
SIGNAL = np.sin(np.arange(12)[:, None] * [0.5, 0.9])

OUTPUT_FUNCTIONS = {
    "som": lambda model: model.transform(SIGNAL),
    "merge_som": lambda model: model.partial_fit(SIGNAL).transform(SIGNAL),
    "stream": lambda stream: [(stream.step(x), stream.novelty) for x in SIGNAL],
    "classifier": lambda model: model.decision_function([SIGNAL, -SIGNAL[:7]]),
    "mirror_system": lambda system: [
        system.activations(motor=SIGNAL, k=1),
        system.activations(visual=SIGNAL, view=1),
    ],
}


@pytest.mark.parametrize("name", OUTPUT_FUNCTIONS)
def test_load_version_1_outputs(name, tmp_path):
    expected = json.loads((SAVED_DIRECTORY / "maps_v1.json").read_text())[name]
    load(SAVED_DIRECTORY / f"{name}_v1.npz").save(tmp_path / "resaved")
    for path in SAVED_DIRECTORY / f"{name}_v1.npz", tmp_path / "resaved":
        assert_allclose(OUTPUT_FUNCTIONS[name](load(path)), expected, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("estimator_class", [SOM, MergeSOM])
def test_save_load_round_trip(estimator_class, tmp_path):
    X = pd.DataFrame(SIGNAL.astype(np.float32), columns=["x", "é"])
    init = np.random.default_rng(0).random((6, 2))
    model = estimator_class(
        (np.int64(2), 3), init=init, sigma=(2, 1), topology="hexagonal", random_state=4
    )
    model.fit(X).save(tmp_path / "my.map")
    loaded = load(str(tmp_path / "my.map"))
    assert_equal(vars(loaded), vars(model))
    assert loaded.weights_.dtype == np.float32


def test_save_appends_no_suffix(tmp_path):
    SOM((2, 3)).fit(SIGNAL).save(tmp_path / "my.map")
    assert list(tmp_path.iterdir()) == [tmp_path / "my.map"]


def test_saved_file_readable_by_numpy(tmp_path):
    model = SOM((2, 3)).fit(SIGNAL)
    model.save(tmp_path / "my.map")
    with np.load(tmp_path / "my.map", allow_pickle=False) as archive:
        assert json.loads(archive["header"].item())["version"] == 3
        assert_array_equal(archive["weights"], model.weights_)


@pytest.mark.parametrize("labels", [[3, 5], ["a", "b"], pd.Series(["a", "b"]), [True, False]])
def test_save_preserves_class_labels(labels, tmp_path):
    X = [SIGNAL, -SIGNAL]
    MergeSOMClassifier(2, random_state=np.random.default_rng(0)).fit(X, labels).save(tmp_path / "c")
    assert load(tmp_path / "c").predict(X).tolist() == list(labels)


def test_save_preserves_custom_recipe(tmp_path):
    system = load(SAVED_DIRECTORY / "mirror_system_v1.npz")
    refitted = MirrorSystem(**system.get_params()).fit([SIGNAL], [[SIGNAL]])
    refitted.save(tmp_path / "m")
    assert load(tmp_path / "m").recipe == system.recipe_


def test_save_interrupt_preserves_existing_file(tmp_path, monkeypatch):
    model, path = load(SAVED_DIRECTORY / "som_v1.npz"), tmp_path / "map.npz"
    path.write_text("existing")

    def raise_interrupt(file, **arrays):
        file.write(b"half")
        raise KeyboardInterrupt

    monkeypatch.setattr(np, "savez", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.save(path)
    assert [entry.read_text() for entry in tmp_path.iterdir()] == ["existing"]


def test_save_missing_directory_error(tmp_path):
    model = load(SAVED_DIRECTORY / "som_v1.npz")
    with pytest.raises(FileNotFoundError, match=r"absent.map\.npz"):
        model.save(tmp_path / "absent" / "map.npz")


def write_edited_model(path, header=None, **arrays):
    with np.load(SAVED_DIRECTORY / "merge_som_v1.npz") as archive:
        text = json.dumps(json.loads(archive["header"].item()) | (header or {}))
        np.savez(path, **{**archive, "header": text, **arrays})


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda path: path.write_text("a,b\n1,2"), "is not a sensorimotor model"),
        (lambda path: np.savez(path, weights=SIGNAL), "no sensorimotor header"),
        (lambda path: write_edited_model(path, {"version": 4}), "version 4, which is newer"),
        (
            lambda path: write_edited_model(path, {"$model": "os.system"}),
            "this release does not have",
        ),
        (lambda path: write_edited_model(path, {"state": {}}), "lacks 'params'"),
        (lambda path: write_edited_model(path, weights=SIGNAL[:5]), "weights must be"),
        (lambda path: write_edited_model(path, weights=np.array([print])), "damaged"),
    ],
)
def test_load_invalid_file_error(tmp_path, write, message):
    write(tmp_path / "foreign.npz")
    with pytest.raises(ValueError, match=rf"foreign\.npz .*{message}"):
        load(tmp_path / "foreign.npz")


@pytest.mark.parametrize("name", ["som", "merge_som"])
def test_load_version_1_impute_copies_bmu_weights(name):
    model = load(SAVED_DIRECTORY / f"{name}_v1.npz").set_params(allow_missing=True)
    X = SIGNAL.copy()
    X[3:6, 1] = np.nan
    assert_allclose(model.impute(X)[3:6, 1], model.weights_[model.predict(X)[3:6], 1])
