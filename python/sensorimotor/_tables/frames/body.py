"""Splits the rows below a header into columns of text."""

import io
import re
from collections import Counter
from collections.abc import Iterable
from itertools import batched, islice
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from sensorimotor._tables.number_format import parse_number
from sensorimotor._tables.records import DELIMITERS, create_records, split_lines
from sensorimotor._utils.files import FilePath
from sensorimotor._utils.validation import IndexArray

_BATCH_CELL_COUNT = 1 << 20
_SCAN_BYTES = 1 << 18
_VISIBLE_BYTE, _LONE_CARRIAGE_RETURN = re.compile(rb"\S"), re.compile(rb"\r[^\n]")
_STRIPPED_CELLS = pl.all().str.strip_chars().replace("", None)


class Body(NamedTuple):
    """The stripped cells of each row, null if empty, its 1-based number and its cell count."""

    frame: pl.DataFrame
    row_numbers: IndexArray
    cell_counts: IndexArray


def find_delimiter(lines: list[str]) -> str:
    """Return the delimiter that splits the most `lines` into the same number of cells."""

    def count_regular_rows(delimiter: str) -> int:
        records = list(create_records(split_lines(lines, delimiter)))
        counts = Counter(len(record.cells) for record in records if len(record.cells) > 1)
        # Text also has spaces, so as a delimiter they must be regular on nearly every row.
        count = max(counts.values(), default=0)
        return count if count >= (len(records) - 1) * (0.9 if delimiter == " " else 0.2) else 0

    first, *rest = [line for line in lines if line.strip()]
    # One column of decimal commas.
    if "," not in first and all(parse_number(line.strip()) is not None for line in rest):
        return "\t"
    counts = {delimiter: count_regular_rows(delimiter) for delimiter in DELIMITERS}
    # With short rows, spaces in text can be more regular than the delimiter of the header.
    if any(delimiter in first and counts[delimiter] for delimiter in DELIMITERS[:-1]):
        counts[" "] -= 1
    return max(counts, key=counts.__getitem__)


def open_lines(content: bytes) -> io.TextIOWrapper:
    return io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")


def split_text_body(
    path: FilePath, content: bytes, delimiter: str, width: int, preceding_lines: list[str]
) -> Body:
    """Split UTF-8 `content` into `width` columns, in parallel if it follows RFC 4180.

    `preceding_lines` are the lines with which `content` starts, and which are not split.
    """
    offset, n_skipped = len("".join(preceding_lines).encode()), len(preceding_lines)
    if not _follows_rfc_4180(content, offset, delimiter):
        rows = split_lines(islice(open_lines(content), n_skipped, None), delimiter)
        numbered_rows = ((n_skipped + number, cells) for number, cells in rows)
        return collect_rows(path, numbered_rows, width, delimiter)
    line_numbers, cell_counts = _scan_records(np.frombuffer(content, np.uint8)[offset:], delimiter)
    row_numbers = n_skipped + line_numbers
    # One more column shows whether the surplus cells of a row are empty.
    has_surplus = bool((cell_counts > width).any())
    query = pl.scan_csv(
        content,
        has_header=False,
        separator=delimiter,
        skip_lines=content.count(b"\n", 0, offset),
        schema=dict.fromkeys(map(str, range(width + has_surplus)), pl.String),
        truncate_ragged_lines=True,
        missing_columns="insert",
        extra_columns="ignore",
    )
    frame = query.select(_STRIPPED_CELLS).collect()
    if has_surplus:
        for index in frame.drop_in_place(str(width)).is_not_null().arg_true()[:1]:
            raise _create_surplus_error(path, row_numbers[index], cell_counts[index], width)
    return Body(frame, row_numbers, cell_counts)


