"""The Merge SOM's equations on NumPy arrays, computed in Rust, for custom training loops.

Results are float32 if the weights are float32, and otherwise float64. A NaN or infinity in any
value that a kernel reads raises a `ValueError`.

Examples
--------
One pass of a Merge SOM over a sequence:

>>> import numpy as np
>>> from sensorimotor import kernels
>>> rng = np.random.default_rng(0)
>>> w, c, context = rng.random((16, 3)), np.zeros((16, 3)), np.zeros(3)
>>> for x in rng.random((50, 3)):
...     bmu = kernels.merge_distances(x, context, w, c, alpha=0.3).argmin()
...     h = kernels.neighborhood((4, 4), bmu, sigma=1.5)
...     kernels.update(x, context, w, c, h, rate=0.1)
...     context = kernels.merge_context(w, c, bmu, beta=0.6)
"""

from functools import lru_cache
from typing import SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from sensorimotor import _engine
from sensorimotor._engine import Lattice
from sensorimotor._utils.validation import (
    FloatArray,
    validate_bool,
    validate_float_array,
    validate_integer,
    validate_number,
    validate_shape,
    validate_string,
)

__all__ = [
    "activation",
    "merge_context",
    "merge_distances",
    "mirror_distances",
    "neighborhood",
    "update",
]

_FLOAT_DTYPES = (np.dtype(np.float64), np.dtype(np.float32))
# A training loop passes the same lattice at every step, and a cache hit is faster than __new__.
_get_lattice = lru_cache(Lattice)


def merge_distances(
    x: ArrayLike, context: ArrayLike, weights: ArrayLike, context_weights: ArrayLike, alpha: float
) -> FloatArray:
    """Compute Eq. 1, ``(1 - alpha) |x - w|^2 + alpha |context - c|^2``, for each unit.

    Parameters
    ----------
    x, context : array-like of shape (n_features,)
        The sample and the context vector.
    weights, context_weights : array-like of shape (n_units, n_features)
        The codebook `w` and its context weights `c`.
    alpha : float
        The weight of the context term, from 0 to 1.

    Returns
    -------
    distances : ndarray of shape (n_units,)
        Squared distances. Their argmin is the best matching unit (BMU).

    Examples
    --------
    >>> merge_distances([1, 0], [0, 0], [[1, 0], [0, 0]], [[0, 2], [0, 0]], alpha=0.25)
    array([1.  , 0.75])
    """
    w = validate_float_array("weights", weights)
    return _engine.merge_distances(
        x,
        context,
        w,
        validate_float_array("context_weights", context_weights, w.dtype),
        validate_number("alpha", alpha),
    )


def merge_context(
    weights: ArrayLike, context_weights: ArrayLike, winner: SupportsIndex, beta: float
) -> FloatArray:
    """Compute Eq. 2, ``(1 - beta) w[winner] + beta c[winner]``, the next step's context.

    Parameters
    ----------
    weights, context_weights : array-like of shape (n_units, n_features)
        The codebook `w` and its context weights `c`.
    winner : int
        The index of the BMU.
    beta : float
        The weight of `c`, from 0 to 1.

    Returns
    -------
    context : ndarray of shape (n_features,)

    Examples
    --------
    >>> merge_context([[4, 0]], [[0, 4]], winner=0, beta=0.25)
    array([3., 1.])
    """
    w = validate_float_array("weights", weights)
    c = validate_float_array("context_weights", context_weights, w.dtype)
    return _engine.merge_context(
        w, c, validate_integer("winner", winner, 0), validate_number("beta", beta)
    )


def neighborhood(
    shape: tuple[int, int],
    winner: SupportsIndex,
    sigma: float,
    dtype: DTypeLike = np.float64,
    *,
    topology: str = "rectangular",
    periodic: bool = False,
    kind: str = "gaussian",
) -> FloatArray:
    """Compute the neighborhood function ``h = exp(-lattice_distance^2 / sigma^2)``.

    Parameters
    ----------
    shape : (int, int)
        The lattice's rows and columns.
    winner : int
        The flat index of the BMU, ``row * n_cols + col``.
    sigma : float
        The neighborhood width.
    dtype : {float64, float32}
        The dtype of the result. The weights' dtype avoids a conversion in `update`.
    topology : {"rectangular", "hexagonal"}
    periodic : bool
        Whether the lattice wraps around on both axes.
    kind : {"gaussian", "bubble"}
        With "bubble", `h` is 1 up to a lattice distance of `sigma` and 0 beyond.

    Returns
    -------
    h : ndarray of shape (n_units,)

    Examples
    --------
    >>> neighborhood((1, 3), winner=0, sigma=1.0).round(3)
    array([1.   , 0.368, 0.018])
    """
    scalar_type = np.dtype(dtype).type
    if scalar_type not in (np.float32, np.float64):
        raise ValueError(f"dtype must be float32 or float64, got {np.dtype(dtype)}")
    return _engine.neighborhood(
        _get_lattice(
            *validate_shape(shape),
            validate_string("topology", topology),
            validate_bool("periodic", periodic),
        ),
        validate_string("kind", kind),
        validate_integer("winner", winner, 0),
        validate_number("sigma", sigma),
        scalar_type is np.float32,
    )


