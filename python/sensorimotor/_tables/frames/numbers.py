"""Parses columns of numbers with either decimal mark, thousands separators and a unit."""

import re
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from sensorimotor._tables.frames.reader import SourceTable
from sensorimotor._tables.number_format import MISSING_CELLS
from sensorimotor._utils.validation import IndexArray

_MISSING_NUMBERS = [*MISSING_CELLS, "?", ".", "..", "-", "--", "\u2013", "\u2014", "n.a.", "\\n"]
_CURRENCY = r"[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD"
_CELL_PATTERN = (
    rf"^(?<sign>[-+]?) ?(?<prefix>(?:{_CURRENCY})?) ?(?<inner_sign>-?)"
    r"(?<digits>[0-9.,](?:[0-9.,'\u2019 ]*[0-9.])?(?:[eE][-+]?[0-9]+)?)"
    r" ?(?<suffix>(?:[\p{L}\p{Sc}%°‰][\p{L}\p{Sc}%°/.23]{0,7})?)$"
)
_DIGIT = re.compile(r"\d")
_SAMPLE_SIZE = 500
_MAX_EVIDENCE_COLUMNS = 50
_MIN_GROUPED_CELLS = 5


class Numbers(NamedTuple):
    """The numbers of a column.

    Attributes
    ----------
    values : polars.Series
        Floats, and null where a cell is missing or invalid.
    invalid_indices : ndarray
        The rows whose cell is neither a finite number nor a missing value.
    unit : str
        The currency or unit that the cells have, such as "$", "%" or "kg".
    is_plain : bool
        Whether each cell is empty or a number in the syntax of programming languages.
    ambiguous_cell : str or None
        A cell such as "1,234", if nothing in the table shows which mark is the decimal one.
    """

    values: pl.Series
    invalid_indices: IndexArray
    unit: str = ""
    is_plain: bool = True
    ambiguous_cell: str | None = None


def sample_cells(cells: pl.Series) -> pl.Series:
    """Return evenly spaced cells that are not null."""
    step = cells.count() // _SAMPLE_SIZE + 1
    return cells.gather(cells.is_not_null().arg_true().gather_every(step))


def _parse_digits(digits: pl.Expr, mark: str) -> pl.Expr:
    """Parse `digits` with the decimal `mark`, or give null if its separators are misplaced."""
    separator = r"[,'\u2019 ]" if mark == "." else r"[.'\u2019 ]"
    grouped = rf"[1-9][0-9]{{0,2}}(?:{separator}[0-9]{{2,3}})*{separator}[0-9]{{3}}"
    fraction = rf"(?:[{mark}][0-9]*)?"
    pattern = rf"^[-+]?(?:[0-9]*{fraction}(?:[eE][-+]?[0-9]+)?|{grouped}{fraction})$"
    plain = digits.str.replace_all(separator, "").str.replace(",", ".", literal=True)
    return pl.when(digits.str.contains(pattern)).then(plain.cast(pl.Float64, strict=False))


def _analyze_cells(cells: pl.Series) -> pl.DataFrame:
    """Return each "cell", its "unit", and its value with the decimal mark "." and with ","."""
    text = pl.col("cell").str.normalize("NFKC").str.replace(r"^[\u2212\u2013]", "-")
    # Accountants write a negative amount in parentheses.
    groups = text.str.replace(r"^\((.*)\)$", "-$1").str.extract_groups(_CELL_PATTERN)
    parts = cells.to_frame("cell").with_columns(parts=groups).unnest("parts")
    digits = pl.concat_str("sign", "inner_sign", "digits")
    return parts.select(
        "cell",
        pl.concat_str("prefix", "suffix").alias("unit"),
        *(_parse_digits(digits, mark).alias(mark) for mark in ".,"),
    )


def _find_marks(analysis: pl.DataFrame) -> set[str]:
    """Return the decimal marks that some cell requires."""
    point, comma = analysis["."].is_not_null(), analysis[","].is_not_null()
    return {mark for mark, mask in ((".", point & ~comma), (",", comma & ~point)) if mask.any()}


def _find_missing(cells: pl.Series) -> pl.Series:
    return cells.str.to_lowercase().is_in(_MISSING_NUMBERS)


