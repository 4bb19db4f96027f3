"""Forks while a thread is at one line after another of an update. Prints how many forks it made.

A program of its own, since a process that holds pytest and PyTorch is slow and unsafe to fork.
"""

import os
import signal
import sys
import threading
import traceback
from functools import partial

from tests.interruptions.streams import STREAMS
from tests.interruptions.tracing import stopped, stops_in

MOST_STOPS = 30


def forked_check(acc, stream, outcomes):
    if child := os.fork():
        return partial(os.waitpid, child, 0)
    try:
        signal.alarm(5)  # Ends a child that waits for a lock whose owner was left behind.
        assert outcomes[stream.seen(acc)] == stream.seen(acc.update(**stream.batch(3)))
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def fork_at(n, stream, outcomes):
    acc, paused, forked = stream.started(), threading.Event(), threading.Event()

    def pause():
        paused.set()
        forked.wait(0.05)  # Not for ever: a fork may rightly wait for the update to end.

    def update():
        try:
            stopped(partial(acc.update, **stream.batch(2)), n, pause)
        finally:
            paused.set()

    thread = threading.Thread(target=update)
    thread.start()
    paused.wait()
    wait_for_child = forked_check(acc, stream, outcomes)
    forked.set()
    thread.join()
    assert stream.seen(acc) == list(outcomes)[1]
    return os.waitstatus_to_exitcode(wait_for_child()[1])


def check(stream):
    states = stream.started(), stream.started().update(**stream.batch(2))
    outcomes = {stream.seen(acc): stream.seen(acc.update(**stream.batch(3))) for acc in states}
    stops = stops_in(partial(stream.started().update, **stream.batch(2)), MOST_STOPS)
    for n, place in stops:
        status = fork_at(n, stream, outcomes)
        assert status == 0, f"a child forked at {place} {'hung' if status < 0 else 'failed'}"
    return len(stops)


if __name__ == "__main__":
    print(sum(check(STREAMS[name]) for name in sys.argv[1:]))
