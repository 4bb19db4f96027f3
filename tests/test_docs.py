"""The examples in the docs run, and print what the docs say."""

import doctest
import inspect
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import get_overloads

import pytest

import streameval as se
from streameval.cli.main import main
from streameval.integrations import torch as torch_adapter
from streameval.metrics.table import METRICS
from tests import docstrings

ROOT = Path(__file__).parents[1]
PUBLIC = docstrings.public_in(se) | docstrings.public_in(torch_adapter)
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


@pytest.mark.parametrize("name", PUBLIC)
def test_help_in_the_editor(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    docstrings.check(name, PUBLIC[name])


def test_what_takes_an_average_is_typed_as_a_float_or_an_array():
    for name, method in PUBLIC.items():
        average = inspect.signature(method).parameters.get("average")
        if average and average.default == "default" and not name.endswith(("bounds", "ratios")):
            kinds = [each.__annotations__["return"] for each in get_overloads(method)]
            assert kinds == ["ByLabel", "Value"], name


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_every_metric_is_documented():
    page = "".join((ROOT / "docs" / name).read_text() for name in ("metrics.md", "ranking.md"))
    assert [name for name in METRICS if not re.search(f"`{name.format('[0-9]+')}`", page)] == []


def test_the_demo():
    printed = subprocess.check_output([sys.executable, ROOT / "docs/examples/demo.py"], text=True)
    assert printed.startswith("Multiclass: 1,797 rows")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "\n$ " in page.read_text()], ids=lambda page: page.name
)
def test_commands_in_pages(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    for script in re.findall(r"^\$ python (.*)", page.read_text(), re.MULTILINE):
        subprocess.run([sys.executable, script], check=True)
    commands = re.findall(r"^\$ streameval (.*)\n(Alarm: .*)?", page.read_text(), re.MULTILINE)
    for command, alarm in commands:
        assert main(shlex.split(command)) == bool(alarm), command
        assert re.findall("^Alarm: .*", capsys.readouterr().out, re.MULTILINE) == [alarm] * bool(
            alarm
        )


def test_the_readme_repeats_the_measured_figures():
    rows = re.findall(r"\| ([0-9.]+ .?s) \| ([0-9.]+x) ([\w-]+) \|", PAGES[0].read_text())
    measured = (ROOT / "docs" / "performance.md").read_text()
    assert rows
    for time, ratio, peer in rows:
        assert re.search(rf"\| {time} \| {peer}, [^|]+ \| {ratio}", measured), (time, ratio)
