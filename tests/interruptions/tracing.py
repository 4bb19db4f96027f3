"""Stopping a call at a chosen line of streameval."""

import dis
import linecache
import os
import random
import sys

from tests.processes import PACKAGE

INSIDE = f"{PACKAGE}{os.sep}"


def traced(call, at_line):
    """Runs `call`, and `at_line(frame)` before each line of streameval that this thread runs."""

    def on_line(frame, event, _):
        # Leaving a `with` block counts as its first line again. A tracer can raise there, and
        # so skip `__exit__`, but Python never delivers a signal there. Nor does it at a NOP, as
        # `try:` is, which no handler covers.
        source = linecache.getline(frame.f_code.co_filename, frame.f_lineno or 0)
        is_nop = frame.f_code.co_code[frame.f_lasti] == dis.opmap["NOP"]
        if event == "line" and not is_nop and not source.lstrip().startswith("with "):
            at_line(frame)
        return on_line

    before = sys.gettrace()
    sys.settrace(lambda frame, *_: on_line if frame.f_code.co_filename.startswith(INSIDE) else None)
    try:
        call()
    finally:
        sys.settrace(before)


def stops_in(call, most):
    """`(n, place)` for the lines that `call` runs: all of them, or a sample if more than `most`."""
    places = []
    traced(call, lambda frame: places.append(f"{frame.f_code.co_filename}:{frame.f_lineno}"))
    stops = list(enumerate(places))
    if len(stops) <= most or os.environ.get("STREAMEVAL_TEST_EVERY_LINE"):
        return stops
    # One visit to each line comes before more turns of any loop.
    random.Random(0).shuffle(stops)
    once = {place: n for n, place in stops}
    return sorted(sorted(stops, key=lambda stop: once[stop[1]] != stop[0])[:most])


def stopped(call, n, stop):
    """Runs `call`, and `stop()` before its n-th line."""
    left = iter(range(n, -1, -1))
    traced(call, lambda _: stop() if next(left, None) == 0 else None)
