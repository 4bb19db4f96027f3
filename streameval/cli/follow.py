"""Score a growing log, surviving crashes and rotation."""

from __future__ import annotations

import signal
import threading
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING

from streameval import object_store
from streameval.cli import gates, options, output, states
from streameval.errors import InputError
from streameval.files.cautions import cautions_of_job
from streameval.state import settings

if TYPE_CHECKING:
    from streameval.cli.follower import Follower
    from streameval.cli.watch import Watch
    from streameval.files.job import Job

_IDLE_SECONDS = 0.1
_SHOW_EVERY_SECONDS = 2


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file",
        metavar="FILE",
        help="a JSON Lines or CSV log, kafka://HOST:PORT/TOPIC, or - for standard input",
    )
    parser.add_argument(
        "--state", required=True, help="where the counts and the read position are kept"
    )
    parser.add_argument("--once", action="store_true", help="read what is there, save and exit")
    parser.add_argument(
        "--checkpoint-every", type=float, default=5, metavar="SECONDS", help="default: 5"
    )
    parser.add_argument("--show-every", type=float, metavar="SECONDS", help="default: 2")
    parser.add_argument(
        "--prometheus",
        metavar="[HOST:]PORT",
        help="serve metrics, on 127.0.0.1 unless told otherwise",
    )
    for flag, whose in (("--rotated", "the log's"), ("--truth-rotated", "the labels'")):
        parser.add_argument(
            flag,
            action="append",
            default=[],
            metavar="GLOB",
            help=f"the names of {whose} rotations",
        )
    parser.add_argument(
        "--if-rewritten",
        choices=("read", "skip"),
        help="for a log that was edited or replaced: count its rows as new, or go on from its end "
        "(default: stop)",
    )
    parser.add_argument("--kafka-config", metavar="FILE", help="the client's name=value settings")
    options.add_reading(parser, is_live=True)
    options.add_truth(parser, is_live=True)
    options.add_settings(parser)
    options.add_slicing(parser)
    output.add_output(parser)
    gates.add_acceptance(parser)
    parser.add_argument(
        "--reset-reference",
        nargs="?",
        const="",
        metavar="TIME",
        help="accept a new level: alarms compare with the windows from TIME on, or with the newest",
    )
    # None stands for the default, since gates pass with skipped rows only at the user's word.
    parser.set_defaults(format=None, on_bad_row=None)


def run(arguments: Namespace) -> int:
    from streameval.cli import live, prometheus
    from streameval.cli.follower import Follower
    from streameval.cli.watch import Watch
    from streameval.files.label_checks import check_labels

    job, stop = _job(arguments), threading.Event()
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM):
            stack.callback(signal.signal, number, signal.signal(number, lambda *_: stop.set()))
        follower, watch = Follower(job, arguments, stack), Watch(arguments)
        view = live.View(follower, watch, arguments)
        if arguments.prometheus:
            stack.enter_context(prometheus.serving(arguments.prometheus, view))
        with view.display() as show:
            _follow(follower, watch, arguments, stop, show)
            follower.save()
            check_labels(follower.total.acc, job.keeps_case)
            for source in follower.feeds if arguments.once and not stop.is_set() else ():
                if source.is_behind and source.trouble:
                    raise InputError(f"not all could be read ({source.trouble}); what was is saved")
                if source.lag and not source.trouble:
                    output.say(
                        "warning", "a log ends in a half-written row, which is not counted yet"
                    )
            watch.judge(follower.state)
            show()
    output.warn(cautions_of_job(job, follower.total))
    return output.show(arguments, follower.state, [arguments.file])


def _follow(
    follower: Follower, watch: Watch, arguments: Namespace, stop: threading.Event,
    show: Callable[[], None],
) -> None:  # fmt: skip
    saved = shown = time.monotonic()
    show_every = _SHOW_EVERY_SECONDS if arguments.show_every is None else arguments.show_every
    has_input_ended = False
    while not stop.is_set():
        is_last = arguments.once or has_input_ended
        has_caught_up = follower.poll(is_urgent=is_last)
        if is_last and (has_caught_up or any(f.is_behind and f.trouble for f in follower.feeds)):
            return
        has_input_ended |= has_caught_up and any(each.has_ended for each in follower.feeds)
        if time.monotonic() - saved >= arguments.checkpoint_every - _IDLE_SECONDS:
            saved = time.monotonic()
            try:
                follower.save()
            except OSError as error:
                output.say("warning", f"the checkpoint failed, and the last one stands: {error}")
        if arguments.once:
            continue
        watch.judge_if_due(follower.state)
        if time.monotonic() - shown >= show_every:
            watch.judge(follower.state)
            show()
            shown = time.monotonic()
        if has_caught_up and not has_input_ended:
            time.sleep(0 if follower.was_busy else _IDLE_SECONDS)


