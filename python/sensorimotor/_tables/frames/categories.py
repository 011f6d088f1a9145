"""Missing values and alternative spellings in columns of categories."""

from collections.abc import Collection, Mapping, Sequence

import polars as pl

from sensorimotor._tables.labels import get_label_key
from sensorimotor._tables.number_format import MISSING_CELLS

# "None" is more often a category, such as no insurance, than a missing value.
_MISSING_CATEGORIES = MISSING_CELLS - {"none"} | {"?", "-", "n.a.", "\\n"}
# Beside one of its peers, "-" is a sign and "NA" is North America.
_PEER_CATEGORIES = {"-": ("+",), "NA": ("EU", "EMEA", "APAC")}


def count_cells(column: pl.Series) -> dict[str, int]:
    """Return the count of each distinct cell, the most frequent first."""
    counts = column.alias("cell").value_counts().drop_nulls().cast({"cell": pl.String})
    return dict(counts.sort("count", "cell", descending=[True, False]).iter_rows())


def find_missing_cells(cells: Collection[str]) -> set[str]:
    """Return those of a column's distinct `cells` that stand for a missing value."""
    return {
        cell
        for cell in cells
        if cell.lower() in _MISSING_CATEGORIES
        and not any(peer in cells for peer in _PEER_CATEGORIES.get(cell, ()))
    }


def _get_category_key(cell: str) -> str:
    return get_label_key(" ".join(cell.split()).removesuffix("."))


def unify_spellings(cells: Sequence[str]) -> dict[str, str]:
    """Map each of the distinct `cells` to the first spelling of its category.

    Spellings differ in letter case, spacing, Unicode form, number format or a final period.
    """
    spellings: dict[str, str] = {}
    mapping = {cell: spellings.setdefault(_get_category_key(cell), cell) for cell in cells}
    # If case is all that differs, as in the genotypes AA, Aa and aa, then it is significant.
    is_case_significant = len(spellings) == 1 and max(map(len, cells)) <= 2
    return {cell: cell for cell in cells} if is_case_significant else mapping


def match_categories(cells: Collection[str], categories: Sequence[str]) -> dict[str, str]:
    """Map each of `cells` that is a spelling of one of `categories` to that category."""
    by_key = {_get_category_key(category): category for category in categories}
    matches = {
        cell: cell if cell in categories else by_key.get(_get_category_key(cell)) for cell in cells
    }
    return {cell: category for cell, category in matches.items() if category is not None}


def encode_categories(column: pl.Series, mapping: Mapping[str, str]) -> pl.Series:
    """Return the category of each cell as an enum, or null for a cell that `mapping` lacks."""
    codes = column.cast(pl.String).cast(pl.Enum(list(mapping)), strict=False).to_physical()
    categories = list(mapping.values())
    dtype = pl.Enum(sorted(set(categories)))
    return pl.Series(column.name, categories, dtype).gather(codes)
