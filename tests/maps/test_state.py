"""Reads that overlap a fit, and saving of subclasses and output settings."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from sensorimotor import SOM, MergeSOM, MergeSOMClassifier, load
from support.strategies import parametrize_map_classes

X = np.random.default_rng(0).normal(size=(60, 3))


class InterruptingList(list):
    """Calls `callback` once, when a method has started and first reads its input."""

    def __init__(self, items, callback):
        super().__init__(items)
        self.callbacks = [callback]

    def __iter__(self):
        if self.callbacks:
            self.callbacks.pop()()
        return super().__iter__()


@parametrize_map_classes
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_predict_during_fit_reads_old_map(map_class, method, monkeypatch):
    model = map_class((3, 3), random_state=0).fit(X)
    expected, outputs = model.transform(X), []
    set_fitted_state = map_class._set_fitted_state

    def set_and_read(self, *args):
        set_fitted_state(self, *args)
        outputs.append(model.transform(X))

    monkeypatch.setattr(map_class, "_set_fitted_state", set_and_read)
    getattr(model, method)(X + 5)
    assert_array_equal(outputs[0], expected)


@parametrize_map_classes
@pytest.mark.parametrize("method", ["predict", "transform", "hits", "quantization_error"])
def test_refit_during_inference_is_not_read(map_class, method):
    model = map_class((3, 3), random_state=0).set_output(transform="pandas").fit(X)
    expected = getattr(model, method)(X)
    model.set_params(shape=(2, 2))
    rows = InterruptingList(X, lambda: model.fit(X[:, :2]))
    assert_array_equal(getattr(model, method)(rows), expected)


def test_refit_during_classification_is_not_read():
    sequences = [X[:30], X[30:]]
    model = MergeSOMClassifier(2, random_state=0).fit(sequences, ["a", "b"])
    interrupting = InterruptingList(sequences, lambda: model.fit(sequences, ["d", "c"]))
    assert model.predict(interrupting).tolist() == ["a", "b"]


@pytest.mark.parametrize("class_name", ["NamedMap", "SOM"])
def test_subclass_loads_as_base_class(class_name, tmp_path):
    def initialize(self, shape=None, name="map"):
        MergeSOM.__init__(self, shape)
        self.name = name

    model = type(class_name, (MergeSOM,), {"__init__": initialize})((2, 3)).fit(X)
    model.save(tmp_path / "map.npz")
    assert_array_equal(load(tmp_path / "map.npz").transform(X), model.transform(X))


@pytest.mark.parametrize("map_class", [SOM, MergeSOM])
def test_save_preserves_set_output(map_class, tmp_path):
    model = map_class((2, 2)).set_output(transform="pandas").fit(X)
    model.save(tmp_path / "map.npz")
    pd.testing.assert_frame_equal(load(tmp_path / "map.npz").transform(X), model.transform(X))
