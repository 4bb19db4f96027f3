"""No cliff, without a clock: ceilings on the Python calls of an update and of a read."""

import sys
from functools import partial

import numpy as np
import pytest

import streameval as se
from tests.crossing.calls import build
from tests.crossing.options import MULTILABEL, ONE_STATE, OPTIONS, but, mixtures

CONTAINER_LIBRARIES = {"pandas", "polars", "pyarrow", "scipy", "torch"}

every_task = pytest.mark.parametrize("task", OPTIONS["task"])


def python_calls(call):
    """A call into a container's library counts as one, since its inner workings are not ours."""
    calls = depth_in_library = 0

    def profile(frame, event, _):
        nonlocal calls, depth_in_library
        if event == "call":
            calls += not depth_in_library
            library = frame.f_globals.get("__name__", "").partition(".")[0]
            depth_in_library += bool(depth_in_library or library in CONTAINER_LIBRARIES)
        elif event == "return" and depth_in_library:
            depth_in_library -= 1

    before = sys.getprofile()
    sys.setprofile(profile)
    try:
        call()
    finally:
        sys.setprofile(before)
    return calls


def usual_calls(call, before=lambda: None):
    """The median, since one update in many learns a label or empties a buffer."""
    found = [(before(), python_calls(call))[1] for _ in range(8)]
    return sorted(found[3:])[2]


def check_ceiling(ceiling, measure, **options):
    over = []
    usual = ONE_STATE | {"curves": but("pairwise"), "ranking": but("graded"), "hinge": False}
    for case in mixtures(20, route="update", size="small", reads=False, **usual | options):
        acc, args, kwargs = build(case, 100, 10)
        if (calls := measure(acc, partial(acc.update, *args, **kwargs))) > ceiling:
            over.append((calls, str(case)))
    assert not over, "\n".join(f"{calls} calls: {case}" for calls, case in sorted(over)[::-1])


@pytest.mark.parametrize(
    ("more", "ceiling"), [("", 14), ("mask", 20), ("sample_weight", 21), ("by", 23)]
)
def test_an_everyday_update(more, ceiling):
    ids, acc = np.arange(100) % 10, se.Multiclass(10)
    acc, kwargs = se.Grouped(acc) if more == "by" else acc, {more: ids > 2} if more else {}
    assert usual_calls(partial(acc.update, ids, ids, **kwargs)) <= ceiling


@pytest.mark.parametrize(("make", "ceiling"), [(partial(se.Multiclass, 2), 45), (se.Binary, 110)])
def test_a_new_accumulator_and_its_first_update(make, ceiling):
    ids = np.arange(100) % 2
    assert usual_calls(lambda: make().update(ids, ids)) <= ceiling


@every_task
@pytest.mark.parametrize(
    ("options", "ceiling"), [({"container": "numpy", "wrap": "plain"}, 150), ({}, 330)]
)
def test_any_update(task, options, ceiling):
    """The most are for frames, each of whose columns is converted."""
    check_ceiling(ceiling, lambda _, update: usual_calls(update), task=task, **options)


def test_an_update_with_grades():
    options = {"ranking": "graded", "container": "numpy", "wrap": "plain"}
    check_ceiling(150, lambda _, update: usual_calls(update), **options)


@every_task
@pytest.mark.parametrize("options", [{"wrap": "plain"}, {}])
def test_a_simple_read_after_an_update(task, options):
    metric = "f1_micro" if task in (*MULTILABEL, "spans") else "accuracy"
    reads_margins = task in ("binary", "multiclass")
    ceiling = (60 if reads_margins else 420) if options else 850

    def measure(acc, update):
        return usual_calls(partial(acc.compute, metric), before=update)

    check_ceiling(ceiling, measure, task=task, **options)
