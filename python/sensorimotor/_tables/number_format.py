"""Parsing of numbers with a decimal point or a decimal comma."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress

from sensorimotor._utils.files import FilePath

MISSING_CELLS = frozenset(["", "na", "nan", "-nan", "n/a", "#n/a", "<na>", "null", "none"])
# 1,234: the comma may be a decimal mark or a thousands separator.
_AMBIGUOUS_COMMA = re.compile(r"[-+]?[1-9]\d{0,2},\d{3}")
# 1,234.5 or 1.234,5: the captured character can only be a thousands separator.
_PUNCTUATED_THOUSANDS = re.compile(r"[-+]?\d{1,3}(?:(,)\d{3})+\.\d+|[-+]?\d{1,3}(?:(\.)\d{3})+,\d+")
# 1 234 or 1'234
_SPACED_THOUSANDS = re.compile(r"[-+]?\d{1,3}([ '\u2019]\d{3})+([.,]\d+)?")


def _normalize_number(cell: str) -> str:
    """Replace typographic characters, and remove unambiguous thousands separators."""
    cell = unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-")
    if match := _PUNCTUATED_THOUSANDS.fullmatch(cell):
        return cell.replace(match[1] or match[2], "")
    return re.sub(r"[ '\u2019]", "", cell) if _SPACED_THOUSANDS.fullmatch(cell) else cell


def parse_number(cell: str) -> float | None:
    """Return the value of `cell`, or None if it is not numeric. A lone comma is a decimal mark."""
    with suppress(ValueError):
        return float(cell)
    with suppress(ValueError):
        return float(_normalize_number(cell).replace(",", "."))
    return None


def is_missing(cell: str) -> bool:
    """Return whether `cell` is empty, or a missing value as R, pandas or Excel writes it."""
    return cell.casefold() in MISSING_CELLS


class DecimalMarks:
    """The decimal marks that occur in one column."""

    def __init__(self) -> None:
        # The row number and text of the first cell whose comma was parsed as a decimal mark.
        self.first_comma_cell: tuple[int, str] | None = None
        self.has_decimal_point = False
        self.has_integer = False
        self.has_unambiguous_comma = False

    def add_cells(self, row_numbers: Sequence[int], cells: Sequence[str]) -> None:
        for row_number, cell in zip(row_numbers, cells, strict=True):
            if "," in cell and "," in _normalize_number(cell):
                self.first_comma_cell = self.first_comma_cell or (row_number, cell)
                self.has_unambiguous_comma |= not _AMBIGUOUS_COMMA.fullmatch(cell)
            elif "." in cell:
                self.has_decimal_point = True
            elif not is_missing(cell):
                self.has_integer = True


def check_decimal_marks(path: FilePath, columns: Sequence[DecimalMarks]) -> None:
    """Raise ValueError if a comma that was parsed as a decimal mark may separate thousands."""
    comma_cells = [column.first_comma_cell for column in columns if column.first_comma_cell]
    is_ambiguous = any(column.has_decimal_point for column in columns) or (
        any(column.has_integer for column in columns)
        and not any(column.has_unambiguous_comma for column in columns)
    )
    if comma_cells and is_ambiguous:
        row_number, cell = min(comma_cells)
        raise ValueError(
            f"{path}, row {row_number}: {cell!r} may have a decimal comma or a thousands "
            "separator; save all numbers with one decimal mark and no thousands separators"
        )
