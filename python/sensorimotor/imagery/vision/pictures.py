"""Conversion of picture files, PIL images and arrays to 8-bit RGB."""

import os
import struct
import sys
import warnings
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, ImageFile, UnidentifiedImageError

from sensorimotor._utils.files import FilePath

type Picture = FilePath | Image.Image | NDArray[Any]

MAX_PIXELS = 70_000_000

_MAX_SIDE_PX = 2400
_MIN_8_BIT_PEAK = 16  # Lower values are a mask or class labels.
_MIN_BACKDROP_DISTANCE = 60
_DECODING_ERRORS = (
    OSError,
    SyntaxError,
    ValueError,
    TypeError,
    EOFError,
    LookupError,
    RuntimeError,
    struct.error,
)
_TRANSPOSITIONS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
# Pillow keeps the high byte of 16-bit color. Decoding in the other byte order gives the low byte.
_SWAPPED_RAW_MODES = {
    f"{mode};16{order}": f"{mode};16{swapped}"
    for mode in ("RGB", "RGBA")
    for order, swapped in (("B", "L"), ("L", "B"), ("N", "B" if sys.byteorder == "little" else "L"))
}


def load_picture(picture: Picture) -> Image.Image:
    """Return `picture` as an upright, opaque RGB image with sides of at most 2,400 px.

    Parameters
    ----------
    picture : path-like, PIL.Image.Image or ndarray
        An array has shape (height, width), or (height, width, n_channels) with 1 to 4 channels.

    Returns
    -------
    PIL.Image.Image
    """
    with warnings.catch_warnings():
        # Pillow warns about corrupt metadata, which is optional, and sizes, which are checked here.
        warnings.simplefilter("ignore")
        if isinstance(picture, np.ndarray):
            image = _convert_array(picture)
        elif isinstance(picture, Image.Image):
            _validate_size("the picture", *picture.size)
            image = _convert_image(picture)
        elif isinstance(picture, str | os.PathLike):
            with Path(picture).open("rb") as file:
                image = _decode_file(file, str(picture))
        else:
            raise TypeError(
                "source must be a Robot, a View, a picture's path, a PIL image or a NumPy array, "
                f"got {type(picture).__name__}"
            )
    image = image.reduce(-(-max(image.size) // _MAX_SIDE_PX))
    return _remove_alpha(image) if image.mode == "RGBA" else image.convert("RGB")


def _validate_size(name: str, width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise _create_size_error(name)
    if not width * height:
        raise ValueError(f"{name} is empty: it has {width} x {height} pixels")


def _create_size_error(name: str) -> ValueError:
    return ValueError(f"{name} is too large: the limit is {MAX_PIXELS // 10**6} megapixels")


def _open_image(file: IO[bytes]) -> ImageFile.ImageFile:
    file.seek(0)
    with suppress(UnidentifiedImageError):  # Avoid importing every plugin for these.
        return Image.open(file, formats=("PNG", "JPEG"))
    Image.init()
    # Pillow decodes EPS by running it in Ghostscript.
    return Image.open(file, formats=[name for name in Image.ID if name != "EPS"])


def _decode_file(file: IO[bytes], name: str) -> Image.Image:
    try:
        image = _open_image(file)
        if image.width * image.height > MAX_PIXELS:
            raise Image.DecompressionBombError
        image.draft(None, (_MAX_SIDE_PX // 4, _MAX_SIDE_PX // 4))
        low_byte_tiles = _get_low_byte_tiles(image)
        image.load()
        if not low_byte_tiles:
            return _convert_image(image)
        low_bytes = _open_image(file)
        low_bytes.tile = low_byte_tiles
        pixels = np.asarray(image, np.uint16) << 8 | np.asarray(low_bytes)
        return _apply_orientation(_convert_array(pixels), image)
    except Image.DecompressionBombError:
        raise _create_size_error(name) from None
    except UnidentifiedImageError:
        raise ValueError(
            f"{name} is not a PNG or JPEG picture, nor in another raster format that Pillow opens"
        ) from None
    except _DECODING_ERRORS as error:
        raise ValueError(f"{name} is a damaged picture: {error}") from error


def _get_low_byte_tiles(image: ImageFile.ImageFile) -> list[Any]:
    """Return decoder tiles for the low bytes of 16-bit color, or none for other images."""
    tiles = []
    for tile in image.tile:
        raw_mode, *options = (
            tile.args if isinstance(tile.args, tuple) and tile.args else [tile.args]
        )
        if not isinstance(raw_mode, str) or raw_mode not in _SWAPPED_RAW_MODES:
            return []
        swapped = _SWAPPED_RAW_MODES[raw_mode]
        tiles.append(tile._replace(args=(swapped, *options) if options else swapped))
    return tiles


def _convert_image(image: Image.Image) -> Image.Image:
    """Return an upright copy of `image` in mode L, RGB or RGBA."""
    if image.mode.startswith(("I", "F")):  # Pillow's conversion would clip these at 255.
        converted = _convert_array(np.asarray(image))
    elif image.has_transparency_data:
        converted = (image.convert("LA") if image.mode == "La" else image).convert("RGBA")
    else:
        converted = image.convert("L" if image.mode in ("1", "L") else "RGB")
        if not any(np.reshape(converted.histogram(), (-1, 256))[:, _MIN_8_BIT_PEAK:].flat):
            converted = _convert_array(np.asarray(converted))
    return _apply_orientation(converted, image)


def _apply_orientation(image: Image.Image, original: Image.Image) -> Image.Image:
    # `ImageOps.exif_transpose` also serializes the other tags, which fails if one is mistyped.
    with suppress(*_DECODING_ERRORS):
        return image.transpose(_TRANSPOSITIONS[original.getexif()[ExifTags.Base.Orientation]])
    return image


def _convert_array(array: NDArray[Any]) -> Image.Image:
    """Return `array` as an image in mode L, RGB or RGBA."""
    if array.dtype.kind not in "buif":
        raise TypeError(f"a picture array must hold booleans or real numbers, got {array.dtype}")
    if array.ndim != 2 and not (array.ndim == 3 and 1 <= array.shape[2] <= 4):
        raise ValueError(
            "a picture array must have shape (height, width) or (height, width, n_channels) "
            f"with 1 to 4 channels, got {array.shape}"
        )
    _validate_size("the picture array", array.shape[1], array.shape[0])
    pixels = np.atleast_3d(np.asarray(array))
    has_alpha = pixels.shape[2] % 2 == 0
    colors = _scale_to_8_bits(pixels[..., : pixels.shape[2] - has_alpha])
    image = Image.fromarray(colors[..., 0] if colors.shape[2] == 1 else colors)
    if has_alpha:
        image = image.convert("RGB")
        image.putalpha(Image.fromarray(_scale_to_8_bits(pixels[..., -1])))
    return image


def _scale_to_8_bits(values: NDArray[Any]) -> NDArray[np.uint8]:
    """Map the largest value to 255, since the range in use is rarely that of the dtype."""
    low, high = float(values.min()), float(values.max())
    if not np.isfinite(high - low):
        raise ValueError("the picture contains NaN or infinity")
    if values.dtype == np.uint8 and high >= _MIN_8_BIT_PEAK:
        return values
    if low == high:
        return np.full(values.shape, 255 * (high > 0), np.uint8)
    # Keep zero as black unless that would leave little contrast: shadows are found by ratios.
    offset = 0.0 if 0 <= low < 0.75 * high else low
    scaled = np.empty(values.shape, np.uint8)
    for start in range(0, len(values), 256):  # Bounds the memory of the float64 intermediates.
        rows = values[start : start + 256].astype(np.float64)
        scaled[start : start + 256] = (rows - offset) / (high - offset) * 255 + 0.5
    return scaled


def _remove_alpha(image: Image.Image) -> Image.Image:
    """Composite an RGBA `image` on white, or on another color if it contains white itself."""
    samples = np.asarray(image.resize((96, 96), Image.Resampling.NEAREST)).reshape(-1, 4)
    colors = samples[samples[:, 3] > samples[:, 3].max() // 2, :3].astype(float)
    backdrops = np.array([(255, 255, 255), (128, 128, 128), *product((0, 255), repeat=3)])
    index = 0
    if len(colors):
        distances = np.percentile(np.linalg.norm(colors - backdrops[:, None], axis=2), 2, axis=1)
        index = int(np.minimum(distances, _MIN_BACKDROP_DISTANCE).argmax())
    backdrop = Image.new("RGBA", image.size, tuple(backdrops[index].tolist()))
    return Image.alpha_composite(backdrop, image).convert("RGB")
