"""The `sensorimotor map` command."""

import atexit
import gc
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from cyclopts import Parameter

from sensorimotor.cli._directory import OutputDirectory
from sensorimotor.cli._output import print_text

if TYPE_CHECKING:
    from sensorimotor.tabular import TableMap

_FILE_NAMES = ("assignments.csv", "model.npz", "report.html")
_MAX_PRINTED_NOTES = 20
# Copying the features of a large table takes longer than mapping it.
_MAX_COPIED_CELLS = 5_000_000


def command(
    path: Annotated[Path, Parameter(name="FILE")],
    /,
    *,
    label: Annotated[str | None, Parameter(name="--label")] = None,
    output_directory: Annotated[Path, Parameter(name="--out")] = Path("out/map"),
    model_path: Annotated[Path | None, Parameter(name="--model")] = None,
    shape: Annotated[str | None, Parameter(name="--shape")] = None,
    n_clusters: Annotated[int | None, Parameter(name="--clusters")] = None,
    ignore: Annotated[
        tuple[str, ...], Parameter(name="--ignore", negative=(), show_default=False)
    ] = (),
    numeric: Annotated[
        tuple[str, ...], Parameter(name="--numeric", negative=(), show_default=False)
    ] = (),
    categorical: Annotated[
        tuple[str, ...], Parameter(name="--categorical", negative=(), show_default=False)
    ] = (),
    decimal: Annotated[Literal["point", "comma"] | None, Parameter(name="--decimal")] = None,
    header_row: Annotated[int | None, Parameter(name="--header-row")] = None,
    has_all_columns: Annotated[bool, Parameter(name="--all-columns", negative=())] = False,
    seed: Annotated[int, Parameter(name="--seed")] = 0,
) -> None:
    """Map and cluster the rows of a table, and write an interactive report.

    Parameters
    ----------
    path
        A table of numbers and categories: delimited text, .gz, .xlsx or Parquet.
    label
        A column to compare with the map. It is not a feature.
    output_directory
        Directory for assignments.csv, model.npz and report.html.
    model_path
        The model.npz of an earlier run, to apply instead of fitting a map.
    shape
        The lattice, such as 12x16. By default it grows with the table, up to 20x20.
    n_clusters
        The number of clusters. By default the data determines it.
    ignore
        A column to set aside. Repeat the option for several.
    numeric
        A column to use as numbers, whatever it resembles.
    categorical
        A column to use as categories, such as numeric codes.
    decimal
        The decimal mark, if the file leaves it ambiguous.
    header_row
        The row that has the column names, from 1, or 0 for none. By default it is detected.
    has_all_columns
        Copy the features to assignments.csv even if they have over 5 million cells.
    seed
        Seed of the training samples.
    """
    from sensorimotor._tables.frames import read_frame
    from sensorimotor._utils.progress import show_progress
    from sensorimotor._utils.validation import validate_integer
    from sensorimotor.tabular._assignments import format_assignments
    from sensorimotor.tabular._report import render_report
    from sensorimotor.tabular._report.summaries import describe_table
    from sensorimotor.tabular.model import MAX_CLUSTERS, TableMap

    # The interpreter's last collections would spend half a second on scikit-learn's modules.
    atexit.register(gc.freeze)
    training_options = {
        "--shape": shape,
        "--clusters": n_clusters,
        "--ignore": ignore,
        "--numeric": numeric,
        "--categorical": categorical,
        "--seed": validate_integer("--seed", seed, min_value=0),
    }
    if n_clusters is not None:
        validate_integer("--clusters", n_clusters, max_value=MAX_CLUSTERS)
    if header_row is not None:
        validate_integer("--header-row", header_row, min_value=0, max_value=10_000)
    if model_path is None:
        model = TableMap(
            _parse_shape(shape),
            n_clusters=n_clusters,
            label=label,
            ignore=ignore,
            numeric=numeric,
            categorical=categorical,
            decimal=decimal,
            random_state=seed,
        )
    elif given := [flag for flag, value in training_options.items() if value]:
        raise ValueError(f"{given[0]} applies to fitting, so it cannot be combined with --model")
    else:
        model = _load_model(model_path)
    _check_input_path(path, output_directory)
    options = {
        "FILE": path.resolve(),
        "--label": label,
        "--model": model_path and model_path.resolve(),
        "--decimal": decimal,
        "--header-row": header_row,
        "--all-columns": has_all_columns,
        **training_options,
    }

    # The percentages are each stage's share of the time for a large table.
    with show_progress("map", 100, unit="%") as report_progress:
        expected_names = [] if model_path is None else model.encoder_.feature_names_in_
        source = read_frame(path, header_row, expected_names)
        report_progress(20)
        if model_path is None:
            table = model._parse_training_table(source)
        else:
            table = model._parse_new_table(source, label, decimal)
        output = OutputDirectory(output_directory, "map", _FILE_NAMES, options)
        report_progress(35)
        if model_path is None:
            model._fit_table(table)
        report_progress(55)
        n_rows = len(source.frame)
        assignments = model._assign_table(table, lambda n: report_progress(55 + 20 * n // n_rows))
        report = render_report(path.name, model, table, assignments, model_path is None)
        report_progress(90)
        has_features = has_all_columns or n_rows * len(table.features) <= _MAX_COPIED_CELLS
        content = format_assignments(table, assignments, has_features)
    output.write_files({"assignments.csv": content, "model.npz": model, "report.html": report})
    print_text(describe_table(model, table, assignments))
    if not has_features:
        print_text("assignments.csv omits the features of a large table; --all-columns adds them.")
    notes = table.notes
    for note in notes[:_MAX_PRINTED_NOTES]:
        print_text(note)
    if len(notes) > _MAX_PRINTED_NOTES:
        print_text(f"Omitted {len(notes) - _MAX_PRINTED_NOTES:,} more notes on columns.")


def _parse_shape(text: str | None) -> tuple[int, int] | None:
    from sensorimotor._utils.validation import validate_integer
    from sensorimotor.tabular.model import MAX_SIDE

    if text is None:
        return None
    if not (match := re.fullmatch(r"(\d+)(?:\s*[xX,\u00d7]\s*(\d+))?", text.strip())):
        raise ValueError(f"--shape must be ROWSxCOLUMNS, such as 12x16, got {text!r}")
    rows, cols = (
        validate_integer("--shape", int(side), max_value=MAX_SIDE)
        for side in (match[1], match[2] or match[1])
    )
    return rows, cols


def _load_model(path: Path) -> TableMap:
    from sensorimotor.saving import load
    from sensorimotor.tabular import TableMap

    # The output directory of an earlier run stands for its model.
    model = load(path / "model.npz" if path.is_dir() else path)
    if not isinstance(model, TableMap):
        raise ValueError(
            f"--model {path} holds a {type(model).__name__}, expected the model.npz of "
            "`sensorimotor map`"
        )
    return model


def _check_input_path(path: Path, output_directory: Path) -> None:
    """Raise an error if `path` does not exist, or is a file that the command would replace."""
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist")
    if path.is_dir():
        raise IsADirectoryError(f"{path} is a directory, expected a table")
    for name in _FILE_NAMES:
        if (output_directory / name).exists() and path.samefile(output_directory / name):
            raise ValueError(
                f"{path} is the {name} of --out {output_directory}; pass another --out"
            )