def update(
    x: ArrayLike,
    context: ArrayLike,
    weights: FloatArray,
    context_weights: FloatArray,
    neighborhood: ArrayLike,
    rate: float,
) -> None:
    """Apply Eq. 3-4 in place: ``w += rate h (x - w)`` and ``c += rate h (context - c)``.

    If an argument is invalid, neither array is modified.

    Parameters
    ----------
    x, context : array-like of shape (n_features,)
        The sample and the context vector.
    weights, context_weights : ndarray of shape (n_units, n_features)
        The codebook `w` and its context weights `c`: writable arrays of the same float dtype, in
        any memory layout.
    neighborhood : array-like of shape (n_units,)
        The neighborhood function `h`.
    rate : float
        The learning rate, from 0 to 1.

    Examples
    --------
    >>> w, c = np.zeros((2, 1)), np.zeros((2, 1))
    >>> update([4], [8], w, c, neighborhood=[1, 0.5], rate=0.5)
    >>> w.ravel(), c.ravel()
    (array([2., 1.]), array([4., 2.]))
    """
    w = _validate_writable("weights", weights)
    c = _validate_writable("context_weights", context_weights)
    if c.dtype != w.dtype:
        raise TypeError(f"context_weights must be {w.dtype} to match weights, got {c.dtype}")
    is_copied = w is not weights or c is not context_weights
    if is_copied and np.shares_memory(weights, context_weights):
        raise ValueError("weights and context_weights must share no memory")
    _engine.update(x, context, w, c, neighborhood, validate_number("rate", rate))
    if is_copied:
        weights[...], context_weights[...] = w, c


def _validate_writable(name: str, array: object) -> FloatArray:
    """Return `array` if it is C-contiguous and aligned, and otherwise a copy to write back."""
    if type(array) is np.ndarray and array.flags.carray and array.dtype in _FLOAT_DTYPES:
        return array
    if not isinstance(array, np.ndarray) or array.dtype.type not in (np.float32, np.float64):
        actual = array.dtype if isinstance(array, np.ndarray) else type(array).__name__
        raise TypeError(
            f"{name} must be a float32 or float64 array to be updated in place, got {actual}"
        )
    if not array.flags.writeable:
        raise ValueError(f"{name} must be writable, got a read-only array")
    return validate_float_array(name, array)


def mirror_distances(motor: ArrayLike, visual: ArrayLike, kappa: float) -> FloatArray:
    """Compute Eq. 6, ``kappa motor + (1 - kappa) visual``.

    Parameters
    ----------
    motor, visual : array-like
        Distances of the same shape.
    kappa : float
        The weight of `motor`, from 0 to 1.

    Returns
    -------
    distances : ndarray of the same shape as `motor`

    Examples
    --------
    >>> mirror_distances([4, 0], [0, 4], kappa=0.75)
    array([3., 1.])
    """
    dtype = np.result_type(
        validate_float_array("motor", motor), validate_float_array("visual", visual)
    )
    return _engine.mirror_distances(
        validate_float_array("motor", motor, dtype),
        validate_float_array("visual", visual, dtype),
        validate_number("kappa", kappa),
    )


def activation(distances: ArrayLike, k: float = 10) -> FloatArray:
    """Compute Eq. 7, ``1 / (1 + exp(k (d - mean(d))))``.

    The result saturates at 1, so select the BMU from the distances instead.

    Parameters
    ----------
    distances : array-like of shape (..., n_units)
        The distances `d`. The mean is taken over the last axis.
    k : float
        The slope of the sigmoid. It must be positive.

    Returns
    -------
    activations : ndarray of shape (..., n_units)

    Examples
    --------
    >>> activation([0.0, 0.1, 0.2]).round(3)
    array([0.731, 0.5  , 0.269])
    """
    return _engine.activation(validate_float_array("distances", distances), validate_number("k", k))
