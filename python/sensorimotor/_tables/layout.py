"""Finds a table's header, its first data row and its key columns."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from sensorimotor._tables.number_format import is_missing, parse_number
from sensorimotor._tables.records import Record
from sensorimotor._utils.files import FilePath

# The names that pandas, R and readr give to a row index, after `normalize_name`.
_EXPORTED_INDEX_NAME = re.compile(r"|unnamed \d+|level \d+|index|1")


class KeyColumn(NamedTuple):
    """A column that identifies or labels a row, and is not a feature.

    Attributes
    ----------
    name : str
    aliases : tuple of str
        Other names of the column, in order of precedence.
    is_required : bool
        If true and the header does not name the column, it is found by position.
    is_numeric : bool
        Whether each cell must be a finite number.
    """

    name: str
    aliases: tuple[str, ...] = ()
    is_required: bool = True
    is_numeric: bool = False

    def find_columns(self, names: Sequence[str]) -> list[int]:
        """Return the indices of the header `names` that denote this key, best match first."""
        stems = [re.sub(r" (id|no|nr|number|name|index|deg)$", "", name) for name in names]
        return [
            column
            for alias in map(normalize_name, (self.name, *self.aliases))
            for column, name in enumerate(names)
            if alias in (name, stems[column])
        ]


class Layout(NamedTuple):
    """The structure of a table.

    Attributes
    ----------
    header : list of str
        The cells of the header row, or an empty list.
    names : list of str
        One name per column. Without a header they are "column 1", "column 2" and so on.
    key_columns : dict
        The column index of each key that the table has.
    first_data_index : int
        The index of the first data record.
    """

    header: list[str]
    names: list[str]
    key_columns: dict[str, int]
    first_data_index: int


def normalize_name(name: str) -> str:
    """Return a header cell as lowercase words: `TimeStamp_[ms]` becomes `time stamp ms`."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return " ".join(re.findall(r"[^\W_]+", spaced.casefold()))


def detect_layout(path: FilePath, sample: list[Record], keys: Sequence[KeyColumn]) -> Layout:
    """Return the layout of a table whose first records are `sample`."""
    required_keys = [key for key in keys if key.is_required]
    first_data_index = _find_first_data_record(sample, required_keys)
    if first_data_index is None:
        expected = ", ".join(key.name for key in required_keys)
        raise ValueError(f"{path} has no rows of {expected and f'{expected} and '}values")
    rows = [record for record in sample[first_data_index:] if not record.is_comment]
    header = _find_header(sample[:first_data_index], rows, keys)
    if header:
        names = _get_names(header)
        if has_row_names(names, rows):
            names = ["", *names]
        # Cells to the right of the header, such as remarks, form unnamed columns.
        names += [""] * (get_typical_length(rows) - len(names))
    else:
        names = [f"column {number}" for number in range(1, get_typical_length(rows) + 1)]
    key_columns = _assign_keys(path, list(map(normalize_name, names)), keys)
    return Layout(header.cells if header else [], names, key_columns, first_data_index)


def _get_names(record: Record) -> list[str]:
    """Return the cells of a header, without the "# " that `numpy.savetxt` prepends."""
    first, *rest = record.cells
    if first == "#" and record.width > 1 and not rest[0].startswith("#"):
        return rest
    return [first.lstrip("# "), *rest]


def get_typical_length(records: list[Record]) -> int:
    return Counter(len(record.cells) for record in records).most_common(1)[0][0]


def _count_named_keys(record: Record, keys: Sequence[KeyColumn]) -> int:
    names = list(map(normalize_name, record.cells))
    return sum(bool(key.find_columns(names)) for key in keys)


def _find_first_data_record(sample: list[Record], required_keys: list[KeyColumn]) -> int | None:
    """Return the index of the first record that is not a title, a comment or a header."""
    numeric_columns = {
        index: {column for column, cell in enumerate(record.cells) if _is_number(cell)}
        for index, record in enumerate(sample)
        if not record.is_comment
    }
    candidates = [index for index, columns in numeric_columns.items() if columns]
    if not candidates:
        return None
    typical_length = get_typical_length([sample[index] for index in candidates])
    counts = Counter(column for index in candidates for column in numeric_columns[index])
    usually_numeric = {column for column, count in counts.items() if 2 * count > len(candidates)}

    def is_data(index: int) -> bool:
        record = sample[index]
        cells, n_numbers = record.cells[: record.width], len(numeric_columns[index])
        # pandas numbers the columns of an array from 0.
        numbered_cells = cells[1:] if cells[0] == "" else cells
        if len(cells) > 1 and numbered_cells == list(map(str, range(len(numbered_cells)))):
            return False
        n_text_cells = sum(
            column in usually_numeric and not _is_number(cell) and not is_missing(cell)
            for column, cell in enumerate(cells)
        )
        # A line such as "Rate,120" has text where the data has numbers, and few cells.
        if n_text_cells and (n_numbers <= n_text_cells or 2 * len(cells) <= typical_length):
            return False
        return len(cells) >= len(required_keys) and 2 * len(record.cells) > typical_length

    if required_keys:
        for index, record in enumerate(sample):
            if _count_named_keys(record, required_keys) == len(required_keys):
                return next((later for later in candidates if later > index), None)
    return next(filter(is_data, candidates), None)


def _is_number(cell: str) -> bool:
    return not is_missing(cell) and parse_number(cell) is not None


def _find_header(
    preamble: list[Record], rows: list[Record], keys: Sequence[KeyColumn]
) -> Record | None:
    """Return the record that names the most keys, or else the most columns."""
    width = Counter(row.width for row in rows).most_common(1)[0][0]
    candidates = [
        record
        for record in preamble
        if _count_named_keys(record, keys) > 1
        or (record.width >= width - 1 and len(_get_names(record)) <= len(rows[0].cells) + 1)
    ]

    def rank(record: Record) -> tuple[int, ...]:
        n_names = sum(bool(cell) and not _is_number(cell) for cell in record.cells)
        return _count_named_keys(record, keys), not record.is_comment, n_names

    return max(candidates, key=rank, default=None)


def has_row_names(names: list[str], rows: list[Record]) -> bool:
    """Return whether the rows start with names that the header omits, as in R's `write.table`."""
    return (
        all(len(row.cells) == len(names) + 1 for row in rows)
        and any(row.cells[-1] for row in rows)
        and len({row.cells[0] for row in rows}) == len(rows)
    )


def _assign_keys(path: FilePath, names: list[str], keys: Sequence[KeyColumn]) -> dict[str, int]:
    """Find each key by name. If a required key is not named, all required keys go by position."""
    named = {key.name: columns[0] for key in keys if (columns := key.find_columns(names))}
    required_names = [key.name for key in keys if key.is_required]
    unnamed_keys = [key for key in keys if key.is_required and key.name not in named]
    if not unnamed_keys:
        return named
    optional = {name: column for name, column in named.items() if name not in required_names}
    columns = [column for column in range(len(names)) if column not in optional.values()]
    while columns and _EXPORTED_INDEX_NAME.fullmatch(names[columns[0]]):
        columns.pop(0)
    positional = dict(zip(required_names, columns, strict=False)) | optional
    if len(columns) < len(required_names) or not named.items() <= positional.items():
        accepted_names = " or ".join(map(repr, (unnamed_keys[0].name, *unnamed_keys[0].aliases)))
        raise ValueError(
            f"{path} has no column named {accepted_names}, and its first columns are not "
            f"{', '.join(required_names)}"
        )
    return positional
