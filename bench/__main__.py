"""Runs sections of the benchmark, and writes each one's table into the docs."""

import argparse
import importlib
import re
from pathlib import Path

from bench import harness

DOCS = Path(__file__).parents[1] / "docs"
SECTIONS = dict.fromkeys(
    [
        "counting",
        "scores",
        "files",
        "file_memory",
        "groups",
        "following",
        "training",
        "shards",
        "intervals",
        "spans",
        "scale",
    ],
    "performance.md",
)
SECTIONS["coverage"] = "uncertainty.md"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--only", default="", help="print the rows with this text; write nothing")
    arguments = parser.parse_args()
    harness.ONLY = arguments.only
    for name in arguments.sections or SECTIONS:
        lines = []
        for cells in importlib.import_module(f"bench.{name}").table():
            lines.append(f"| {' | '.join(cells)} |")
            print(lines[-1], flush=True)
            if len(lines) == 1:
                lines.append("|:--" + "|--:" * (len(cells) - 1) + "|")
        if not arguments.only:
            write(name, "\n".join([*lines, "", f"{harness.machine()}."]))


def write(name: str, table: str) -> None:
    page = DOCS / SECTIONS[name]
    block = re.compile(rf"(<!-- bench {name} -->\n).*?(<!-- end -->)", re.DOTALL)
    page.write_text(block.sub(lambda found: f"{found[1]}{table}\n{found[2]}", page.read_text()))


if __name__ == "__main__":
    main()
