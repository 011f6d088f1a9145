"""Finds the header of a table whose columns may hold any type, by comparing rows."""

import re
import statistics
from collections import Counter
from collections.abc import Collection, Iterable
from itertools import pairwise, zip_longest
from typing import NamedTuple

from sensorimotor._tables.layout import get_typical_length, has_row_names, normalize_name
from sensorimotor._tables.number_format import is_missing, parse_number
from sensorimotor._tables.records import Record

_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d(?:[\d.,'\u2019\s]*\d)?(?:[eE][-+]?\d+)?")
_YEAR = re.compile(r"(19|20)\d\d")
_MAX_PREAMBLE_RECORDS = 50
_MAX_COMPARED_COLUMNS = 200
_MIN_AXIS_LENGTH = 8


class Header(NamedTuple):
    """A table's column names, which may be empty or repeated, and where its data starts.

    `last_row_number` is the last row before the data, or 0. `record` is None without a header.
    """

    names: list[str]
    record: Record | None
    last_row_number: int


def get_name_key(name: str) -> str:
    """Return a string that is equal for spellings of a name: `Body mass` and `body_mass`."""
    return normalize_name(name).replace(" ", "") or name


def make_names_unique(names: Iterable[str]) -> list[str]:
    """Call an unnamed column "column N", and add " (2)", " (3)" and so on to a repeated name."""
    unique: dict[str, None] = {}
    counts: Counter[str] = Counter()
    for number, name in enumerate(names, 1):
        # polars reads these names as patterns of columns.
        candidate = name = re.sub(r"^(\*|\^.*\$)$", r"(\1)", name) or f"column {number}"
        while candidate in unique:
            counts[name] += 1
            candidate = f"{name} ({counts[name] + 1})"
        unique[candidate] = None
    return list(unique)


def _get_pattern(cell: str) -> str:
    """Replace each number by 9: the pattern of `$1,250` is `$9`, and that of `3/12` is `9/9`."""
    return _NUMBER.sub("9", cell)


def _is_present(cell: str) -> bool:
    return not is_missing(cell) and cell not in ("?", ".")


class _ColumnSample:
    """The cells of one column in the first records."""

    def __init__(self, cells: list[str], tail_cells: list[str]) -> None:
        self._counts = Counter(filter(_is_present, cells))
        patterns = Counter(map(_get_pattern, filter(_is_present, tail_cells)))
        [(pattern, count)] = patterns.most_common(1) or [("", 0)]
        # The pattern of most cells, if they have digits.
        self.pattern = pattern if "9" in pattern and count > patterns.total() / 2 else None

    def score_cell(self, cell: str) -> float:
        """Return a positive score if `cell` resembles the data, and a negative one for a name."""
        if not _is_present(cell):
            return 0
        if self.pattern:
            is_only_year = _YEAR.fullmatch(cell) and sum(map(_is_year_length, self._counts)) == 1
            return -1 if is_only_year or _get_pattern(cell) != self.pattern else 1
        # A header that is repeated in concatenated files is still rare.
        if self._counts[cell] > max(2, self._counts.total() / 20):
            return 1
        return -0.5 if 3 * len(self._counts) <= self._counts.total() else 0


def _is_year_length(cell: str) -> bool:
    return 1000 <= (parse_number(cell) or 0) < 10_000


def _count_filled(record: Record) -> int:
    """Count the cells that are not empty. The first always counts, as an index has no name."""
    return 1 + sum(map(bool, record.cells[1:]))


def _is_axis(record: Record) -> bool:
    """Return whether the numbers of `record` are a series of indices, years or wavelengths."""
    numbers = [number for cell in record.cells if (number := parse_number(cell)) is not None]
    steps = {later - earlier for earlier, later in pairwise(numbers)}
    if steps == {1} and (record.cells[0] in ("", "0") or all(map(_is_year, numbers))):
        return True
    return len(numbers) >= _MIN_AXIS_LENGTH and (min(steps) > 0 or max(steps) < 0)


def _is_year(number: float) -> bool:
    return bool(_YEAR.fullmatch(f"{number:g}"))


class _TableSample:
    """The first records of a table, which tell a row of names from a row of data."""

    def __init__(self, records: list[Record]) -> None:
        self.records = records
        tail = records[len(records) // 2 :]
        self.width = get_typical_length([row for row in tail if len(row.cells) > 1] or tail)
        self._typical_filled_count = statistics.median_low(map(_count_filled, tail))
        self._has_axis_rows = 2 * sum(map(_is_axis, tail[:10])) > len(tail[:10])
        rows = (record.cells[:_MAX_COMPARED_COLUMNS] for record in records)
        self._columns = [
            _ColumnSample(list(cells), list(cells[-len(tail) :]))
            for cells in zip_longest(*rows, fillvalue="")
        ]

    def is_data(self, record: Record) -> bool:
        if not self._has_axis_rows and _is_axis(record):
            return False
        return sum(map(_ColumnSample.score_cell, self._columns, record.cells, strict=False)) > 0

    def find_header(self) -> Record | None:
        """Return the fullest row of names above the first complete row of data."""
        candidates = []
        for record in self.records[:_MAX_PREAMBLE_RECORDS]:
            if not self.is_data(record):
                # A title has one cell. A comment may have any number of delimiters.
                is_wide = _count_filled(record) >= min(self.width, max(2, self.width / 2))
                if is_wide and (not record.is_comment or len(record.cells) <= self.width + 1):
                    candidates.append(record)
            elif _count_filled(record) >= self._typical_filled_count:
                break
        return max(
            candidates, key=lambda row: (_count_filled(row), not row.is_comment), default=None
        )

    def is_units_row(self, record: Record) -> bool:
        """Return whether `record` has units or a rule wherever the data has numbers."""
        pairs = list(zip(self._columns, record.cells, strict=False))
        units = [cell for column, cell in pairs if column.pattern and cell]
        if not units or any(_NUMBER.match(unit) or not _is_present(unit) for unit in units):
            return False
        if any(column.score_cell(cell) > 0 for column, cell in pairs):
            return False
        has_text = any(cell for column, cell in pairs if not column.pattern)
        return not has_text or "---" in units[0] or (len(units) > 1 and "-" not in units)


def detect_header(
    records: list[Record], header_row: int | None, expected_names: Collection[str]
) -> Header:
    """Return the header of a table that starts with `records`, of which there is at least one.

    `header_row` overrides the detection, with 0 for no header. Otherwise, a record that has most
    of `expected_names` is the header.
    """
    sample = _TableSample(records)
    if header_row is None:
        record = _find_named_record(records, expected_names) or sample.find_header()
    else:
        record = next((row for row in records if row.row_number == header_row), None)
        if header_row and record is None:
            raise ValueError(f"--header-row {header_row} is empty or not among the first rows")
    if record is None:
        data_rows = (row for row in records if header_row == 0 or sample.is_data(row))
        first_row = next(data_rows, records[0])
        preamble = [row.row_number for row in records[: records.index(first_row)]]
        return Header([""] * sample.width, None, max(preamble, default=0))

    rows = records[records.index(record) + 1 :]
    names = [" ".join(cell.split()) for cell in record.cells]
    # `numpy.savetxt` writes the header as a comment.
    if names[0] == "#" and len(names) == sample.width + 1:
        del names[0]
    names[0] = re.sub(r"^# (?!of )", "", names[0])
    if rows and has_row_names(names, rows):
        names.insert(0, "")
    # Data beyond the names is an unquoted delimiter, unless most rows have it.
    names += [""] * (sample.width - len(names))
    has_units = len(rows) > 2 and sample.is_units_row(rows[0])
    return Header(names, record, (rows[0] if has_units else record).row_number)


def _find_named_record(records: list[Record], names: Collection[str]) -> Record | None:
    keys = set(map(get_name_key, names))
    for record in records[: _MAX_PREAMBLE_RECORDS if keys else 0]:
        if 2 * len(keys.intersection(map(get_name_key, record.cells))) > len(keys):
            return record
    return None
