"""Text of bounded length, and JSON that cannot end its script element."""

import json
import math

MAX_NAME_LENGTH = 60


def shorten_text(text: str, max_length: int = MAX_NAME_LENGTH) -> str:
    return text if len(text) <= max_length else text[: max_length - 1] + "…"


def format_number(value: float | None, unit: str = "") -> str:
    """Return `value` with 3 significant digits, or with all before the decimal point."""
    if value is None or not math.isfinite(value):
        return ""
    # A year has no thousands separator.
    separator = "," if abs(value) >= 10_000 else ""
    text = f"{value:{separator}.0f}" if 100 <= abs(value) < 1e12 else f"{value:.3g}"
    return f"{text}{'' if unit == '%' else ' '}{unit}".strip()


def escape_json(text: str) -> str:
    """Replace the characters of HTML's syntax, which JSON has only within strings."""
    return text.replace("<", "\\u003c").replace(">", "\\u003e").replace("&", "\\u0026")


def serialize_for_script(value: object) -> str:
    return escape_json(
        json.dumps(value, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
    )
