"""A parsed column, and the lookup of columns by name."""

import difflib
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Literal, NamedTuple

import polars as pl

from sensorimotor._tables.frames import Numbers, SourceTable, get_name_key

type Role = Literal["feature", "label", "unused"]

_MAX_QUOTED_LENGTH, _MAX_QUOTED_COUNT = 40, 5
_MIN_PARALLEL_ROWS = 50_000


class Column(NamedTuple):
    """One column of a table.

    Attributes
    ----------
    name : str
        The name in the table.
    role : {"feature", "label", "unused"}
    values : polars.Series or None
        Floats or categories, with null for missing values, unless the column is unused. The name
        of a feature's series is that of its variable in the model.
    reason : str
        Why the column is unused.
    unit : str
        The currency or unit of its numbers.
    is_plain : bool
        Whether its cells are numbers that need no conversion.
    notes : tuple of str
        What the user should know about its parsing.
    """

    name: str
    role: Role
    values: pl.Series | None = None
    reason: str = ""
    unit: str = ""
    is_plain: bool = False
    notes: tuple[str, ...] = ()

    @property
    def is_numeric(self) -> bool:
        return self.values is not None and self.values.dtype == pl.Float64

    def get_values(self) -> pl.Series:
        assert self.values is not None
        return self.values


def quote_items(items: Sequence[str], max_count: int = _MAX_QUOTED_COUNT) -> str:
    """Return a bounded list of `items` for a message."""
    limit = _MAX_QUOTED_LENGTH
    quoted = [repr(item[:limit] + "…" * (len(item) > limit)) for item in items[:max_count]]
    return ", ".join(quoted) + f" and {len(items) - max_count:,} more" * (len(items) > max_count)


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def create_numeric_column(table: SourceTable, name: str, numbers: Numbers) -> Column:
    """Return a feature of `numbers`. Raise ValueError if their decimal mark is ambiguous."""
    cells, notes = table.frame[name], []
    if numbers.ambiguous_cell is not None:
        row_number = table.row_numbers[(cells == numbers.ambiguous_cell).arg_true()[0]]
        raise ValueError(
            f"{table.name}, row {row_number}, column {name!r}: {numbers.ambiguous_cell!r} may have "
            "a decimal mark or a thousands separator; pass --decimal point or --decimal comma"
        )
    if len(indices := numbers.invalid_indices):
        example = quote_items([str(cells[int(indices[0])])])
        notes.append(
            f"Column {name!r}: treated {format_count(len(indices), 'cell')} without a finite "
            f"number as missing, such as {example} in row {table.row_numbers[indices[0]]}."
        )
    values = numbers.values.alias(name)
    return Column(name, "feature", values, "", numbers.unit, numbers.is_plain, tuple(notes))


def map_columns(table: SourceTable, parse_column: Callable[[int], Column]) -> list[Column]:
    """Call `parse_column` on each column index, in parallel if the columns are long."""
    indices = range(table.frame.width)
    if len(table.frame) < _MIN_PARALLEL_ROWS:
        return list(map(parse_column, indices))
    with ThreadPoolExecutor(pl.thread_pool_size()) as executor:
        return list(executor.map(parse_column, indices))


def match_names(requested: Sequence[str], available: Sequence[str]) -> dict[str, str]:
    """Map each requested name to an equal name, or else to its only other spelling."""
    exact = set(requested).intersection(available)
    spellings: dict[str, list[str]] = {}
    for name in available:
        if name not in exact:
            spellings.setdefault(get_name_key(name), []).append(name)
    matches = {}
    for name in requested:
        if name in exact:
            matches[name] = name
        elif len(candidates := spellings.pop(get_name_key(name), [])) == 1:
            matches[name] = candidates[0]
    return matches


def find_column(table: SourceTable, name: str, option: str) -> str:
    """Return the column that `name`, the value of `option`, denotes."""
    names = table.frame.columns
    if match := match_names([name], names):
        return match[name]
    if not table.has_header and f"column {name}" in names:
        return f"column {name}"
    similar = difflib.get_close_matches(name, names, 1)
    hint = f"did you mean {similar[0]!r}?" if similar else f"it has {quote_items(names, 20)}"
    raise ValueError(f"{option} {name!r} is not a column of {table.name}; {hint}")
