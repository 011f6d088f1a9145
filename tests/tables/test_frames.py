import csv
import io

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sensorimotor._tables.frames import (
    NumberParser,
    body,
    convert_frame,
    format_csv,
    read_frame,
    reader,
)


@pytest.fixture
def read_content(tmp_path):
    def read(content, **options):
        (tmp_path / "table.csv").write_bytes(
            content.encode() if isinstance(content, str) else content
        )
        return read_frame(tmp_path / "table.csv", **options)

    return read


@given(
    rows=st.lists(st.lists(st.text('a1,"\n é', max_size=4), min_size=1, max_size=3), min_size=1),
    line_end=st.sampled_from(["\n", "\r\n"]),
    has_final_line_end=st.booleans(),
)
def test_split_text_body_matches_csv_module(rows, line_end, has_final_line_end):
    csv.writer(text := io.StringIO(), lineterminator=line_end).writerows([*rows, ["z"]])
    content = 'ti"tle\n' + text.getvalue().removesuffix("" if has_final_line_end else line_end)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(body, "_SCAN_BYTES", 7)
        patch.delattr(body, "collect_rows")  # Regular quotes must take the parallel path.
        result = body.split_text_body("table", content.encode(), ",", 3, ['ti"tle\n'])
    expected = [[cell.strip() or None for cell in [*row, "", ""][:3]] for row in [*rows, ["z"]]]
    assert list(map(list, result.frame.rows())) == expected
    assert result.cell_counts.tolist() == [*map(len, rows), 1]
    assert result.row_numbers[-1] == len(content.splitlines())


@pytest.mark.parametrize(
    ("content", "expected_names", "expected_count"),
    [
        ("a,a,,A\n1,2,3,4\n5,6,7,8\n", ["a", "a (2)", "column 3", "A"], 2),
        ("^a$,*\n1,2\n5,6\n", ["(^a$)", "(*)"], 2),
        ("#,name\n1,x\n2,y\n", ["#", "name"], 2),
        ("color,size\n#fff,1\n#000,2\n", ["color", "size"], 2),
        ("land,2019,2020\nx,1.5,3\ny,2,7\nz,4,1\n", ["land", "2019", "2020"], 3),
        ("0,1,2\n1.5,3,1\n2,7,4\n3,1,1\n", ["0", "1", "2"], 3),
        ("land,1/22/20,1/23/20\nx,1,3\ny,2,7\n", ["land", "1/22/20", "1/23/20"], 2),
        ("cap,odor\n" + "flat,none\nbell,foul\n" * 5, ["cap", "odor"], 10),
        ("flat,none\nbell,foul\n" * 5, ["column 1", "column 2"], 10),
        ("a,b\nNA,NA\n1,2\n,\n3,4\n,\n", ["a", "b"], 4),
        ("a,b\nx,unknown\ny,2\nz,3\nw,4\n", ["a", "b"], 4),
        ("price\n1,5\n2,25\n", ["price"], 2),
        ("city\nNew York\nSan Jose\nRome\n", ["city"], 3),
        ("# a b\n1.5 2\n3 4\n", ["a", "b"], 2),
        ('"a" "b"\n"r1" 1 2\n"r2" 3 4\n', ["column 1", "a", "b"], 2),
        ('item,size\n5" nail,1\n6" nail,2\n', ["item", "size"], 2),
        ("a,b\n1,2\na,b\n3,4\n", ["a", "b"], 2),
        ("a,b,c\n1,2,3\n4,5,7\n,,\nSource: a survey,,\n", ["a", "b", "c"], 2),
        ("a,b\n1,2\n3,4\n5,6\n7,9\n16,21\n", ["a", "b"], 4),
        ("grade,b\nAverage,2\nGood,4\nAverage,6\n", ["grade", "b"], 3),
    ],
)
def test_read_frame_finds_header_and_rows(read_content, content, expected_names, expected_count):
    frame = read_content(content).frame
    assert (frame.columns, len(frame)) == (expected_names, expected_count)


def test_read_frame_header_row_overrides_detection(read_content):
    assert read_content("7,3\n1,2\n5,4\n", header_row=1).frame.columns == ["7", "3"]
    assert len(read_content("a,b\n1,2\n5,4\n", header_row=0).frame) == 3


def test_read_frame_notes_truncated_row(read_content):
    [note] = read_content("a,b,c\n1,2,3\n4,5,6\n7,8").notes
    assert note.startswith("Fewer than 3 cells in row 4")


