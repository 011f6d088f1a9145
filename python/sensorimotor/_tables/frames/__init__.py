"""Reads a table of any column types and size into a polars DataFrame, and parses its columns."""

from sensorimotor._tables.frames.categories import (
    count_cells,
    encode_categories,
    find_missing_cells,
    match_categories,
    unify_spellings,
)
from sensorimotor._tables.frames.header import get_name_key
from sensorimotor._tables.frames.numbers import NumberParser, Numbers, sample_cells
from sensorimotor._tables.frames.reader import SourceTable, convert_frame, read_frame
from sensorimotor._tables.frames.writer import format_csv

__all__ = [
    "NumberParser",
    "Numbers",
    "SourceTable",
    "convert_frame",
    "count_cells",
    "encode_categories",
    "find_missing_cells",
    "format_csv",
    "get_name_key",
    "match_categories",
    "read_frame",
    "sample_cells",
    "unify_spellings",
]
