"""Users' text in a figure: shortened, without markup, and in a font that has its characters."""

import unicodedata
import warnings
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from matplotlib import font_manager, rcParams
from matplotlib.ft2font import FT2Font

_MAX_WIDTH = 48


def measure_width(text: str) -> int:
    """Return the width of `text` in Latin characters. A CJK character counts as two."""
    return sum(1 + (unicodedata.east_asian_width(character) in "WF") for character in text)


def _shorten(text: str, max_width: int) -> str:
    """Remove the middle of a long `text`, since similar names often differ at the end."""
    if len(text) <= max_width and measure_width(text) <= max_width:
        return text
    length = max_width // 2 - 1
    while measure_width(shortened := f"{text[:length]}…{text[-length:]}") > max_width:
        length -= 1
    return shortened


def _find_covered(font: FT2Font, characters: Iterable[str]) -> set[str]:
    return {character for character in characters if font.get_char_index(ord(character))}


@cache
def _find_fallback_fonts(characters: frozenset[str]) -> tuple[list[str], set[str]]:
    """Return installed font families that have `characters`, and the characters that none has."""
    families, missing = [], set(characters)
    # Matplotlib's cached font list lacks fonts that were installed after it.
    manager = font_manager.fontManager
    paths = {*font_manager.findSystemFonts(), *(entry.fname for entry in manager.ttflist)}
    coverage = {}
    for path in sorted(paths):
        with suppress(OSError, RuntimeError):  # Unreadable fonts are skipped, as by Matplotlib.
            font = FT2Font(path)
            # Last Resort has a placeholder for every character.
            if font.scalable and not font.family_name.startswith("Last Resort"):
                coverage[path] = _find_covered(font, missing)
    while coverage:
        path = max(coverage, key=lambda key: len(coverage[key] & missing))
        if missing.isdisjoint(coverage[path]):
            break
        manager.addfont(path)
        families.append(FT2Font(path).family_name)
        missing -= coverage[path]
    return families, missing


def format_labels(
    labels: Iterable[Any], max_width: int = _MAX_WIDTH
) -> tuple[list[str], dict[str, Any]]:
    """Return `labels` as legible strings, and the `Text` properties to draw them with."""
    texts = [_shorten(" ".join(str(label).split()), max_width) for label in labels]
    missing, families = set("".join(texts)), list(rcParams["font.family"])
    for family in families:
        path = font_manager.findfont(font_manager.FontProperties(family=[family]))
        missing -= _find_covered(font_manager.get_font(path), missing)
    if missing:
        fallback_families, missing = _find_fallback_fonts(frozenset(missing))
        families += fallback_families
    if missing:
        warnings.warn(
            f"no installed font has {''.join(sorted(missing)[:10])!r}, so labels show escape "
            "sequences; install one that does, such as Noto Sans CJK",
            skip_file_prefixes=(str(Path(__file__).parent),),
            stacklevel=2,
        )
        escapes = {ord(character): ascii(character)[1:-1] for character in missing}
        texts = [text.translate(escapes) for text in texts]
    return texts, {"fontfamily": families, "parse_math": False, "usetex": False}
