import os
import socket
import subprocess
import sys
import time
from types import ModuleType

import dask
import numpy as np
import pytest

from sensorimotor import runs
from sensorimotor.runs import run_all
from support import workloads
from support.cluster import start_local_cluster


def get_results(*args, **kwargs):
    return [run.result for run in run_all(*args, **kwargs)]


def test_run_all_cache_invalidation(tmp_path, monkeypatch):
    log_path = tmp_path / "log_path"

    def count_calls(*values):
        log_path.write_text("")
        settings = [{"values": np.array(run_values), "log_path": log_path} for run_values in values]
        results = get_results(workloads.compute_sum, settings, keep_in=tmp_path / "runs", n_jobs=1)
        assert results == [sum(run_values) for run_values in values]
        return len(log_path.read_text().split())

    assert count_calls([1, 2], [3, 4]) == 2
    assert count_calls([3, 4], [1, 2], [1, 3]) == 1
    for path in (tmp_path / "runs").iterdir():
        path.write_text("{cut")
    assert count_calls([1, 2]) == 1
    monkeypatch.setattr(runs, "_hash_package", lambda: "edited")
    assert count_calls([1, 2]) == 1


def test_run_all_notebook_edit_invalidates_cache(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "notebook", notebook := ModuleType("notebook"))
    for expected in 1, 2:
        exec(f"def run(): return {expected}", vars(notebook))
        assert get_results(notebook.run, [{}], keep_in=tmp_path, n_jobs=1) == [expected]


def test_run_all_failure_isolation(tmp_path):
    completed = run_all(
        workloads.divide_or_crash, [{"number": n} for n in range(7)], keep_in=tmp_path, n_jobs=2
    )
    assert [run.result for run in completed] == [None, 12, None, 4, 3, 2, 2]
    assert (completed[0].settings, completed[2].error) == ({"number": 0}, "its process died")
    assert completed[0].error.startswith("ZeroDivisionError")
    assert len(list(tmp_path.iterdir())) == 5


def test_run_all_resumes_after_sigkill(tmp_path):
    log_path, cache_directory = tmp_path / "log_path", tmp_path / "runs"
    script = f"""
from support import workloads
from sensorimotor.runs import run_all
settings = [dict(values=[n], log_path={str(log_path)!r}, delay_s=0.1) for n in range(12)]
runs = run_all(workloads.compute_sum, settings, keep_in={str(cache_directory)!r}, n_jobs=1)
print([run.result for run in runs])
"""
    command = [sys.executable, "-c", script]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    with subprocess.Popen(command, env=environment) as child:
        while len(list(cache_directory.glob("*.json"))) < 3 and child.poll() is None:
            time.sleep(0.01)
        child.kill()
    cached_count = len(list(cache_directory.glob("*.json")))
    log_path.write_text("")
    assert subprocess.check_output(command, env=environment, text=True).strip() == str(
        [*map(float, range(12))]
    )
    assert len(log_path.read_text().split()) == 12 - cached_count > 0


def test_run_all_cluster_survives_worker_loss(tmp_path):
    settings = [{"values": np.full(2000, n), "marker_path": tmp_path / "died"} for n in range(12)]
    with start_local_cluster() as cluster:
        results = get_results(workloads.crash_once, settings, scheduler=cluster.scheduler_address)
    assert (tmp_path / "died").exists()
    assert results == [2000 * n for n in range(12)]


@pytest.mark.parametrize("silent", [False, True], ids=["refusing", "silent"])
def test_run_all_unreachable_scheduler_error(monkeypatch, silent):
    monkeypatch.setattr(runs, "CONNECT_TIMEOUT_S", 0.5)
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        if silent:
            reserved.listen()
        address = f"tcp://127.0.0.1:{reserved.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=f"no Dask scheduler answers at {address}"):
            run_all(dict, [{}], scheduler=address)


def test_run_all_cluster_crash_isolation():
    with (
        dask.config.set({"distributed.scheduler.allowed-failures": 0}),
        start_local_cluster(1) as cluster,
    ):
        settings = [{"number": n} for n in range(4)]
        completed = run_all(
            workloads.divide_or_crash, settings, scheduler=cluster.scheduler_address
        )
    assert [run.result for run in completed] == [None, 12, None, 4]
    assert completed[2].error == "its process died"


def test_run_all_no_workers_error(monkeypatch):
    monkeypatch.setattr(runs, "WORKERS_TIMEOUT_S", 0.3)
    with start_local_cluster(0) as cluster, pytest.raises(ConnectionError, match="has no workers"):
        run_all(dict, [{}], scheduler=cluster.scheduler_address)
