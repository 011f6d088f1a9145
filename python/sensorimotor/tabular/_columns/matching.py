"""Parses the columns of a new table as the variables of a fitted model."""

from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from sensorimotor._tables.frames import (
    NumberParser,
    SourceTable,
    count_cells,
    encode_categories,
    find_missing_cells,
    match_categories,
)
from sensorimotor._utils.validation import validate_finite_array, validate_string
from sensorimotor.maps._encoding.variables import OTHER_CATEGORY
from sensorimotor.tabular._columns.column import (
    Column,
    create_numeric_column,
    format_count,
    match_names,
    quote_items,
)


class ColumnSchema(NamedTuple):
    """What a model keeps of a column of its training table.

    `reason` is empty for a feature. `unit`, `low` and `high` describe a numeric feature.
    """

    name: str
    reason: str
    unit: str = ""
    low: float = 0.0
    high: float = 0.0

    @classmethod
    def from_column(cls, column: Column) -> Self:
        if column.role != "feature" or not column.is_numeric:
            return cls(column.name, "label" if column.role == "label" else column.reason)
        values: Any = column.values
        return cls(column.name, "", column.unit, values.min(), values.max())

    def to_state(self) -> dict[str, Any]:
        """Return an item of "columns" in a saved file."""
        limits = [self.low, self.high]
        return {"name": self.name, "reason": self.reason, "unit": self.unit, "range": limits}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        name, reason, unit = (
            validate_string(key, state[key]) for key in ("name", "reason", "unit")
        )
        low, high = map(float, validate_finite_array("range", state["range"], 2))
        return cls(name, reason, unit, low, high)


def locate_columns(table: SourceTable, schemas: list[ColumnSchema]) -> dict[str, ColumnSchema]:
    """Return the schema of each column of `table` that the training table also had."""
    names, expected = table.frame.columns, [schema.name for schema in schemas]
    is_named = table.has_header and any(
        name != f"column {number}" for number, name in enumerate(expected, 1)
    )
    if not is_named and (matches := match_names(expected, names)).keys() != set(names) | set(
        expected
    ):
        # Without names, the columns are those of training, with or without the label.
        for candidates in schemas, [schema for schema in schemas if schema.reason != "label"]:
            if len(candidates) == len(names):
                return dict(zip(names, candidates, strict=True))
        raise ValueError(
            f"{table.name} has {len(names)} columns, expected {len(schemas)}: without a header in "
            "both tables, columns are matched by position"
        )
    matches = match_names(expected, names)
    return {matches[schema.name]: schema for schema in schemas if schema.name in matches}


def match_numbers(
    table: SourceTable, parser: NumberParser, name: str, schema: ColumnSchema
) -> Column:
    """Parse column `name` as a numeric variable."""
    numbers = parser.parse_column(name)
    if numbers is None or (not numbers.values.count() and len(numbers.invalid_indices) > 1):
        example = quote_items(table.frame[name].drop_nulls().head(1).cast(pl.String).to_list())
        raise ValueError(
            f"{table.name}: column {name!r} had numbers in training, but has {example or 'lists'}"
        )
    if numbers.unit and schema.unit and numbers.unit.casefold() != schema.unit.casefold():
        raise ValueError(
            f"{table.name}: column {name!r} is in {numbers.unit!r}, but was in {schema.unit!r} in "
            "training; convert it"
        )
    column = create_numeric_column(table, name, numbers)
    values, notes = column.get_values().alias(schema.name), list(column.notes)
    if values.count() and (factor := _find_percent_factor(values, numbers.unit, schema)) != 1:
        values = values * factor
        notes.append(
            f"Column {name!r}: multiplied by {factor:g} to match the training percentages."
        )
    is_outside = (values < schema.low) | (values > schema.high)
    if 2 * is_outside.sum() > values.count():
        notes.append(
            f"Column {name!r}: most values are outside the training range, {schema.low:g} to "
            f"{schema.high:g}. Check their unit and decimal mark."
        )
    is_plain = column.is_plain and values.equals(column.get_values())
    return column._replace(values=values, unit=schema.unit, is_plain=is_plain, notes=tuple(notes))


def _find_percent_factor(values: pl.Series, unit: str, schema: ColumnSchema) -> float:
    """Return the factor that converts between 12% and 0.12, if the two tables differ so."""
    if (unit == "%") == (schema.unit == "%"):
        return 1
    magnitude = float(np.nanmax(np.abs(values.to_numpy())))
    training_magnitude = max(abs(schema.low), abs(schema.high))
    if unit != "%":
        return (
            100 if magnitude <= 1 < training_magnitude or 30 * magnitude < training_magnitude else 1
        )
    margin = 1.5 if training_magnitude <= 1 else 10
    return 0.01 if magnitude > margin * training_magnitude else 1


def match_text(
    table: SourceTable, name: str, schema: ColumnSchema, categories: list[str]
) -> Column:
    """Parse column `name` as a variable with these `categories`."""
    cells = table.frame[name]
    counts = count_cells(cells)
    for cell in find_missing_cells(counts).difference(categories):
        del counts[cell]
    matches = match_categories(counts, categories)
    unknown = [cell for cell in counts if cell not in matches]
    notes = []
    if categories[-1] == OTHER_CATEGORY:
        # The model does not keep the names of the rare categories.
        matches |= dict.fromkeys(unknown, OTHER_CATEGORY)
    elif unknown:
        count = format_count(sum(counts[cell] for cell in unknown), "cell")
        notes.append(
            f"Column {name!r}: treated {count} as missing, "
            f"since training did not have {quote_items(unknown)}."
        )
    values = encode_categories(cells, matches).alias(schema.name)
    return Column(name, "feature", values, notes=tuple(notes))
