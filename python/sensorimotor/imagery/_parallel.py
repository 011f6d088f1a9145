"""Parallel jobs within one run, with results that do not depend on `n_jobs`.

An exception in any job propagates. Use `sensorimotor.runs` for independent, resumable runs.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from joblib import Parallel, delayed, effective_n_jobs
from threadpoolctl import threadpool_limits

from sensorimotor._utils.parallel import resolve_n_jobs
from sensorimotor._utils.progress import show_progress

_MAX_DEFAULT_WORKERS = 4  # A worker uses about 130 MB, and more workers save only seconds.


@contextmanager
def limit_to_one_thread() -> Iterator[None]:
    """Limit BLAS to one thread, which is fastest for these small arrays."""
    # `threadpool_limits` affects only loaded libraries. SciPy has its own BLAS, whose thread count
    # changes the rounding of L-BFGS, so load it first.
    import scipy.linalg  # noqa: F401

    with threadpool_limits(1):
        yield


def resolve_worker_count(n_jobs: int | None) -> int:
    """Return the process count. `None` is 1 outside `joblib.parallel_config`; -1 is at most 4."""
    worker_count = resolve_n_jobs(n_jobs, default=effective_n_jobs(None))
    return min(worker_count, _MAX_DEFAULT_WORKERS) if n_jobs == -1 else worker_count


def _run_single_threaded[T](job: Callable[[], T]) -> T:
    with limit_to_one_thread():
        return job()


def run_jobs[T](description: str, jobs: Sequence[Callable[[], T]], n_jobs: int | None) -> list[T]:
    """Return the results of `jobs` in order. `description` labels the progress bar."""
    parallel = Parallel(resolve_worker_count(n_jobs), return_as="generator")
    results: list[T] = []
    with show_progress(description, len(jobs), unit="job") as update_progress:
        for result in parallel(delayed(_run_single_threaded)(job) for job in jobs):
            results.append(result)
            update_progress(len(results))
    return results