class NumberParser:
    """Parses the columns of `table`.

    Unless `decimal_mark` is given, the cells determine it, or `default_mark` if they do not.
    """

    def __init__(
        self, table: SourceTable, decimal_mark: str | None = None, default_mark: str | None = None
    ) -> None:
        self._table, self._decimal_mark, self._default_mark = table, decimal_mark, default_mark
        # One query converts all columns in parallel. Only what it leaves null needs more work.
        numeric_types = pl.selectors.numeric() | pl.selectors.string(include_categorical=True)
        text_types = pl.selectors.categorical().cast(pl.String)
        self._cells = table.frame.select(numeric_types).with_columns(text_types)
        self._plain_values = self._cells.cast(pl.Float64, strict=False)

    def parse_column(self, name: str, min_fraction: float = 0) -> Numbers | None:
        """Return the numbers of a column, or None if under `min_fraction` of its cells have one."""
        if name not in self._cells:
            return None
        cells, values = self._cells[name], self._plain_values[name]
        is_plain = values.null_count() == cells.null_count()
        # "1.234" is a thousand in a table with decimal commas, and seldom in one without.
        may_be_grouped = cells.dtype == pl.String and self._may_have_decimal_commas
        if is_plain and not (may_be_grouped and self._has_only_grouped_points(cells)):
            return _create_numbers(values, np.empty(0, np.int64))
        sample = sample_cells(cells)
        present = [cell for cell in sample if cell.lower() not in _MISSING_NUMBERS]
        if sum(map(bool, map(_DIGIT.search, present))) < min_fraction * len(present):
            return None
        if self._marks == {","} and not cells.str.contains(".", literal=True).any():
            comma_values = cells.str.replace_all(",", ".", literal=True).cast(
                pl.Float64, strict=False
            )
            if comma_values.null_count() == cells.null_count():
                return _create_numbers(comma_values, np.empty(0, np.int64))._replace(is_plain=False)
        rejected = sample_cells(cells.filter(values.is_null()))
        analysis = _analyze_cells(pl.concat([sample, rejected]))
        units = analysis[: len(sample)].filter(pl.coalesce(".", ",").is_not_null())["unit"]
        if len(units) < min_fraction * len(present):
            return None
        unit = units.mode().min() or ""
        assert isinstance(unit, str)
        mark, ambiguous_cell = self._choose_mark(analysis.filter(pl.col("unit").is_in([unit, ""])))
        values, invalid_indices = _parse_cells(cells, values, mark, unit)
        numbers = _create_numbers(values, invalid_indices)
        return numbers._replace(unit=unit, is_plain=False, ambiguous_cell=ambiguous_cell)

    @cached_property
    def _may_have_decimal_commas(self) -> bool:
        return "," in self._marks or (self._table.delimiter == ";" and not self._marks)

    @cached_property
    def _marks(self) -> set[str]:
        """The decimal marks that the table's numeric text columns require."""
        if self._decimal_mark:
            return {self._decimal_mark}
        marks: set[str] = set()
        for cells in self._cells.select(pl.selectors.string())[:, :_MAX_EVIDENCE_COLUMNS]:
            sample = sample_cells(cells)
            if not sample.str.contains(r"[.,]").any():
                continue
            analysis = _analyze_cells(sample.filter(~_find_missing(sample)))
            if analysis.select(pl.coalesce(".", ",").count()).item() > 0.8 * len(analysis):
                marks |= _find_marks(analysis)
        return marks or set(self._default_mark or "")

    @staticmethod
    def _has_only_grouped_points(cells: pl.Series) -> bool:
        sample = sample_cells(cells.filter(cells.str.contains(".", literal=True)))
        return len(sample) > 0 and sample.str.contains(r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$").all()

    def _choose_mark(self, analysis: pl.DataFrame) -> tuple[str, str | None]:
        """Return a column's decimal mark, and a cell that is ambiguous if that mark is a guess."""
        if self._decimal_mark:
            return self._decimal_mark, None
        ambiguous_cells = analysis.filter(pl.col(".") != pl.col(","))["cell"].unique().sort()
        if len(marks := _find_marks(analysis)) == 1:
            return marks.pop(), None
        if ambiguous_cells.is_empty():
            return ".", None
        # A decimal format would not give three decimals in some cells and none in the others.
        has_integers = bool((analysis["."] == analysis[","]).any())
        has_commas = bool(ambiguous_cells.str.contains(",", literal=True).any())
        if not marks:
            if len(self._marks) == 1:
                return next(iter(self._marks)), None
            if has_commas and has_integers and len(ambiguous_cells) >= _MIN_GROUPED_CELLS:
                return ".", None
            if not (has_commas or (has_integers and self._may_have_decimal_commas)):
                return ".", None
        return self._default_mark or ".", None if self._default_mark else ambiguous_cells[0]


def _parse_cells(
    cells: pl.Series, plain_values: pl.Series, mark: str, unit: str
) -> tuple[pl.Series, IndexArray]:
    """Return the values of `cells` and the indices of the invalid ones."""
    values = plain_values.clone()
    if mark == "," or values.null_count() > len(values) / 2:
        # This covers most cells at a fraction of the cost of the general pattern.
        digits = pl.first()
        if unit:
            digits = digits.str.strip_prefix(unit).str.strip_suffix(unit).str.strip_chars()
        values = cells.to_frame().select(_parse_digits(digits, mark)).to_series()
    indices = (values.is_null() & cells.is_not_null()).arg_true()
    indices = indices.filter(~_find_missing(cells.gather(indices)))
    other_mark = "." if mark == "," else ","
    value = pl.when(pl.col("unit").is_in([unit, ""])).then(pl.coalesce(mark, other_mark))
    remaining_values = _analyze_cells(cells.gather(indices)).select(value).to_series()
    invalid_indices = indices.filter(remaining_values.is_null()).to_numpy().astype(np.int64)
    return values.scatter(indices, remaining_values), invalid_indices


def _create_numbers(values: pl.Series, invalid_indices: IndexArray) -> Numbers:
    if not values.is_finite().all():
        invalid_indices = np.union1d(invalid_indices, values.is_infinite().arg_true().to_numpy())
        values = values.set(~values.is_finite().fill_null(True), None)
    return Numbers(values, invalid_indices)
