"""Seeded scenarios, and a record of all that a caller sees in them. Any version can play them."""

import io
import random
import re
import tempfile
import warnings
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path

import numpy as np

import streameval as se
from streameval.cli.main import main
from tests.crossing import calls, routes
from tests.crossing.options import BATCH_ROWS, RELEASED, but, mixtures
from tests.crossing.rows import draw
from tests.release import faults

# `read(acc)`, by the method that an accumulator must have for it.
READS = {
    "rows": lambda acc: acc.rows,
    "to_bytes": lambda acc: acc.to_bytes(),
    "__repr__": repr,
    "compute": lambda acc: acc.compute(),
    "report": lambda acc: [str(report := acc.report()), report.to_dict()],
    "labels": lambda acc: acc.labels,
    "confusion_matrix": lambda acc: acc.confusion_matrix(),
    "most_confused": lambda acc: acc.most_confused(5),
    "f1": lambda acc: acc.f1(None),
    "roc_auc": lambda acc: acc.roc_auc(None),
    "bounds": lambda acc: acc.bounds("average_precision_macro"),
    "exact": lambda acc: acc.exact,
    "calibration_curve": lambda acc: acc.calibration_curve(10),
    "interval": lambda acc: acc.interval("f1_macro"),
    "mcnemar": lambda acc: acc.mcnemar(),
    "keys": lambda acc: {key: each.to_bytes() for key, each in acc.items()},
    "gap": lambda acc: acc.gap("f1_macro"),
    "buckets": lambda acc: {start: each.to_bytes() for start, each in acc.buckets().items()},
    "total": lambda acc: acc.total().to_bytes(),
}
NAMES = [
    "accuracy",
    "f1",
    "f2_weighted",
    "recall[1]",
    "recall[no]",
    "mcc",
    "ece",
    "top_9_accuracy",
    "f",
]
# Addresses, and the inner function that Python blames for a wrong keyword.
INCIDENTAL = re.compile(r"0x[0-9a-f]{6,}|^[\w.]+\(\) (?=got|missing|takes)")


