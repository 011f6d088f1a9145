"""The rows that the report lists for each unit, within a fixed number of bytes."""

import numpy as np
import polars as pl

from sensorimotor._utils.validation import IndexArray
from sensorimotor.tabular._assignments import get_output_cells
from sensorimotor.tabular._columns.column import Column
from sensorimotor.tabular._columns.table import ParsedTable
from sensorimotor.tabular._report.text import escape_json, serialize_for_script, shorten_text

MAX_ROWS_PER_UNIT = 100
MAX_BYTES = 10_000_000
_MAX_UNUSED_COLUMNS, _MAX_CELL_LENGTH = 12, 200
_OUTLIER_COUNT = 10
# A computed float has 17 digits. One that was typed keeps all of its own.
_MAX_NUMBER_LENGTH, _SIGNIFICANT_DIGITS = 10, 5


def select_rows(table: ParsedTable, assignments: pl.DataFrame, features: list[Column]) -> str:
    """Return the JSON of the page's "rows" element.

    It has the rows of each unit, evenly spaced in the table's order, and those of the largest
    distances. Its columns are the label, `features` and the first unused ones.
    """
    unused = [column for column in table.columns if column.role == "unused"]
    names = {column.name for column in (*unused[:_MAX_UNUSED_COLUMNS], *features)}
    columns = [column for column in table.columns if column.name in names or column.role == "label"]
    assigned = assignments.with_row_index().drop_nulls()
    units, indices = assigned["unit"].to_numpy(), assigned["index"].to_numpy().astype(np.int64)
    # NumPy sorts 16-bit integers in linear time.
    sorted_indices, hits = (
        indices[np.argsort(units.astype(np.uint16), stable=True)],
        np.bincount(units),
    )
    outliers = assigned.top_k(_OUTLIER_COUNT, by=["distance", "index"])
    outlier_indices = outliers.sort("distance", "index", descending=True)["index"].to_numpy()

    def serialize_rows(selected: IndexArray) -> str:
        frame = assignments[selected].select(
            row=pl.Series(table.source.row_numbers[selected]),
            unit="unit",
            distance=pl.col("distance").cast(pl.Float64).round_sig_figs(3),
            **{
                str(index): _format_cells(column, get_output_cells(table, column, selected))
                for index, column in enumerate(columns)
            },
        )
        return escape_json(frame.select(pl.all().implode()).write_ndjson())

    sample = sorted_indices[:: len(indices) // 200 + 1]
    max_count = MAX_BYTES * len(sample) // len(serialize_rows(sample).encode())
    limit = MAX_ROWS_PER_UNIT
    while limit > 1 and np.minimum(hits, limit).sum() > max_count:
        limit -= 1
    while (
        len((text := serialize_rows(_space_rows(sorted_indices, hits, limit))).encode()) > MAX_BYTES
    ):
        limit = limit * 3 // 4
    header = [[shorten_text(column.name), column.is_numeric] for column in columns]
    return (
        f'{{"columns":{serialize_for_script(header)},"byUnit":{text},'
        f'"outliers":{serialize_rows(outlier_indices.astype(np.int64))}}}'
    )


def _space_rows(sorted_indices: IndexArray, hits: IndexArray, limit: int) -> IndexArray:
    """Return up to `limit` evenly spaced items from each run of `hits` in `sorted_indices`."""
    counts = np.minimum(hits, limit)
    units = np.repeat(np.arange(len(hits)), counts)
    ranks = np.arange(len(units)) - (counts.cumsum() - counts)[units]
    positions: IndexArray = (hits.cumsum() - hits)[units] + ranks * hits[units] // counts[units]
    return sorted_indices[positions]


def _format_cells(column: Column, cells: pl.Series) -> pl.Series:
    text = cells.cast(pl.String)
    if column.is_numeric and not column.notes:
        values, is_long = (
            pl.first().cast(pl.Float64),
            pl.first().str.len_bytes() > _MAX_NUMBER_LENGTH,
        )
        is_rounded = is_long & (values.abs() < 10**_SIGNIFICANT_DIGITS)
        number = (
            pl.when(is_rounded).then(values.round_sig_figs(_SIGNIFICANT_DIGITS)).otherwise(values)
        )
        return text.to_frame().select(number).to_series()
    shortened = text.str.head(_MAX_CELL_LENGTH - 1) + "…"
    return shortened.zip_with(text.str.len_chars() > _MAX_CELL_LENGTH, text)
