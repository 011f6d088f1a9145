"""Reads a file, or converts a DataFrame, to a polars DataFrame with unique column names."""

import codecs
import io
import re
from collections.abc import Collection, Iterable
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sensorimotor._tables.frames.body import (
    Body,
    collect_rows,
    find_delimiter,
    open_lines,
    split_text_body,
)
from sensorimotor._tables.frames.header import Header, detect_header, make_names_unique
from sensorimotor._tables.frames.rows import describe_rows, select_data_rows
from sensorimotor._tables.records import (
    SAMPLE_LINE_COUNT,
    Record,
    create_records,
    detect_encoding,
    explain_format_errors,
    is_workbook,
    read_bytes,
    split_lines,
    split_workbook,
)
from sensorimotor._utils.files import FilePath
from sensorimotor._utils.validation import IndexArray

MAX_COLUMNS = 100_000
MAX_CELLS = 500_000_000
_PARQUET_SIGNATURE = b"PAR1"
_DOCUMENT_START = re.compile(rb'\s*(\[\s*[{[]|\{\s*"|<(\?xml|!doctype|html))', re.IGNORECASE)
_ENCODING_SAMPLE_BYTES = 1 << 22
# A table has little text, so code pages nearly tie, and the Western one is the most common.
_CP1252_PRIOR = 1.25


class SourceTable(NamedTuple):
    """A table as the user stored it.

    Attributes
    ----------
    name : str
        What an error message calls the table.
    frame : polars.DataFrame
        Columns of text, except from Parquet or a DataFrame. Text is stripped, and null if empty.
    row_numbers : ndarray of shape (n_rows,)
        The 1-based position of each row in the file.
    notes : list of str
        The rows that were skipped, and other decisions that the user should know of.
    has_header : bool
    delimiter : str or None
        None unless the file is text.
    """

    name: str
    frame: pl.DataFrame
    row_numbers: IndexArray
    notes: list[str]
    has_header: bool = True
    delimiter: str | None = None


def read_frame(
    path: FilePath, header_row: int | None = None, expected_names: Collection[str] = ()
) -> SourceTable:
    """Read delimited text, a workbook or Parquet, optionally compressed with gzip.

    Parameters
    ----------
    path : path-like
        The file. Its content determines the format.
    header_row : int, optional
        The 1-based row of the column names, or 0 for none. By default it is detected.
    expected_names : collection of str
        Names that identify the header.

    Raises
    ------
    ValueError
        If the file is too large, has no rows or has a malformed row.
    """
    polars_errors = pl.exceptions.PolarsError, pl.exceptions.PanicException
    with explain_format_errors(path, *polars_errors):
        content = read_bytes(path)
        if content.startswith(_PARQUET_SIGNATURE) and b"\0" in content[:4096]:
            return _read_parquet(path, content)
        if is_workbook(content):
            rows = split_workbook(path, content)
            first_rows = list(islice(rows, SAMPLE_LINE_COUNT))
            header = _detect_header(path, create_records(first_rows), header_row, expected_names)
            rows = (row for row in chain(first_rows, rows) if row[0] > header.last_row_number)
            return _build_table(path, header, collect_rows(path, rows, len(header.names)), None)
        return _read_text(path, content, header_row, expected_names)


def convert_frame(name: str, frame: Any) -> SourceTable:
    """Wrap a pandas or polars DataFrame. A column of lists or bytes becomes null."""
    if hasattr(frame, "iloc") and frame.ndim == 2:
        labels, columns = frame.columns, [_convert_pandas(column) for _, column in frame.items()]
    elif isinstance(frame, pl.DataFrame):
        labels, columns = frame.columns, frame.get_columns()
    else:
        raise TypeError(f"{name} must be a pandas or polars DataFrame, got {type(frame).__name__}")
    if not columns or not len(frame):
        raise ValueError(f"{name} has no rows of data")
    names = make_names_unique(" ".join(str(label).split()) for label in labels)
    converted = pl.DataFrame(
        list(map(_normalize_column, map(pl.Series.alias, columns, names, strict=True)))
    )
    return SourceTable(name, converted, np.arange(1, len(frame) + 1), [])


def _convert_pandas(column: Any) -> pl.Series:
    """Convert a pandas Series. `polars.from_pandas` would require PyArrow."""
    if column.dtype.kind in "iuf":
        is_numpy = isinstance(column.dtype, np.dtype) and column.dtype != np.float16
        return pl.Series(column.to_numpy() if is_numpy else column.to_numpy(float, na_value=np.nan))
    codes, distinct = column.astype("string").factorize()
    cells = pl.Series([*distinct, None], dtype=pl.String).gather(codes)
    return cells.cast(pl.Categorical) if str(column.dtype) == "category" else cells


