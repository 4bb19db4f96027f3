"""Score a log or a folder as it grows, raise alarms, and resume after a restart or a rotation."""

from __future__ import annotations

import signal
import threading
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from streameval.accumulators.base import Accumulator
from streameval.cli import gates, jobs, options, output, resuming
from streameval.cli.messages import say
from streameval.errors import InputError
from streameval.files.cells import spelling
from streameval.files.targets import check_target
from streameval.following.follow import CHECKPOINT_EVERY_SECONDS
from streameval.following.listener import Listener
from streameval.following.saved_start import SavedStart, record_of_checks
from streameval.metrics.verdicts import Verdict
from streameval.report.checks import Checks
from streameval.state import settings
from streameval.state.provenance import ESTIMATE

if TYPE_CHECKING:
    from streameval.following.options import FollowOptions

USAGE = "[FILE] --state STATE [options]"
EXAMPLES = {
    "Show live results until interrupted": ("streameval follow app.jsonl --state live.state"),
    "Count the new rows, print a report by hour, and exit": (
        "streameval follow app.jsonl --state h.state --time ts --every 1h --once --format table"
    ),
    "Match true labels that arrive up to 30 days later in a second log": (
        "streameval follow app.jsonl --state late.state --truth labels.jsonl --id id --time ts "
        "--wait 30d"
    ),
}
COMMON_FLAGS = (
    "--state",
    "--once",
    "--true",
    "--pred",
    "--score",
    "--task",
    "--time",
    "--every",
    "--truth",
    "--id",
    "--wait",
    "--alarm",
    "--prometheus",
)


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "file",
        nargs="?",
        metavar="FILE",
        help="Log of predictions: a JSON Lines or CSV file, a folder or quoted glob that gains "
        "files, kafka://HOST:PORT/TOPIC, or - for "
        "standard input. Default: the log that STATE was saved with, along with its columns, "
        "settings, gates, alarms and metrics.",
    )
    parser.add_argument(
        "--state",
        required=True,
        metavar="STATE",
        help="State file that holds the counts and the read position. If it exists, reading "
        "resumes where it stopped. Required.",
    )
    parser.add_argument(
        "--once",
        action="store_true",
        help="Read the rows that are there now, save the state and exit. Default: wait for "
        "new rows until interrupted.",
    )
    parser.add_argument(
        "--checkpoint-every",
        type=float,
        default=CHECKPOINT_EVERY_SECONDS,
        metavar="SECONDS",
        help=f"Seconds between two saves of the state. Default: {CHECKPOINT_EVERY_SECONDS}.",
    )
    parser.add_argument(
        "--show-every",
        type=float,
        metavar="SECONDS",
        help="Seconds between two updates of the live results. Default: 2.",
    )
    parser.add_argument(
        "--prometheus",
        metavar="[HOST:]PORT",
        help="Serve the metrics for Prometheus on this port, of 127.0.0.1 unless you give a "
        "host. Default: no server.",
    )
    for flag, log in (("--rotated", "the log"), ("--truth-rotated", "the --truth log")):
        parser.add_argument(
            flag,
            action="append",
            default=[],
            metavar="GLOB",
            help=f'Pattern for the names that {log} is rotated to, such as "old/app.log.*". '
            "Repeat the flag for several. Default: the usual names, such as app.log.1.",
        )
    parser.add_argument(
        "--if-rewritten",
        choices=("read", "skip"),
        help="What to do if the log was edited or replaced: count all its rows as new (read), "
        "or count only those added from now on (skip). In a folder, this applies to each "
        "file that was rewritten or repeats counted rows. Default: stop with an error, or in a "
        "folder leave the file out and record a gap.",
    )
    parser.add_argument(
        "--kafka-config",
        metavar="FILE",
        help="File of settings for the Kafka client, such as credentials, with one name=value "
        "per line. Default: no extra settings.",
    )
    options.add_reading(parser, is_live=True)
    options.add_truth(parser, is_live=True)
    options.add_settings(parser)
    options.add_dimensions(parser)
    output.add_output(parser, is_live=True)
    gates.add_acceptance(parser)
    parser.add_argument(
        "--reset-reference",
        nargs="?",
        const="",
        metavar="TIME",
        help="Accept a new normal level for alarms. The reference windows then start at TIME, "
        "or without TIME are the newest closed ones. Default: keep the saved reference.",
    )
    # None stands for the default, since gates pass with skipped rows only at the user's word.
    parser.set_defaults(format=None, on_bad_row=None)


def run(arguments: Namespace) -> int:
    counts = _follow(arguments)
    return output.show(arguments, counts, [arguments.file])


class Printer(Listener):
    """Prints a follower's news to standard error."""

    wants_cautions = False  # They are printed with the results.

    def on_warning(self, message: str) -> None:
        say("warning", message)

    def on_gap(self, reason: str) -> None:
        say("gap", reason, is_plain=True)

    def on_alarm(self, alarm: dict[str, Any]) -> None:
        output.say_alarm(alarm)

    def on_inconclusive(self, verdict: Verdict) -> None:
        output.say_verdict(verdict)


