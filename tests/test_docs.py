"""The examples in the docs run, and print what the docs say."""

import doctest
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

import streameval as se
from streameval.cli.main import main
from streameval.metrics.names import METRICS

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize(
    "page", [page for page in PAGES if ">>>" in page.read_text()], ids=lambda page: page.name
)
def test_examples_in_pages(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert not doctest.testfile(
        str(page), module_relative=False, optionflags=doctest.ELLIPSIS
    ).failed


def test_the_example_in_the_package():
    assert doctest.testmod(se) == (0, 4)


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\(([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_every_metric_is_documented():
    page = (ROOT / "docs" / "metrics.md").read_text()
    assert [name for name in METRICS if not re.search(f"`{name.format('[0-9]+')}`", page)] == []


def test_the_demo():
    printed = subprocess.check_output([sys.executable, ROOT / "docs/examples/demo.py"], text=True)
    assert printed.startswith("Multiclass: 1,797 rows")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "\n$ " in page.read_text()], ids=lambda page: page.name
)
def test_commands_in_pages(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    for command in re.findall(r"^\$ streameval (.*)", page.read_text(), re.MULTILINE):
        assert main(shlex.split(command)) == 0, command


def test_the_readme_repeats_the_measured_figures():
    rows = re.findall(r"\| ([0-9.]+ .?s) \| ([0-9.]+x) (\w+) \|", PAGES[0].read_text())
    measured = (ROOT / "docs" / "performance.md").read_text()
    assert rows
    for time, ratio, peer in rows:
        assert re.search(rf"\| {time} \| {peer}, [^|]+ \| {ratio}", measured), (time, ratio)
