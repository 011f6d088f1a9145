import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from sensorimotor._tables import KeyColumn, read_table, records
from support.tables import format_text, format_workbook

VALUES = np.random.default_rng(0).normal(size=(12, 2)).round(3)
ROWS = [["a", "b"], *VALUES.astype(str).tolist()]
LABEL = KeyColumn("label", is_required=False)


def add_column(name, cells):
    return format_text(
        [cell, *row] for cell, row in zip([name, *map(str, cells)], ROWS, strict=True)
    )


@pytest.fixture
def read_content(tmp_path):
    def read(content, keys=()):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, keys)

    return read


FORMS = {
    "gzip": gzip.compress(format_text(ROWS).encode()),
    "xlsx": format_workbook(ROWS),
    "UTF-16": format_text(ROWS, "\t").encode("utf-16"),
    "Excel, decimal commas": "sep=;\r\n" + format_text(ROWS, ";").replace(".", ","),
    "R write.table": '"a" "b"\n' + format_text(([f'"{i}"', *ROWS[i]] for i in range(1, 13)), " "),
    "R write.csv": add_column('""', range(1, 13)),
    "numpy header": "# " + format_text(ROWS, " "),
    "metadata rows": "Rate,120\nExported by the lab,\n\n" + format_text(ROWS),
    "units row": format_text([ROWS[0], ["mm", "mm"], *ROWS[1:]]),
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_read_table_format_invariance(read_content, content):
    table = read_content(content)
    assert (table.feature_names, table.values.tolist()) == (["a", "b"], VALUES.tolist())


@pytest.mark.parametrize(("encoding", "label"), [("cp1252", "pincé"), ("cp1251", "захват")])
def test_read_table_decodes_code_pages(read_content, encoding, label):
    table = read_content(add_column("label", [label] * 12).encode(encoding), [LABEL])
    assert set(table.labels["label"]) == {label}


SKIPPED_COLUMNS = [
    ("Unnamed: 0", [5, 9] * 6, "index"),
    ("index", np.random.default_rng(0).permutation(12), "index"),
    ("index", [0, 1, 2] * 4, "index"),
    ("Zeile", range(12), "index"),
    ("Time (s)", [0.1, 0.2] * 6, "time"),
    ("captureTimeStamp", [7, 3] * 6, "time"),
    ("Zeit", 1.7e9 + np.arange(12) / 30, "time"),
    ("recorded", ["2026-01-02 10:00:00"] * 12, "text"),
    ("notes", ["2"] + [""] * 11, "text"),
    ("other", ["slipped"] + [""] * 11, "text"),
    ("spare", [""] * 12, "empty"),
]


@pytest.mark.parametrize(("name", "cells", "reason"), SKIPPED_COLUMNS)
def test_read_table_skips_column(read_content, name, cells, reason):
    table = read_content(add_column(name, cells))
    assert (table.feature_names, table.skipped_columns) == (["a", "b"], [(name, reason)])


def test_read_table_logs_skipped_columns(read_content, caplog):
    read_content(add_column("timestamp", range(100, 112)))
    assert "table.csv: skipped columns 'timestamp' (time)" in caplog.text


@pytest.mark.parametrize(
    ("name", "cells"),
    [("index", VALUES[:, 0]), ("x", range(100, 124, 2)), ("reaction time", [310, 280] * 6)],
)
def test_read_table_keeps_measurement_with_similar_name(read_content, name, cells):
    assert read_content(add_column(name, cells)).feature_names == [name, "a", "b"]


@pytest.mark.parametrize("cell", ["", "NA", "NaN", "#N/A"])
def test_read_table_missing_cell_is_nan(read_content, cell):
    table = read_content(add_column("c", [cell] + [1.5] * 11))
    assert_array_equal(table.values[:2, 0], [np.nan, 1.5])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (add_column("c", ["1.5°"] * 12), "row 2, column 1: '1.5°' is not a finite number"),
        (format_text(ROWS) + "1,2,3\n", "row 14 has 3 columns, expected 2"),
        ("time,notes\n0.1,a\n0.2,b\n", "no numeric feature column; skipped: 'time'"),
        (FORMS["gzip"][:-9], "is not a readable table"),
        (FORMS["xlsx"][:99], "is not a readable table"),
        (bytes(range(256)), "is binary"),
    ],
    ids=["unit", "surplus cell", "no features", "truncated gzip", "truncated xlsx", "binary"],
)
def test_read_table_error_names_cause(read_content, content, message):
    with pytest.raises(ValueError, match=f"table.csv.* {message}"):
        read_content(content)


def test_read_table_limits_uncompressed_size(read_content, monkeypatch):
    monkeypatch.setattr(records, "MAX_FILE_BYTES", 1000)
    with pytest.raises(ValueError, match="exceeds the limit of 1,000 uncompressed bytes"):
        read_content(gzip.compress(b"1,2\n" * 1000))
