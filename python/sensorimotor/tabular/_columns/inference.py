"""Decides the role and type of each column of a training table."""

from collections.abc import Mapping

import polars as pl

from sensorimotor._tables.frames import (
    NumberParser,
    Numbers,
    SourceTable,
    count_cells,
    encode_categories,
    find_missing_cells,
    unify_spellings,
)
from sensorimotor.tabular._columns import rules
from sensorimotor.tabular._columns.column import (
    Column,
    create_numeric_column,
    map_columns,
    quote_items,
)

_MIN_NUMBER_FRACTION = 0.5
_MAX_STRAY_FRACTION = 0.1
_MAX_LEVEL_COUNT = 10
# Above this, spellings are not compared, which takes Python code per distinct cell.
_MAX_SPELLING_COUNT = 20_000


def infer_columns(
    table: SourceTable, parser: NumberParser, overrides: Mapping[str, str]
) -> list[Column]:
    """Parse each column. `overrides` maps a name to label, ignore, numeric or categorical."""

    def parse_column(index: int) -> Column:
        cells = table.frame.to_series(index)
        match overrides.get(cells.name):
            case "ignore":
                return Column(cells.name, "unused", reason="ignored")
            case "label":
                return parse_label(table, parser, cells.name)
            case "numeric":
                return _parse_numbers(table, parser, cells.name)
            case "categorical":
                column, counts = _parse_categories(cells)
                return column if counts else Column(cells.name, "unused", reason=rules.EMPTY)
        return _infer_column(table, parser, cells, is_first=index == 0)

    return map_columns(table, parse_column)


def parse_label(table: SourceTable, parser: NumberParser, name: str) -> Column:
    """Parse a label as numbers if it has many distinct ones, and otherwise as categories."""
    cells = table.frame[name]
    numbers = parser.parse_column(name, 1 - _MAX_STRAY_FRACTION)
    if numbers is not None and cells.n_unique() > rules.MAX_CATEGORIES // 2 + _MAX_LEVEL_COUNT:
        return create_numeric_column(table, name, numbers)._replace(role="label")
    return _parse_categories(cells)[0]._replace(role="label")


def _parse_numbers(table: SourceTable, parser: NumberParser, name: str) -> Column:
    numbers = parser.parse_column(name)
    if numbers is None or not numbers.values.count():
        raise ValueError(f"{table.name}: column {name!r} has no numbers, but is listed as numeric")
    return create_numeric_column(table, name, numbers)


def _parse_categories(cells: pl.Series) -> tuple[Column, list[int]]:
    """Return a categorical feature, and the counts of its categories in descending order."""
    counts = count_cells(cells)
    for cell in find_missing_cells(counts):
        del counts[cell]
    mapping = unify_spellings(list(counts))
    variants = [cell for cell, category in mapping.items() if cell != category]
    for cell in variants:
        counts[mapping[cell]] += counts.pop(cell)
    notes = tuple(
        f"Column {cells.name!r}: merged spellings of a category, "
        f"such as {quote_items([cell])} with {quote_items([mapping[cell]])}."
        for cell in variants[:1]
    )
    column = Column(cells.name, "feature", encode_categories(cells, mapping), notes=notes)
    return column, sorted(counts.values(), reverse=True)


def _infer_column(
    table: SourceTable, parser: NumberParser, cells: pl.Series, is_first: bool
) -> Column:
    name = cells.name
    if cells.dtype == pl.Binary:
        return Column(name, "unused", reason="lists or bytes")
    if cells.dtype.is_temporal():
        return Column(name, "unused", reason=rules.DATE)
    is_declared_categorical = cells.dtype == pl.Categorical
    numbers = None if is_declared_categorical else parser.parse_column(name, _MIN_NUMBER_FRACTION)
    if numbers is not None and _is_quantity(cells, numbers):
        observed = numbers.values.drop_nulls().to_numpy()
        if reason := rules.find_numeric_reason(name, observed, is_first):
            return Column(name, "unused", reason=reason)
        if not rules.has_codes(name, cells, observed):
            column = create_numeric_column(table, name, numbers)
            if (code := rules.find_missing_code(observed)) is None:
                return column
            note = (
                f"Column {name!r}: used {code} as a number. If it means missing, empty its cells."
            )
            return column._replace(notes=(*column.notes, note))
    elif cells.dtype == pl.String and rules.has_dates(cells):
        return Column(name, "unused", reason=rules.DATE)
    if (
        len(cells) > _MAX_SPELLING_COUNT
        and rules.estimate_distinct_count(cells) > _MAX_SPELLING_COUNT
    ):
        reason = rules.find_text_reason(name, cells, None)
    else:
        column, counts = _parse_categories(cells)
        if (reason := rules.find_text_reason(name, column.get_values(), counts)) is None:
            return column
    assert reason is not None
    if numbers is not None and len(indices := numbers.invalid_indices):
        reason = f"numbers mixed with text, such as {quote_items([str(cells[int(indices[0])])])}"
    return Column(name, "unused", reason=reason)


def _is_quantity(cells: pl.Series, numbers: Numbers) -> bool:
    """Return whether the cells that are not numbers are errors, rather than categories."""
    if not len(numbers.invalid_indices) or cells.dtype != pl.String:
        return True
    strays = cells.gather(numbers.invalid_indices)
    observed = numbers.values.drop_nulls()
    has_few_levels = observed.n_unique() <= _MAX_LEVEL_COUNT
    # As in 0, 1, 2 and "3+".
    if has_few_levels and len(strays) > max(2, len(observed) / 100) and strays.n_unique() <= 3:
        return False
    # A few words, such as "unknown" or "<LOD", may stand for many missing values.
    is_rare = len(strays) <= max(1, _MAX_STRAY_FRACTION * (len(observed) + len(strays)))
    return len(observed) > 1 and (is_rare or (not has_few_levels and strays.n_unique() <= 3))
