"""The interactive report of `sensorimotor map`: one HTML file that requests nothing."""

from importlib.resources import files

import jinja2
import polars as pl
from markupsafe import Markup

from sensorimotor.tabular._columns.table import ParsedTable
from sensorimotor.tabular._report.layers import build_layers, rank_features
from sensorimotor.tabular._report.rows import select_rows
from sensorimotor.tabular._report.summaries import (
    describe_clusters,
    describe_columns,
    describe_table,
)
from sensorimotor.tabular._report.text import serialize_for_script, shorten_text
from sensorimotor.tabular.model import TableMap

_MAX_PLANES, _MAX_NOTES = 48, 50


def render_report(
    title: str, model: TableMap, table: ParsedTable, assignments: pl.DataFrame, is_training: bool
) -> str:
    """Return the report on `assignments`, the result of `model` for `table`."""
    features = rank_features(model, table, _MAX_PLANES)
    layers = build_layers(model, table, assignments, features)
    resources = files(__package__)
    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    template = environment.from_string(resources.joinpath("page.html").read_text("utf-8"))
    return template.render(
        title=title,
        summary=describe_table(model, table, assignments),
        is_training=is_training,
        notes=[shorten_text(note, 2000) for note in table.notes[:_MAX_NOTES]],
        n_planes=len(features),
        n_variables=len(table.features),
        n_units=len(model.unit_clusters_),
        clusters=describe_clusters(model, table, assignments, features),
        columns=describe_columns(model, table),
        layers=Markup(serialize_for_script(layers)),
        rows=Markup(select_rows(table, assignments, features)),
        style=Markup(resources.joinpath("page.css").read_text("utf-8")),
        script=Markup(resources.joinpath("page.js").read_text("utf-8")),
        plotly=Markup(files("plotly").joinpath("package_data/plotly.min.js").read_text("utf-8")),
    )
