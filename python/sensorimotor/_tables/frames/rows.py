"""Removes the rows of a body that are not data: blanks, repeated headers, notes and totals."""

import math
import re

import numpy as np
import polars as pl

from sensorimotor._tables.frames.body import Body
from sensorimotor._tables.number_format import parse_number
from sensorimotor._utils.validation import BoolArray, IndexArray

_TOTAL_LABEL = re.compile(
    r"((grand|overall) )?(totals?|sum|average|mean|summe|gesamt|totale|totaal|suma|итого|合[计計])"
    r"\s?:?",
    re.IGNORECASE,
)
_NOTE = re.compile(r"[#*`].*|.*: .*|(\S+ ){3}.*", re.DOTALL)
_MAX_FOOTER_ROWS = 50
_MIN_SUMMED_ROWS = 4


def describe_rows(row_numbers: IndexArray) -> str:
    """Return "row 3", or "rows 3, 8, 9 and 2 more"."""
    listed = ", ".join(map(str, row_numbers[:3]))
    if len(row_numbers) == 1:
        return f"row {listed}"
    return f"rows {listed}" + (
        f" and {len(row_numbers) - 3:,} more" if row_numbers[3:].size else ""
    )


def select_data_rows(
    body: Body, header_cells: list[str], keeps_empty_rows: bool
) -> tuple[pl.DataFrame, IndexArray, list[str]]:
    """Return the data rows, their numbers, and a note on each kind of row that is unusual.

    With `keeps_empty_rows`, a row of bare delimiters between other rows is data: that is how a row
    of missing values is written.
    """
    frame = body.frame
    filled_counts = frame.select(pl.sum_horizontal(pl.all().is_not_null())).to_series().to_numpy()
    is_line = (body.cell_counts == 1) & (frame.width > 1)
    is_data = (filled_counts > 0) | (keeps_empty_rows & (body.cell_counts > 1))
    skipped_rows = {
        "text without a delimiter": is_line & is_data,
        "repeated header": _find_repeated_headers(frame, header_cells),
    }
    for is_skipped in skipped_rows.values():
        is_data &= ~is_skipped
    footer_start = _find_footer(frame, np.flatnonzero(is_data & (filled_counts > 0)), filled_counts)
    is_footer = np.arange(len(frame)) >= footer_start
    skipped_rows["totals or notes below the data"] = is_footer & is_data & (filled_counts > 0)
    is_data &= ~is_footer
    notes = [
        f"Skipped {describe_rows(body.row_numbers[is_skipped])}: {reason}."
        for reason, is_skipped in skipped_rows.items()
        if is_skipped.any()
    ]
    n_named = max(
        (index for index, cell in enumerate(header_cells, 1) if cell), default=frame.width
    )
    if (is_short := is_data & (body.cell_counts < n_named)).any():
        rows = describe_rows(body.row_numbers[is_short])
        notes.append(f"Fewer than {n_named} cells in {rows}: the last columns count as missing.")
    return frame if is_data.all() else frame.filter(is_data), body.row_numbers[is_data], notes


def _find_repeated_headers(frame: pl.DataFrame, header_cells: list[str]) -> BoolArray:
    # Numbers as names, such as 0 and 1, can also be data.
    has_text = any(cell and parse_number(cell) is None for cell in header_cells)
    is_header = np.full(len(frame), has_text)
    for column, cell in zip(frame.iter_columns(), header_cells, strict=False):
        if cell and is_header.any():
            is_header &= column.eq_missing(cell).to_numpy()
    return is_header


def _find_footer(frame: pl.DataFrame, indices: IndexArray, filled_counts: IndexArray) -> int:
    """Return the index after the last data row. `indices` are the rows that are not empty."""
    count = len(indices)
    while count > max(len(indices) - _MAX_FOOTER_ROWS, 1):
        index = int(indices[count - 1])
        previous_rows, cells = frame.head(index), frame.row(index)
        is_note = (
            frame.width > 2
            and filled_counts[index] == 1
            and bool(_NOTE.fullmatch(cells[0] or ""))
            and not _NOTE.fullmatch(frame.item(int(indices[0]), 0) or "")
        )
        if not (
            is_note or _has_total_label(previous_rows, cells) or _has_sums(previous_rows, cells)
        ):
            break
        count -= 1
    return int(indices[count - 1]) + 1 if count else 0


def _has_total_label(previous_rows: pl.DataFrame, cells: tuple[str | None, ...]) -> bool:
    index, label = next((index, cell) for index, cell in enumerate(cells) if cell)
    return bool(_TOTAL_LABEL.fullmatch(label)) and label not in previous_rows.to_series(index)


def _has_sums(previous_rows: pl.DataFrame, cells: tuple[str | None, ...]) -> bool:
    """Return whether the last three numbers of `cells`, or its only two, are column sums."""
    numbers = [(index, parse_number(cell)) for index, cell in enumerate(cells) if cell]
    totals = [(index, total) for index, total in numbers if total is not None][-3:]
    for index, total in totals:
        cells_above = previous_rows.to_series(index)
        # A total of many rows exceeds the first of them, which are much quicker to parse.
        if (
            len(cells_above) > 1000
            and (_parse_plain_numbers(cells_above[:1000]).abs() >= abs(total)).any()
        ):
            return False
        values = _parse_plain_numbers(cells_above)
        is_sum = math.isclose(values.sum(), total, rel_tol=1e-4)
        if not is_sum or (values != 0).sum() < _MIN_SUMMED_ROWS:
            return False
    return len(totals) > 1


def _parse_plain_numbers(cells: pl.Series) -> pl.Series:
    return cells.str.replace_all(",", ".", literal=True).cast(pl.Float64, strict=False)
