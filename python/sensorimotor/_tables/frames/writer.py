"""Writes a DataFrame as CSV in which a spreadsheet evaluates nothing."""

import io
from collections.abc import Collection

import polars as pl

_FORMULA_START = r"^[\s\x00]*[-=+@\uff0b\uff0d\uff1d\uff20]"
_SIGNED_NUMBER = r"^[-+](?:[0-9][0-9.,]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?$"
# Excel splits at semicolons or tabs in some locales, and ignores quotes in the middle of a line.
_FORMULA_AFTER_DELIMITER = r'([;\t]["\s]*)([=@]|[-+][^\s0-9.])'
_SLICE_CELL_COUNT = 1 << 20


def _escape_formulas(cells: pl.Series) -> pl.Series:
    indices = cells.str.contains(f"{_FORMULA_START}|[;\t]").arg_true()
    if indices.is_empty():
        return cells
    suspects = cells.gather(indices)
    is_formula = suspects.str.contains(_FORMULA_START) & ~suspects.str.contains(_SIGNED_NUMBER)
    escaped = ("'" + suspects).zip_with(is_formula, suspects)
    return cells.clone().scatter(
        indices, escaped.str.replace_all(_FORMULA_AFTER_DELIMITER, "${1}'${2}")
    )


def format_csv(frame: pl.DataFrame, numeric_names: Collection[str] = ()) -> bytes:
    """Return `frame` as comma-separated UTF-8, with an apostrophe before any formula.

    `numeric_names` are text columns that hold only numbers, and so need no check.
    """
    names = _escape_formulas(pl.Series(frame.columns))
    text_names = {
        name
        for name, dtype in frame.schema.items()
        if dtype in (pl.String, pl.Categorical, pl.Binary) and name not in numeric_names
    }
    columns = [
        _escape_formulas(column.cast(pl.String)) if column.name in text_names else column
        for column in frame
    ]
    buffer = io.BytesIO()
    names.to_frame().transpose().write_csv(buffer, include_header=False)
    # polars buffers the whole text of a call, and small buffers are reused.
    for rows in pl.DataFrame(columns).iter_slices(max(_SLICE_CELL_COUNT // frame.width, 1000)):
        rows.write_csv(buffer, include_header=False)
    return buffer.getvalue()
