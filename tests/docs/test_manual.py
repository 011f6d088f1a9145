"""Tests for the code blocks and links of the README and the manual.

The Python blocks of a page run in order and share a namespace and a temporary directory. A comment
after a `print(...)` call is a line of expected output. A block that constructs a `YarpRobot` or
sets `device="cuda"` requires hardware, so it is only compiled.
"""

import re
import tomllib
from dataclasses import replace
from pathlib import Path
from textwrap import dedent

import matplotlib.pyplot as plt
import pytest

from sensorimotor.imagery.optimizers import Adam
from sensorimotor.imagery.recipes import DEFAULT, RECIPES

ROOT = Path(__file__).parents[2]
README = ROOT / "README.md"
MANUAL_PAGES = sorted((ROOT / "docs").rglob("*.md"))

CODE_BLOCK = re.compile(r"^ *```python\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
EXPECTED_OUTPUT = re.compile(r"^ *print\(.*\)  # (.*)$", re.MULTILINE)
RELATIVE_LINK = re.compile(r"\]\(([^):#]+)\)")

# At full size, the imagery blocks would take longer than all other pages together.
FULL_CORPUS_CALL, SMALL_CORPUS_CALL = "collect_corpus(2500", "collect_corpus(200"
FAST_RECIPE = replace(DEFAULT, elman=replace(DEFAULT.elman, optimizer=Adam(600, 64, 0.01)))


def extract_code_blocks(page):
    """Return the Python blocks of `page`, padded so that tracebacks show its line numbers."""
    text = page.read_text(encoding="utf-8")
    return [
        "\n" * text.count("\n", 0, match.start(1)) + dedent(match[1])
        for match in CODE_BLOCK.finditer(text)
    ]


def extract_readme_links():
    return {ROOT / link for link in RELATIVE_LINK.findall(README.read_text(encoding="utf-8"))}


def flatten_navigation(entries):
    """Yield the page paths in a Zensical `nav` list."""
    for entry in entries:
        if isinstance(entry, str):
            yield ROOT / "docs" / entry
        else:
            for section in entry.values():
                yield from flatten_navigation(section)


@pytest.mark.parametrize(
    "page",
    [page for page in (README, *MANUAL_PAGES) if extract_code_blocks(page)],
    ids=lambda page: page.name,
)
def test_code_blocks_print_expected_output(page, tmp_path, monkeypatch, capsys, request):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(RECIPES, "default", FAST_RECIPE)
    request.addfinalizer(lambda: plt.close("all"))
    namespace = {"__name__": "__main__"}
    for source in extract_code_blocks(page):
        code = compile(source.replace(FULL_CORPUS_CALL, SMALL_CORPUS_CALL), str(page), "exec")
        if "YarpRobot(" not in source and 'device="cuda' not in source:
            exec(code, namespace)
            output_lines = capsys.readouterr().out.splitlines()
            for expected_line in EXPECTED_OUTPUT.findall(source):
                assert expected_line in output_lines


@pytest.mark.parametrize(
    "page", [README, ROOT / "docs/tutorial-data.md"], ids=["readme", "tutorial"]
)
def test_anomaly_example_holds_across_seeds(page, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = "".join(block for block in extract_code_blocks(page) if "detector" in block)
    source = source.replace("detector.plot(test)", "")
    assert "random_state=0" in source
    for seed in range(20):
        exec(source.replace("random_state=0", f"random_state={seed}"), {})
        lines = [line for line in capsys.readouterr().out.splitlines() if "threshold" not in line]
        assert lines == EXPECTED_OUTPUT.findall(source), seed


def test_readme_link_targets_exist():
    assert [path for path in extract_readme_links() if not path.exists()] == []


def test_readme_links_every_page():
    assert set(MANUAL_PAGES) <= extract_readme_links()


def test_navigation_lists_every_page():
    # Zensical does not warn about pages that are missing from `nav`.
    config = tomllib.loads((ROOT / "zensical.toml").read_text(encoding="utf-8"))
    assert sorted(flatten_navigation(config["project"]["nav"])) == MANUAL_PAGES
