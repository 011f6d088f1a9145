"""A transformer from a table of numbers and categories to the features of a map."""

from collections.abc import Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import _check_feature_names_in, check_is_fitted, validate_data

from sensorimotor._utils.validation import validate_bool, validate_choice, validate_integer
from sensorimotor.maps._encoding.columns import (
    get_library,
    is_categorical,
    join_columns,
    split_columns,
)
from sensorimotor.maps._encoding.variables import CategoricalVariable, NumericVariable
from sensorimotor.saving import Saveable

type Variable = NumericVariable | CategoricalVariable


class TableEncoder(TransformerMixin, Saveable, BaseEstimator):
    """Encodes numeric and categorical columns so that each variable counts once in a distance.

    A numeric column is standardized. A categorical column becomes one centered indicator per
    category, all divided by one constant so that their variances sum to 1. So every column adds
    the same amount to the mean squared distance between rows, whatever its number of categories.
    A missing value becomes NaN in each feature of its column.

    Parameters
    ----------
    categorical_features : sequence of str or int, optional
        The names or indices of numeric columns that hold category codes. Columns of text,
        booleans or a categorical dtype are always categorical.
    max_categories : int
        The maximum number of features of a column. If it has more categories, the least frequent
        ones share the category "(other)", as do those that `fit` did not see.
    handle_unknown : {"ignore", "missing"}
        How to encode a category that `fit` did not see, in a column without "(other)": with no
        indicator set, or as a missing value.
    compress_tails : bool
        Whether to apply ``asinh((x - median) / cofactor)`` before standardizing a column whose
        kurtosis exceeds 12, so that a few extreme values do not hold all of its variance. The
        cofactor is 3 times the median of the nonzero absolute deviations from the median.
    dtype : {"float64", "float32"}
        The dtype of the features.

    Attributes
    ----------
    categories_ : list of length n_features_in_
        The categories of each column, or None for a numeric column.
    variable_indices_ : ndarray of shape (n_features_out,)
        The input column of each output feature. ``np.take(weights, variable_indices_)`` expands
        one weight per column to one per feature.

    Examples
    --------
    >>> encoder = TableEncoder().fit([[1.0, "red"], [3.0, "blue"], [None, "red"]])
    >>> encoder.get_feature_names_out(["size", "color"]).tolist()
    ['size', 'color=blue', 'color=red']
    >>> encoder.transform([[3.0, "red"], [None, "blue"]]).round(2).tolist()
    [[1.0, -0.5, 0.5], [nan, 1.0, -1.0]]
    """

    n_features_in_: int
    feature_names_in_: Any
    _variables: list[Variable]
    # The library of the training table, which `inverse_transform` also uses.
    _library: str

    def __init__(
        self,
        *,
        categorical_features: Sequence[str | int] | None = None,
        max_categories: int = 32,
        handle_unknown: str = "ignore",
        compress_tails: bool = False,
        dtype: str = "float64",
    ) -> None:
        self.categorical_features = categorical_features
        self.max_categories = max_categories
        self.handle_unknown = handle_unknown
        self.compress_tails = compress_tails
        self.dtype = dtype

    @property
    def categories_(self) -> list[list[Any] | None]:
        check_is_fitted(self)
        return [getattr(variable, "categories", None) for variable in self._variables]

    @property
    def variable_indices_(self) -> NDArray[np.intp]:
        check_is_fitted(self)
        counts = [variable.n_features for variable in self._variables]
        return np.repeat(np.arange(len(counts)), counts)

    def fit(self, X: Any, y: None = None) -> Self:
        """Learn each column's type and statistics. An error leaves the encoder unchanged.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)
            A pandas or polars DataFrame, or an array, which may hold Python objects.
        y : None
            Ignored.
        """
        max_categories = validate_integer("max_categories", self.max_categories, min_value=2)
        unknown = validate_choice("handle_unknown", self.handle_unknown, ("ignore", "missing"))
        compress_tails = validate_bool("compress_tails", self.compress_tails)
        self._resolve_dtype()
        columns = split_columns(X)
        names = list(map(str, getattr(X, "columns", range(len(columns)))))
        code_columns = self._find_code_columns(names)
        variables: list[Variable] = [
            CategoricalVariable.from_column(name, column, max_categories, unknown == "missing")
            if index in code_columns or is_categorical(name, column)
            else NumericVariable.from_column(name, column, compress_tails)
            for index, (name, column) in enumerate(zip(names, columns, strict=True))
        ]
        validate_data(self, X, reset=True, skip_check_array=True)
        self._variables, self._library = variables, get_library(X)
        return self

    def transform(self, X: Any) -> Any:
        """Encode a table that has the columns of `fit`.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_features)

        Returns
        -------
        features : ndarray of shape (n_samples, n_features_out)
        """
        check_is_fitted(self)
        columns = split_columns(X)
        validate_data(self, X, reset=False, skip_check_array=True)
        output = np.empty((len(self.variable_indices_), len(columns[0])), self._resolve_dtype())
        for (name, variable, features), column in zip(self._iter_variables(), columns, strict=True):
            variable.encode_column(name, column, output[features])
        return output.T

    def inverse_transform(self, X: Any) -> Any:
        """Convert features, such as a map's `weights_`, to the original units and categories.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features_out)

        Returns
        -------
        table : DataFrame or ndarray of shape (n_samples, n_features)
            A table of the type that `fit` received. A categorical column holds the category with
            the largest indicator.
        """
        expected_count = len(self.variable_indices_)
        X = check_array(X, dtype=np.float64, ensure_all_finite="allow-nan", input_name="X")
        if X.shape[1] != expected_count:
            raise ValueError(f"X must have {expected_count} features, got {X.shape[1]}")
        columns = {
            name: variable.decode_features(X[:, features])
            for name, variable, features in self._iter_variables()
        }
        table = join_columns(list(columns.values()), list(columns), self._library)
        if self._library == "pandas" and not hasattr(self, "feature_names_in_"):
            table.columns = range(len(columns))
        return table

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """Return the output names: a numeric column's own, and `column=category` otherwise.

        Parameters
        ----------
        input_features : array-like of str, optional
            The column names, if `fit` did not receive any.
        """
        check_is_fitted(self)
        names = [
            feature_name
            for name, variable, _ in self._iter_variables(input_features)
            for feature_name in variable.get_feature_names(name)
        ]
        return np.array(names, object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_variables")

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.allow_nan = tags.input_tags.string = True
        assert tags.transformer_tags is not None
        tags.transformer_tags.preserves_dtype = [self.dtype]
        return tags

    def _iter_variables(self, input_features: Any = None) -> Iterator[tuple[str, Variable, slice]]:
        """Yield the name, encoding and output features of each column."""
        names, stop = _check_feature_names_in(self, input_features), 0
        for name, variable in zip(names, self._variables, strict=True):
            start, stop = stop, stop + variable.n_features
            yield name, variable, slice(start, stop)

    def _resolve_dtype(self) -> str:
        return validate_choice("dtype", np.dtype(self.dtype).name, ("float64", "float32"))

    def _find_code_columns(self, names: list[str]) -> set[int]:
        """Return the column indices of `categorical_features`."""
        indices = set()
        for key in () if self.categorical_features is None else self.categorical_features:
            if isinstance(key, str) and key not in names:
                raise ValueError(f"categorical_features must name columns of X, got {key!r}")
            index = names.index(key) if isinstance(key, str) else key
            indices.add(validate_integer("categorical_features", index, 0, len(names) - 1))
        return indices

    def _to_state(self) -> dict[str, Any]:
        check_is_fitted(self)
        keys, names = self.categorical_features, getattr(self, "feature_names_in_", None)
        return {
            "params": {
                "categorical_features": None if keys is None else list(keys),
                "compress_tails": self.compress_tails,
                "dtype": self._resolve_dtype(),
                "handle_unknown": self.handle_unknown,
                "max_categories": self.max_categories,
            },
            "feature_names": None if names is None else list(names),
            "variables": [variable.to_state() for variable in self._variables],
            "library": self._library,
            "transform_output": getattr(self, "_sklearn_output_config", {}).get("transform"),
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any]) -> Self:
        encoder = cls(**state["params"]).set_output(transform=state["transform_output"])
        encoder._variables = [
            (CategoricalVariable if "categories" in item else NumericVariable).from_state(item)
            for item in state["variables"]
        ]
        count = encoder.n_features_in_ = validate_integer("variables", len(state["variables"]))
        libraries = ("numpy", "pandas", "polars")
        encoder._library = validate_choice("library", state["library"], libraries)
        if (names := state["feature_names"]) is not None:
            encoder.feature_names_in_ = np.array(list(map(str, names)), object).reshape(count)
        return encoder  # type: ignore[no-any-return]
