"""The meaning of `n_jobs`, for threads and processes alike."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

import joblib
from threadpoolctl import ThreadpoolController

from sensorimotor._utils.validation import validate_integer

_MAX_JOBS = 1024
# Dask sets both in the process that starts its workers. The second tells that it has done so.
_THREAD_LIMIT, _DASK_MARKER = "OMP_NUM_THREADS", "MALLOC_TRIM_THRESHOLD_"
# Their values when Dask had last not overwritten them.
_user_environment: dict[str, str | None] = {}


@cache
def get_cpu_count() -> int:
    """Return the number of cores available to this process. Cached: joblib reads cgroup files."""
    return int(joblib.cpu_count())


def resolve_n_jobs(n_jobs: int | None, default: int) -> int:
    """Return the worker count: `default` for `None`, all cores for -1, all but one for -2."""
    if n_jobs is None:
        return default
    count = validate_integer("n_jobs", n_jobs, min_value=-_MAX_JOBS, max_value=_MAX_JOBS)
    if count == 0:
        raise ValueError("n_jobs must not be 0")
    return count if count > 0 else max(1, get_cpu_count() + 1 + count)


def resolve_thread_count(n_jobs: int | None) -> int:
    """Return the thread count for `n_jobs`. `None` is all cores, up to `OMP_NUM_THREADS`."""
    # joblib sets this variable in its workers, so that a parallel search does not oversubscribe.
    limit = _read_thread_limit()
    cpu_count = get_cpu_count()
    return resolve_n_jobs(
        n_jobs, max(1, min(int(limit), cpu_count)) if limit.isdecimal() else cpu_count
    )


@cache
def _find_blas_libraries() -> list[Any]:
    return list(ThreadpoolController().select(user_api="blas").lib_controllers)


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Run BLAS on one thread. After a product, its idle threads would occupy the cores for 0.1 s.

    Unlike with `threadpool_limits`, concurrent calls cannot leave the limit set.
    """
    thread_counts = [(library, library.num_threads) for library in _find_blas_libraries()]
    thread_counts = [(library, count) for library, count in thread_counts if count > 1]
    try:
        for library, _ in thread_counts:
            library.set_num_threads(1)
        yield
    finally:
        for library, count in thread_counts:
            library.set_num_threads(count)


def _is_overwritten_by_dask() -> bool:
    if "distributed.nanny" not in sys.modules or _DASK_MARKER not in os.environ:
        return False
    values = sys.modules["dask"].config.get("distributed.nanny.pre-spawn-environ")
    return all(os.getenv(key) == str(values.get(key)) for key in (_THREAD_LIMIT, _DASK_MARKER))


def _read_thread_limit() -> str:
    """Return `OMP_NUM_THREADS`, after undoing what a Dask cluster left in this process.

    Dask sets its values again whenever it starts a worker. A worker starts with them, and so keeps
    them. Undoing, rather than ignoring, lets the user set the same value later.
    """
    if not _is_overwritten_by_dask():
        if not _user_environment:
            _user_environment[_DASK_MARKER] = os.environ.get(_DASK_MARKER)
        limit = _user_environment[_THREAD_LIMIT] = os.environ.get(_THREAD_LIMIT)
        return limit or ""
    # psutil, which distributed requires, reads the environment that the process started with.
    original = _user_environment or import_module("psutil").Process().environ()
    for key in (_THREAD_LIMIT, _DASK_MARKER):
        if (value := original.get(key)) is None:
            os.environ.pop(key, None)
        else:
            os.environ[key] = value
    return os.environ.get(_THREAD_LIMIT, "")


# A limit that the program has set by now is the user's, whatever Dask sets later.
_read_thread_limit()
