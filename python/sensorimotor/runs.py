"""Parallel execution of independent runs, with a result cache that makes them resumable."""

import hashlib
import io
import json
import pickle
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import CancelledError
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import joblib
import numpy as np
from threadpoolctl import threadpool_limits

from sensorimotor._utils.files import FilePath, write_atomically
from sensorimotor._utils.hashing import compute_hash
from sensorimotor._utils.parallel import get_cpu_count, resolve_n_jobs
from sensorimotor._utils.progress import show_progress

if TYPE_CHECKING:
    from distributed import Client

CONNECT_TIMEOUT_S, WORKERS_TIMEOUT_S = 6, 30

_CRASH_MESSAGE = "its process died"


class _Outcome(NamedTuple):
    """A run's index, and its JSON result if it `succeeded`, else its error message."""

    run_index: int
    text: str
    succeeded: bool


type _Tasks = Mapping[int, Callable[[], _Outcome]]


@dataclass(frozen=True)
class Run:
    """The outcome of one run.

    Attributes
    ----------
    settings : mapping
        The keyword arguments of the run.
    result : object
        The return value, or `None` if the run failed.
    error : str or None
        The error message, or `None` if the run succeeded.
    """

    settings: Mapping[str, Any]
    result: Any = None
    error: str | None = None


@cache
def _hash_package() -> str:
    """Return a hash of this package's code, since any edit can change a result."""
    digest = hashlib.sha256()
    for path in sorted(Path(__file__).parent.rglob("*")):
        if path.suffix in (".py", ".so", ".pyd", ".json"):
            digest.update(path.read_bytes())
    return digest.hexdigest()


def _copy_inputs[T](inputs: T) -> T:
    """Return a deep copy that shares code and memory-mapped files, as a worker process does."""
    shared: list[object] = []

    class Pickler(pickle.Pickler):
        def persistent_id(self, obj: object) -> int | None:
            is_mapped_file = isinstance(obj, np.memmap) and obj.mode in ("r", "r+", "w+")
            if is_mapped_file or isinstance(obj, FunctionType | ModuleType | type):
                shared.append(obj)
                return len(shared) - 1
            return None

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, pid: int) -> object:
            return shared[pid]

    buffer = io.BytesIO()
    try:
        # Protocol 5 would preserve the read-only flag that an array can acquire in transit.
        Pickler(buffer, protocol=4).dump(inputs)
    except TypeError, RuntimeError, pickle.PicklingError:
        return inputs  # These cannot reach a worker, so they run only with n_jobs=1.
    buffer.seek(0)
    return cast(T, Unpickler(buffer).load())


def _run_task(index: int, function: Callable[..., Any], settings: Mapping[str, Any]) -> _Outcome:
    try:
        function, settings = _copy_inputs((function, dict(settings)))
        # One thread per run, so that the result does not depend on the core count.
        with threadpool_limits(1):
            return _Outcome(index, json.dumps(function(**settings), allow_nan=False), True)
    except Exception as error:
        return _Outcome(index, f"{type(error).__name__}: {error}", False)


def _run_locally(tasks: _Tasks, n_jobs: int) -> Generator[_Outcome]:
    """Yield outcomes in completion order. A task that crashes its process fails alone."""
    pending, serial_retry_count = dict(tasks), 0
    while pending:
        batch = list(pending)[:1] if serial_retry_count else list(pending)
        parallel = joblib.Parallel(
            n_jobs, return_as="generator_unordered", batch_size=1, max_nbytes=None
        )
        try:
            for outcome in parallel(joblib.delayed(tasks[index])() for index in batch):
                del pending[outcome.run_index]
                yield outcome
        except BrokenProcessPool:
            if len(batch) > 1:
                # Any dispatched task may be the cause, so retry those one at a time.
                serial_retry_count = 2 * n_jobs + 1
            else:
                del pending[batch[0]]
                yield _Outcome(batch[0], _CRASH_MESSAGE, False)
        serial_retry_count = max(serial_retry_count - 1, 0)


