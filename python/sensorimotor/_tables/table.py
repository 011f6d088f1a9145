"""Reads a table into key columns and a feature matrix."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched, chain, islice
from typing import NamedTuple

import numpy as np

from sensorimotor._tables.columns import Column
from sensorimotor._tables.layout import KeyColumn, Layout, detect_layout, normalize_name
from sensorimotor._tables.number_format import check_decimal_marks, parse_number
from sensorimotor._tables.records import LOGGER, Record, read_records
from sensorimotor._utils.files import FilePath
from sensorimotor._utils.validation import FloatArray

_SAMPLE_RECORD_COUNT = 200
_BATCH_ROW_COUNT = 4096
_MANY_SEQUENCES = 4


class DataTable(NamedTuple):
    """The content of a table.

    Attributes
    ----------
    feature_names : list of str
    values : ndarray of shape (n_rows, n_features)
        Missing values are NaN.
    labels : dict
        The cells of each text key that the table has, by `KeyColumn.name`.
    numbers : dict
        The same for numeric keys.
    row_numbers : list of int
        The 1-based position of each row in the file.
    skipped_columns : list of tuple
        The name of each column that is neither a key nor a feature, and the reason.
    """

    feature_names: list[str]
    values: FloatArray
    labels: dict[str, list[str]]
    numbers: dict[str, list[float]]
    row_numbers: list[int]
    skipped_columns: list[tuple[str, str]]


def read_table(path: FilePath, keys: Sequence[KeyColumn] = ()) -> DataTable:
    """Read a table. Index, time, text and empty columns are skipped, with a logged warning.

    Parameters
    ----------
    path : path-like
        Delimited text, the same compressed with gzip, or an .xlsx workbook.
    keys : sequence of KeyColumn
        The columns that are not features. Required keys that the header does not name are the
        first columns, in this order.

    Raises
    ------
    ValueError
        If the file is too large, has no features or has a malformed row. The message gives the
        file and row.
    """
    records = read_records(path)
    sample = list(islice(records, _SAMPLE_RECORD_COUNT))
    layout = detect_layout(path, sample, keys)
    keys = [key for key in keys if key.name in layout.key_columns]
    columns = [
        Column(index, name)
        for index, name in enumerate(layout.names)
        if index not in layout.key_columns.values()
    ]
    key_cells: dict[str, list[str]] = {key.name: [] for key in keys}
    row_numbers: list[int] = []
    lengths: list[int] = []
    rows = _select_data_rows(path, chain(sample[layout.first_data_index :], records), layout)
    for batch in batched(rows, _BATCH_ROW_COUNT, strict=False):
        batch_numbers = [row.row_number for row in batch]
        row_numbers += batch_numbers
        lengths += [len(row.cells) for row in batch]
        padding = [""] * len(layout.names)
        cells = list(zip(*(row.cells + padding[len(row.cells) :] for row in batch), strict=False))
        for name, index in layout.key_columns.items():
            key_cells[name] += cells[index]
        for column in columns:
            column.add_cells(batch_numbers, cells[column.index])

    labels, numbers = _parse_keys(path, keys, key_cells, row_numbers)
    n_sequences = len(set(zip(*labels.values(), strict=True)))
    features, skipped_columns = _select_features(columns, keys, n_sequences >= _MANY_SEQUENCES)
    description = ", ".join(f"{name!r} ({reason})" for name, reason in skipped_columns)
    if not features:
        raise ValueError(f"{path} has no numeric feature column; skipped: {description or 'none'}")
    _validate_features(path, features, row_numbers, lengths)
    if skipped_columns:
        LOGGER.warning("%s: skipped columns %s", path, description)
    values = np.column_stack([column.values for column in features])
    names = [column.name for column in features]
    return DataTable(names, values, labels, numbers, row_numbers, skipped_columns)


def _select_data_rows(
    path: FilePath, records: Iterable[Record], layout: Layout
) -> Iterator[Record]:
    """Skip comments and repeated headers, and reject a row with surplus cells."""
    for record in records:
        if record.is_comment or record.cells == layout.header:
            continue
        if any(record.cells[len(layout.names) :]):
            raise ValueError(
                f"{path}, row {record.row_number} has {record.width} columns, "
                f"expected {len(layout.names)}"
            )
        yield record


def _parse_keys(
    path: FilePath, keys: list[KeyColumn], key_cells: dict[str, list[str]], row_numbers: list[int]
) -> tuple[dict[str, list[str]], dict[str, list[float]]]:
    """Return the cells of the text keys and the values of the numeric keys."""
    labels, numbers = {}, {}
    for key in keys:
        cells = key_cells[key.name]
        if "" in cells:
            raise ValueError(f"{path}, row {row_numbers[cells.index('')]} has no {key.name}")
        if not key.is_numeric:
            labels[key.name] = cells
            continue
        values = np.array([parse_number(cell) for cell in cells], dtype=np.float64)
        for position in np.flatnonzero(~np.isfinite(values))[:1]:
            raise ValueError(
                f"{path}, row {row_numbers[position]}: {key.name} {cells[position]!r} "
                "is not a finite number"
            )
        numbers[key.name] = values.tolist()
    return labels, numbers


def _select_features(
    columns: list[Column], keys: list[KeyColumn], has_many_sequences: bool
) -> tuple[list[Column], list[tuple[str, str]]]:
    """Return the feature columns, and the name of each other column with the reason."""
    features, skipped_columns = [], []
    for column in columns:
        # A second name of a key, such as "frame" beside "step", would leak the label.
        is_key = any(key.find_columns([normalize_name(column.name)]) for key in keys)
        reason = "duplicate key" if is_key else column.get_skip_reason(has_many_sequences)
        if reason is None:
            features.append(column)
        # A delimiter at the end of each line is not worth a warning.
        elif reason != "empty" or (column.name and column is not columns[-1]):
            skipped_columns.append((column.name or f"column {column.index + 1}", reason))
    return features, skipped_columns


def _validate_features(
    path: FilePath, features: list[Column], row_numbers: list[int], lengths: list[int]
) -> None:
    """Reject truncated rows, cells that are not numbers, and ambiguous decimal marks."""
    min_length = features[-1].index + 1
    for row_number, length in zip(row_numbers, lengths, strict=True):
        if length < min_length:
            raise ValueError(
                f"{path}, row {row_number} has {length} columns, expected {min_length}"
            )
    for column in features:
        if column.first_invalid_cell:
            row_number, cell = column.first_invalid_cell
            raise ValueError(
                f"{path}, row {row_number}, column {column.index + 1}: "
                f"{cell!r} is not a finite number"
            )
    check_decimal_marks(path, [column.decimal_marks for column in features])
