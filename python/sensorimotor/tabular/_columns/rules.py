"""Recognizes columns that describe no property of a row: identifiers, dates and free text."""

import re

import numpy as np
import polars as pl

from sensorimotor._tables.frames import sample_cells
from sensorimotor._tables.layout import normalize_name
from sensorimotor._utils.validation import FloatArray

IDENTIFIER, DATE, FREE_TEXT = "identifier", "date or time", "free text"
COUNTER, EMPTY, CONSTANT = "row counter", "empty", "constant"

# These match the lowercase words of `normalize_name`.
_ID_NAME = re.compile(
    r"(.* )?(id|uuid|guid|rownames|isbn)( \d+| no| number)?|id .*|unnamed \d+|index level \d+"
    r"|(customer|user|client|patient|passenger|order|product|item|sample|subject|row|record)id"
)
_ID_NAME_IF_UNIQUE = re.compile(r"|(.* )?(no|nr|number|key|serial)|index|idx|row|column 1")
_ID_NAME_IF_MANY = re.compile(r"subject|patient|participant|respondent|customer|user|client")
_CODE_NAME = re.compile(r"(.* )?(code|zip|zipcode|postcode|fips)")
_DATE_NAME = re.compile(
    r".*(date|datum|time|stamp).*|.* (at|on)|day|dob|ts|born|joined|created|updated|modified"
)
_NOTES_NAME = re.compile(r"(.* )?(note|comment|remark)s?")

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE_CELL = (
    r"(?i)^(\d{4}[-/.年]\d{1,2}[-/.月]\d{1,2}|\d{1,2}[-/.] ?\d{1,2}[-/.] ?\d\d(\d\d)?\b"
    r"|(19|20)\d\d[-/](0\d|1[012])$|\d{1,2}:\d\d"
    rf"|([a-z]+,? )?(\d{{1,2}}[a-z.]*[- /]?{_MONTH}[- /,]*\d\d|{_MONTH}[- ]\d{{1,4}}\b))"
)
# Unix times in seconds to nanoseconds, a spreadsheet's days since 1900, and YYYYMMDD.
_DATE_RANGES = (*((5e8 * 1000**k, 4e9 * 1000**k) for k in range(4)), (2e4, 5.5e4), (19e6, 21e6))
_MIN_COUNTER_ROWS, _MIN_SORTED_ROWS, _MIN_ID_DIGITS = 10, 20, 8
_MIN_TEXT_WORDS = 6
MAX_CATEGORIES = 32


def has_dates(cells: pl.Series) -> bool:
    sample = sample_cells(cells)
    return sample.str.contains(_DATE_CELL).sum() > 0.6 * len(sample)


def has_codes(name: str, cells: pl.Series, values: FloatArray) -> bool:
    """Return whether numbers are labels and not quantities, as postal codes are."""
    if not _are_integers(values):
        return False
    if _CODE_NAME.fullmatch(normalize_name(name)):
        return True
    return cells.dtype == pl.String and bool(sample_cells(cells).str.contains(r"^0\d+$").any())


def _are_integers(values: FloatArray) -> bool:
    return all((part == part.round()).all() for part in (values[:100], values))


def find_missing_code(values: FloatArray) -> int | None:
    """Return a value such as -999 that is far below all other `values`, which are not constant."""
    low = values.min()
    if low in (-99, -999, -9999, -99999) and values[values > low].min() > low / 2:
        return int(low)
    return None


def find_numeric_reason(name: str, values: FloatArray, is_first: bool) -> str | None:
    """Return why a column whose observed `values` these are is not a feature, or None."""
    if not len(values):
        return EMPTY
    low, high = values.min(), values.max()
    if low == high:
        return CONSTANT
    words, are_integers = normalize_name(name), _are_integers(values)
    is_date_range = any(start <= low and high <= stop for start, stop in _DATE_RANGES)
    if (
        is_date_range
        and _DATE_NAME.fullmatch(words)
        and (are_integers or low > 1e8 or "date" in words)
    ):
        return DATE
    # Every float of a large magnitude is an integer.
    if not are_integers or max(high, -low) > 1e30:
        return None
    return IDENTIFIER if _ID_NAME.fullmatch(words) else _find_key_reason(words, values, is_first)


def _find_key_reason(words: str, values: FloatArray, is_first: bool) -> str | None:
    """Return a reason if integers identify or count the rows."""
    count, low, high = len(values), float(values.min()), float(values.max())
    if _ID_NAME_IF_MANY.fullmatch(words) and high - low >= _MIN_COUNTER_ROWS:
        return IDENTIFIER
    if (
        high - low + 1 < 0.95 * count
        or (unique_count := pl.Series(values).n_unique()) < 0.95 * count
    ):
        return None
    # Large measurements usually end in zeros, or differ in their number of digits.
    has_fixed_width = low >= 10 ** (_MIN_ID_DIGITS - 1) and len(f"{low:.0f}") == len(f"{high:.0f}")
    is_long_key = has_fixed_width and count >= _MIN_SORTED_ROWS and bool((values % 10).any())
    if is_long_key or (_ID_NAME_IF_UNIQUE.fullmatch(words) and (count > 2 or is_first)):
        return IDENTIFIER
    if unique_count < count:
        return None
    steps = np.diff(values)
    if count < _MIN_COUNTER_ROWS:
        return COUNTER if is_first and count > 3 and low in (0, 1) and (steps == 1).all() else None
    if high - low < 1.1 * count or (steps == steps[0]).all():
        return COUNTER
    is_sorted_key = is_first and count >= _MIN_SORTED_ROWS and (steps > 0).all()
    # Independent draws from this range would have repeated a value about ten times.
    return IDENTIFIER if is_sorted_key or count**2 > 20 * (high - low) else None


def estimate_distinct_count(cells: pl.Series) -> int:
    return int(cells.to_frame().select(pl.first().approx_n_unique()).item())


def find_text_reason(name: str, cells: pl.Series, counts: list[int] | None) -> str | None:
    """Return why a column of text is not a feature, or None.

    `counts` has the count of each category in descending order, or is None if there are too many.
    """
    words, sample = normalize_name(name), sample_cells(cells).cast(pl.String)
    if sample.is_empty():
        return EMPTY
    if counts is not None and len(counts) == 1:
        return CONSTANT
    if _ID_NAME.fullmatch(words):
        return IDENTIFIER
    word_counts = sample.str.count_matches(r"\S+").to_numpy()
    if _NOTES_NAME.fullmatch(words) or np.median(word_counts) >= _MIN_TEXT_WORDS:
        return FREE_TEXT
    total = cells.count()
    if counts is not None:
        is_repeated = len(counts) <= max(total / 2, min(total - 1, 10), 2)
        if is_repeated and 2 * sum(counts[: MAX_CATEGORIES - 1]) >= total:
            return None
    if (estimate_distinct_count(cells) if counts is None else len(counts)) < 0.9 * total:
        return "too many categories"
    return FREE_TEXT if np.median(word_counts) > 4 else IDENTIFIER