def _normalize_column(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object):
        return pl.repeat(None, len(column), dtype=pl.Binary, eager=True).alias(column.name)
    if dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6
    if dtype.is_float():
        return column.fill_nan(None)
    if dtype.is_numeric() or dtype.is_temporal():
        return column
    cells = column.cast(pl.String).str.strip_chars().replace("", None)
    return cells.cast(pl.Categorical) if dtype in (pl.Categorical, pl.Enum) else cells


def _check_shape(path: FilePath, n_rows: int, n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(f"{path} has {n_columns:,} columns, and the limit is {MAX_COLUMNS:,}")
    if n_rows * n_columns > MAX_CELLS:
        raise ValueError(f"{path} has {n_rows * n_columns:,} cells, and the limit is {MAX_CELLS:,}")


def _read_parquet(path: FilePath, content: bytes) -> SourceTable:
    query = pl.scan_parquet(io.BytesIO(content))
    _check_shape(path, query.select(pl.len()).collect().item(), len(query.collect_schema()))
    return convert_frame(str(path), query.collect())


def _convert_to_utf8(path: FilePath, content: bytes) -> bytes:
    # Leading ASCII says nothing about the encoding, unless it has the zero bytes of UTF-16.
    start = 0
    if b"\0" not in content[:4096]:
        if content.isascii():
            return content
        while content[start : start + _ENCODING_SAMPLE_BYTES].isascii():
            start += _ENCODING_SAMPLE_BYTES
    sample = content[start : start + 2 * _ENCODING_SAMPLE_BYTES]
    encoding = detect_encoding(path, sample, _ENCODING_SAMPLE_BYTES, _CP1252_PRIOR)
    if encoding.lower() != "utf-8":
        content = content.decode(encoding).encode()
    return content.removeprefix(codecs.BOM_UTF8)


def _read_text(
    path: FilePath, content: bytes, header_row: int | None, expected_names: Collection[str]
) -> SourceTable:
    content = _convert_to_utf8(path, content)
    if _DOCUMENT_START.match(content):
        raise ValueError(f"{path} is JSON, XML or HTML; expected delimited text, .xlsx or Parquet")
    lines = list(islice(open_lines(content), SAMPLE_LINE_COUNT + (header_row or 0)))
    if not any(map(str.strip, lines)):
        raise ValueError(f"{path} is empty")
    delimiter = find_delimiter(lines)
    records = create_records(split_lines(lines, delimiter))
    header = _detect_header(path, records, header_row, expected_names)
    # Short rows are padded, so the cells may outnumber the bytes.
    blocks = np.array_split(np.frombuffer(content, np.uint8), len(content) // (1 << 18) + 1)
    n_lines = sum(int(np.count_nonzero(block == ord("\n"))) for block in blocks)
    _check_shape(path, n_lines, len(header.names))
    preceding_lines = lines[: header.last_row_number]
    body = split_text_body(path, content, delimiter, len(header.names), preceding_lines)
    return _build_table(path, header, body, delimiter)


def _detect_header(
    path: FilePath, records: Iterable[Record], header_row: int | None, names: Collection[str]
) -> Header:
    if not (sample := list(records)):
        raise ValueError(f"{path} has no rows of data")
    _check_shape(path, 1, len(sample[-1].cells))
    return detect_header(sample, header_row, names)


def _build_table(path: FilePath, header: Header, body: Body, delimiter: str | None) -> SourceTable:
    has_header, notes = header.record is not None, []
    frame, row_numbers, row_notes = select_data_rows(
        body, header.names if has_header else [], keeps_empty_rows=delimiter is not None
    )
    if frame.is_empty():
        raise ValueError(f"{path} has no rows of data")
    if header.record is None:
        notes.append("Found no header. If a row has the column names, pass --header-row.")
    elif header.last_row_number > header.record.row_number:
        notes.append(f"Skipped {describe_rows(np.array([header.last_row_number]))}: units.")
    if header.record and header.record.row_number > 1:
        notes.append(f"Read the column names from row {header.record.row_number}.")
    columns = zip(make_names_unique(header.names), header.names, frame.iter_columns(), strict=True)
    # A delimiter at the end of each line leaves a column without a name or cells.
    frame = pl.DataFrame({name: cells for name, given, cells in columns if given or cells.count()})
    return SourceTable(str(path), frame, row_numbers, notes + row_notes, has_header, delimiter)
