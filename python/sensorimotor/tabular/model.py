"""A map of a table, with its column types, encoding and clusters."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted

from sensorimotor._tables.frames import NumberParser, SourceTable, convert_frame
from sensorimotor._utils.validation import (
    IndexArray,
    validate_choice,
    validate_integer,
    validate_shape,
)
from sensorimotor.maps import SOM, TableEncoder
from sensorimotor.maps._estimator import decode_params
from sensorimotor.maps._missing import find_empty_steps
from sensorimotor.maps._training.initialization import compute_default_shape
from sensorimotor.saving import Saveable
from sensorimotor.tabular._columns.column import Column
from sensorimotor.tabular._columns.matching import ColumnSchema
from sensorimotor.tabular._columns.rules import MAX_CATEGORIES
from sensorimotor.tabular._columns.table import ParsedTable

MAX_SIDE, MAX_CLUSTERS = 100, 100
_MAX_DEFAULT_SIDE = 20
_DECIMAL_MARKS = {"point": ".", "comma": ","}
# Training needs about 100 rows per unit. A larger sample still gives units to rare groups.
_MAX_TRAINING_ROWS, _MAX_TRAINING_VALUES, _MIN_TRAINING_ROWS = 100_000, 1 << 26, 2000
_CHUNK_VALUES, _MIN_CHUNK_ROWS = 1 << 22, 2000


class TableMap(Saveable, BaseEstimator):
    """The model of `sensorimotor map`: column types, a `TableEncoder`, a `SOM` and its clusters.

    It parses numbers in text, and sets aside identifiers, dates, free text and constant columns.
    A new table may have its columns in any order, other columns, or up to half of them absent.

    Parameters
    ----------
    shape : (int, int), optional
        The lattice, at most 100 units a side. The default is that of `SOM`, up to (20, 20).
    n_clusters : int, optional
        The number of clusters, by default that of `SOM.cluster_units`.
    label : str, optional
        A column that is not a feature, and that the report compares with the map.
    ignore, numeric, categorical : sequence of str
        Columns to set aside, and columns to use with that type.
    decimal : {"point", "comma"}, optional
        The decimal mark of numbers in text. By default each table's cells determine it.
    random_state : int
        The seed of the training samples.

    Attributes
    ----------
    encoder_ : TableEncoder
    som_ : SOM
    unit_clusters_ : ndarray of shape (n_units,)
        The cluster of each unit.
    unused_columns_ : dict
        The reason for each column that is not a feature.
    """

    encoder_: TableEncoder
    som_: SOM
    unit_clusters_: IndexArray
    _schemas: list[ColumnSchema]

    def __init__(
        self,
        shape: tuple[int, int] | None = None,
        *,
        n_clusters: int | None = None,
        label: str | None = None,
        ignore: Sequence[str] = (),
        numeric: Sequence[str] = (),
        categorical: Sequence[str] = (),
        decimal: str | None = None,
        random_state: int = 0,
    ) -> None:
        self.shape = shape
        self.n_clusters = n_clusters
        self.label = label
        self.ignore = ignore
        self.numeric = numeric
        self.categorical = categorical
        self.decimal = decimal
        self.random_state = random_state

    @property
    def unused_columns_(self) -> dict[str, str]:
        check_is_fitted(self)
        return {schema.name: schema.reason for schema in self._schemas if schema.reason}

    def fit(self, X: Any, y: None = None) -> Self:
        """Infer the column types, train the map and cluster its units.

        Parameters
        ----------
        X : pandas or polars DataFrame
        y : None
            Ignored.
        """
        return self._fit_table(self._parse_training_table(convert_frame("X", X)))

    def predict(self, X: Any) -> IndexArray:
        """Find the best matching unit of each row, or -1 if it has no observed variable.

        Parameters
        ----------
        X : pandas or polars DataFrame
        """
        return (
            self._assign_table(self._parse_frame(X))["unit"].fill_null(-1).to_numpy(writable=True)
        )

    def assign(self, X: Any) -> Any:
        """Find the columns that `sensorimotor map` adds in `assignments.csv`.

        Parameters
        ----------
        X : pandas or polars DataFrame

        Returns
        -------
        assignments : DataFrame of the type of X
            `unit`, `unit_row`, `unit_column`, `cluster` and `distance`, which are missing in a
            row without an observed variable. A pandas frame has the index of `X`.
        """
        assignments = self._assign_table(self._parse_frame(X))
        if isinstance(X, pl.DataFrame):
            return assignments
        frame = X.iloc[:, :0].set_axis([], axis=1)
        frame = frame.assign(**{column.name: column.to_numpy() for column in assignments})
        return frame.astype(dict.fromkeys(assignments.columns[:-1], "Int64"))

    def encode(self, X: Any) -> Any:
        """Convert a table to the input of `som_`, for its measures and plots.

        Parameters
        ----------
        X : pandas or polars DataFrame

        Returns
        -------
        features : ndarray of shape (n_samples, som_.n_features_in_)
        """
        table = self._parse_frame(X)
        return self.encoder_.transform(table.select_variables(self.encoder_.feature_names_in_))

    def _parse_frame(self, X: Any) -> ParsedTable:
        check_is_fitted(self)
        table = self._parse_new_table(convert_frame("X", X))
        for note in table.column_notes:
            warnings.warn(note, UserWarning, stacklevel=3)
        return table

    def _get_column_options(self) -> dict[str, list[str]]:
        options = {
            "label": () if self.label is None else [self.label],
            "ignore": self.ignore,
            "numeric": self.numeric,
            "categorical": self.categorical,
        }
        return {
            option: [names] if isinstance(names, str) else list(map(str, names))
            for option, names in options.items()
        }

    def _parse_training_table(self, source: SourceTable) -> ParsedTable:
        parser = NumberParser(source, _get_decimal_mark(self.decimal))
        return ParsedTable.from_training_table(source, parser, self._get_column_options())

    def _parse_new_table(
        self, source: SourceTable, label: str | None = None, decimal: str | None = None
    ) -> ParsedTable:
        """Parse `source`. The model's own `decimal` applies only where the cells are ambiguous."""
        parser = NumberParser(source, _get_decimal_mark(decimal), _get_decimal_mark(self.decimal))
        encoder = self.encoder_
        categories = dict(zip(encoder.feature_names_in_, encoder.categories_, strict=True))
        return ParsedTable.from_new_table(source, parser, self._schemas, categories, label)

    def _fit_table(self, table: ParsedTable) -> Self:
        seed = validate_integer("random_state", self.random_state, min_value=0)
        variables = table.select_variables([column.name for column in _sort_features(table)])
        variables = variables.filter(pl.any_horizontal(pl.all().is_not_null()))
        encoder = TableEncoder(
            max_categories=MAX_CATEGORIES,
            handle_unknown="missing",
            compress_tails=True,
            dtype="float32",
        )
        encoder.set_output(transform="default").fit(variables)
        n_features = len(encoder.variable_indices_)
        rows = _draw_training_rows(variables, n_features, np.random.default_rng(seed))
        features = encoder.transform(rows)
        som = SOM(
            self._resolve_shape(len(variables)),
            allow_missing=bool(np.isnan(features).any()),
            progress=False,
            random_state=seed,
        )
        # `fit` would also train an imputer, which takes several times as long as the map.
        som._fit_codebook(features)
        som.allow_missing = True
        n_clusters = self.n_clusters
        if n_clusters is not None:
            validate_integer("n_clusters", n_clusters, max_value=MAX_CLUSTERS)
        self.unit_clusters_ = som.cluster_units(n_clusters=n_clusters)
        self.encoder_, self.som_ = encoder, som
        self._schemas = list(map(ColumnSchema.from_column, table.columns))
        return self

    def _resolve_shape(self, n_rows: int) -> tuple[int, int]:
        if self.shape is None:
            side = min(compute_default_shape(n_rows, even_rows=False)[0], _MAX_DEFAULT_SIDE)
            return side, side
        shape = validate_shape(self.shape)
        validate_integer("shape", max(shape), max_value=MAX_SIDE)
        return shape

    def _assign_table(
        self, table: ParsedTable, report_progress: Callable[[int], None] = lambda completed: None
    ) -> pl.DataFrame:
        """Return the columns of `assign`. `report_progress` receives the number of rows done."""
        variables = table.select_variables(self.encoder_.feature_names_in_)
        units, distances = np.empty(len(variables), np.int64), np.empty(len(variables), np.float32)
        chunk_rows = max(_CHUNK_VALUES // self.som_.n_features_in_, _MIN_CHUNK_ROWS)
        for rows in gen_batches(len(variables), chunk_rows):
            features = np.ascontiguousarray(self.encoder_.transform(variables[rows]))
            # `predict` and `novelty` would each search the map.
            map, dataset, _ = self.som_._prepare_inference(features)
            batch = dataset.load_all()
            units[rows], squared_distances = dataset.backend.find_bmus(map, batch)
            distances[rows] = np.where(find_empty_steps(batch), np.nan, np.sqrt(squared_distances))
            report_progress(rows.stop)
        unit_rows, unit_columns = np.divmod(units, self.som_.shape_[1])
        assignments = pl.DataFrame(
            {
                "unit": units,
                "unit_row": unit_rows,
                "unit_column": unit_columns,
                "cluster": self.unit_clusters_[units],
                "distance": distances,
            }
        )
        return assignments.select(pl.when(pl.col("distance").is_not_nan()).then(pl.all()))

    def _to_state(self) -> dict[str, Any]:
        check_is_fitted(self)
        options = self._get_column_options()
        return {
            "params": {
                "categorical": options["categorical"],
                "decimal": self.decimal,
                "ignore": options["ignore"],
                "label": self.label,
                "n_clusters": self.n_clusters,
                "numeric": options["numeric"],
                "random_state": self.random_state,
                "shape": self.shape,
            },
            "columns": [schema.to_state() for schema in self._schemas],
            "encoder": self.encoder_,
            "som": self.som_,
            "unit_clusters": self.unit_clusters_,
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        model = cls(**decode_params(state["params"]))
        encoder, som = model.encoder_, model.som_ = state["encoder"], state["som"]
        model._schemas = list(map(ColumnSchema.from_state, state["columns"]))
        names = [schema.name for schema in model._schemas if not schema.reason]
        if type(som) is not SOM or len(encoder.variable_indices_) != som.n_features_in_:
            raise ValueError("som must be a SOM of the encoder's features")
        if sorted(names) != sorted(encoder.feature_names_in_):
            raise ValueError("columns must name the encoder's variables")
        clusters = state["unit_clusters"].astype(np.int64).reshape(len(som.weights_))
        for cluster in clusters.min(), clusters.max():
            validate_integer("unit_clusters", cluster, 0, MAX_CLUSTERS - 1)
        model.unit_clusters_ = clusters
        return model


def _get_decimal_mark(decimal: str | None) -> str | None:
    if decimal is None:
        return None
    return _DECIMAL_MARKS[validate_choice("decimal", decimal, _DECIMAL_MARKS)]


def _sort_features(table: ParsedTable) -> list[Column]:
    """Order the features by their content, so that no name, unit or position affects the map."""

    def get_ranks(column: Column) -> tuple[list[int], str]:
        values = column.get_values().drop_nulls().head(100)
        if column.is_numeric:
            return np.unique(values.to_numpy(), return_inverse=True)[1].tolist(), column.name
        indices: dict[str, int] = {}
        return [indices.setdefault(cell, -1 - len(indices)) for cell in values], column.name

    return sorted(table.features, key=get_ranks)


def _draw_training_rows(
    variables: pl.DataFrame, n_features: int, rng: np.random.Generator
) -> pl.DataFrame:
    count = min(_MAX_TRAINING_ROWS, max(_MAX_TRAINING_VALUES // n_features, _MIN_TRAINING_ROWS))
    if len(variables) <= count:
        return variables
    return variables[np.sort(rng.choice(len(variables), count, replace=False))]
