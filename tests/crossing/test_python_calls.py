"""No cliff, without a clock: no mixture of options takes many more Python calls than another."""

import sys
from functools import partial

import pytest

from tests.crossing.calls import build
from tests.crossing.options import MULTILABEL, OPTIONS, mixtures

UPDATE_CALLS, READ_CALLS = 40, 60
CONTAINER_LIBRARIES = {"pandas", "polars", "pyarrow", "scipy", "torch"}

pytestmark = pytest.mark.xfail(strict=True, reason="the core does not do this yet")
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


def check_ceiling(task, ceiling, step_for):
    over = []
    for case in mixtures(20, task=task, route="update", size="small", reads=False):
        acc, args, kwargs = build(case, 100, 10)
        step = step_for(acc, partial(acc.update, *args, **kwargs))
        step()
        # The median, since one update in many empties a buffer.
        if (calls := sorted(python_calls(step) for _ in range(3))[1]) > ceiling:
            over.append((calls, str(case)))
    assert not over, "\n".join(f"{calls} calls: {case}" for calls, case in sorted(over)[::-1])


@every_task
def test_a_warm_update(task):
    check_ceiling(task, UPDATE_CALLS, lambda acc, update: update)


@every_task
def test_an_update_and_then_a_simple_read(task):
    metric = "f1_micro" if task in (*MULTILABEL, "spans") else "accuracy"
    check_ceiling(
        task, UPDATE_CALLS + READ_CALLS, lambda _, update: lambda: update().compute(metric)
    )
