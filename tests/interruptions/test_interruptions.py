"""Ctrl-C, other threads and forks all meet a whole state: the one before, or the one after.

A call of many lines is stopped at a sample of them, unless STREAMEVAL_TEST_EVERY_LINE=1.
"""

import sys
import threading
from concurrent.futures import Future
from functools import partial

import pytest

import streameval as se
from tests.interruptions.streams import ROWS, STREAMS
from tests.interruptions.tracing import stopped, stops_in
from tests.processes import python

MOST_STOPS = 120

every_stream = pytest.mark.parametrize("stream", STREAMS.values(), ids=list(STREAMS))


def in_a_thread(call):
    """A future of `call`. Its thread is a daemon, so that a deadlock fails only one test."""
    future = Future()

    def run():
        try:
            future.set_result(call())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future


def check_ctrl_c(stream, action):
    """`action(acc)` gives the call to interrupt, and any accumulators that it must not change."""

    def aftermath(acc, others):
        # Updating with no read before it also meets whatever a read would have tidied.
        first = stream.seen(acc) if reads_first else None
        acc.update(**next_batch)
        return first, stream.seen(acc), [stream.seen(each) for each in others]

    def press():
        pressed.append(True)
        raise KeyboardInterrupt

    next_batch, whole = stream.batch(3), []
    for reads_first in (False, True):  # noqa: B007
        for finishes in (False, True):
            call, *others = action(acc := stream.started())
            if finishes:
                call()
            whole.append(aftermath(acc, others))
    stops = stops_in(action(stream.started())[0], MOST_STOPS)
    assert stops
    for turn, (n, place) in enumerate(stops):
        call, *others = action(acc := stream.started())
        pressed, reads_first = [], turn % 2
        try:
            stopped(call, n, press)
        except KeyboardInterrupt:
            pressed.clear()
        assert not pressed, f"Ctrl-C at {place} was swallowed"
        # From another thread, which a lock left held would stop.
        is_whole = in_a_thread(partial(aftermath, acc, others)).result(30) in whole
        assert is_whole, f"Ctrl-C at {place}, line {n} of the call, left half a state"


@every_stream
def test_ctrl_c_in_an_update(stream):
    check_ctrl_c(stream, lambda acc: [partial(acc.update, **stream.batch(2))])


@pytest.mark.usefixtures("tiny_chunks")
@pytest.mark.parametrize("name", ["plain", "windowed"])
def test_ctrl_c_in_a_threaded_update(name):
    stream = STREAMS[name]
    check_ctrl_c(stream, lambda acc: [partial(acc.update, **stream.batch(2))])


def test_ctrl_c_in_an_update_of_one_row():
    check_ctrl_c(STREAMS["plain"], lambda acc: [partial(acc.update, 40, 41)])


@every_stream
def test_ctrl_c_in_a_merge(stream):
    def merge(acc):
        shards = [stream.make().update(**stream.batch(step)) for step in (2, 4)]
        return partial(acc.merge, *shards), shards[0]

    check_ctrl_c(stream, merge)


@every_stream
def test_ctrl_c_in_a_read(stream):
    check_ctrl_c(stream, lambda acc: [partial(stream.seen, acc.update(**stream.batch(2)))])


@pytest.fixture
def hasty_switches():
    before = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(before)


@every_stream
@pytest.mark.usefixtures("hasty_switches")
def test_threads_that_update_merge_and_read_lose_nothing(stream):
    acc, batches = stream.make(), [stream.batch(step) for step in range(8)] * 3

    def update():
        for batch in batches:
            acc.update(**batch)

    def merge():
        for batch in reversed(batches):
            acc.merge(stream.make().update(**batch))

    def read():
        counts = []
        for _ in batches:
            acc.compute(stream.metric)
            # Opening a state checks that its tables agree with each other.
            counts += [acc.rows, se.from_bytes(acc.to_bytes()).rows]
        assert counts == sorted(counts)
        assert not any(count % ROWS for count in counts)

    for each in [in_a_thread(work) for work in (update, update, merge, read, read)]:
        each.result(120)
    alone = stream.make()
    for batch in batches * 3:
        alone.update(**batch)
    assert stream.seen(acc) == stream.seen(alone)


@pytest.mark.usefixtures("hasty_switches")
def test_a_reader_never_sees_part_of_a_batch():
    acc, batch = se.Multiclass(), STREAMS["plain"].batch(1)
    expected = acc.update(**batch).compute("accuracy", "recall_macro")
    writers = [in_a_thread(lambda: [acc.update(**batch) for _ in range(2000)]) for _ in range(2)]
    for _ in range(200):
        assert acc.compute(*expected) == pytest.approx(expected, rel=1e-12)
    assert sum(len(each.result(120)) for each in writers) + 1 == acc.rows / ROWS


@pytest.mark.usefixtures("hasty_switches")
def test_two_accumulators_may_merge_each_other_at_once():
    a, b = (se.Multiclass().update([0, 1], [0, 0]) for _ in range(2))

    def merge(one, other):
        for _ in range(20):
            one.merge(other)

    for each in [in_a_thread(partial(merge, *pair)) for pair in ((a, b), (b, a))]:
        each.result(120)
    assert (a.accuracy(), b.accuracy()) == (0.5, 0.5)


def test_a_fork_during_an_update():
    # The plain stream is among the core's cases.
    others = [name for name in STREAMS if name != "plain"]
    assert int(python("-m", "tests.interruptions.forking", *others)) >= len(others)
