"""A table with parsed columns, for training or for a fitted model."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import polars as pl

from sensorimotor._tables.frames import NumberParser, SourceTable
from sensorimotor.tabular._columns.column import Column, find_column, map_columns, quote_items
from sensorimotor.tabular._columns.inference import infer_columns, parse_label
from sensorimotor.tabular._columns.matching import (
    ColumnSchema,
    locate_columns,
    match_numbers,
    match_text,
)


class ParsedTable(NamedTuple):
    """A `source` table, its `columns`, and the model's variables that it lacks."""

    source: SourceTable
    columns: list[Column]
    absent_names: Sequence[str] = ()

    @classmethod
    def from_training_table(
        cls, source: SourceTable, parser: NumberParser, options: Mapping[str, Sequence[str]]
    ) -> Self:
        """Infer the columns. `options` lists the columns of each key of `infer_columns`."""
        overrides: dict[str, str] = {}
        for option, names in options.items():
            for name in names:
                other = overrides.setdefault(find_column(source, name, option), option)
                if other != option:
                    raise ValueError(f"column {name!r} is listed in both {other} and {option}")
        table = cls(source, infer_columns(source, parser, overrides))
        if len(source.frame) < 2:
            raise ValueError(f"{source.name} has 1 row of data, and a map needs at least 2")
        if not table.features:
            unused = table.describe_unused() or "none"
            raise ValueError(
                f"{source.name} has no column to map. Set aside: {unused}. "
                "To use one, list it as numeric or categorical"
            )
        return table

    @classmethod
    def from_new_table(
        cls,
        source: SourceTable,
        parser: NumberParser,
        schemas: list[ColumnSchema],
        categories: Mapping[str, list[str] | None],
        label: str | None,
    ) -> Self:
        """Parse the variables of `categories`, which has None for a numeric one."""
        located = locate_columns(source, schemas)
        found = {schema.name for schema in located.values()}
        absent_names = [item.name for item in schemas if not item.reason and item.name not in found]
        if 2 * len(absent_names) > len(categories):
            raise ValueError(
                f"{source.name} lacks {len(absent_names)} of the model's {len(categories)} "
                f"variables: {quote_items(absent_names)}"
            )
        if label is None:
            label = next((name for name, item in located.items() if item.reason == "label"), None)
        elif (label := find_column(source, label, "label")) in located and not located[
            label
        ].reason:
            raise ValueError(f"label {label!r} is a variable of the model, so it cannot be a label")

        def parse_column(index: int) -> Column:
            name = source.frame.to_series(index).name
            schema = located.get(name, ColumnSchema(name, "not in the model"))
            if name == label:
                return parse_label(source, parser, name)
            if schema.reason:
                return Column(name, "unused", reason=schema.reason)
            if (known := categories[schema.name]) is None:
                return match_numbers(source, parser, name, schema)
            return match_text(source, name, schema, known)

        return cls(source, map_columns(source, parse_column), absent_names)

    @property
    def features(self) -> list[Column]:
        return [column for column in self.columns if column.role == "feature"]

    @property
    def label(self) -> Column | None:
        return next((column for column in self.columns if column.role == "label"), None)

    @property
    def notes(self) -> list[str]:
        """What the user should know about the reading and parsing."""
        unused = self.describe_unused()
        return [*self.source.notes, *[f"Set aside {unused}."] * bool(unused), *self.column_notes]

    @property
    def column_notes(self) -> list[str]:
        """The notes on values that were not used as they are written."""
        notes = []
        if self.absent_names:
            notes.append(f"Treated absent columns as missing: {quote_items(self.absent_names)}.")
        return notes + [note for column in self.columns for note in column.notes]

    def describe_unused(self) -> str:
        """Return the names of the unused columns, grouped by reason."""
        names: dict[str, list[str]] = {}
        for column in self.columns:
            if column.role == "unused":
                names.setdefault(column.reason, []).append(column.name)
        groups = [f"{quote_items(group, 10)} ({reason})" for reason, group in names.items()]
        return "; ".join(groups[:20]) + "; and others" * (len(groups) > 20)

    def select_variables(self, names: Sequence[str]) -> pl.DataFrame:
        """Return the values of the model's variables `names`, all null for an absent one."""
        values = {column.get_values().name: column.get_values() for column in self.features}
        absent = pl.repeat(None, len(self.source.frame), dtype=pl.Float64, eager=True)
        return pl.DataFrame({name: values.get(name, absent) for name in names})
