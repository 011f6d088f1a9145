"""The content of `assignments.csv`."""

import numpy as np
import polars as pl

from sensorimotor._tables.frames import format_csv
from sensorimotor._utils.validation import IndexArray
from sensorimotor.tabular._columns.column import Column
from sensorimotor.tabular._columns.table import ParsedTable


def get_output_cells(table: ParsedTable, column: Column, rows: IndexArray | slice) -> pl.Series:
    """Return `rows` of `column` as they were read, or as numbers if those were converted."""
    if column.is_plain or not column.is_numeric:
        return table.source.frame[column.name][rows]
    values = column.get_values()[rows].alias(column.name)
    is_integer = (values == values.round()) & (values.abs() < 1 / np.finfo(float).eps)
    return values.cast(pl.Int64) if is_integer.all() else values


def format_assignments(table: ParsedTable, assignments: pl.DataFrame, has_features: bool) -> bytes:
    """Return the columns of `table`, followed by those of `assignments`, as CSV.

    Without `has_features`, only the label and the unused columns of `table` are included.
    """
    used_names = {name.casefold() for name in (*table.source.frame.columns, *assignments.columns)}
    cells, numeric_names = {}, set()
    for column in table.columns:
        if column.role == "feature" and not has_features:
            continue
        name = column.name
        if name.casefold() in assignments.columns:
            while name.casefold() in used_names:
                name = f"input_{name}"
            used_names.add(name.casefold())
        cells[name] = get_output_cells(table, column, slice(None))
        if column.is_plain and not column.notes:
            numeric_names.add(name)
    return format_csv(pl.DataFrame(cells | assignments.to_dict()), numeric_names)
