"""Import robotology's `yarp` module, and convert its values to Python and NumPy types."""

import ctypes
import os
import warnings
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

_INSTALL_HINT = (
    "PyPI's yarp is an unrelated package: if it is installed, run `pip uninstall yarp`. Then run "
    "`conda install -c conda-forge yarp-python`, and install sensorimotor into that environment."
)


def load_yarp() -> Any:
    """Import and initialize the `yarp` module. This causes no network traffic."""
    # By default YARP logs every port and connection.
    os.environ.setdefault("YARP_QUIET", "1")
    try:
        # Older builds warn on import, and crash the process if warnings are errors.
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            import yarp
    except Exception as error:  # An unrelated package named yarp can raise any exception.
        raise ImportError(
            f"cannot import robotology's yarp module ({error}). {_INSTALL_HINT}"
        ) from error
    if not hasattr(yarp, "BufferedPortImageRgb"):
        raise ImportError(f"the installed yarp module is not robotology's. {_INSTALL_HINT}")
    if not yarp.Network.initialized():
        # A network clock blocks while its simulator is paused.
        yarp.Network.init(yarp.YARP_CLOCK_SYSTEM)
    return yarp


def format_floats(values: ArrayLike) -> str:
    """Format `values` in the text syntax of a `Bottle`, at full float64 precision.

    Examples
    --------
    >>> format_floats([20, -1e-7])
    '20.0 -0.0000001'
    """
    flat_values = np.asarray(values, np.float64).ravel()
    return " ".join(np.format_float_positional(value, trim="0") for value in flat_values)


def decode_bottle(bottle: Any) -> list[Any]:
    """Convert a `Bottle` to nested lists of numbers and strings."""
    return [_decode_value(bottle.get(index)) for index in range(bottle.size())]


def _decode_value(value: Any) -> Any:
    if value.isList():
        return decode_bottle(value.asList())
    if value.isFloat64():
        return value.asFloat64()
    if value.isInt32():
        return value.asInt32()
    return value.asString() if value.isString() else value.toString()


def parse_properties(items: list[Any]) -> dict[str, Any]:
    """Collect the `(key value)` pairs of a decoded bottle."""
    return {item[0]: item[1] for item in items if isinstance(item, list) and len(item) > 1}


def get_pixel_view(image: Any) -> NDArray[np.uint8]:
    """Return a `(height, width, 3)` view of an `ImageRgb`'s buffer, without its row padding."""
    height, width, row_stride = image.height(), image.width(), image.getRowSize()
    if height * width == 0:
        return np.empty((height, width, 3), np.uint8)
    buffer = (ctypes.c_uint8 * (height * row_stride)).from_address(int(image.getRawImage()))
    return np.ndarray((height, width, 3), np.uint8, buffer, strides=(row_stride, 3, 1))
