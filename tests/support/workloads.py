"""Functions for the runner's tests, importable by worker processes."""

import os
import time
from pathlib import Path


def compute_sum(values, log_path=None, delay_s=0):
    if log_path:
        with Path(log_path).open("a") as file:
            file.write("ran\n")
    time.sleep(delay_s)
    return float(sum(values))


def divide_or_crash(number):
    if number == 2:
        os._exit(1)
    return 12 // number


def crash_once(values, marker_path):
    if values[0] == 5 and not Path(marker_path).exists():
        Path(marker_path).touch()
        os._exit(1)
    return compute_sum(values, delay_s=0.05)


def increment(values):
    values += 1
    return [type(values).__name__, float(values.sum())]
