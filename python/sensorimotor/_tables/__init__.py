"""The reader of users' tables: delimited text, optionally compressed with gzip, and workbooks."""

from sensorimotor._tables.labels import build_label_mapping, escape_label, sort_labels
from sensorimotor._tables.layout import KeyColumn
from sensorimotor._tables.table import DataTable, read_table

__all__ = [
    "DataTable",
    "KeyColumn",
    "build_label_mapping",
    "escape_label",
    "read_table",
    "sort_labels",
]
