"""Time the public API on one thread, to find slow paths that have no baseline to compare with.

Usage: python benches/public_api.py
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median

import numpy as np

from sensorimotor import SOM, MergeSOM, load
from sensorimotor.bench import time_call, time_interleaved
from sensorimotor.bench.datasets import make_table, make_trajectories
from sensorimotor.bench.merge_som import run_kernels_loop, run_stream_loop
from sensorimotor.mirror import MirrorSystem, record_grasps

N_STEPS = 12_800
SEQUENCE_LENGTH = 32
# Python loops run on N_STEPS / LOOP_DIVISOR steps, and their times are scaled back up.
LOOP_DIVISOR = 10
# (lattice shape, n_features, keyword arguments of time_map_methods)
CASES = (
    ((2, 2), 1, {}),
    ((7, 5), 3, {}),
    ((17, 21), 20, {}),
    ((17, 21), 20, {"dtype": "float64"}),
    ((18, 21), 20, {"topology": "hexagonal"}),
    ((18, 21), 20, {"topology": "hexagonal", "periodic": True}),
    ((17, 21), 20, {"periodic": True, "neighborhood": "bubble"}),
    ((17, 21), 20, {"allow_missing": True}),
    ((17, 21), 20, {"noise": True}),
    ((1, 300), 20, {}),
    ((20, 20), 1000, {}),
    ((100, 100), 3, {}),
    ((100, 100), 50, {}),
)


def measure_min_times(calls: dict) -> dict[str, float]:
    """Return the minimum seconds per call over two rounds."""
    times_s, _ = time_interleaved(calls, n_rounds=2)
    return {name: min(round_times_s) for name, round_times_s in times_s.items()}


def time_map_methods(
    shape, n_features: int, directory: Path, dtype="float32", noise=False, **params
) -> dict[str, float]:
    """Return the seconds that each `SOM` and `MergeSOM` method takes on `N_STEPS` samples.

    The data are trajectories of `dtype`, or float32 Gaussian noise if `noise` is true. `params`
    go to both constructors, and the model file is written to `directory`.
    """
    sequences = make_trajectories(N_STEPS // SEQUENCE_LENGTH, SEQUENCE_LENGTH, n_features, seed=11)
    sequences = sequences.astype(dtype)
    if noise:
        sequences = make_table("noise", N_STEPS, n_features, seed=11).reshape(sequences.shape)
    if params.get("allow_missing"):
        sequences[np.random.default_rng(0).random(sequences.shape) < 0.1] = np.nan
    X = np.concatenate(sequences)
    loop_series = X[: N_STEPS // LOOP_DIVISOR]
    model_path = directory / "map.npz"
    params |= {"epochs": 1, "n_jobs": 1, "progress": False, "random_state": 0}
    merge_som, som = MergeSOM(shape, **params).fit(sequences), SOM(shape, **params).fit(X)
    calls = {
        "batch": partial(SOM(shape, **params).fit, X),
        "online": partial(SOM(shape, method="online", **params).fit, X),
        "SOM.predict": partial(som.predict, X),
        "fit": partial(MergeSOM(shape, **params).fit, sequences),
        "partial_fit": partial(MergeSOM(shape, **params).partial_fit, sequences),
        "predict": partial(merge_som.predict, sequences),
        "transform": partial(merge_som.transform, sequences),
        "QE": partial(merge_som.quantization_error, sequences),
        "TE": partial(merge_som.topographic_error, sequences),
        "step": partial(run_stream_loop, merge_som, loop_series, learn=False),
        "kernels": partial(run_kernels_loop, merge_som, np.nan_to_num(loop_series)),
        "one row": partial(som.predict, X[:1]),
        "u_matrix": merge_som.u_matrix,
        "save": partial(merge_som.save, model_path),
        "load": partial(load, model_path),
    }
    times_s = measure_min_times(calls)
    times_s["step"] *= LOOP_DIVISOR
    times_s["kernels"] *= LOOP_DIVISOR
    return times_s


def print_map_times(directory: Path) -> None:
    print(f"Milliseconds per {N_STEPS} steps; the last four columns are per call")
    for index, (shape, n_features, options) in enumerate(CASES):
        times_s = time_map_methods(shape, n_features, directory, **options)
        widths = {name: max(7, len(name)) for name in times_s}
        if index == 0:
            print(" " * 12, *(name.rjust(width) for name, width in widths.items()))
        size = f"{shape[0]}x{shape[1]}x{n_features}"
        cells = (f"{1e3 * time_s:{widths[name]}.2f}" for name, time_s in times_s.items())
        print(f"{size:12}", *cells, options or "", flush=True)


def print_mirror_times() -> None:
    grasps = record_grasps(random_state=11)
    views = [view for movement in grasps.visual for view in movement]
    for recipe in ("default", "paper"):
        system = MirrorSystem(recipe, progress=False, random_state=0)
        system.fit(grasps.motor, grasps.visual)
        single_pass = MirrorSystem(system.recipe_.changed(steps=1))
        calls = {
            "fit": partial(system.fit, grasps.motor, grasps.visual),
            "fit with one pass of phase B": partial(single_pass.fit, grasps.motor, grasps.visual),
            "execute": partial(system.execute, grasps.motor),
            "observe": partial(system.observe, views, view=0),
        }
        cells = (
            f"{name} {1e3 * time_s:.1f} ms" for name, time_s in measure_min_times(calls).items()
        )
        print(f"MirrorSystem({recipe!r}):", ", ".join(cells))


def print_subprocess_times(output_directory: Path) -> None:
    for n_runs, arguments in (
        (5, ("-c", "import sensorimotor")),
        (5, ("-c", "from sensorimotor import SOM")),
        (5, ("-m", "sensorimotor", "--help")),
        (1, ("-m", "sensorimotor", "mirror", "--out", str(output_directory / "mirror"))),
        (1, ("-m", "sensorimotor", "imagery", "--out", str(output_directory / "imagery"))),
    ):
        command = [sys.executable, *arguments]
        run_command = partial(subprocess.run, command, check=True, stdout=subprocess.DEVNULL)
        time_s = median(time_call(run_command) for _ in range(n_runs))
        print(f"python {' '.join(arguments[:3])}: {time_s:.2f} s")


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        print_map_times(Path(directory))
        print_mirror_times()
        print_subprocess_times(Path(directory))


if __name__ == "__main__":
    main()
