"""Writers of small tables, and a table of every kind of column."""

import io
import re
import zipfile
from xml.sax.saxutils import escape

import numpy as np


def format_text(rows, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in rows)


def format_workbook(rows):
    """Return a minimal .xlsx file whose one sheet has `rows`."""

    def format_cell(cell):
        if not re.fullmatch(r"-?[\d.]+", cell):
            return f'<c t="inlineStr"><is><t>{escape(cell)}</t></is></c>'
        return f"<c><v>{cell}</v></c>"

    sheet_data = "".join(f"<row>{''.join(map(format_cell, row))}</row>" for row in rows)
    schema = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    relationship = '<Relationships><Relationship Id="r1" Type="{}" Target="{}"/></Relationships>'
    members = {
        "_rels/.rels": relationship.format(f"{schema}/officeDocument", "xl/workbook.xml"),
        "xl/workbook.xml": f'<workbook xmlns:r="{schema}"><sheets>'
        '<sheet name="data" sheetId="1" r:id="r1"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": relationship.format(
            f"{schema}/worksheet", "worksheets/1.xml"
        ),
        "xl/worksheets/1.xml": f"<worksheet><sheetData>{sheet_data}</sheetData></worksheet>",
    }
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def generate_customers(n_rows=60):
    """Return a header and rows of text, in which the columns from city to member are variables."""
    rng = np.random.default_rng(0)
    rows = [["id", "name", "joined", "city", "income", "share", "visits", "member", "segment"]]
    for index in range(n_rows):
        group = index % 3
        rows.append(
            [
                f"{rng.integers(10**4):05}",
                f"Customer {chr(65 + index % 26)}{chr(97 + index // 26)}",
                f"2024-{rng.integers(1, 13):02}-{rng.integers(1, 29):02}",
                ["Zürich", "New York", "Málaga"][group],
                f"{rng.normal(30_000 + 20_000 * group, 2000):.2f}",
                f"{rng.integers(10) / 100 + group / 4:.2f}",
                "" if index % 11 == 5 else str(rng.integers(3) + 5 * group),
                "true" if group else "false",
                ["low", "mid", "high"][group],
            ]
        )
    return rows
