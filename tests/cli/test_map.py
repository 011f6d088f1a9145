import csv
import gzip
import io
import json
import re

import numpy as np
import polars as pl
import pytest

from sensorimotor import SOM, load
from sensorimotor.cli import main
from sensorimotor.tabular import _assignments
from sensorimotor.tabular._report import rows as report_rows
from support.tables import format_text, format_workbook, generate_customers

ROWS = generate_customers()
TEXT = format_text(ROWS)
RESULT_NAMES = ["unit", "unit_row", "unit_column", "cluster", "distance"]


def run_command(directory, content, *options):
    """Map `content`, and return the rows of assignments.csv, or the exit code of an error."""
    path, output_directory = directory / "table.csv", directory / "out"
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    if exit_code := main(["map", str(path), "--out", str(output_directory), *map(str, options)]):
        return exit_code
    with (output_directory / "assignments.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def get_results(rows):
    return [(row["unit"], row["cluster"], round(float(row["distance"]), 3)) for row in rows]


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


def read_embedded_json(directory, name):
    page = (directory / "out/report.html").read_text(encoding="utf-8")
    return re.search(f'<script id="{name}" type="application/json">(.*?)</script>', page, re.S)[1]


def rewrite_cells(delimiter=",", **rewrite):
    """Return the table as CSV, with a function applied to the cells of each named column."""
    header, *rows = ROWS
    rows = [
        [rewrite.get(name, str)(cell) for name, cell in zip(header, row, strict=True)]
        for row in rows
    ]
    csv.writer(text := io.StringIO(), delimiter=delimiter).writerows([header, *rows])
    return text.getvalue()


def format_parquet(frame):
    frame.write_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    directory = tmp_path_factory.mktemp("reference")
    return run_command(directory, TEXT, "--label", "segment"), directory / "out/model.npz"


def test_map_writes_input_rows_and_clusters(reference):
    rows, model_path = reference
    assert list(rows[0]) == ROWS[0] + RESULT_NAMES
    assert [list(row.values())[:-5] for row in rows] == ROWS[1:]
    clusters = {row["cluster"] for row in rows}
    assert len({(row["cluster"], row["segment"]) for row in rows}) == len(clusters) == 3
    units = load(model_path).predict(pl.read_csv(TEXT.encode()))
    assert [row["unit"] for row in rows] == list(map(str, units))


FORMS = {
    "clean": TEXT,
    "gzip": gzip.compress(TEXT.encode()),
    "xlsx": format_workbook([ROWS[0], *([f"C{row[0]}", *row[1:]] for row in ROWS[1:])]),
    "Parquet": format_parquet(pl.read_csv(TEXT.encode(), try_parse_dates=True)),
    "UTF-16, tabs": format_text(ROWS, "\t").encode("utf-16"),
    "BOM, padding": format_text(ROWS, " , ").encode("utf-8-sig"),
    "cp1252, euros": rewrite_cells(
        ";",
        income=lambda cell: f"{float(cell):,.2f} €".translate(str.maketrans(".,", ",.")),
        share=lambda cell: cell.replace(".", ","),
    ).encode("cp1252"),
    "dollars, percent": rewrite_cells(
        income=lambda cell: f"${float(cell):,.2f}",
        share=lambda cell: f"{float(cell):.0%}",
        visits=lambda cell: cell or "#N/A",
        joined=lambda cell: "/".join(cell.split("-")[::-1]),
    ),
    "letter case": TEXT.replace("New York", "NEW  YORK", 3).replace("income", " Income", 1),
    "title, totals": "Customers, 2024\n\n" + TEXT + ",,,,,,,,\nTotal,,,,3000000,,500,,\n",
    "reversed columns": format_text(row[::-1] for row in ROWS),
    "no header": format_text(ROWS[1:]),
}


@pytest.mark.parametrize("form", FORMS)
def test_map_format_invariance(reference, form, tmp_path):
    expected = get_results(reference[0])
    label = "9" if form == "no header" else "Segment"
    assert get_results(run_command(tmp_path, FORMS[form], "--label", label)) == expected
    assert get_results(run_command(tmp_path, FORMS[form], "--model", reference[1])) == expected


def test_map_reports_unused_columns_and_strays(tmp_path, capsys):
    run_command(tmp_path, TEXT.replace(ROWS[3][4], "ask"))
    output = capsys.readouterr().out
    assert "Set aside 'id', 'name' (identifier); 'joined' (date or time)." in output
    assert (
        "'income': treated 1 cell without a finite number as missing, such as 'ask' in row 4"
        in output
    )


def test_map_reports_missing_value_code(tmp_path, capsys):
    run_command(tmp_path, TEXT.replace(ROWS[3][4], "-999"))
    assert "Column 'income': used -999 as a number" in capsys.readouterr().out


def test_map_keeps_row_without_observed_values(reference, tmp_path):
    content = format_text([*ROWS[:5], ["7", *[""] * 8], *ROWS[5:]])
    rows = run_command(tmp_path, content, "--label", "segment")
    assert list(rows.pop(4).values()) == ["7", *[""] * 13]
    assert get_results(rows) == get_results(reference[0])


def test_map_omits_features_of_large_table(reference, tmp_path, monkeypatch):
    monkeypatch.setattr("sensorimotor.cli.map._MAX_COPIED_CELLS", 299)
    rows = run_command(tmp_path, TEXT, "--label", "segment")
    assert list(rows[0]) == ["id", "name", "joined", "segment", *RESULT_NAMES]
    assert run_command(tmp_path, TEXT, "--label", "segment", "--all-columns") == reference[0]


def test_map_renames_colliding_columns(tmp_path):
    rows = run_command(tmp_path, "unit,Cluster,input_unit\nkg,1.5,2\ng,2.5,1\nkg,-4,7\n")
    assert list(rows[0]) == ["input_input_unit", "input_Cluster", "input_unit", *RESULT_NAMES]
    assert rows[2]["input_Cluster"] == "-4"


@pytest.mark.parametrize(
    "content",
    [
        "a\n1.5\n2.5\n",
        "a,b\nx,u\ny,u\nx,v\n",
        "a,b\n1e308,1e-308\n-1e308,3e-308\n5e307,0\n",
        "a,b\n1.5,\n2.5,\n,1.5\n,3.5\n",
        format_text(
            [[f"g{n}" for n in range(70)], *np.random.default_rng(0).random((3, 70)).astype(str)]
        ),
    ],
    ids=["two rows", "categories", "extreme values", "disjoint", "wide"],
)
def test_map_accepts_unusual_table(content, tmp_path):
    assert len({row["unit"] for row in run_command(tmp_path, content)} - {""}) > 1


def test_map_escapes_text(tmp_path):
    markup = "</script><!--<b>"
    rows = run_command(
        tmp_path,
        TEXT.replace("Zürich", "=1+1").replace("city", markup).replace("low", markup),
        "--label",
        "segment",
    )
    assert rows[0][markup] == "'=1+1"
    for name in "layers", "rows":
        text = read_embedded_json(tmp_path, name)
        assert "<" not in text
        assert markup in str(json.loads(text))
    assert markup not in (tmp_path / "out/report.html").read_text(encoding="utf-8")


def test_report_profiles_match_assignments(reference):
    rows, model_path = reference
    page = model_path.with_name("report.html").read_text(encoding="utf-8")
    for cluster in "012":
        members = [row for row in rows if row["cluster"] == cluster]
        assert f">{np.mean([float(row['income']) for row in members]):,.0f}</td>" in page
        assert f">{members[0]['city']} (100%)</td>" in page
    assert ">true (67%)</td>" in page


def test_report_limits_embedded_bytes(tmp_path, monkeypatch):
    monkeypatch.setattr(report_rows, "MAX_BYTES", 3000)
    rows = run_command(tmp_path, TEXT, "--shape", "2x2")
    embedded = json.loads(read_embedded_json(tmp_path, "rows"))["byUnit"]
    assert len(json.dumps(embedded, separators=(",", ":"), ensure_ascii=False).encode()) <= 3000
    assert set(embedded["unit"]) == {int(row["unit"]) for row in rows}


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (TEXT, ["--label", "segmnt"], "did you mean 'segment'?"),
        (TEXT, ["--label", "city", "--numeric", "city"], "listed in both label and numeric"),
        (TEXT, ["--numeric", "city"], "'city' has no numbers"),
        (TEXT, ["--shape", "big"], "--shape must be ROWSxCOLUMNS"),
        (TEXT, ["--shape", "500"], "--shape must be at most 100"),
        (TEXT, ["--model", "model.npz", "--clusters", "3"], "--clusters applies to fitting"),
        ("a;b\n1,250;x\n3,500;y\n", [], "row 2, column 'a': '1,250' may have a decimal mark"),
        ("a,b\n1,2\n", [], "a map needs at least 2"),
        ("id,b\n1,2\n5,2\n", [], "no column to map. Set aside: 'id' (identifier); 'b' (constant)"),
    ],
    ids=range(9),
)
def test_map_error_names_cause(content, options, message, tmp_path, capsys):
    assert run_command(tmp_path, content, *options) == 1
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


def test_map_model_keeps_decimal_option(tmp_path):
    content = "a;b\n1,250;x\n3,500;y\n"
    rows = run_command(tmp_path, content, "--decimal", "comma")
    assert rows[0]["a"] == "1.25"
    model = (tmp_path / "out/model.npz").read_bytes()
    assert run_command(tmp_path, content, "--model", tmp_path / "out/model.npz") == rows
    assert (tmp_path / "out/previous/1/model.npz").read_bytes() == model


def test_map_rejects_other_model(tmp_path, capsys):
    SOM((2, 2)).fit(np.eye(3)).save(tmp_path / "som.npz")
    assert run_command(tmp_path, TEXT, "--model", tmp_path / "som.npz") == 1
    assert "holds a SOM" in capsys.readouterr().err


def test_map_keeps_existing_output(tmp_path, monkeypatch):
    run_command(tmp_path, TEXT)
    directory = tmp_path / "out"
    files = read_files(directory)
    assert main(["map", str(directory / "assignments.csv"), "--out", str(directory)]) == 1

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(_assignments, "format_assignments", interrupt)
    assert run_command(tmp_path, TEXT, "--seed", "1") == 130
    assert read_files(directory) == files
