"""`streameval.follow`, which can be imported without pyarrow."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal, TypeVar

from streameval.accumulators import saving
from streameval.accumulators.base import Accumulator
from streameval.errors import FormatError, InputError
from streameval.files.evaluate import Names, job_for
from streameval.files.given_options import with_options_checked
from streameval.files.wait_windows import keeping_the_wait
from streameval.following.listener import Listener
from streameval.metrics.metric import MetricOrName
from streameval.metrics.names import as_tuple
from streameval.report.checks import Checks, metrics_of_parts, with_metrics
from streameval.storage import PathLike

if TYPE_CHECKING:
    from streameval.files.job import Job
    from streameval.following.follower import Follower
    from streameval.following.options import FollowOptions

A = TypeVar("A", bound=Accumulator)

CHECKPOINT_EVERY_SECONDS = 5
_DEFAULT_KEEP = 288
"""How many windows a Windowed keeps unless it is told otherwise."""


def follow(
    template: A,
    source: PathLike,
    *,
    state: PathLike,
    y_true: Names = None,
    y_pred: Names = None,
    y_score: Names = None,
    sample_weight: str | None = None,
    truth: PathLike | None = None,
    id: str | None = None,
    on_bad_row: Literal["error", "skip"] | None = None,
    ignore_case: bool | None = None,
    ids: bool = False,
    encoding: str = "utf-8",
    where: str | Sequence[str] | None = None,
    unknown: Literal["error", "miss"] | None = None,
    extract: str | None = None,
    time_format: str | None = None,
    repeated: Literal["error", "first", "last"] | None = None,
    unlabelled: str | int | None = None,
    wait: str | timedelta | int | None = None,
    once: bool = False,
    checkpoint_every: float = CHECKPOINT_EVERY_SECONDS,
    rotated: PathLike | Sequence[PathLike] = (),
    truth_rotated: PathLike | Sequence[PathLike] = (),
    if_rewritten: Literal["read", "skip"] | None = None,
    kafka_config: PathLike | None = None,
    accept_gaps: bool = False,
    reset_reference: Any = False,
    checks: Checks | None = None,
    metrics: MetricOrName | Sequence[MetricOrName] = (),
    prometheus: int | str | None = None,
    **more: Names,
) -> Follower[A]:
    """Return a follower that counts a growing log into an accumulator like `template`.

    `source` is a JSON Lines or CSV log, "kafka://HOST:PORT/TOPIC", or "-" for standard input.
    `state` is the file of the counts and the read position, which the command can resume too. The
    follower's `poll()` reads what is new and returns the counts so far. It saves at most every
    `checkpoint_every` seconds, and when its `with` block ends. It needs the [cli] extra.

    `y_true`, `y_pred`, `y_score` and `sample_weight` name columns, and `more` those of further
    arguments such as by and time. `where`, `ignore_case`, `ids`, `encoding`, `unknown`, `extract`
    and `time_format` are as in `evaluate`. Bad rows are skipped, and make gates inconclusive unless
    `on_bad_row` is "skip". If it is "error", one stops the follower.

    `truth` is a log or topic of labels, which are paired by the column `id`. `repeated` picks one
    of an id's labels, by default the last. `wait` is how long a prediction waits for its label, and
    `unlabelled` is what becomes of it then: "skip", which is the default, "error", or a label to
    assume. A Windowed template with the default `keep` also keeps the windows that the wait spans.

    `rotated` and `truth_rotated` are globs for the names of each log's rotations. A log that was
    edited is refused, unless `if_rewritten` is "read" to count all its rows as new, or "skip" to go
    on from its end. `accept_gaps` lets gates pass although rows may have been missed.
    `kafka_config` is a file of the Kafka client's settings. `once` says that the sources are
    complete: standard input is read to its end, and a topic that cannot be read is an error.

    `checks` has gates and alarms to judge at each poll, for the follower's `verdicts` and `alarms`.
    `reset_reference` makes alarms compare with the windows from that time on, or if True with the
    newest. `prometheus` is a port, or "HOST:PORT", at which to serve the numbers, and `metrics` are
    more metrics for it and for the follower's `status()`. docs/reference/logs.md has the details.

    >>> import streameval as se
    >>> from pathlib import Path
    >>> _ = Path("log.csv").write_text("label,pred\\ncat,cat\\ncat,dog\\n")
    >>> with se.follow(se.Multiclass(), "log.csv", state="live.state") as follower:
    ...     follower.poll().accuracy()
    0.5
    """
    if find_spec("pyarrow") is None:
        raise ImportError("follow needs its extra: pip install 'streameval[cli]'")
    from streameval.following.follower import Follower
    from streameval.following.options import FollowOptions

    options = FollowOptions(
        source=os.fspath(source),
        state=os.fspath(state),
        truth=None if truth is None else os.fspath(truth),
        id=id,
        on_bad_row=on_bad_row,
        repeated=repeated,
        unlabelled=unlabelled,
        wait=wait,
        once=once,
        checkpoint_every=checkpoint_every,
        rotated=_globs(rotated),
        truth_rotated=_globs(truth_rotated),
        if_rewritten=if_rewritten,
        kafka_config=None if kafka_config is None else os.fspath(kafka_config),
        accept_gaps=bool(accept_gaps),
        reset_reference=False if reset_reference is None else reset_reference,
        prometheus=None if prometheus is None else str(prometheus),
    )
    is_resumed = os.path.exists(state)
    named = {"y_true": y_true, "y_pred": y_pred, "y_score": y_score, "sample_weight": sample_weight}
    job = job_for(
        template,
        named | more,
        truth=truth,
        id=id,
        ignore_case=ignore_case,
        ids=ids,
        encoding=encoding,
        where=where,
        unknown=unknown,
        extract=extract,
        time_format=time_format,
        wait=wait,
        is_resumed=is_resumed,
        **options.with_defaults(),
    )
    if not is_resumed:  # Otherwise it must repeat its options, even one that has no effect.
        given = {"unknown": unknown, "repeated": repeated, "unlabelled": unlabelled}
        job = with_options_checked(job, given, is_live=True)
    job = replace(job, template=_template_to_count_into(job, options))
    shown = metrics_of_parts(as_tuple(metrics))
    checks = with_metrics(checks, shown)
    _check_checks(checks, job, shown)
    return Follower(job, options, checks, shown, Listener())


def _globs(given: PathLike | Sequence[PathLike] | None) -> list[str]:
    if isinstance(given, str | os.PathLike):
        return [os.fspath(given)]
    return [os.fspath(pattern) for pattern in given or ()]


def _template_to_count_into(job: Job, options: FollowOptions) -> Accumulator:
    """Return an empty template, which by default also keeps the windows that the wait spans."""
    windows = job.template.spec.windows
    keeps_the_default = windows is not None and windows.keep == _DEFAULT_KEEP
    # A template cannot say that it means the default, but the command can have been told so.
    if options.wait and keeps_the_default and _saved_keep(options.state) != _DEFAULT_KEEP:
        return keeping_the_wait(job.template, options.wait)
    return job.template.empty_like()


def _saved_keep(state: str) -> int | None:
    """Return how many windows a saved state keeps, or None if that cannot be read."""
    with suppress(OSError, FormatError):  # The checkpoint reports a damaged state.
        if os.path.isfile(state) and (windows := saving.load(state).spec.windows):
            return int(windows.most_kept)
    return None


def _check_checks(checks: Checks, job: Job, metrics: Sequence[MetricOrName]) -> None:
    """Raise InputError for checks that this follower could never judge."""
    if checks.alarms and "sample_weight" in job.wanted:
        raise InputError("alarms count whole rows, so they take no sample_weight=")
    if checks.expect_rows is not None:
        raise InputError(
            "expect_rows= is for a final count; judge that with poll().report(checks=...)"
        )
    checks.validate(job.template.spec, metrics)
