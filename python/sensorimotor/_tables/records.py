"""Splits a file into records of text cells."""

import csv
import gzip
import io
import logging
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import chardet
from python_calamine import CalamineError, CalamineWorkbook, CellError, SheetVisibleEnum

from sensorimotor._tables.number_format import is_missing, parse_number
from sensorimotor._utils.files import FilePath

MAX_FILE_BYTES = 1 << 30
LOGGER = logging.getLogger("sensorimotor")

_GZIP_SIGNATURE, _ZIP_SIGNATURE, _OLE_SIGNATURE = b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_ENCODINGS = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{code_page}" for code_page in (874, 932, 949, *range(1250, 1258))),
    "gb18030",
)
DELIMITERS = (";", "\t", ",", "|", " ")
SAMPLE_LINE_COUNT = 200
_FORMAT_ERRORS = (
    *(CalamineError, csv.Error, EOFError, gzip.BadGzipFile),
    *(UnicodeDecodeError, zipfile.BadZipFile, zlib.error),
)


class Record(NamedTuple):
    """The stripped cells of a row, and its 1-based number in the file."""

    row_number: int
    cells: list[str]

    @property
    def width(self) -> int:
        """Number of cells up to the last one that is not empty."""
        return max(index for index, cell in enumerate(self.cells, 1) if cell)

    @property
    def is_comment(self) -> bool:
        return self.cells[0].startswith("#") and not is_missing(self.cells[0])


def read_records(path: FilePath) -> Iterator[Record]:
    """Yield the rows of a file that are not blank. The content determines the format."""
    with explain_format_errors(path):
        content = read_bytes(path)
        split_content = split_workbook if is_workbook(content) else _split_text
        yield from create_records(split_content(path, content))


def create_records(rows: Iterable[tuple[int, list[str]]]) -> Iterator[Record]:
    """Yield a record for each numbered row that is not blank."""
    for row_number, cells in rows:
        if any(stripped := [cell.strip() for cell in cells]):
            yield Record(row_number, stripped)


@contextmanager
def explain_format_errors(path: FilePath, *other_errors: type[BaseException]) -> Iterator[None]:
    """Convert the errors of decoders and parsers in the block to a ValueError that names `path`."""
    errors: tuple[type[BaseException], ...] = (*_FORMAT_ERRORS, *other_errors)
    try:
        yield
    except errors as error:
        raise ValueError(f"{path} is not a readable table: {error}") from None


def is_workbook(content: bytes) -> bool:
    return content.startswith((_ZIP_SIGNATURE, _OLE_SIGNATURE))


def _check_size(path: FilePath, n_bytes: int) -> None:
    if n_bytes > MAX_FILE_BYTES:
        raise ValueError(f"{path} exceeds the limit of {MAX_FILE_BYTES:,} uncompressed bytes")


def read_bytes(path: FilePath) -> bytes:
    """Return the content of `path`, decompressed if it is a gzip file."""
    _check_size(path, Path(path).stat().st_size)
    content = Path(path).read_bytes()
    if content.startswith(_GZIP_SIGNATURE):
        with gzip.open(io.BytesIO(content)) as file:
            content = file.read(MAX_FILE_BYTES + 1)
        _check_size(path, len(content))
    return content


def split_workbook(path: FilePath, content: bytes) -> Iterator[tuple[int, list[str]]]:
    """Yield the rows of the largest visible sheet, since others usually hold notes."""
    if content.startswith(_ZIP_SIGNATURE):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
    sheets = [
        workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
        for sheet in workbook.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible
    ]
    sheets = [sheet for sheet in sheets if sheet.height]
    if not sheets:
        return
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    if len(sheets) > 1:
        LOGGER.warning("%s: read only sheet %r, the largest of %d", path, sheet.name, len(sheets))
    first_row, _ = sheet.start or (0, 0)
    rows: Iterable[Iterable[object]] = sheet.to_python(preserve_errors=True)
    for row_number, cells in enumerate(rows, first_row + 1):
        yield row_number, list(map(_format_cell, cells))


def _format_cell(cell: object) -> str:
    """Return a workbook cell as the text that a CSV export would have."""
    if isinstance(cell, CellError):
        return cell.value
    return str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def detect_encoding(
    path: FilePath, content: bytes, max_bytes: int = MAX_FILE_BYTES, cp1252_prior: float = 1
) -> str:
    """Return the likeliest encoding, with the confidence of cp1252 multiplied by `cp1252_prior`."""
    candidates = chardet.detect_all(
        content, ignore_threshold=True, max_bytes=max_bytes, include_encodings=_ENCODINGS
    )
    priors: dict[str | None, float] = {"Windows-1252": cp1252_prior}
    best = max(candidates, key=lambda item: item["confidence"] * priors.get(item["encoding"], 1))
    if best["encoding"] is None:
        raise ValueError(f"{path} is binary; expected delimited text, .gz or .xlsx")
    return best["encoding"]


def _split_text(path: FilePath, content: bytes) -> Iterator[tuple[int, list[str]]]:
    lines = io.TextIOWrapper(io.BytesIO(content), detect_encoding(path, content), newline="")
    sample = list(islice(lines, SAMPLE_LINE_COUNT))
    return split_lines(chain(sample, lines), detect_delimiter(sample))


def split_lines(lines: Iterable[str], delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        yield reader.line_num, cells


def detect_delimiter(lines: list[str]) -> str:
    """Return the delimiter that yields the most numeric cells.

    `csv.Sniffer` misreads decimal commas as delimiters, and fails on title lines.
    """

    def count_numbers(delimiter: str) -> int:
        rows = split_lines(lines, delimiter)
        return sum(parse_number(cell) is not None for _, cells in rows for cell in cells)

    # Splitting decimal commas also yields numbers, so a delimiter on nearly every line wins.
    for delimiter in DELIMITERS[:2]:
        if sum(delimiter in line for line in lines) > 0.8 * len(lines) and count_numbers(delimiter):
            return delimiter
    return max(DELIMITERS, key=count_numbers)
