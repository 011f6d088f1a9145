"""Colors and labels for figures."""

from collections.abc import Sequence

# Okabe and Ito's colors, which stay distinct with any kind of color blindness.
BLUE, ORANGE, GREEN, PINK = "#0072B2", "#E69F00", "#009E73", "#CC79A7"
SKY, RED, YELLOW, GREY = "#56B4E9", "#D55E00", "#F0E442", "#777777"
BLACK = "#222222"

# Pink is last: with deuteranopia, small pink markers resemble green ones.
CATEGORIES = (BLUE, ORANGE, GREEN, BLACK, SKY, YELLOW, RED, PINK)
# Each is the color farthest in CIELAB from `CATEGORIES`, white and the ones before it.
_EXTENDED_CATEGORIES = (
    *CATEGORIES,
    *("#661199", "#666600", "#881122", "#55EE77", "#CC77FF", "#FFAA88", "#FF3366", "#00EEEE"),
    *("#BBCC88", "#CC1199", "#663366", "#77AA00", "#777777", "#0077FF", "#115533", "#BBAAFF"),
    *("#007711", "#AA6644", "#AABBBB", "#8866BB", "#554422", "#005566"),
)
MAX_CATEGORIES = len(_EXTENDED_CATEGORIES)
MARKERS = ("o", "s", "^", "D", "v", "P", "X")

_MAX_LABEL_LENGTH = 24


def get_color(index: int, count: int = 0) -> str:
    """Return the color of category `index`, from viridis if `count` exceeds `CATEGORIES`."""
    if count <= len(CATEGORIES):
        return CATEGORIES[index % len(CATEGORIES)]
    from matplotlib import colormaps, colors

    return colors.to_hex(colormaps["viridis"]((index + 0.5) / count))


def get_category_color(index: int, count: int) -> str:
    """Like `get_color`, but with distinct colors for up to `MAX_CATEGORIES` unordered classes."""
    return _EXTENDED_CATEGORIES[index] if count <= MAX_CATEGORIES else get_color(index, count)


def get_contrast_color(background: str) -> str:
    """Return black or white, whichever is more legible on the hex color `background`."""
    red, green, blue = bytes.fromhex(background.removeprefix("#"))
    return "black" if 0.299 * red + 0.587 * green + 0.114 * blue > 135 else "white"


def format_category_labels(labels: Sequence[str]) -> list[str]:
    """Escape `labels`, and number them if they are too many to tell apart by color alone."""
    if len(labels) <= len(CATEGORIES):
        return list(map(escape_label, labels))
    return [f"{number}. {escape_label(label)}" for number, label in enumerate(labels, 1)]


def get_marker(index: int) -> str:
    """Return the marker of category `index`."""
    return MARKERS[index % len(MARKERS)]


def escape_label(label: object) -> str:
    """Return `label` truncated, with Matplotlib's mathtext delimiter escaped."""
    text = str(label)
    truncated = text if len(text) <= _MAX_LABEL_LENGTH else text[: _MAX_LABEL_LENGTH - 1] + "…"
    return truncated.replace("$", r"\$")