@pytest.mark.parametrize(
    ("cell", "encoding"), [("España", "cp1252"), ("£5", "cp1252"), ("Łódź Gdańsk", "cp1250")]
)
def test_read_frame_decodes_code_page(read_content, cell, encoding):
    content = f"id,city,x\n1,{cell},2\n2,Bern,3\n".encode(encoding)
    assert read_content(content).frame["city"][0] == cell


def test_read_frame_detects_encoding_after_long_ascii_prefix(read_content, monkeypatch):
    monkeypatch.setattr(reader, "_ENCODING_SAMPLE_BYTES", 100)
    content = "a,b\n" + "x,1\n" * 500 + "café crème,2\n"
    assert read_content(content.encode("cp1252")).frame["a"][-1] == "café crème"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n3,4\n5,6,7\n8,9\n", "row 4 has 3 columns, expected 2"),
        ('a,b\nx,2\nv,1\nw,1\n"y,4\nz,6\n', "row 5 has a quote that is not closed"),
        ("a,b\n", "has no rows of data"),
        ("\n", "is empty"),
        ('[{"a": 1},\n{"a": 2}]', "is JSON, XML or HTML"),
        (b"PAR1\0\0\0", "is not a readable table"),
        (bytes(range(256)), "is binary"),
    ],
)
def test_read_frame_error_names_cause(read_content, content, message):
    with pytest.raises(ValueError, match=f"table.csv.* {message}"):
        read_content(content)


def test_read_frame_limits_parquet_cells(read_content, monkeypatch):
    monkeypatch.setattr(reader, "MAX_CELLS", 99)
    pl.DataFrame({"a": range(100)}).write_parquet(buffer := io.BytesIO())
    with pytest.raises(ValueError, match="100 cells, and the limit is 99"):
        read_content(buffer.getvalue())


def parse_cells(cells, decimal_mark=None, **other_columns):
    table = convert_frame("X", pl.DataFrame({"x": cells, **other_columns}))
    return NumberParser(table, decimal_mark).parse_column("x")


@pytest.mark.parametrize(
    ("cells", "expected", "unit"),
    [
        (["1,234.5", "-2", "1,000"], [1234.5, -2, 1000], ""),
        (["1.234,5", "0,5", "1.000"], [1234.5, 0.5, 1000], ""),
        (["1\u202f234,5", "\u22122,5", "1,250"], [1234.5, -2.5, 1.25], ""),
        (["1'234.5", "12,34,567", "1e3"], [1234.5, 1234567, 1000], ""),
        (["$1,234.50", "-$2", "($3.00)", "$-4"], [1234.5, -2, -3, -4], "$"),
        (["12,5 %", "3%", "-"], [12.5, 3, None], "%"),
        (["5 kg", "7kg", "300 g", "2"], [5, 7, None, 2], "kg"),
        (["1.5", "NaN", "n/a", "?", "inf", "#DIV/0!"], [1.5, *[None] * 5], ""),
        (["999", *(f"{n},250" for n in range(1, 6))], [999, *range(1250, 6000, 1000)], ""),
    ],
)
def test_parse_column_values(cells, expected, unit):
    numbers = parse_cells(cells)
    assert (numbers.values.to_list(), numbers.unit, numbers.ambiguous_cell) == (
        expected,
        unit,
        None,
    )


@pytest.mark.parametrize(
    ("cell", "options", "expected"),
    [
        ("1,250", {"y": ["0.5"]}, 1250),
        ("1,250", {"y": ["0,5"]}, 1.25),
        ("1.250", {"y": ["0,5"]}, 1250),
        ("1.250", {}, 1.25),
        ("1,250", {"decimal_mark": "."}, 1250),
        ("1.250", {"decimal_mark": ","}, 1250),
    ],
)
def test_parse_column_resolves_separator(cell, options, expected):
    numbers = parse_cells([cell], **options)
    assert (numbers.values.item(), numbers.ambiguous_cell) == (expected, None)


def test_parse_column_reports_ambiguous_separator():
    assert parse_cells(["1,250", "3,500"]).ambiguous_cell == "1,250"


def test_format_csv_escapes_formulas_only():
    formulas = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\r=1", "\uff1d1"]
    others = ["-1.5", "-2e-3", "a=b", 'say "hi", twice', "007"]
    frame = pl.DataFrame({"=name": [*formulas, *others, "x;=1"], "value": -0.5})
    header, *rows = csv.reader(io.StringIO(format_csv(frame).decode()))
    assert header == ["'=name", "value"]
    expected = [*(f"'{cell}" for cell in formulas), *others, "x;'=1"]
    assert rows == [[cell, "-0.5"] for cell in expected]
