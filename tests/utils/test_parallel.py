import os

import psutil
import pytest
from distributed import nanny
from threadpoolctl import threadpool_info, threadpool_limits

from sensorimotor._utils import parallel


@pytest.fixture(autouse=True)
def mock_cpu_count(monkeypatch):
    monkeypatch.setattr(parallel, "get_cpu_count", lambda: 8)


@pytest.mark.parametrize(("n_jobs", "expected"), [(None, 5), (3, 3), (-1, 8), (-2, 7), (-99, 1)])
def test_resolve_n_jobs_values(n_jobs, expected):
    assert parallel.resolve_n_jobs(n_jobs, default=5) == expected


@pytest.mark.parametrize("n_jobs", [0, 1025])
def test_resolve_n_jobs_range_error(n_jobs):
    with pytest.raises(ValueError, match="n_jobs must"):
        parallel.resolve_n_jobs(n_jobs, default=1)


@pytest.fixture
def start_dask_worker(monkeypatch):
    """Clear the environment, and return a function that changes it as Dask's nanny does."""
    monkeypatch.setattr(os, "environ", {})
    monkeypatch.setattr(parallel, "_user_environment", {})
    variables = nanny._get_env_variables("distributed.nanny.pre-spawn-environ")
    return lambda: os.environ.update(variables)


@pytest.mark.parametrize(("environment", "expected"), [({}, 8), ({"OMP_NUM_THREADS": "2"}, 2)])
def test_thread_count_ignores_limit_of_dask(start_dask_worker, environment, expected):
    os.environ.update(environment)
    assert parallel.resolve_thread_count(None) == expected
    start_dask_worker()
    assert parallel.resolve_thread_count(None) == expected


@pytest.mark.parametrize(("environment", "expected"), [({}, 8), ({"OMP_NUM_THREADS": "1"}, 1)])
def test_thread_count_on_import_after_dask(start_dask_worker, environment, expected, monkeypatch):
    monkeypatch.setattr(psutil.Process, "environ", lambda process: environment)
    start_dask_worker()
    assert parallel.resolve_thread_count(None) == expected


def test_thread_count_respects_limit_set_after_dask(start_dask_worker):
    parallel.resolve_thread_count(None)
    start_dask_worker()
    parallel.resolve_thread_count(None)
    os.environ["OMP_NUM_THREADS"] = "1"
    assert parallel.resolve_thread_count(None) == 1


def get_blas_thread_counts():
    return {info["num_threads"] for info in threadpool_info() if info["user_api"] == "blas"}


def test_overlapping_blas_limits_restore_thread_count():
    with threadpool_limits(2):
        first, second = parallel.limit_blas_threads(), parallel.limit_blas_threads()
        first.__enter__()
        second.__enter__()
        assert get_blas_thread_counts() == {1}
        first.__exit__(None, None, None)
        second.__exit__(None, None, None)
        assert get_blas_thread_counts() == {2}