def _connect_client(scheduler: str) -> Client:
    try:
        from distributed import Client
    except ImportError:
        raise ImportError("a scheduler needs Dask: install sensorimotor's [dask] extra") from None

    class TimeoutClient(Client):
        def start(self, **kwargs: Any) -> None:
            # Dask's timeout excludes the handshake, which blocks on a non-Dask service.
            kwargs["callback_timeout"] = CONNECT_TIMEOUT_S + 1
            try:
                super().start(**kwargs)  # type: ignore[no-untyped-call]
            except OSError:
                # A half-open client would block interpreter shutdown.
                self.close()  # type: ignore[no-untyped-call]
                raise

    try:
        return TimeoutClient(  # type: ignore[no-untyped-call]
            scheduler, timeout=CONNECT_TIMEOUT_S, set_as_default=False
        )
    except (OSError, ValueError) as error:
        cause = str(error) or "timed out"
        raise ConnectionError(f"no Dask scheduler answers at {scheduler}: {cause}") from None


def _run_on_cluster(tasks: _Tasks, scheduler: str) -> Generator[_Outcome]:
    """Yield outcomes in completion order, from the Dask cluster at `scheduler`.

    joblib's Dask backend is unsuitable: it aborts all tasks if one repeatedly crashes workers,
    and runs locally if the cluster has only one thread.
    """
    with _connect_client(scheduler) as client:
        from distributed import KilledWorker, as_completed

        try:
            client.wait_for_workers(1, timeout=WORKERS_TIMEOUT_S)
        except TimeoutError:
            raise ConnectionError(f"the Dask scheduler at {scheduler} has no workers") from None
        batches = [list(tasks)]
        while batches:
            batch = batches.pop()
            index_by_future = {client.submit(tasks[index], pure=False): index for index in batch}
            for future in as_completed(index_by_future, loop=client.loop):
                # Release the future, or Dask recomputes it when its worker is lost.
                index = index_by_future.pop(future)
                try:
                    yield future.result()
                except KilledWorker:
                    # Dask fails every task of a crashed worker, so retry this one alone.
                    if len(batch) > 1:
                        batches.append([index])
                    else:
                        yield _Outcome(index, _CRASH_MESSAGE, False)
                except CancelledError:
                    raise ConnectionError(f"lost the Dask scheduler at {scheduler}") from None


def run_all(
    function: Callable[..., Any],
    settings: Sequence[Mapping[str, Any]],
    *,
    keep_in: FilePath | None = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    description: str = "Runs",
) -> list[Run]:
    """Call `function(**kwargs)` for each `kwargs` in `settings`, in parallel.

    A run that raises an exception is returned with its `error`, and the other runs continue.

    Parameters
    ----------
    function : callable
        A function or other callable that returns plain JSON values.
    settings : sequence of mapping
        Keyword arguments for each run. They may include data. Each run gets its own copy, which
        it may modify.
    keep_in : path, optional
        A directory in which to cache results. A result is reused only if its settings, its
        data, this package, and the code and globals that `function` or a setting refers to are
        all unchanged.
    n_jobs : int, optional
        The number of local processes. The default is one per core.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers then execute the runs. They need this
        package, but no access to `keep_in`.
    description : str, default="Runs"
        The label of the progress bar.

    Returns
    -------
    runs : list of Run
        One per item of `settings`, in the same order.

    Examples
    --------
    >>> [run.result for run in run_all(dict, [{"seed": 0}, {"seed": 1}], n_jobs=1)]
    [{'seed': 0}, {'seed': 1}]
    """
    n_jobs = resolve_n_jobs(n_jobs, default=get_cpu_count())
    runs: dict[int, Run] = {}
    cache_paths: list[Path] = []
    if keep_in is not None:
        Path(keep_in).mkdir(parents=True, exist_ok=True)
        code_hash = compute_hash([_hash_package(), function])
        cache_paths = [
            Path(keep_in) / f"{compute_hash([code_hash, dict(kwargs)])}.json" for kwargs in settings
        ]
        for index, path in enumerate(cache_paths):
            with suppress(FileNotFoundError, ValueError):
                runs[index] = Run(settings[index], json.loads(path.read_bytes()))
    tasks = {
        index: partial(_run_task, index, function, kwargs)
        for index, kwargs in enumerate(settings)
        if index not in runs
    }
    outcomes = _run_on_cluster(tasks, scheduler) if scheduler else _run_locally(tasks, n_jobs)
    with (
        closing(outcomes),
        show_progress(description, len(settings), unit="run") as report_progress,
    ):
        for index, text, succeeded in outcomes:
            if succeeded and cache_paths:
                with write_atomically(cache_paths[index]) as file:
                    file.write(text.encode())
            kwargs = settings[index]
            runs[index] = Run(kwargs, json.loads(text)) if succeeded else Run(kwargs, error=text)
            report_progress(len(runs))
    return [runs[index] for index in range(len(settings))]
