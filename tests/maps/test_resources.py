"""Memory, threads, forks and signals."""

import multiprocessing
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from numpy.testing import assert_array_equal, assert_equal

from sensorimotor import SOM, MergeSOM
from support.strategies import parametrize_map_classes, parametrize_training_rules

requires_posix = pytest.mark.skipif(sys.platform == "win32", reason="needs fork and POSIX signals")


def generate_input(create_map, shape, dtype=np.float64):
    """Return sequences of `shape` for a `MergeSOM`, and their steps as rows for a `SOM`."""
    X = np.random.default_rng(0).normal(size=shape).astype(dtype)
    return X if create_map is MergeSOM else X.reshape(-1, shape[-1])


@requires_posix
@parametrize_map_classes
def test_inference_does_not_allocate_distance_matrix(map_class):
    script = f"""
import resource, numpy as np, sensorimotor
X = np.random.default_rng(0).random((200_000, 4))
model = sensorimotor.{map_class.__name__}((50, 50), epochs=1).fit(X[:3000])
initial_rss = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
model.predict(X), model.quantization_error(X), model.topographic_error(X), model.entropy(X)
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - initial_rss)
"""
    rss_increase = int(subprocess.check_output([sys.executable, "-c", script]))
    bytes_per_unit = 1 if sys.platform == "darwin" else 1024
    assert rss_increase * bytes_per_unit < 150e6  # The matrix would take 4 GB.


@parametrize_training_rules
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_results_n_jobs_invariance(create_map, dtype):
    X = generate_input(create_map, (200, 40, 9), dtype)
    results = []
    for n_jobs in 1, 2, 8:
        model = create_map((14, 15), epochs=2, init="sample", random_state=3, n_jobs=n_jobs).fit(X)
        results.append([model.weights_, model.transform(X), model.quantization_error(X)])
    assert_equal(results[1:], results[:1] * 2)


@parametrize_training_rules
@pytest.mark.parametrize(("init", "random_state"), [("sample", 3), ("random", None)])
def test_fit_preserves_global_rng_state(create_map, init, random_state):
    X = generate_input(create_map, (20, 40, 9))
    initial_state = np.random.get_state()  # noqa: NPY002
    create_map((3, 3), epochs=1, init=init, random_state=random_state).fit(X).transform(X)
    assert_equal(np.random.get_state(), initial_state)  # noqa: NPY002


def test_threaded_predict_error_reports_index():
    X = np.zeros((300_000, 4), np.float32)
    som = SOM((2, 2), n_jobs=3).fit(X[:5])
    X[299_999, 2] = np.inf
    with pytest.raises(ValueError, match="infinity at row 299999, feature 2"):
        som.predict(X)


@requires_posix
@parametrize_map_classes
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_fit_after_fork_matches_parent(map_class):
    X = generate_input(map_class, (300, 50, 8))

    def fit_and_predict():
        return map_class((20, 20), epochs=1, random_state=0, n_jobs=2).fit(X).predict(X)

    expected = fit_and_predict()
    reader, writer = multiprocessing.Pipe()
    context = multiprocessing.get_context("fork")
    child = context.Process(target=lambda: writer.send(fit_and_predict()), daemon=True)
    child.start()
    assert reader.poll(60)
    assert_array_equal(reader.recv(), expected)
    child.join()


@requires_posix
@pytest.mark.parametrize(
    "statement",
    [
        "MergeSOM((30, 30), epochs=10**7).fit(X)",
        "SOM((30, 30), epochs=10**7, method='online').fit(X)",
        "SOM((300, 300), epochs=10**7, n_jobs=2).fit(X)",
        "large_map.predict(np.broadcast_to(X, (100, *X.shape)))",
    ],
)
def test_sigint_interrupts_within_one_second(statement):
    script = f"""
import os, signal, numpy as np
from sensorimotor import SOM, MergeSOM
signal.signal(signal.SIGINT, signal.default_int_handler)
X = np.random.default_rng(0).random((100_000, 16))
large_map = MergeSOM((200, 200), epochs=1, n_jobs=2).fit(X[:10])
try:
    print("started", flush=True)
    {statement}
except KeyboardInterrupt:
    os._exit(42)
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as child:
        try:
            child.stdout.readline()
            time.sleep(0.5)
            child.send_signal(signal.SIGINT)
            assert child.wait(timeout=1) == 42
        finally:
            child.kill()
