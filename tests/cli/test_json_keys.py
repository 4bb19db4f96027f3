"""The manual's page on JSON output names the keys that the commands print, and no others."""

import csv
import json
import re
from pathlib import Path

import numpy as np

import streameval as se

PAGE = Path(__file__).parents[2] / "docs" / "reference" / "json.md"

KEYED_BY_DATA = {"metrics", "intervals", "verdicts", "a", "b", "where", "skipped_by_cause"}
"""Objects whose keys are the names of metrics, columns or causes."""

BINARY = "--task binary --score score"
WINDOWS = "--time step --every 1"
FOLLOW = (
    f"follow rows.csv {BINARY} {WINDOWS} --truth labels.csv --id id --wait 2 --unlabelled 0 "
    "--alarm recall>=0.5 --state live.state --once"
)
REPORTS = [
    f"score rows.csv {BINARY} {WINDOWS} --by region --intervals --reference north --cross --last 2 "
    "--min-rows 5 --require tpr_difference<=0.1 --require-each recall>=0.9 "
    "--alarm recall --alarm-reference 10",
    f"score rows.csv --task binary --pred drifting {WINDOWS} --alarm accuracy>=0.1 "
    "--alarm mcc>=0.99",
    f"score rows.csv {BINARY} --gains",
    f"score rows.csv {BINARY} {WINDOWS} --where label=0 --alarm drift --alarm-reference 10",
    "compare rows.csv --pred pred --pred drifting --by region --require accuracy>=0",
    f"slices rows.csv {BINARY} --over region --examples 1",
    "compare rows.csv --pred pred --pred drifting --over region --fail-on-slices",
    "compare rows.csv --task binary --score score --score drifting --threshold 0.5,0.4",
    "report board.state",
    "score rows.csv --task binary --pred pred --unlabelled estimate --by region",
    f"{FOLLOW} --require recall>=0.5",
]


def write_rows():
    """Write 40 windows. One model fails in the south from the 20th, and another slowly drifts."""
    rng = np.random.default_rng(0)
    rows = ["id,step,region,label,score,pred,drifting"]
    labels = ["id,label"]
    for id in range(8000):
        step = id // 200
        region = "tiny" if id == 0 else ["north", "south"][id % 2]
        label = int(rng.random() < 0.5)
        accuracy = 0.4 if region == "south" and step >= 20 else 0.95
        pred = label if rng.random() < accuracy else 1 - label
        drifting = label if rng.random() < 0.7 + 0.2 * np.sin(step / 2) else 1 - label
        rows.append(f"{id},{step},{region},{label},{0.1 + 0.8 * pred:.1f},{pred},{drifting}")
        if label:
            labels.append(f"{id},1")
    Path("rows.csv").write_text("\n".join(rows) + "\n")
    # A last row with no line break is a gap in the log.
    Path("labels.csv").write_text("\n".join(labels))
    se.Leaderboard(se.Binary(), ["x", "y"]).update([1], {"x": [0], "y": [1]}).save("board.state")


def keys_in(value, parent=""):
    """Return the keys at every depth, but for those that come from the data."""
    if isinstance(value, list):
        return {key for item in value for key in keys_in(item)}
    # A report's "cells" are a list. Those of an example are an object, keyed by column.
    if not isinstance(value, dict) or parent in KEYED_BY_DATA or parent == "cells":
        return set()
    if parent == "left_out":
        return keys_in(list(value.values()))
    return set(value).union(*(keys_in(item, key) for key, item in value.items()))


def documented(heading):
    """Return the names in the first column of the tables in which it has this heading."""
    tables = re.findall(rf"^\| {heading} \|.*\n((?:\|.*\n)+)", PAGE.read_text(), re.M)
    first_cells = re.findall(r"^\|([^|]*)", "".join(tables), re.M)
    return set(re.findall(r"`(\w+)`", "".join(first_cells)))


def printed(run, *arguments):
    ran = run(*arguments)
    assert ran.status in (0, 1), ran.err
    return ran.out


def test_the_page_has_the_keys_of_the_json(run):
    write_rows()
    commands = [*REPORTS, "threshold rows.csv --score score"]
    outputs = [printed(run, command, "--format json") for command in commands]
    outputs.append(printed(run, FOLLOW))
    assert keys_in(list(map(json.loads, outputs))) == documented("Key")


def test_the_page_has_the_scopes_of_the_csv(run):
    write_rows()
    scopes = set()
    for command in REPORTS:
        lines = printed(run, command, "--format csv").splitlines()
        scopes |= {row["scope"] for row in csv.DictReader(lines)}
    assert scopes == documented("Scope")
