"""A run's result does not depend on `n_jobs`, or on what other runs do to their inputs."""

import threading
from functools import partial

import numpy as np
import pytest

from sensorimotor.runs import run_all
from support import workloads
from support.cluster import start_local_cluster

# Above the 1 MB at which joblib memory-maps an array.
VALUE_COUNT = 200_000


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("is_bound", [False, True], ids=["setting", "partial"])
def test_run_all_input_mutation_is_private(n_jobs, is_bound):
    arguments = {"values": np.zeros(VALUE_COUNT)}
    function = partial(workloads.increment, **arguments) if is_bound else workloads.increment
    runs = run_all(function, [{} if is_bound else arguments] * 3, n_jobs=n_jobs)
    assert [run.error or run.result for run in runs] == [["ndarray", VALUE_COUNT]] * 3
    assert not arguments["values"].any()


def test_run_all_cluster_input_mutation_is_private():
    settings = [{"values": np.zeros(VALUE_COUNT)}] * 3
    with start_local_cluster(1) as cluster:
        runs = run_all(workloads.increment, settings, scheduler=cluster.scheduler_address)
    assert [run.error or run.result for run in runs] == [["ndarray", VALUE_COUNT]] * 3


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_run_all_does_not_load_memory_maps(tmp_path, n_jobs):
    np.save(tmp_path / "values.npy", np.zeros(4))
    settings = [{"values": np.load(tmp_path / "values.npy", mmap_mode="r")}]
    (run,) = run_all(lambda values: values.mode, settings, n_jobs=n_jobs)
    assert run.result == "r"


def test_run_all_single_job_accepts_unpicklable_setting():
    (run,) = run_all(lambda lock: lock.locked(), [{"lock": threading.Lock()}], n_jobs=1)
    assert run.result is False
