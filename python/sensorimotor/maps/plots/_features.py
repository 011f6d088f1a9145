"""The codebook in the units of a pipeline's input: its steps are inverted as far as possible."""

import warnings
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import (
    FunctionTransformer,
    KBinsDiscretizer,
    OneHotEncoder,
    OrdinalEncoder,
)

# Their inverses expect exact codes, which a mean of rows is not.
_CODE_ENCODERS = (KBinsDiscretizer, OneHotEncoder, OrdinalEncoder)

type Names = list[str] | None


class Feature(NamedTuple):
    """A value or category per unit. `column` is its index in a step's output, or None if final."""

    name: str
    values: NDArray[Any]
    column: int | None = None


def flatten_steps(estimator: Any) -> list[Any]:
    """Return the steps of nested pipelines in order, or any other `estimator` alone."""
    if isinstance(estimator, Pipeline):
        return [leaf for _, step in estimator.steps for leaf in flatten_steps(step)]
    is_identity = isinstance(estimator, FunctionTransformer) and estimator.func is None
    return [] if estimator is None or isinstance(estimator, str) or is_identity else [estimator]


def _get_input_names(step: Any, names: Names) -> Names:
    names = getattr(step, "feature_names_in_", names)
    if names is None and hasattr(step, "n_features_in_"):
        return [f"feature {index}" for index in range(step.n_features_in_)]
    return None if names is None else list(names)


def _get_output_names(step: Any, names: Names) -> Names:
    try:
        return list(step.get_feature_names_out(names))
    except AttributeError:  # The step, or one nested in it, does not name its output.
        return names if isinstance(step, FunctionTransformer) else None


def list_names(steps: Sequence[Any], names: Names = None) -> list[Names]:
    """Return the input names of each step, followed by the output names of the last."""
    all_names = []
    for step in steps:
        all_names.append(names := _get_input_names(step, names))
        names = _get_output_names(step, names)
    return [*all_names, names]


def rename_features(features: list[Feature], names: Names) -> list[Feature]:
    """Return `features` with the `names` of their columns, except for final ones."""
    labels: dict[int | None, str] = {} if names is None else dict(enumerate(names))
    return [Feature(labels.get(column, name), values, column) for name, values, column in features]


def _finalize(features: list[Feature]) -> list[Feature]:
    return [Feature(name, values) for name, values, _ in features]


def _invert_branches(
    step: ColumnTransformer, features: list[Feature], names: list[str]
) -> list[Feature]:
    """Invert each branch on its own, since a `ColumnTransformer` has no `inverse_transform`."""
    ordered = [(-1, feature) for feature in features if feature.column is None]
    for key, transformer, _ in step.transformers_:
        outputs, inputs = step.output_indices_[key], step._transformer_to_input_indices[key]
        weight = (step.transformer_weights or {}).get(key) or 1
        branch = [
            Feature(name, values / weight if weight != 1 else values, column - outputs.start)
            for name, values, column in features
            if column is not None and outputs.start <= column < outputs.stop
        ]
        if not branch:
            continue
        for name, values, column in invert_steps(
            flatten_steps(transformer), branch, [names[index] for index in inputs]
        ):
            if column is None:
                ordered.append((inputs[0], Feature(name, values)))
            else:
                ordered.append((inputs[column], Feature(name, values, inputs[column])))
    return [feature for _, feature in sorted(ordered, key=lambda item: item[0])]


def _call_inverse(step: Any, features: list[Feature], n_outputs: int) -> list[Feature]:
    """Apply `inverse_transform`. A column that a later step dropped is not restored."""
    known = {column: values for _, values, column in features if column is not None}
    matrix = np.zeros((len(features[0].values), n_outputs))
    matrix[:, list(known)] = np.column_stack(list(known.values()))
    is_missing = np.isnan(matrix)
    inverse = step.inverse_transform(np.where(is_missing, 0, matrix))
    is_columnwise = np.shape(inverse) == matrix.shape
    inverted = []
    for column, values in enumerate(np.asarray(inverse).T):
        if values.dtype.hasobject and all(isinstance(value, float) for value in values):
            values = values.astype(float)
        if is_columnwise and is_missing[:, column].any():
            values = np.where(is_missing[:, column], np.nan, values)
        if column in known or not is_columnwise:
            inverted.append(Feature(f"feature {column}", values, column))
    return inverted + [feature for feature in features if feature.column is None]


def _invert_step(
    step: Any, features: list[Feature], inputs: Names, outputs: Names
) -> list[Feature]:
    columns = [feature.column for feature in features if feature.column is not None]
    if not columns or inputs is None or isinstance(step, _CODE_ENCODERS):
        return _finalize(features)
    if isinstance(step, ColumnTransformer):
        return _invert_branches(step, features, inputs)
    if outputs and (hasattr(step, "get_support") or hasattr(step, "add_indicator")):
        # Selectors and imputers keep the values and the names of their columns.
        indices = {name: index for index, name in enumerate(inputs)}
        return [
            Feature(name, values, None if column is None else indices.get(name))
            for name, values, column in features
        ]
    if getattr(step, "inverse_func", True) is None or not hasattr(step, "inverse_transform"):
        warnings.warn(
            f"{type(step).__name__} has no inverse, so features are shown in its output's units",
            skip_file_prefixes=(str(Path(__file__).parent),),
            stacklevel=2,
        )
        return _finalize(features)
    return _call_inverse(step, features, len(outputs) if outputs else max(columns) + 1)


def invert_steps(
    steps: Sequence[Any], features: list[Feature], names: Names = None
) -> list[Feature]:
    """Convert `features` from the output of `steps` to their input, whose names may be `names`."""
    all_names = list_names(steps, names)
    for index, step in reversed(list(enumerate(steps))):
        inputs = all_names[index]
        outputs = _get_output_names(step, inputs)
        features = _invert_step(step, rename_features(features, outputs), inputs, outputs)
    return rename_features(features, all_names[0])