def _with_defaults(arguments: Namespace) -> Namespace:
    """Return a copy of the flags with a follower's defaults for those that were not given."""
    defaults = {"on_bad_row": "skip"}
    if arguments.truth:
        defaults |= {"repeated": "last", "unlabelled": "skip"}
    absent = {name: value for name, value in defaults.items() if getattr(arguments, name) is None}
    return Namespace(**(vars(arguments) | absent))


def _refuse_flags_without_effect(arguments: Namespace) -> None:
    from streameval.following.feed import KAFKA
    from streameval.following.opening import is_file

    sources = [each for each in (arguments.file, arguments.truth) if each]
    reasons = {}
    if not is_file(arguments.file):
        reasons["rotated"] = "the predictions do not come from a file"
    if not (arguments.truth and is_file(arguments.truth)):
        reasons["truth_rotated"] = "no labels come from a file of their own"
    if not any(map(is_file, sources)):
        reasons["if_rewritten"] = "no file is followed"
    if not any(each.startswith(KAFKA) for each in sources):
        reasons["kafka_config"] = f"no {KAFKA} topic is followed"
    if arguments.format:
        reasons["show_every"] = "--format prints only a report, at the end"
    if arguments.once:
        reasons["show_every"] = "--once prints only at the end"
        reasons["prometheus"] = "--once exits when it has read the log"
    if not (arguments.format or arguments.html):
        no_report = "there is no report without --format or --html"
        reasons |= dict.fromkeys(("title", "intervals", "sort", "all_labels", "gaps"), no_report)
        if not arguments.require_each:
            reasons["cross"] = no_report
        if not (arguments.require or arguments.require_each):
            reasons |= dict.fromkeys(("min_rows", "reference"), no_report)
    for name, reason in reasons.items():
        value = getattr(arguments, name)
        if value is not False and value not in (None, "", []):
            flag = "--" + name.replace("_", "-")
            raise InputError(f"{flag} has no effect, as {reason}; leave it out")


def _job(arguments: Namespace) -> Job:
    from streameval.files.formats.opening import codec

    if bool(arguments.truth) != bool(arguments.id):
        raise InputError("follow pairs labels by id, so it needs both truth= and id=")
    if arguments.truth:
        if arguments.unlabelled not in (None, "skip") and not arguments.wait:
            raise InputError("unlabelled= is for when a wait ends, so it needs wait= and time=")
        if arguments.file == arguments.truth == "-":
            raise InputError("only one of the two can be standard input")
        if "-" in (arguments.file, arguments.truth) and arguments.wait and not arguments.once:
            raise InputError(
                "a wait ends only when both sides are up to date, which a pipe cannot tell; "
                "--once reads it to its end"
            )
        if not arguments.wait:
            output.say("warning", "without wait=, every row is kept on disk for ever")
    if arguments.reset_reference is not None and not arguments.time:
        raise InputError("--reset-reference applies to alarms on windows; make some with time=")
    filled = _with_defaults(arguments)
    job = options.job_of(filled, options.template_of(filled))
    output.check(arguments, job.template)
    for name in ("checkpoint_every", "show_every"):
        if (seconds := getattr(arguments, name)) is not None:
            settings.number(name, seconds, 0, 1e9)
    _refuse_flags_without_effect(arguments)
    if b"\n".decode(codec(job.reading.encoding), "ignore") != "\n":
        raise InputError("follow needs an encoding with one-byte line breaks, such as UTF-8")
    files = [each for each in (arguments.file, arguments.truth, arguments.state) if each]
    if any(map(object_store.is_url, files)):
        raise InputError("follow needs its log and its state on this machine, not in a bucket")
    states.check_target(arguments.html, files)
    return job