def _follow(arguments: Namespace) -> Accumulator:
    """Run a follower until it ends or is stopped, and return its counts."""
    # These need the [cli] extra, and the parser must work without it.
    from streameval.cli import live
    from streameval.following.follower import SHOW_EVERY_SECONDS, Follower
    from streameval.following.options import MAX_SECONDS
    from streameval.following.without_labels import lacks_labels

    saved = None
    saved_columns = {}
    if arguments.file is None:
        saved = SavedStart.load(arguments.state)
        saved_columns = resuming.fill(arguments, saved)
    elif jobs.may_need_no_labels(arguments):
        is_unlabelled = lacks_labels(arguments.file, arguments.state, arguments.encoding)
        arguments.unlabelled = ESTIMATE if is_unlabelled else None
    follow_options = _options_of(arguments)
    filled = Namespace(**(vars(arguments) | follow_options.with_defaults()))
    if saved:
        job = jobs.job_for_template(filled, resuming.template_of(filled, saved), **saved_columns)
    else:
        job = jobs.job_of(filled, jobs.template_of(filled))
    output.check(arguments, job.template)
    show_every = SHOW_EVERY_SECONDS if arguments.show_every is None else arguments.show_every
    settings.number("show_every", show_every, 0, MAX_SECONDS)
    _refuse_output_flags_without_effect(arguments)
    for target in (arguments.html, arguments.markdown):
        check_target(target, [*follow_options.sources, arguments.state])

    checks_to_save = record_of_checks(gates.checks_of(arguments), arguments.metric)
    follow_options = replace(follow_options, checks_to_save=checks_to_save)
    metrics = output.metrics_asked(arguments)
    only_the_report_judges = arguments.once and arguments.format
    checks = Checks() if only_the_report_judges else gates.checks_of(arguments)
    with (
        _stop_on_signals() as stop,
        Follower[Accumulator](job, follow_options, checks, metrics, Printer()) as follower,
    ):
        if arguments.format:  # Only the report is printed.
            counts = follower.run(stop=stop)
            _end_if_stopped_early(arguments, stop)
            return counts
        with live.display(follower.status, metrics) as show:
            counts = follower.run(show, show_every, stop)
            _end_if_stopped_early(arguments, stop)
            show()
    return counts


def _end_if_stopped_early(arguments: Namespace, stop: threading.Event) -> None:
    """End an interrupted --once without a report, since gates could pass on partial counts."""
    if arguments.once and stop.is_set():
        say(
            "stopped early",
            "rows may be unread, so there is no verdict; those that were read are saved, so run "
            "again to continue",
        )
        raise KeyboardInterrupt


def _options_of(arguments: Namespace) -> FollowOptions:
    from streameval.following.options import FollowOptions

    reset_reference = False
    if arguments.reset_reference is not None:
        start = spelling.scalar(arguments.reset_reference)
        reset_reference = True if start is None else start
    return FollowOptions(
        source=arguments.file,
        state=arguments.state,
        truth=arguments.truth,
        id=arguments.id,
        on_bad_row=arguments.on_bad_row,
        repeated=arguments.repeated,
        unlabelled=arguments.unlabelled,
        wait=arguments.wait,
        once=arguments.once,
        checkpoint_every=arguments.checkpoint_every,
        rotated=arguments.rotated,
        truth_rotated=arguments.truth_rotated,
        if_rewritten=arguments.if_rewritten,
        kafka_config=arguments.kafka_config,
        accept_gaps=arguments.accept_gaps,
        reset_reference=reset_reference,
        prometheus=arguments.prometheus,
    )


@contextmanager
def _stop_on_signals() -> Iterator[threading.Event]:
    """Yield an event that SIGINT and SIGTERM set, so that the follower stops between two steps."""
    stop = threading.Event()
    with ExitStack() as handlers:
        for number in (signal.SIGINT, signal.SIGTERM):
            previous = signal.signal(number, lambda *_: stop.set())
            handlers.callback(signal.signal, number, previous)
        yield stop


def _refuse_output_flags_without_effect(arguments: Namespace) -> None:
    reasons = {}
    if arguments.format:
        reasons["show_every"] = "--format prints only a report, at the end"
    if arguments.once:
        reasons["show_every"] = "--once prints only at the end"
    if not (arguments.format or arguments.html or arguments.markdown):
        no_report = "there is no report without --format or --html"
        reasons |= dict.fromkeys(("title", "intervals", "sort", "all_labels", "gaps"), no_report)
        if not arguments.require_each:
            reasons["cross"] = no_report
        if not (arguments.require or arguments.require_each):
            reasons |= dict.fromkeys(("min_rows", "reference"), no_report)
    for name, reason in reasons.items():
        value = getattr(arguments, name)
        is_given = value is not False and value not in (None, "")  # A value of 0 is given.
        if is_given and name in arguments.given:  # A saved option may lie unused.
            flag = "--" + name.replace("_", "-")
            raise InputError(f"{flag} has no effect, as {reason}; leave it out")
