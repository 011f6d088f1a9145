"""The report's text and tables: the table as a whole, its clusters and its columns."""

import math
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from sensorimotor._utils.validation import IndexArray
from sensorimotor.maps._encoding.columns import factorize_column
from sensorimotor.tabular._columns.column import Column, format_count
from sensorimotor.tabular._columns.table import ParsedTable
from sensorimotor.tabular._report.layers import get_color
from sensorimotor.tabular._report.text import format_number, shorten_text
from sensorimotor.tabular.model import TableMap

_MAX_TRAITS, _MIN_TRAIT_EFFECT = 4, 0.5
_MAX_LISTED_COLUMNS = 500


class _ProfileCell(NamedTuple):
    """A variable within a cluster. `effect` is its deviation from all rows, in std units."""

    text: str = ""
    effect: float = 0.0
    trait: str = ""

    @property
    def background(self) -> str:
        color = "230 120 0" if self.effect > 0 else "0 114 178"
        return f"rgb({color} / {min(abs(self.effect) / 4, 0.5):.2f})"


def describe_table(model: TableMap, table: ParsedTable, assignments: pl.DataFrame) -> str:
    """Return the summary that starts the report and the command's output."""
    features, (n_rows, n_cols) = table.features, model.som_.shape_
    n_numeric, n_empty = sum(item.is_numeric for item in features), assignments["unit"].null_count()
    missing_count = sum(column.get_values().null_count() for column in features)
    counts = {"numeric": n_numeric, "categorical": len(features) - n_numeric}
    variables = " and ".join(f"{count:,} {kind}" for kind, count in counts.items() if count)
    sentences = [
        f"Mapped {format_count(len(assignments) - n_empty, 'row')} of {variables} "
        f"variable{'s' * (len(features) > 1)} to {n_rows}x{n_cols} units in "
        f"{format_count(int(model.unit_clusters_.max()) + 1, 'cluster')}."
    ]
    if missing_count:
        percentage = format_number(100 * missing_count / (len(features) * len(assignments)), "%")
        sentences.append(f"Missing values: {percentage}.")
    if n_empty:
        sentences.append(f"No unit for {format_count(n_empty, 'row')} without an observed value.")
    return " ".join(sentences)


def describe_clusters(
    model: TableMap, table: ParsedTable, assignments: pl.DataFrame, features: list[Column]
) -> dict[str, Any]:
    """Return each cluster's size and traits, and the profile of each variable."""
    clusters, n_clusters = assignments["cluster"], int(model.unit_clusters_.max()) + 1
    sizes = np.bincount(clusters.drop_nulls().to_numpy(), minlength=n_clusters)
    groups = clusters.fill_null(n_clusters).to_numpy()
    profiles = [_build_profile(column, groups, sizes) for column in features]
    label = table.label
    labels = None if label is None else _build_profile(label, groups, sizes)
    items = []
    for index, size in enumerate(sizes):
        cells = sorted((profile[index] for profile in profiles), key=lambda cell: -abs(cell.effect))
        traits = [
            cell.trait for cell in cells[:_MAX_TRAITS] if abs(cell.effect) > _MIN_TRAIT_EFFECT
        ]
        items.append(
            {
                "color": get_color(index),
                "size": f"{size:,}",
                "share": format_number(100 * size / max(int(sizes.sum()), 1), "%"),
                "label": labels and labels[index].text,
                "traits": traits,
            }
        )
    return {
        "summaries": items,
        "label": label and shorten_text(label.name),
        "profiles": list(
            zip((shorten_text(item.name) for item in features), profiles, strict=True)
        ),
    }


