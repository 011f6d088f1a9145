"""Parses a column, and decides whether it is a feature."""

import re
from collections.abc import Sequence

import numpy as np

from sensorimotor._tables.layout import normalize_name
from sensorimotor._tables.number_format import DecimalMarks, is_missing, parse_number
from sensorimotor._utils.validation import FloatArray

_NOTES_NAME = re.compile(r"(note|comment|remark|annotation|description)s?")
_INDEX_NAME = re.compile(r"(index|idx|id|i|n|x|no|nr|row|line|sample|seq)( id| no| number| index)?")
_PANDAS_INDEX_NAME = re.compile(r"unnamed \d+|level \d+")
_TIME_UNIT = r"(s|secs?|seconds|[mμnu]s|msecs?|millis|milliseconds)"
_TIME_NAME = re.compile(
    rf"(t|ts|time|date|date ?time|elapsed|clock|secs?|seconds|ms|millis)( {_TIME_UNIT})?"
    r"|.*\btime ?stamps?\b.*"
)
# 12.5°, 3 mm, $4 or 50%: a measurement, which must not be skipped as a note.
_NUMBER_WITH_UNIT = re.compile(r"[-+]?[$€£]?\d[\d.,]*\s?[^\d\s.,:/-]{0,4}")
_MIN_COUNTER_ROWS = 10
_MIN_CLOCK_ROWS = 50
_MIN_UNIX_TIME = 1e9


class Column:
    """The numbers in one column, added in batches. Missing and text cells become NaN."""

    def __init__(self, index: int, name: str) -> None:
        self.index, self.name = index, name
        self.decimal_marks = DecimalMarks()
        # The row number and text of the first cell that is neither finite nor missing.
        self.first_invalid_cell: tuple[int, str] | None = None
        self._batches: list[FloatArray] = []
        self._n_text_cells = 0

    def add_cells(self, row_numbers: Sequence[int], cells: Sequence[str]) -> None:
        try:
            values = np.array(cells, dtype=np.float64)
        except ValueError:
            values = np.array([parse_number(cell) for cell in cells], dtype=np.float64)
        for position in np.flatnonzero(~np.isfinite(values)).tolist():
            if not is_missing(cell := cells[position]):
                self.first_invalid_cell = self.first_invalid_cell or (row_numbers[position], cell)
                self._n_text_cells += not _NUMBER_WITH_UNIT.fullmatch(cell)
        self.decimal_marks.add_cells(row_numbers, cells)
        self._batches.append(values)

    @property
    def values(self) -> FloatArray:
        return np.concatenate(self._batches)

    def get_skip_reason(self, has_many_sequences: bool) -> str | None:
        """Return why the column is not a feature, or None if it is one.

        With `has_many_sequences`, no measurement is expected to increase through the whole table.
        """
        name, values = normalize_name(self.name), self.values
        numbers = values[np.isfinite(values)]
        if len(numbers) == 0 and self.first_invalid_cell is None:
            return "empty"
        if _is_time(name, numbers, has_many_sequences) and not _is_index(name, numbers):
            return "time"
        if _NOTES_NAME.fullmatch(name) or self._n_text_cells > len(numbers):
            return "text"
        if _is_index(name, numbers):
            return "index"
        return None if self.name else "unnamed"


def _is_index(name: str, numbers: FloatArray) -> bool:
    if _PANDAS_INDEX_NAME.fullmatch(name):
        return True
    if len(numbers) < 2 or (numbers != numbers.round()).any():
        return False
    is_increment = np.diff(numbers) == 1
    # "index" may also be a finger and "x" a coordinate, so the values must agree with the name.
    if name in ("", "1") or _INDEX_NAME.fullmatch(name):
        is_unique = name != "x" and len(np.unique(numbers)) == len(numbers)
        restarts_at_zero = name != "x" and (is_increment | (numbers[1:] == 0)).all()
        if is_unique or (is_increment.any() and restarts_at_zero):
            return True
    return bool(len(numbers) >= _MIN_COUNTER_ROWS and numbers[0] in (0, 1) and is_increment.all())


def _is_time(name: str, numbers: FloatArray, has_many_sequences: bool) -> bool:
    if _TIME_NAME.fullmatch(name):
        return True
    if len(numbers) < 2:
        return False
    increments = np.diff(numbers)
    # A clock may restart or repeat for each sequence or view.
    is_mostly_increasing = (increments > 0).sum() > 3 * (increments < 0).sum()
    if is_mostly_increasing and ("time" in name.split() or numbers.min() >= _MIN_UNIX_TIME):
        return True
    return has_many_sequences and len(numbers) >= _MIN_CLOCK_ROWS and bool((increments > 0).all())
