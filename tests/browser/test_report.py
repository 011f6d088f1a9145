"""The report of `sensorimotor map` in Chromium. `make test-browser` runs these tests."""

import csv
import os
import shutil
from collections import Counter

import pytest
from playwright.sync_api import expect, sync_playwright

from sensorimotor.cli import main
from support.tables import generate_customers

# Tags of HTML and of Plotly's labels, and the syntax of Plotly's and Jinja's templates.
MARKUP = {
    "city": '</script><img src=x onerror="injected=1">',
    "Zürich": '<a href="x"><b>b</b></a>%{x}{{7*7}}',
    "low": "<!--<script>&amp;東京",
}


@pytest.fixture(scope="module")
def output_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("report")
    path = directory / "customers.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        rows = ([MARKUP.get(cell, cell) for cell in row] for row in generate_customers(600))
        csv.writer(file).writerows(rows)
    options = ["--label", "segment", "--shape", "2x3", "--out", str(directory)]
    assert main(["map", str(path), *options]) == 0
    return directory


@pytest.fixture(scope="module")
def assignments(output_directory):
    with (output_directory / "assignments.csv").open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def page(output_directory):
    """Yield the loaded page, and afterwards check that it had no error and made no request."""
    executable = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert executable, "install Chromium, or set CHROMIUM to the path of Chrome"
    url, requests, errors = (output_directory / "report.html").as_uri(), [], []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=executable)
        page = browser.new_page(offline=True, viewport={"width": 1400, "height": 1200})
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error.message))
        # A request that the content security policy blocks is logged here.
        page.on("console", lambda message: message.type == "error" and errors.append(message.text))
        page.goto(url)
        page.wait_for_selector("body[data-state=ready]")
        yield page
    assert errors == []
    assert [item for item in requests if not item.startswith(("data:", "blob:"))] == [url]


def find_figure(page, title):
    return page.locator("figure").filter(has=page.get_by_role("heading", name=title, exact=True))


def get_unit_position(frame, unit):
    box, (row, column) = frame.bounding_box(), divmod(unit, 3)
    return {"x": box["width"] * (column + 0.5) / 3, "y": box["height"] * (row + 0.5) / 2}


def test_report_draws_every_map(page):
    overviews = ["Clusters", "U-matrix", "Rows per unit", "segment"]
    planes = [MARKUP["city"], "income", "share", "visits", "member"]
    assert page.locator("figure h3").all_text_contents() == overviews + planes
    expect(page.locator("figure .heatmaplayer image")).to_have_count(9)


def test_plane_shows_original_units(page, assignments):
    [incomes] = (
        find_figure(page, "income").locator(".plot").evaluate("plot => [plot.data[0].z.flat()]")
    )
    for row in assignments:
        assert incomes[int(row["unit"])] == pytest.approx(float(row["income"]), abs=10_000)


@pytest.mark.parametrize("title", ["U-matrix", "Clusters"])
def test_click_lists_rows_of_unit(page, assignments, title):
    hits = Counter(int(row["unit"]) for row in assignments)
    assert max(hits.values()) > 100
    frame = find_figure(page, title).locator(".frame")
    for unit in range(6):
        frame.click(position=get_unit_position(frame, unit))
        expect(page.locator("#selection h2")).to_have_text(f"Unit {unit}")
        names = page.locator("#selection td:nth-child(4)").all_text_contents()
        assert len(set(names)) == min(hits[unit], 100)
        assert set(names) <= {row["name"] for row in assignments if row["unit"] == str(unit)}


def test_keyboard_selects_and_clears_unit(page):
    page.get_by_label("Unit number").fill("4")
    expect(page.locator("#selection h2")).to_have_text("Unit 4")
    page.keyboard.press("Escape")
    expect(page.locator("#selection")).to_be_hidden()


def test_markup_stays_text(page, assignments):
    unit, figure = int(assignments[0]["unit"]), find_figure(page, MARKUP["city"])
    frame = figure.locator(".frame")
    frame.click(position=get_unit_position(frame, unit))
    expect(page.locator("#tooltip")).to_contain_text(f"{MARKUP['city']}: {MARKUP['Zürich']}")
    assert set(MARKUP.values()) <= set(page.locator("#selection :is(th, td)").all_text_contents())
    figure.locator("select").select_option(f"Share of {MARKUP['Zürich']}")
    expect(figure.locator(".legend")).to_contain_text("100%")
    expect(page.locator("body :is(img, a, b)")).to_have_count(0)
    assert page.evaluate("window.injected") is None