def _build_profile(column: Column, groups: IndexArray, sizes: IndexArray) -> list[_ProfileCell]:
    """Return a cell for each cluster, and a last one for all rows.

    `groups` holds each row's cluster, or `len(sizes)` if it has none.
    """
    values = column.get_values()
    if not values.count():
        return [_ProfileCell()] * (len(sizes) + 1)
    cells = (_profile_numbers if column.is_numeric else _profile_categories)(
        column, groups, len(sizes)
    )
    missing_counts = np.bincount(
        groups[values.is_null().arg_true().to_numpy()], minlength=len(sizes)
    )
    # A variable that most rows of a cluster lack does not characterize it.
    for cluster in np.flatnonzero(2 * missing_counts[: len(sizes)] > sizes):
        fraction = 1 - missing_counts[cluster] / sizes[cluster]
        cells[cluster] = cells[cluster]._replace(effect=cells[cluster].effect * fraction)
    return cells


def _profile_numbers(column: Column, groups: IndexArray, n_clusters: int) -> list[_ProfileCell]:
    values = column.get_values()
    mean, std = values.to_frame().select(mean=pl.first().mean(), std=pl.first().std()).row(0)
    means = dict(pl.DataFrame({"group": groups, "value": values}).group_by("group").mean().rows())
    cells = [_ProfileCell()] * n_clusters
    for cluster in range(n_clusters):
        if (cluster_mean := means.get(cluster)) is not None:
            effect = (cluster_mean - mean) / std if std and math.isfinite(std) else 0
            text = format_number(cluster_mean, column.unit)
            trait = f"{'high' if effect > 0 else 'low'} {shorten_text(column.name)} ({text})"
            cells[cluster] = _ProfileCell(text, effect, trait)
    return [*cells, _ProfileCell(format_number(mean, column.unit))]


def _profile_categories(column: Column, groups: IndexArray, n_clusters: int) -> list[_ProfileCell]:
    codes, names = factorize_column(column.name, column.get_values())
    # A label may have as many categories as rows, so the counts are sparse.
    is_observed = codes >= 0
    pairs = pl.Series(groups * len(names) + codes).filter(is_observed).value_counts()
    pair_codes, pair_counts = pairs.sort(pl.first()).to_numpy().astype(np.int64).T
    pair_groups, pair_codes = np.divmod(pair_codes, len(names))
    shares = np.bincount(pair_codes, pair_counts) / pair_counts.sum()

    def describe_category(code: int, share: float) -> _ProfileCell:
        effect = (share - shares[code]) / (math.sqrt(shares[code] * (1 - shares[code])) or 1)
        text = f"{shorten_text(str(names[code]))} ({share:.0%})"
        return _ProfileCell(text, max(effect, 0), f"{shorten_text(column.name)}: {text}")

    cells = [_ProfileCell()] * n_clusters
    for cluster in range(n_clusters):
        if len(counts := pair_counts[is_member := pair_groups == cluster]):
            code = pair_codes[is_member][counts.argmax()]
            cells[cluster] = describe_category(code, counts.max() / counts.sum())
    return [*cells, describe_category(int(shares.argmax()), shares.max())]


def describe_columns(model: TableMap, table: ParsedTable) -> dict[str, Any]:
    """Return the name, use and missing count of the first columns, and the number of others."""
    variables = {name: variable for name, variable, _ in model.encoder_._iter_variables()}
    rows = []
    for column in table.columns[:_MAX_LISTED_COLUMNS]:
        values: Any = column.values
        if values is None:
            use, detail = "set aside", column.reason
        elif not column.is_numeric:
            use, detail = "categorical", f"{values.drop_nulls().n_unique():,} categories"
        else:
            limits = (format_number(value, column.unit) for value in (values.min(), values.max()))
            use, detail = "numeric", " to ".join(limits) if values.count() else ""
        if column.role == "label":
            use = "label"
        elif values is not None and getattr(variables[values.name], "cofactor", False):
            detail += "; heavy tails compressed"
        elif values is not None and getattr(variables[values.name], "has_other", False):
            detail += "; the rarest are pooled"
        missing = f"{values.null_count():,}" if values is not None and values.has_nulls() else ""
        rows.append((shorten_text(column.name), use, missing, detail))
    return {"rows": rows, "n_unlisted": len(table.columns) - len(rows)}
