"""Fit a table that is larger than a memory cap, from a memory map and on a local Dask cluster.

Usage: python benches/out_of_core.py PATH (requires Linux, for /proc)

PATH is a 2-D .npy file. If it does not exist, 1.5 GB of image patches are written to it. The cap is
RLIMIT_DATA, which limits each process's private memory but not the pages of a mapped file.
"""

import re
import resource
import sys
import threading
import time
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
from distributed import Client

sys.path.insert(0, str(Path(__file__).parents[1]))
from sensorimotor import SOM
from sensorimotor.bench.real_data import sample_patches
from tests.support.cluster import start_local_cluster

MEMORY_CAP_BYTES = 750_000_000
N_ROWS, N_CHUNK_ROWS, PATCH_SIDE = 2_000_000, 50_000, 8
SHAPE = (30, 30)


def write_patches(path: Path) -> None:
    table = np.lib.format.open_memmap(path, "w+", np.float32, (N_ROWS, 3 * PATCH_SIDE**2))
    rng = np.random.default_rng(11)
    for chunk in np.split(table, 8):
        chunk[:] = sample_patches(len(chunk), rng, PATCH_SIDE)
    table.flush()


def read_chunk(path: Path, block_info: dict[Any, Any]) -> np.ndarray:
    start, end = block_info[None]["array-location"][0]
    return np.array(np.load(path, mmap_mode="r")[start:end])


def read_anonymous_mb(process_id: int | str) -> float:
    status = Path(f"/proc/{process_id}/status").read_text()
    return int(re.search(r"RssAnon:\s+(\d+)", status)[1]) * 1024 / 1e6


def measure_fit(label: str, X: Any, process_ids: list[int | str]) -> None:
    """Print the time of a default fit, and each process's anonymous memory before and at peak."""
    samples = [[read_anonymous_mb(process_id)] for process_id in process_ids]
    is_finished = threading.Event()

    def sample_memory() -> None:
        while not is_finished.wait(0.01):
            for process_samples, process_id in zip(samples, process_ids, strict=True):
                process_samples.append(read_anonymous_mb(process_id))

    threading.Thread(target=sample_memory, daemon=True).start()
    start_s = time.perf_counter()
    SOM(SHAPE, random_state=0, progress=False).fit(X)
    time_s = time.perf_counter() - start_s
    is_finished.set()
    memory = ", ".join(f"{values[0]:.0f} to {max(values):.0f}" for values in samples)
    print(f"{label}: {time_s:.1f} s; MB per process: {memory}", flush=True)


def main(path: Path) -> None:
    if not path.exists():
        write_patches(path)
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_CAP_BYTES, MEMORY_CAP_BYTES))
    table = np.load(path, mmap_mode="r")
    print(f"{table.shape}, {table.nbytes / 1e6:.0f} MB; cap {MEMORY_CAP_BYTES / 1e6:.0f} MB")
    measure_fit("Memory map", table, ["self"])

    chunks = da.core.normalize_chunks((N_CHUNK_ROWS, -1), table.shape)
    X = da.map_blocks(read_chunk, path, chunks=chunks, meta=np.empty((0, 0), table.dtype))
    with start_local_cluster() as cluster, Client(cluster):
        worker_ids = [worker.pid for worker in cluster.workers.values()]
        measure_fit("Dask, client and two workers", X, ["self", *worker_ids])


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
