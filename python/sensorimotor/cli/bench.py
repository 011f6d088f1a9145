"""The `sensorimotor bench` command."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from sensorimotor.cli._directory import OutputDirectory
from sensorimotor.cli._output import print_table, print_text, serialize_json

PeerName = Literal["numbasom", "MiniSom", "fastersom", "XPySom", "faiss"]
DataName = Literal[
    "real",
    "pixels",
    "patches-3",
    "patches-8",
    "patches-16",
    "tfidf",
    "mnist",
    "trajectories",
    "noise",
]
_DEFAULT_REAL_ROWS, _DEFAULT_SYNTHETIC_ROWS, _DEFAULT_FEATURES = 200_000, 20_000, 28
_MAX_VALUES, _MAX_REAL_FEATURES = 2**28, 784
_MULTIPLE_VALUES = Parameter(consume_multiple=True, negative=())


def command(
    *,
    output_directory: Annotated[Path, Parameter("--out")] = Path("out/bench"),
    side_lengths: Annotated[tuple[int, ...], Parameter("--sides"), _MULTIPLE_VALUES] = (16, 32),
    n_samples: Annotated[int | None, Parameter("--rows")] = None,
    n_features: Annotated[int | None, Parameter("--features")] = None,
    data_name: Annotated[DataName | None, Parameter("--data")] = None,
    peers: Annotated[tuple[PeerName, ...] | None, Parameter("--peers"), _MULTIPLE_VALUES] = None,
    n_rounds: Annotated[int, Parameter("--rounds")] = 5,
    n_threads: Annotated[int, Parameter("--threads")] = 1,
    seed: Annotated[int, Parameter("--seed")] = 0,
    device: Annotated[str, Parameter("--device")] = "cpu",
) -> None:
    """Benchmark the maps against the installed SOM libraries.

    Parameters
    ----------
    output_directory
        Output directory for results.json and bench.png.
    side_lengths
        Units per side of each square lattice.
    n_samples
        Number of samples; by default, 200,000 of real data or 20,000 of synthetic data.
    n_features
        Number of features of synthetic data; by default, 28.
    data_name
        All installed real datasets, one of them, or synthetic trajectories or Gaussian noise. The
        default is real, or trajectories if --rows or --features is given.
    peers
        Libraries to compare with; by default, all that are installed. The NumPy and scikit-learn
        baselines always run.
    n_rounds
        Number of measurements per library.
    n_threads
        Maximum number of threads per library.
    seed
        Random seed for the data and the maps.
    device
        Device of SOM and fastersom, except in online training: cpu, cuda or cuda:N.
    """
    from sensorimotor._engine.backend import create_backend
    from sensorimotor._utils.progress import show_progress
    from sensorimotor._utils.validation import validate_integer
    from sensorimotor.bench import Benchmark, report, run_benchmark, suite
    from sensorimotor.reports import Picture

    validate_integer("--seed", seed, min_value=0)
    validate_integer("--rounds", n_rounds)
    validate_integer("--threads", n_threads, max_value=1024)
    try:
        create_backend(device, n_threads)
    except RuntimeError as error:
        raise ValueError(error) from error
    if data_name is None:
        data_name = "real" if n_samples is None and n_features is None else "trajectories"
    is_synthetic = data_name in ("trajectories", "noise")
    if n_features is None:
        n_features = _DEFAULT_FEATURES if is_synthetic else _MAX_REAL_FEATURES
    elif not is_synthetic:
        raise ValueError(f"--features requires --data trajectories or noise, got {data_name}")
    if n_samples is None:
        n_samples = _DEFAULT_SYNTHETIC_ROWS if is_synthetic else _DEFAULT_REAL_ROWS
    validate_integer("--features", n_features, max_value=10_000)
    validate_integer("--rows", n_samples, min_value=2, max_value=_MAX_VALUES // n_features)
    if not side_lengths:
        raise ValueError("--sides requires at least one value, got none")
    for side in side_lengths:
        validate_integer("--sides", side, min_value=3, max_value=100)
    _check_peers_installed(peers)
    names = [] if is_synthetic else _select_real_datasets(data_name)
    options = {
        "--sides": side_lengths,
        "--rows": n_samples,
        "--features": n_features if is_synthetic else None,
        "--data": data_name,
        "--peers": peers,
        "--rounds": n_rounds,
        "--threads": n_threads,
        "--seed": seed,
        "--device": device,
    }
    output = OutputDirectory(output_directory, "bench", ("results.json", "bench.png"), options)

    benchmarks: Iterable[Benchmark]
    if data_name == "trajectories" or data_name == "noise":
        benchmarks = list(
            suite.create_default_benchmarks(
                side_lengths, n_samples, n_features, data_name, seed, n_threads, peers, device
            )
        )
        n_benchmarks = len(benchmarks)
    else:
        benchmarks = suite.create_real_benchmarks(
            names, side_lengths, n_samples, seed, n_threads, peers, device
        )
        n_benchmarks = suite.count_real_benchmarks(names, side_lengths)

    results = []
    with show_progress("Benchmarking", n_benchmarks, unit="benchmark") as update_progress:
        for benchmark in benchmarks:
            results.append(run_benchmark(benchmark, n_rounds, n_threads))
            update_progress(len(results))

    settings = {
        "rows": n_samples,
        "data": data_name,
        "threads": n_threads,
        "seed": seed,
        "device": device,
    }
    results_json = serialize_json({"settings": settings, **report.serialize_results(results)})
    figure_png = Picture.from_figure("", report.plot_speedups(results)).content
    output.write_files({"results.json": results_json, "bench.png": figure_png})
    print_table(report.build_table(results))


def _select_real_datasets(data_name: str) -> list[str]:
    """Return the datasets of `data_name`. For "real", print and skip those not installed."""
    from sensorimotor.bench.real_data import REAL_DATASETS, find_installed_datasets

    names, installed = list(REAL_DATASETS), find_installed_datasets()
    if data_name != "real":
        names = [data_name]
    if missing := [name for name in names if name not in installed]:
        message = f"Datasets not installed: {', '.join(missing)}. The [bench] extra installs them."
        if data_name != "real":
            raise ImportError(message)
        print_text(message)
    return [name for name in names if name in installed]


def _check_peers_installed(peers: tuple[PeerName, ...] | None) -> None:
    """Raise ImportError if one of `peers` is missing. If none is given, print the missing ones."""
    from sensorimotor.bench.som import PEER_MODULES, find_installed_peers

    installed = find_installed_peers()
    if missing := [peer for peer in peers or PEER_MODULES if peer not in installed]:
        message = (
            f"Not installed: {', '.join(missing)}. "
            "The [bench] extra installs every peer except fastersom."
        )
        if peers:
            raise ImportError(message)
        print_text(message)