def plain(value):
    """With only built-in types, so that a process with another version can unpickle it."""
    if isinstance(value, np.ndarray):
        return {"dtype kind": value.dtype.kind, "cells": value.tolist()}
    if isinstance(value, dict):
        return {"order": list(map(repr, value))} | {repr(k): plain(v) for k, v in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    if isinstance(value, se.Accumulator):
        return "an accumulator"
    return value if type(value) in (int, float, bool, bytes, str) else repr(value)


class Record(dict):
    def note(self, step, call):
        """The call's result, or None if it raised."""
        result = None
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            try:
                self[step] = plain(result := call())
            except Exception as error:
                names = [kind.__name__ for kind in type(error).__mro__]
                public = [name for name in names if name in se.__all__] or names
                self[step] = f"{public[0]}: {INCIDENTAL.sub('', str(error))}"
        if caught:
            self[f"{step}: warnings"] = sorted(
                {f"{w.category.__name__}: {w.message}" for w in caught}
            )
        return result

    def read(self, step, acc, names=READS):
        for name in names if acc is not None else ():
            if hasattr(type(acc), name):
                self.note(f"{step}: {name}", partial(READS[name], acc))


def update(acc, case, rows):
    args, kwargs = calls.arguments(case, routes.spoiled(case, rows))
    return acc.update(*args, **kwargs)


def stream(record, case, rows, rng):
    acc = calls.template_for(case, rows)
    record.read("empty", acc, ["compute", "report", "to_bytes"])
    for place, batch in enumerate(routes.batches_of(case, rows)):
        record.note(f"update {place}", partial(update, acc, case, batch))
        record.read(f"after {place}", acc, ["compute"] * case.reads)
    record.read("end", acc)
    for name in rng.sample(NAMES, 3):
        record.note(f"compute {name}", partial(acc.compute, name, zero_division=1))


def merges(record, case, rows, rng):
    shards = [calls.template_for(case, rows) for _ in range(3)]
    for place, batch in enumerate(routes.batches_of(case, rows)):
        record.note(f"update {place}", partial(update, rng.choice(shards), case, batch))
    acc = record.note(
        "merge", lambda: shards[0].merge(se.from_bytes(shards[1].to_bytes())) + shards[2]
    )
    record.read("merged", acc)
    # The same task, but perhaps other settings, labels, widths or keys.
    (near,) = mixtures(1, rng.random(), route="update", task=case.task, size="small", **RELEASED)
    for step, other in (("other settings", near), ("other width", case)):
        drawn = draw(other, 1 if other.size == "scalar" else 12, 7, 1)
        stranger = calls.template_for(other, drawn)
        record.note(f"{step}: update", partial(update, stranger, other, drawn))
        record.note(f"{step}: merge", partial(shards[0].merge, stranger))
        record.read(step, shards[0], ["to_bytes"])


def bad_batches(record, case, rows, rng):
    for turn in range(8):
        acc = calls.template_for(case, rows)
        if turn % 2:
            record.note(f"{turn}: first update", partial(update, acc, case, rows[:12]))
        fault, batch = faults.bad_batch(case, rows[12:24], rng)
        record.note(step := f"{turn}: {fault}", partial(acc.update, **batch))
        record.read(step, acc, ["to_bytes"])


def bad_settings(record, case, rows, rng):
    for _ in range(8):
        fault = faults.bad_setting(calls.kind_of(case), rng)
        make = partial(calls.kind_of(case), **calls.settings_for(case, rows) | fault)
        if (acc := record.note(str(fault), make)) is not None:
            record.note(f"{fault}: update", partial(update, acc, case, rows[:12]))
            record.read(str(fault), acc, ["to_bytes"])


def command(words):
    with redirect_stdout(io.StringIO()) as out, redirect_stderr(io.StringIO()) as err:
        try:
            status = main(words)
        except SystemExit as exit:
            status = exit.code
    # A traceback names the checkout.
    return (
        status,
        out.getvalue(),
        err.getvalue().splitlines()[-1:] if status == 3 else err.getvalue(),
    )


def files(record, case, rows, rng):
    skips = rng.random() < 0.5
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        words = routes.command_for(case, rows, Path()) if case.route == "command" else None
        paths, keywords = routes.written(case, rows, Path())
        for step in ("whole", "damaged"):
            if step == "damaged":
                faults.damage(rng.choice(paths), rng)
            if words:
                more = ["--format=table", *["--on-bad-row=skip"] * skips]
                record.note(f"{step}: command", partial(command, words + more))
                acc = record.note(f"{step}: load", partial(se.load, "saved.state"))
            else:
                more = keywords | ({"on_bad_row": "skip"} if skips else {})
                acc = record.note(
                    step, partial(se.evaluate, calls.template_for(case, rows), paths, **more)
                )
            record.read(step, acc, ["compute", "to_bytes"])


BATCHES = {"route": "update", "size": "small"}
PLAYS = [
    (stream, {"route": "update"}),
    (bad_batches, BATCHES),
    (merges, {"route": "update"}),
    (files, {"route": but("update")}),
    (bad_batches, BATCHES),
    (bad_settings, BATCHES | {"wrap": "plain", "task": but("rivals", "binary_rivals")}),
]


def played(seed):
    """The scenario's title, and its record."""
    (play, fixed), rng, record = PLAYS[seed % len(PLAYS)], random.Random(seed), Record()
    (case,) = mixtures(1, seed, **RELEASED | fixed)
    rows = draw(case, sum(BATCH_ROWS[case.size]), rng.choice([2, 3, 5, 5, 18, 140]), seed)
    play(record, case, rows, rng)
    return f"{seed} {play.__name__} {case}", dict(record)
