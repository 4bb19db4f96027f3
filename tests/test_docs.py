"""The examples in the docs run, and print what the docs say."""

import doctest
import inspect
import re
import runpy
import subprocess
import sys
from pathlib import Path
from typing import get_overloads

import pytest
from matplotlib import pyplot

import streameval as se
from streameval.following.follower import Follower
from streameval.integrations import torch as torch_adapter
from streameval.metrics.table import METRICS
from streameval.report.plots.dimensions import Plots
from streameval.report.plots.leaderboard import LeaderboardPlots
from tests import docstrings, pages

ROOT = Path(__file__).parents[1]
PUBLIC = (
    docstrings.public_in(se)
    | docstrings.public_in(torch_adapter)
    | docstrings.with_members(Follower)
    | docstrings.with_members(Plots)
    | docstrings.with_members(LeaderboardPlots)
)
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
REFERENCE = ROOT / "docs" / "reference"


def name_of(page):
    return str(page.relative_to(ROOT))


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_examples_in_pages(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    pages.run(page)


def test_a_wrong_example_fails(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for block in (
        "```pycon\n>>> 1 + 1\n3\n```",
        "```console\n$ streameval --version\n0.1\n```",
        "```console\n$ streameval score absent.csv\n```",
        "```python\nprint(1)\n```",
        "```sh\nstreameval score rows.csv\n```",
    ):
        (tmp_path / "page.md").write_text(block)
        with pytest.raises(AssertionError):
            pages.run(tmp_path / "page.md")


def test_the_page_of_commands_is_that_of_the_parser():
    written = runpy.run_path(ROOT / "docs" / "write_commands.py")["page"]()
    assert (REFERENCE / "commands.md").read_text() == written, "run make docs"


def test_the_example_in_the_package():
    assert doctest.testmod(se) == (0, 4)


@pytest.mark.parametrize("name", PUBLIC)
def test_help_in_the_editor(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    docstrings.check(name, PUBLIC[name])
    pyplot.close("all")


COMPLETE_DOCSTRING = """Double a number.

Args:
    number: The number to double.

Returns:
    Twice the number.

Example:
    >>> 2 * 2
    4
"""


@pytest.mark.parametrize(
    ("old", "new", "complaint"),
    [
        ("    number: The number to double.\n", "", "does not explain"),
        (" The number to double.", "", "does not explain"),
        ("Args:\n", "Args:\n    other: Another number.\n", "does not take"),
        ("    Twice the number.\n", "", "what it returns"),
        (">>> ", "", "has no example"),
        ("    4", "    5", "fails"),
        (COMPLETE_DOCSTRING, "", "has no docstring"),
    ],
)
def test_an_incomplete_docstring_fails(old, new, complaint):
    def double(number: int) -> int:
        return 2 * number

    double.__doc__ = COMPLETE_DOCSTRING
    docstrings.check("double", double)
    double.__doc__ = COMPLETE_DOCSTRING.replace(old, new)
    with pytest.raises(AssertionError, match=complaint):
        docstrings.check("double", double)


def test_a_property_with_no_docstring_fails():
    class Sized:
        @property
        def size(self):
            return 1

    _, (name, size) = docstrings.with_members(Sized).items()
    with pytest.raises(AssertionError, match="has no docstring"):
        docstrings.check(name, size)


def test_the_api_pages_show_everything_public():
    assert docstrings.left_out(PUBLIC) == []
    overview = (REFERENCE / "api.md").read_text()
    assert [name for name in se.__all__ if f"`{name}`" not in overview] == []


def test_a_name_that_the_api_pages_leave_out_is_found(tmp_path):
    (tmp_path / "page.md").write_text(".. autoclass:: streameval.Grouped\n   :members: keys\n")
    missing = set(docstrings.left_out(PUBLIC, tmp_path))
    assert {"load", "Binary", "Grouped.items", "Accumulator.rows"} <= missing
    assert not {"Grouped", "Grouped.keys"} & missing


def test_what_takes_an_average_is_typed_as_a_float_or_an_array():
    for name, method in PUBLIC.items():
        if not inspect.isfunction(method):
            continue
        average = inspect.signature(method).parameters.get("average")
        if average and average.default == "default" and not name.endswith(("bounds", "ratios")):
            kinds = [each.__annotations__["return"] for each in get_overloads(method)]
            assert kinds == ["ByLabel", "Value"], name


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_every_metric_is_documented():
    page = (REFERENCE / "metrics.md").read_text()
    assert [name for name in METRICS if not re.search(f"`{name.format('[0-9]+')}`", page)] == []


def test_the_demo():
    printed = subprocess.check_output([sys.executable, ROOT / "docs/examples/demo.py"], text=True)
    assert printed.startswith("Multiclass: 1,797 rows")


def test_the_readme_repeats_the_measured_figures():
    rows = re.findall(r"\| ([0-9.]+ .?s) \| ([0-9.]+x) ([\w-]+) \|", PAGES[0].read_text())
    measured = (REFERENCE / "performance.md").read_text()
    assert rows
    for time, ratio, peer in rows:
        assert re.search(rf"\| {time} \| {peer}, [^|]+ \| {ratio}", measured), (time, ratio)