def collect_rows(
    path: FilePath, rows: Iterable[tuple[int, list[str]]], width: int, delimiter: str | None = None
) -> Body:
    """Collect numbered rows of cells into `width` columns."""
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    frames, row_numbers, cell_counts = [pl.DataFrame(schema=schema)], [], []
    for batch in batched(rows, _BATCH_CELL_COUNT // width + 1, strict=False):
        for row_number, cells in batch:
            if any(map(str.strip, cells[width:])):
                raise _create_surplus_error(path, row_number, len(cells), width)
            if delimiter and "\n" in "".join(cells):
                _check_quotes(path, row_number, cells, delimiter, width)
            row_numbers.append(row_number)
            cell_counts.append(len(cells))
        padded = [cells[:width] + [""] * (width - len(cells)) for _, cells in batch]
        frames.append(pl.DataFrame(list(zip(*padded, strict=True)), schema, orient="col"))
    frame = pl.concat(frames).select(_STRIPPED_CELLS)
    return Body(frame, np.array(row_numbers, np.int64), np.array(cell_counts, np.int64))


def _create_surplus_error(path: FilePath, row_number: int, count: int, width: int) -> ValueError:
    return ValueError(
        f"{path}, row {row_number} has {count} columns, expected {width}; "
        "quote any cell that contains the delimiter"
    )


def _check_quotes(
    path: FilePath, last_row_number: int, cells: list[str], delimiter: str, width: int
) -> None:
    """Reject a quoted cell that has absorbed the following rows."""
    for cell in cells:
        if any(line.count(delimiter) >= max(width - 1, 1) for line in cell.splitlines()[1:]):
            row_number = last_row_number - cell.removesuffix("\n").count("\n")
            raise ValueError(f"{path}, row {row_number} has a quote that is not closed")


def _follows_rfc_4180(content: bytes, offset: int, delimiter: str) -> bool:
    """Return whether polars splits `content` from `offset` as the `csv` module would."""
    if delimiter == " " or not _VISIBLE_BYTE.search(content, offset):
        return False
    if b"\r" in content and _LONE_CARRIAGE_RETURN.search(content):
        return False
    data = np.frombuffer(content, np.uint8)[offset:]
    return content.find(b'"', offset) < 0 or _has_regular_quotes(data, delimiter)


def _has_regular_quotes(data: NDArray[np.uint8], delimiter: str) -> bool:
    """Return whether quotes alternately open and close cells, or are doubled within them."""
    is_boundary = np.isin(np.arange(256), list(f'{delimiter}"\r\n'.encode()))
    n_quotes = 0
    for start in range(0, len(data), _SCAN_BYTES):
        quotes = start + np.flatnonzero(data[start : start + _SCAN_BYTES] == ord('"'))
        opening, closing = quotes[n_quotes % 2 :: 2], quotes[1 - n_quotes % 2 :: 2]
        # At either end of `data`, the clipped neighbor is the quote itself.
        neighbors = data.take(np.concatenate([opening - 1, closing + 1]), mode="clip")
        if not is_boundary[neighbors].all():
            return False
        n_quotes += len(quotes)
    return n_quotes % 2 == 0


def _scan_records(data: NDArray[np.uint8], delimiter: str) -> tuple[IndexArray, IndexArray]:
    """Return the 1-based number of each record's last line, and its number of cells."""
    line_numbers, delimiter_totals = [], []
    is_open, n_lines, n_delimiters = False, 0, 0
    for start in range(0, len(data), _SCAN_BYTES):
        block = data[start : start + _SCAN_BYTES]
        newlines, is_delimiter = np.flatnonzero(block == ord("\n")), block == ord(delimiter)
        numbers = n_lines + np.arange(1, len(newlines) + 1)
        n_lines += len(newlines)
        if (is_quote := block == ord('"')).any() or is_open:
            is_quoted = np.logical_xor.accumulate(is_quote) ^ is_open
            is_delimiter &= ~is_quoted
            numbers, newlines = numbers[~is_quoted[newlines]], newlines[~is_quoted[newlines]]
            is_open = bool(is_quoted[-1])
        # Counting in 64-bit words is several times as fast as locating each delimiter.
        words = np.packbits(np.pad(is_delimiter, (0, -len(block) % 64)), bitorder="little").view(
            "<u8"
        )
        word_totals = np.bitwise_count(words).cumsum(dtype=np.int64)
        later_bits = words[newlines >> 6] >> (newlines & 63).astype(np.uint64)
        line_numbers.append(numbers)
        delimiter_totals.append(
            n_delimiters + word_totals[newlines >> 6] - np.bitwise_count(later_bits)
        )
        n_delimiters += int(word_totals[-1])
    if data[-1] != ord("\n"):
        line_numbers.append(np.array([n_lines + 1]))
        delimiter_totals.append(np.array([n_delimiters]))
    totals: IndexArray = np.concatenate(delimiter_totals)
    return np.concatenate(line_numbers), totals - np.append(0, totals[:-1]) + 1
