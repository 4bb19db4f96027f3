"""Writing logs for a follower to read."""

import json
import os
import shutil
from pathlib import Path

import streameval as se

ONCE = "follow log --state s --once"


def line(n):
    return json.dumps({"n": n, "label": n % 7, "pred": n % 5}) + "\n"


def lines(start, stop):
    return "".join(map(line, range(start, stop)))


def as_json(records):
    return "".join(json.dumps(each) + "\n" for each in records)


def append(text, path="log"):
    with open(path, "ab") as file:
        file.write(text.encode() if isinstance(text, str) else text)


def rotate(how, number, path="log"):
    if how == "rename":
        os.rename(path, f"{path}.{number}")
    else:
        shutil.copyfile(path, f"{path}.{number}")
    Path(path).write_text("")


def gaps(state="s"):
    """The reasons of the gaps that a saved state has."""
    return [gap["reason"] for gap in se.load(state).report().log_gaps or ()]


def clean_pass(rows):
    return se.Multiclass().update([n % 7 for n in range(rows)], [n % 5 for n in range(rows)])
