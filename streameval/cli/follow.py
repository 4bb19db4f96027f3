"""Score a growing log, surviving crashes and rotation."""

from __future__ import annotations

import signal
import threading
import time
from argparse import ArgumentParser, Namespace
from contextlib import ExitStack

from streameval import object_store
from streameval.accumulators import settings
from streameval.cli import options, output, states
from streameval.errors import InputError
from streameval.sources.cautions import cautions_of_job

_IDLE_SECONDS = 0.1


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file", metavar="FILE", help="a JSON Lines or CSV log, or - for standard input"
    )
    parser.add_argument(
        "--state", required=True, help="where the counts and the read position are kept"
    )
    parser.add_argument("--once", action="store_true", help="read what is there, save and exit")
    parser.add_argument(
        "--checkpoint-every", type=float, default=5, metavar="SECONDS", help="default: 5"
    )
    parser.add_argument("--show-every", type=float, default=2, metavar="SECONDS", help="default: 2")
    parser.add_argument(
        "--prometheus",
        metavar="[HOST:]PORT",
        help="serve metrics, on 127.0.0.1 unless told otherwise",
    )
    options.add_reading(parser, is_live=True)
    options.add_settings(parser)
    options.add_slicing(parser)
    output.add_output(parser)
    parser.set_defaults(format=None)


def run(arguments: Namespace) -> int:
    from streameval.cli import live
    from streameval.cli.follower import Follower
    from streameval.sources.formats.opening import codec

    job = options.job_of(arguments, options.template_of(arguments))
    output.check(arguments, job.template)
    for name in ("checkpoint_every", "show_every"):
        settings.number(name, getattr(arguments, name), 0, 1e9)
    if b"\n".decode(codec(job.reading.encoding), "ignore") != "\n":
        raise InputError("follow needs an encoding with one-byte line breaks, such as UTF-8")
    if object_store.is_url(arguments.file) or object_store.is_url(arguments.state):
        raise InputError("follow needs its log and its state on this machine, not in a bucket")
    states.check_target(arguments.html, [arguments.file, arguments.state])
    stop, more = threading.Event(), output.metrics_asked(arguments)
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        follower = stack.enter_context(Follower(job, arguments.file, arguments.state))
        if arguments.prometheus:
            stack.enter_context(live.prometheus(arguments.prometheus, follower, more))
        with live.display(follower, more, quiet=arguments.format is not None) as show:
            saved = shown = time.monotonic()
            while not (stop.is_set() or follower.log.has_ended):
                busy = follower.poll()
                if not busy and arguments.once and arguments.file != "-":
                    break
                if time.monotonic() - saved >= arguments.checkpoint_every - _IDLE_SECONDS:
                    saved = time.monotonic()
                    follower.try_to_save()
                if time.monotonic() - shown >= arguments.show_every and not arguments.once:
                    shown = time.monotonic()
                    show()
                if not busy:
                    time.sleep(_IDLE_SECONDS)
            follower.save()
            if arguments.once and follower.log.unread_bytes and not stop.is_set():
                output.say(
                    "warning", "the log ends in a half-written row, which is not counted yet"
                )
            show()
    output.warn(cautions_of_job(job, follower.total))
    return output.show(arguments, follower.total, follower.skipped, [arguments.file])
