"""The encoding of one variable as centered features whose variances sum to 1."""

import math
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from sensorimotor._utils.validation import FloatArray, validate_finite_array
from sensorimotor.maps._encoding.columns import Category, factorize_column, read_numbers

OTHER_CATEGORY = "(other)"

# A normal variable has a kurtosis of 3, and an exponential one of 9.
_MAX_KURTOSIS = 12
_LINEAR_RANGE_MADS = 3


class NumericVariable(NamedTuple):
    """A column encoded as `(g(x) - mean) / std`.

    `g(x)` is `asinh((x - median) / cofactor)`, or `x` if `cofactor` is 0.
    """

    mean: float = 0.0
    std: float = 1.0
    median: float = 0.0
    cofactor: float = 0.0

    @classmethod
    def from_column(cls, name: str, column: Any, compress_tails: bool) -> Self:
        values = read_numbers(name, column)
        if not len(values := values[~np.isnan(values)]):
            return cls()
        if values.min() == values.max():
            return cls(float(values[0]))
        mean, std, kurtosis = _compute_moments(values)
        if not compress_tails or kurtosis <= _MAX_KURTOSIS:
            return cls(mean, std)
        median = float(np.median(values))
        # Without the zeros, the deviation of a mostly constant column is still positive.
        deviations = np.abs(values - median)
        cofactor = _LINEAR_RANGE_MADS * float(np.median(deviations[deviations > 0]))
        mean, std, _ = _compute_moments(cls(0, 1, median, cofactor)._compress_values(values))
        return cls(mean, std, median, cofactor)

    @property
    def n_features(self) -> int:
        return 1

    def get_feature_names(self, name: str) -> list[str]:
        return [name]

    def encode_column(self, name: str, column: Any, output: FloatArray) -> None:
        """Write the features of `column` to `output`, of shape `(1, n_samples)`."""
        values = self._compress_values(read_numbers(name, column))
        # The limit keeps an extreme outlier within the range of a float32 map.
        with np.errstate(over="ignore"):
            np.clip((values - self.mean) / self.std, -1e15, 1e15, out=output[0])

    def decode_features(self, features: FloatArray) -> NDArray[Any]:
        """Invert `encode_column` for `features` of shape `(n_samples, 1)`."""
        values = features[:, 0] * self.std + self.mean
        return np.sinh(values) * self.cofactor + self.median if self.cofactor else values

    def to_state(self) -> dict[str, Any]:
        """Return an item of "variables" in a saved file."""
        return {
            "mean": self.mean,
            "std": self.std,
            "median": self.median,
            "cofactor": self.cofactor,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        values = [state[key] for key in ("mean", "std", "median", "cofactor")]
        variable = cls(*map(float, validate_finite_array("variables", values, 4)))
        if variable.std <= 0:
            raise ValueError(f"std must be positive, got {variable.std}")
        return variable

    def _compress_values(self, values: FloatArray) -> FloatArray:
        if not self.cofactor:
            return values
        with np.errstate(over="ignore"):
            return np.arcsinh(np.clip((values - self.median) / self.cofactor, -1e300, 1e300))


def _compute_moments(values: FloatArray) -> tuple[float, float, float]:
    """Return the mean, standard deviation and kurtosis of `values`, which are not constant."""
    # A power of two prevents overflow and underflow, and adds no rounding error.
    _, exponent = math.frexp(max(values.max(), -values.min()))
    deviations = np.ldexp(values, -exponent)
    deviations -= (mean := deviations.mean())
    variance = np.square(deviations, out=deviations).mean()
    kurtosis = np.square(deviations, out=deviations).mean() / variance**2
    return math.ldexp(mean, exponent), math.ldexp(math.sqrt(variance), exponent), float(kurtosis)


class CategoricalVariable(NamedTuple):
    """A column encoded as `(one_hot - frequencies) / std`, with one `std` for all categories.

    If `has_other`, the last category stands for all that the others do not name. If
    `is_unknown_missing`, an unknown category is otherwise encoded as a missing value.
    """

    categories: list[Category]
    frequencies: FloatArray
    has_other: bool
    is_unknown_missing: bool

    @classmethod
    def from_column(
        cls, name: str, column: Any, max_categories: int, is_unknown_missing: bool
    ) -> Self:
        codes, distinct = factorize_column(name, column)
        counts = np.bincount(codes + 1, minlength=len(distinct) + 1)[1:]
        if not counts.any():
            return cls([OTHER_CATEGORY], np.ones(1), True, is_unknown_missing)
        order = sorted(
            np.flatnonzero(counts).tolist(), key=lambda index: _get_sort_key(distinct[index])
        )
        if has_other := len(order) > max_categories:
            frequent = set(sorted(order, key=lambda index: -counts[index])[: max_categories - 1])
            order = [index for index in order if index in frequent]
        categories, kept_counts = [distinct[index] for index in order], counts[order]
        if has_other:
            categories.append(OTHER_CATEGORY)
            kept_counts = np.append(kept_counts, counts.sum() - kept_counts.sum())
        return cls(categories, kept_counts / counts.sum(), has_other, is_unknown_missing)

    @property
    def n_features(self) -> int:
        return len(self.categories)

    @property
    def std(self) -> float:
        """The square root of the indicators' total variance, which is the Gini impurity."""
        return math.sqrt((self.frequencies * (1 - self.frequencies)).sum()) or 1.0

    def get_feature_names(self, name: str) -> list[str]:
        return [f"{name}={category}" for category in self.categories]

    def encode_column(self, name: str, column: Any, output: FloatArray) -> None:
        """Write the features of `column` to `output`, of shape `(n_categories, n_samples)`."""
        codes, distinct = factorize_column(name, column)
        count = self.n_features
        indices = {category: index for index, category in enumerate(self.categories)}
        unknown = count - 1 if self.has_other else -1 if self.is_unknown_missing else count
        codes = np.array([*(indices.get(value, unknown) for value in distinct), -1])[codes]
        scales = np.where(codes < 0, np.nan, 1 / self.std).astype(output.dtype)
        codes = codes.astype(np.min_scalar_type(-count - 1))
        for index, frequency in enumerate(self.frequencies):
            np.subtract(codes == index, frequency, out=output[index], dtype=output.dtype)
            output[index] *= scales

    def compute_fractions(self, features: FloatArray) -> FloatArray:
        """Return the indicators of `features`, which for a mean of rows are category fractions."""
        return features * self.std + self.frequencies

    def decode_features(self, features: FloatArray) -> NDArray[Any]:
        """Return each row's category of the largest fraction, or None if it has none."""
        fractions = self.compute_fractions(features)
        indices = np.where(fractions.sum(axis=1) > 1e-3, fractions.argmax(axis=1), -1)
        return np.array([*self.categories, None], object)[indices]

    def to_state(self) -> dict[str, Any]:
        """Return an item of "variables" in a saved file."""
        return {
            "categories": self.categories,
            "frequencies": self.frequencies,
            "has_other": self.has_other,
            "is_unknown_missing": self.is_unknown_missing,
        }

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        categories = list(state["categories"])
        if not categories or not all(isinstance(item, str | int | float) for item in categories):
            raise ValueError("categories must be strings, numbers or booleans")
        frequencies = validate_finite_array("frequencies", state["frequencies"], len(categories))
        flags = bool(state["has_other"]), bool(state["is_unknown_missing"])
        return cls(categories, frequencies.reshape(len(categories)), *flags)


def _get_sort_key(category: Category) -> tuple[float, str, str]:
    """Order numbers by value, and then text alphabetically."""
    if isinstance(category, str):
        return math.inf, category.casefold(), category
    return category, "", ""
