"""Times `sensorimotor map` as a new process, on generated tables of 20 columns.

Usage: python benches/map_command.py [--rows N] [--repeats N] [--directory DIR] [CASE...]
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

CASES = ("numeric.csv", "numeric.parquet", "mixed.csv", "mixed.parquet", "european.csv")


def generate_table(n_rows: int, is_mixed: bool) -> pl.DataFrame:
    """Return 8 groups in 20 numbers, or in an ID, a label, 13 numbers and 5 categories.

    A mixed table has 6 decimals and lacks 5% of each variable. The other has all 17 digits.
    """
    rng = np.random.default_rng(0)
    groups, n_numeric = rng.integers(8, size=n_rows), 13 if is_mixed else 20
    values = rng.normal(0, 1.5, (8, n_numeric))[groups] + rng.normal(size=(n_rows, n_numeric))
    table = pl.DataFrame(
        values.round(6) if is_mixed else values, [f"x{index}" for index in range(n_numeric)]
    )
    if not is_mixed:
        return table
    for count in 2, 4, 6, 12, 26:
        codes = np.where(rng.random(n_rows) < 0.5, groups % count, rng.integers(count, size=n_rows))
        names = pl.Series(f"kind{count}", [f"café {chr(97 + code)}" for code in range(count)])
        table = table.with_columns(names.gather(codes))
    table = pl.DataFrame(
        [column.set(pl.Series(rng.random(n_rows) < 0.05), None) for column in table]
    )
    return table.with_columns(id=pl.format("C{}", pl.row_index()), group=groups)


def write_case(path: Path, n_rows: int) -> None:
    table = generate_table(n_rows, is_mixed=path.stem != "numeric")
    if path.suffix == ".parquet":
        table.write_parquet(path)
    elif path.stem == "european":
        path.write_text(table.write_csv(separator=";", decimal_comma=True), "cp1252")
    else:
        table.write_csv(path)


def time_command(path: Path, output_directory: Path) -> float:
    command = [sys.executable, "-m", "sensorimotor", "map", path, "--out", output_directory]
    label = [] if path.stem == "numeric" else ["--label", "group"]
    start_s = time.perf_counter()
    subprocess.run([*command, *label], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - start_s


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=CASES)
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--directory", type=Path, help="keeps the generated tables between runs")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        directory = (arguments.directory or Path(temporary_directory)) / str(arguments.rows)
        directory.mkdir(parents=True, exist_ok=True)
        for case in arguments.cases or CASES:
            if not (path := directory / case).exists():
                write_case(path, arguments.rows)
            times_s = []
            for _ in range(arguments.repeats):
                with tempfile.TemporaryDirectory() as output_directory:
                    times_s.append(time_command(path, Path(output_directory)))
                    report_bytes = Path(output_directory, "report.html").stat().st_size
            print(
                f"{case:16} {path.stat().st_size / 1e6:4.0f} MB: "
                f"median {statistics.median(times_s):.1f} s "
                f"({min(times_s):.1f} to {max(times_s):.1f}), report {report_bytes / 1e6:.1f} MB"
            )


if __name__ == "__main__":
    main()
