import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from sensorimotor import SOM, MergeSOM, _core, _engine
from sensorimotor._engine.backend import CpuBackend
from sensorimotor.maps._training import initialization, sigma
from support.strategies import LAYOUTS, parametrize_training_rules

CHUNK_VALUES = 50_000
VALUES = np.random.default_rng(0).integers(100, size=(200_000, 16), dtype=np.int16)


@pytest.fixture(scope="module", params=["int16", "float32"])
def memmap(request, tmp_path_factory):
    """int16 has to be converted, while float32 can reach the engine without a copy."""
    path = tmp_path_factory.mktemp("memmap") / "rows.npy"
    np.save(path, VALUES.astype(request.param))
    return np.load(path, mmap_mode="r")


@pytest.fixture
def small_chunks(monkeypatch):
    monkeypatch.setattr(CpuBackend, "max_chunk_values", CHUNK_VALUES)
    monkeypatch.setattr(initialization, "_MAX_SUBSAMPLE_VALUES", CHUNK_VALUES)
    monkeypatch.setattr(sigma, "_MAX_VALIDATION_ROWS", 1000)


def fit_and_evaluate(X):
    som = SOM((4, 4), epochs=2).fit(X)
    return som.weights_, som.predict(X), som.quantization_error(X)


@pytest.mark.usefixtures("small_chunks")
def test_memmap_peak_allocation_bounded(memmap):
    tracemalloc.start()
    try:
        fit_and_evaluate(memmap)
        _, peak_bytes = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    # Two arrays of BMUs, one of distances, and a few float64 chunks.
    assert peak_bytes < 3 * 8 * len(memmap) + 4 * 8 * CHUNK_VALUES


@pytest.mark.usefixtures("small_chunks")
@pytest.mark.parametrize("function_name", ["validate_batch", "accumulate_batch", "run_inference"])
def test_memmap_engine_batch_size_bounded(memmap, monkeypatch, function_name):
    # tracemalloc sees neither mapped pages nor Rust's allocations, so record the engine's input.
    engine_function, batch_sizes = getattr(_core, function_name), []

    def record_batch_size(*args, **kwargs):
        batch_sizes.extend(arg.values.size for arg in args if isinstance(arg, _engine.InputBatch))
        return engine_function(*args, **kwargs)

    monkeypatch.setattr(_core, function_name, record_batch_size)
    fit_and_evaluate(memmap)
    assert max(batch_sizes) <= CHUNK_VALUES


def test_memmap_chunk_size_invariance(memmap, monkeypatch):
    expected_weights, expected_bmus, expected_error = fit_and_evaluate(np.array(memmap))
    monkeypatch.setattr(CpuBackend, "max_chunk_values", CHUNK_VALUES)
    weights, bmus, error = fit_and_evaluate(memmap)
    assert_allclose(weights, expected_weights)
    assert_array_equal(bmus, expected_bmus)
    assert error == pytest.approx(expected_error)


@pytest.mark.parametrize(
    ("map_class", "shape", "message"),
    [
        (SOM, (-1, 5), "row 5432, feature 1"),
        (MergeSOM, (-1, 10, 5), "sequence 543, step 2, feature 1"),
    ],
)
def test_chunk_error_reports_global_index(monkeypatch, map_class, shape, message):
    monkeypatch.setattr(CpuBackend, "max_chunk_values", 1000)
    X = np.random.default_rng(0).normal(size=(6000, 5))
    X[5432, 1] = np.nan
    with pytest.raises(ValueError, match=message):
        map_class().fit(X.reshape(shape))


@parametrize_training_rules
@pytest.mark.parametrize("convert_layout", LAYOUTS.values(), ids=LAYOUTS)
class TestMemoryLayout:
    X, INIT = np.random.default_rng(0).integers(20, size=(2, 12, 5)).astype(float)

    def test_fit_layout_invariance(self, create_map, convert_layout):
        X, init = convert_layout(self.X), convert_layout(self.INIT)
        expected = create_map((3, 4), init=self.INIT, epochs=3, random_state=0).fit(self.X)
        model = create_map((3, 4), init=init, epochs=3, random_state=0).fit(X)
        assert_array_equal(model.weights_, expected.weights_)
        assert_array_equal(model.transform(X), expected.transform(self.X))

    def test_fit_preserves_inputs(self, create_map, convert_layout):
        X, init = convert_layout(self.X.copy()), convert_layout(self.INIT.copy())
        create_map((3, 4), init=init, epochs=3, random_state=0).fit(X).transform(X)
        assert_array_equal(X, self.X)
        assert_array_equal(init, self.INIT)
