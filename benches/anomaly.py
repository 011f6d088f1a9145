"""Compare `SOMAnomalyDetector` with simple baselines, with default parameters on one thread.

DIRECTORY holds SOURCE_NAME.npz files with `values` (n_steps, n_features), `labels` (n_steps,) and
`train_end`. Each method fits on `values[:train_end]` and is evaluated on the remaining steps.

Usage: python benches/anomaly.py DIRECTORY [--only NAME ...] [--vus]
"""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import uniform_filter1d
from sklearn.cluster import KMeans
from sklearn.metrics import average_precision_score
from threadpoolctl import threadpool_limits

from sensorimotor import SOMAnomalyDetector

WINDOW = 100
SEEDS = (11, 12, 13)


def center_scores(window_scores):
    """Assign each window's score to its central step."""
    return np.pad(window_scores, (WINDOW // 2, (WINDOW - 1) // 2), "edge")


def standardize(values, train_end):
    std = values[:train_end].std(axis=0)
    return (values - values[:train_end].mean(axis=0)) / np.where(std > 0, std, 1)


def score_detector(values, train_end, seed):
    return -SOMAnomalyDetector(random_state=seed).fit(values[:train_end]).score_samples(values)


def score_kmeans(values, train_end, seed):
    windows = sliding_window_view(standardize(values, train_end), WINDOW, axis=0)
    windows = windows.reshape(len(windows), -1)
    training_windows = windows[: train_end - WINDOW + 1]
    model = KMeans(min(50, len(training_windows)), random_state=seed).fit(training_windows)
    return center_scores(model.transform(windows).min(axis=1))


def score_smoothed_kmeans(values, train_end, seed):
    """Average over all windows that contain a step, as the detector does."""
    return uniform_filter1d(score_kmeans(values, train_end, seed), WINDOW)


def score_stumpy(values, train_end, seed):
    import stumpy

    profiles = [
        stumpy.stump(column, WINDOW, column[:train_end], ignore_trivial=False)[:, 0].astype(float)
        for column in values.T
    ]
    return center_scores(np.max(profiles, axis=0))


def score_z_scores(values, train_end, seed):
    return uniform_filter1d(np.abs(standardize(values, train_end)).max(axis=1), WINDOW)


METHODS = {
    "detector": (score_detector, SEEDS),
    "k-means": (score_kmeans, SEEDS),
    "k-means-smoothed": (score_smoothed_kmeans, SEEDS),
    "stumpy": (score_stumpy, SEEDS[:1]),
    "z-score": (score_z_scores, SEEDS[:1]),
}


def count_alarms(values, labels, train_end):
    """Count the labelled intervals that an event overlaps, and the events that overlap none."""
    detector = SOMAnomalyDetector(random_state=SEEDS[0]).fit(values[:train_end])
    events = detector.find_events(values[train_end:])
    is_anomalous = labels[train_end:].astype(bool)
    intervals = np.flatnonzero(np.diff(is_anomalous, prepend=False, append=False)).reshape(-1, 2)
    n_false = sum(not is_anomalous[event.start : event.stop].any() for event in events)
    return {
        "labelled": len(intervals),
        "found": sum(
            any(event.start < stop and start < event.stop for event in events)
            for start, stop in intervals
        ),
        "false_alarms": n_false,
        "series_with_false_alarms": n_false > 0,
        "normal_steps": (~is_anomalous).sum(),
        "normal_steps_flagged": (detector.predict(values[train_end:])[~is_anomalous] < 0).sum(),
    }


def evaluate_method(name, values, labels, train_end, with_vus):
    score_series, seeds = METHODS[name]
    precisions, times_s = [], []
    for seed in seeds:
        start_s = time.process_time()
        scores = score_series(values, train_end, seed)[train_end:]
        times_s.append(time.process_time() - start_s)
        precisions.append(average_precision_score(labels[train_end:], scores))
    row = {"method": name, "AP": np.mean(precisions), "time_s": min(times_s)}
    if with_vus:
        from aeon.benchmarking.metrics.anomaly_detection import range_pr_vus_score

        unit_scores = (scores - scores.min()) / (np.ptp(scores) or 1)
        row["VUS-PR"] = range_pr_vus_score(labels[train_end:], unit_scores, WINDOW)
    return row


def print_summary(results, alarms):
    metrics = [metric for metric in ("AP", "VUS-PR") if metric in results]
    for metric in metrics:
        table = results.pivot_table(metric, "method", "source", margins=True)
        print(f"\nMean {metric}\n{table.round(3)}")
    precisions = results.pivot(index="series", columns="method", values="AP")
    times_s = results.pivot(index="series", columns="method", values="time_s")
    if "detector" in precisions:
        for name in precisions.columns.drop("detector"):
            differences = precisions["detector"] - precisions[name]
            speedups = times_s[name] / times_s["detector"]
            print(
                f"Against {name}: AP {differences.mean():+.3f} ± {differences.sem():.3f} (SE), "
                f"higher on {(differences > 0).sum()} of {len(differences)}; speedup "
                f"{np.exp(np.log(speedups).mean()):.1f} ({speedups.min():.1f}-{speedups.max():.1f})"
            )
    print(f"\nEvents at the default threshold\n{alarms.sum().to_string()}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--only", nargs="+", choices=METHODS, default=list(METHODS))
    parser.add_argument("--vus", action="store_true", help="also compute VUS-PR, with aeon")
    arguments = parser.parse_args()
    if "stumpy" in arguments.only:
        score_stumpy(np.random.default_rng(0).random((400, 1)), 200, 0)  # Compiles it.
    rows, alarms = [], []
    for path in sorted(arguments.directory.glob("*.npz")):
        with np.load(path) as data:
            series = data["values"].astype(float), data["labels"], int(data["train_end"])
        identity = {"series": path.stem, "source": path.stem.split("_")[0]}
        new_rows = [evaluate_method(name, *series, arguments.vus) for name in arguments.only]
        print(f"{path.stem:42}", *(f"{row['AP']:.2f}" for row in new_rows), flush=True)
        rows += [identity | row for row in new_rows]
        alarms.append(count_alarms(*series))
    print_summary(pd.DataFrame(rows), pd.DataFrame(alarms))


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
