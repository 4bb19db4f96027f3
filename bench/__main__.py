"""Runs sections of the benchmark, and writes each one's table into the docs."""

import argparse
import importlib
import re
from pathlib import Path

from bench import harness

DOCS = Path(__file__).parents[1] / "docs" / "reference"
SECTIONS = dict.fromkeys(
    [
        "counting",
        "everyday",
        "large",
        "mixtures",
        "scores",
        "curves",
        "files",
        "file_memory",
        "groups",
        "reports",
        "following",
        "joins",
        "training",
        "top_k",
        "shards",
        "intervals",
        "jackknife",
        "leaderboard",
        "slices",
        "growth",
        "spans",
        "scale",
        "first_answer",
    ],
    "performance.md",
)
SECTIONS |= {
    "coverage": "intervals.md",
    "point_coverage": "intervals.md",
    "partly_labelled": "partly-labelled.md",
    "leaderboards": "leaderboards.md",
    "slice_search": "slice-search.md",
    "regression_search": "slice-search.md",
    "alarms": "alarms.md",
    "metric_alarms": "alarms.md",
    "drift": "drift.md",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--only", default="", help="run only rows with this text; write nothing")
    arguments = parser.parse_args()
    harness.ONLY, found = arguments.only, False
    for section in arguments.sections or SECTIONS:
        module = importlib.import_module(f"bench.{section}")
        for name, measure in (getattr(module, "TABLES", None) or {section: module.table}).items():
            heading, lines = next(table := measure()), []
            for cells in table:
                if not lines:
                    print(line(heading))
                lines.append(line(cells))
                print(lines[-1], flush=True)
                found = True
            if not arguments.only:
                rule = "|:--" + "|--:" * (len(heading) - 1) + "|"
                is_timed = SECTIONS[section] == "performance.md"
                machine = ["", f"{harness.machine()}."] * is_timed
                write(SECTIONS[section], name, "\n".join([line(heading), rule, *lines, *machine]))
    if not found:
        parser.error(f"no row has the text {arguments.only!r}")


def line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"


def write(file: str, name: str, table: str) -> None:
    page = DOCS / file
    block = re.compile(rf"(<!-- bench {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    page.write_text(block.sub(lambda found: f"{found[1]}{table}\n{found[2]}", page.read_text()))


if __name__ == "__main__":
    main()
