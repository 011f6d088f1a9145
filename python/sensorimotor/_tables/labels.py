"""Escaping, normalization and ordering of the labels in key columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable

from sensorimotor._tables.number_format import parse_number

# 90°, -45 deg or cam2: a prefix, a number and a suffix.
_NUMBERED_LABEL = re.compile(r"(\D*?)((?:(?<![^\s_])[-\u2212])?\d+(?:[.,]\d+)?)(\D*)")
# Prefixes of spreadsheet formulas, of comments, and the escape character itself.
_ESCAPED_PREFIXES = ("=", "+", "-", "@", "#", "'")


def escape_label(label: str) -> str:
    """Prepend an apostrophe if a spreadsheet would evaluate `label` as a formula."""
    needs_escape = label.startswith(_ESCAPED_PREFIXES) and parse_number(label) is None
    return f"'{label}" if needs_escape else label


def _normalize_label(cell: str) -> str:
    """Undo `escape_label`, and normalize the number format or Unicode form."""
    if cell.startswith("'") and cell[1:].startswith(_ESCAPED_PREFIXES):
        cell = cell[1:]
    # Integers stay text, because an identifier may exceed float precision.
    if not cell.isdecimal() and "_" not in cell and (number := parse_number(cell)) is not None:
        return f"{number:.15g}"
    return unicodedata.normalize("NFC", cell)


def get_label_key(cell: str) -> str:
    """Return a string that is equal for all spellings of a label."""
    return unicodedata.normalize("NFKC", _normalize_label(cell)).casefold().lstrip("0")


def build_label_mapping(cells: Iterable[str]) -> dict[str, str]:
    """Map each cell to the most frequent spelling of its label.

    `1` and `1.0` are spellings of one label, as are `Power` and `power`.
    """
    canonical_labels: dict[str, str] = {}
    mapping = {}
    for cell, _ in Counter(cells).most_common():
        mapping[cell] = canonical_labels.setdefault(get_label_key(cell), _normalize_label(cell))
    return mapping


def sort_labels(labels: Iterable[str]) -> list[str]:
    """Return the unique labels: numbers in ascending order, then text in order of appearance.

    Labels that differ only in a number and its unit, such as `90°` or `cam2`, count as numbers.
    """
    numbers = {label: parse_number(label) for label in labels}
    matches = [match for label in numbers if (match := _NUMBERED_LABEL.fullmatch(label))]
    if len(matches) == len(numbers) and len({match[1] for match in matches}) == 1:
        numbers = {match[0]: parse_number(match[2]) for match in matches}
    return sorted(numbers, key=lambda label: (numbers[label] is None, numbers[label] or 0))
