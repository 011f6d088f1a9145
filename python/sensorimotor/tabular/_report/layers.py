"""The values per unit that the report draws: overviews and component planes."""

import math
from typing import Any

import numpy as np
import polars as pl

from sensorimotor._tables.frames import count_cells
from sensorimotor._utils.validation import FloatArray
from sensorimotor.maps._encoding.variables import OTHER_CATEGORY, CategoricalVariable
from sensorimotor.reports.palette import MAX_CATEGORIES, get_category_color
from sensorimotor.tabular._columns.column import Column
from sensorimotor.tabular._columns.table import ParsedTable
from sensorimotor.tabular._report.text import shorten_text
from sensorimotor.tabular.model import TableMap

type Layer = dict[str, Any]

_MAX_SHARE_LAYERS = 8


def get_color(index: int) -> str:
    """Return the color of a cluster or category. The colors repeat after `MAX_CATEGORIES`."""
    return get_category_color(index % MAX_CATEGORIES, MAX_CATEGORIES)


def rank_features(model: TableMap, table: ParsedTable, count: int) -> list[Column]:
    """Return the `count` features that vary most over the map, in the table's order."""
    encoder = model.encoder_
    variances = np.bincount(encoder.variable_indices_, model.som_.weights_.var(axis=0))
    by_name = dict(zip(encoder.feature_names_in_, variances, strict=True))
    ranked = sorted(table.features, key=lambda column: -by_name[column.get_values().name])
    names = {column.name for column in ranked[:count]}
    return [column for column in table.features if column.name in names]


def build_layers(
    model: TableMap, table: ParsedTable, assignments: pl.DataFrame, features: list[Column]
) -> dict[str, Any]:
    """Return the value of the page's "layers" element."""
    units, clusters = assignments["unit"], model.unit_clusters_
    hits = np.bincount(units.drop_nulls().to_numpy(), minlength=len(clusters))
    cluster_names = list(map(str, range(clusters.max() + 1)))
    overviews = [
        _create_categorical_layer("Clusters", clusters.tolist(), cluster_names)
        | {"caption": "Groups of similar units. Their borders are drawn on every map."},
        _create_numeric_layer("U-matrix", model.som_.u_matrix().ravel(), "distance")
        | {"caption": "Distance to adjacent units. Dark ridges separate groups."},
        _create_numeric_layer("Rows per unit", np.where(hits, hits, np.nan), "count")
        | {"caption": "Blank units have no row."},
    ]
    if (label := table.label) is not None:
        overviews.append(_build_label_layer(label, units, len(clusters)))
    return {
        "shape": model.som_.shape_,
        "hits": hits.tolist(),
        "overviews": overviews,
        "planes": _build_planes(model, features),
    }


def _create_numeric_layer(title: str, values: FloatArray, scale: str, unit: str = "") -> Layer:
    observed = values[np.isfinite(values)]
    # Four digits of the range, which may be narrow compared with the values.
    spread = float(observed.max() / 2 - observed.min() / 2) if len(observed) else 0
    digits = 3 - math.floor(math.log10(spread)) if spread else 6
    rounded = [round(value, digits) if math.isfinite(value) else None for value in values.tolist()]
    return {"title": shorten_text(title), "values": rounded, "scale": scale, "unit": unit}


def _create_categorical_layer(title: str, indices: list[Any], names: list[str]) -> Layer:
    return {
        "title": shorten_text(title),
        "values": indices,
        "categories": list(map(shorten_text, names)),
        "colors": list(map(get_color, range(len(names)))),
    }


def _build_label_layer(label: Column, units: pl.Series, n_units: int) -> Layer:
    rows = pl.DataFrame({"unit": units, "value": label.get_values()}).drop_nulls()
    if label.is_numeric:
        means, by_unit = np.full(n_units, np.nan), rows.group_by("unit").mean()
        means[by_unit["unit"].to_numpy()] = by_unit["value"].to_numpy()
        layer = _create_numeric_layer(label.name, means, "value", label.unit)
        return layer | {"caption": "The label's mean. The map was fitted without it."}
    counts = rows.group_by("unit", "value").len().sort("len", "value", descending=[True, False])
    modes = counts.unique("unit", keep="first")
    names = sorted(list(count_cells(modes["value"]))[: MAX_CATEGORIES - 1], key=str.casefold)
    indices = {name: index for index, name in enumerate(names)}
    values: list[int | None] = [None] * n_units
    for unit, name, _ in modes.iter_rows():
        values[unit] = indices.get(name, len(names))
    layer = _create_categorical_layer(label.name, values, [*names, OTHER_CATEGORY])
    return layer | {"caption": "The most frequent label. The map was fitted without it."}


def _build_planes(model: TableMap, features: list[Column]) -> list[Layer]:
    variables = {name: item for name, *item in model.encoder_._iter_variables()}
    planes = []
    for column in features:
        variable: Any
        variable, indices = variables[column.get_values().name]
        weights = model.som_.weights_[:, indices].astype(np.float64)  # type: ignore[index]
        if isinstance(variable, CategoricalVariable):
            planes.append(_build_categorical_plane(column.name, variable, weights))
        else:
            values = variable.decode_features(weights)
            planes.append(_create_numeric_layer(column.name, values, "value", column.unit))
    return planes


def _build_categorical_plane(
    name: str, variable: CategoricalVariable, weights: FloatArray
) -> Layer:
    """Return the most frequent category of each unit, and the percentages of the main ones."""
    fractions = variable.compute_fractions(weights).clip(0, 1)
    names = list(map(str, variable.categories))
    frequent = np.sort(np.argsort(-variable.frequencies, kind="stable")[:_MAX_SHARE_LAYERS])
    percentages = (100 * fractions[:, frequent]).round().astype(int).T
    layer = _create_categorical_layer(name, fractions.argmax(axis=1).tolist(), names)
    return layer | {"shares": list(zip(frequent.tolist(), percentages.tolist(), strict=True))}
