from html.parser import HTMLParser

import pytest
from matplotlib.figure import Figure

from sensorimotor.cli._output import print_table
from sensorimotor.reports import Picture, Table, build_failure_table, palette, render_page

MARKUP = '"><script src="x.js">[bold]&amp;'


class PageParser(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links = set(), [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.texts.append(data)


@pytest.fixture(scope="module")
def page():
    figure = Figure(figsize=(1, 1))
    figure.suptitle(palette.escape_label(r"$\frac$"))
    sections = [
        Table(MARKUP, [MARKUP], [[MARKUP]], MARKUP),
        Picture.from_figure(MARKUP, figure, MARKUP),
    ]
    return PageParser(render_page(MARKUP, MARKUP, sections))


def test_render_page_escapes_markup(page):
    assert "script" not in page.tags
    assert page.texts.count(MARKUP) == 9


def test_render_page_is_self_contained(page):
    assert {link[:5] for link in page.links} == {"data:"}


def test_print_table_escapes_markup(capsys):
    print_table(Table("", ["label"], [[MARKUP]]))
    assert MARKUP in capsys.readouterr().out


def test_failure_table_lists_settings():
    table = build_failure_table([{"kappa": 7, "seed": 0, "error": "ValueError: kappa"}])
    assert table.rows == [("kappa 7, seed 0", "ValueError: kappa")]
