"""`streameval.follow`, which can be imported without pyarrow."""

from __future__ import annotations

import inspect
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import fields, replace
from datetime import timedelta
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Literal, TypeVar, cast

from streameval.accumulators import saving
from streameval.accumulators.base import Accumulator, spec_of_template
from streameval.errors import FormatError, InputError, warn_caller
from streameval.files.estimating import names_drift, unlabelled_option
from streameval.files.evaluate import Names, job_for
from streameval.files.given_options import with_options_checked
from streameval.files.wait_windows import keeping_the_wait
from streameval.following.listener import Listener
from streameval.following.saved_start import SavedStart, record_of_checks
from streameval.metrics.metric import MetricOrName
from streameval.metrics.names import as_tuple
from streameval.report.checks import Checks, metrics_of_parts, with_metrics
from streameval.state.provenance import ESTIMATE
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
    template: A | None = None,
    source: PathLike | None = None,
    *,
    state: PathLike,
    y_true: Names = None,
    y_pred: Names = None,
    y_score: Names = None,
    sample_weight: str | None = None,
    count: str | None = None,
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
    checkpoint_every: float | None = None,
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
    """Open a follower, which counts the rows of a log as the log grows.

    Use it in a `with` block, and call `poll()` to read what is new. It saves its counts and read
    position, so a later follower goes on where this one stopped. It needs the `cli` extra. The
    manual's reference page on logs has the exact rules.

    Without `template` or `source`, it resumes with the options that `state` saved: the sources,
    columns, settings, gates, alarms and metrics. Any arguments that you give override those.

    Args:
        template: An accumulator whose settings are used, such as `Binary()`. Its rows are not
            copied, and it is not changed. By default they are those that `state` saved.
        source: The path of a JSON Lines or CSV log, a folder or glob that gains files,
            `"kafka://HOST:PORT/TOPIC"`, or "-" for standard input. By default it is the one that
            `state` saved.
        state: The file that holds the counts and the read position. If it exists, the follower
            resumes from it. The `follow` command can resume from it too.
        y_true: The column of true labels, or a list of columns. By default it is the one named
            "y_true" or "label".
        y_pred: The column of predicted labels, or a list of columns. By default they come from
            `y_score` if that is given, and otherwise from a column with a usual name such as
            "y_pred" or "pred".
        y_score: The column of scores, or a list with a column for each class. By default no scores
            are read.
        sample_weight: The column of weights. By default each row counts once.
        count: The column that says how many equal rows each row stands for, as SQL's GROUP BY
            gives it. By default each is one row.
        truth: A second log, folder or topic in which the true labels arrive. By default they are
            beside the predictions.
        id: The column by which predictions are paired with the labels in `truth`.
        on_bad_row: What to do with a row that cannot be counted. By default it is skipped, and
            gates become inconclusive. "skip" skips it and lets gates pass, and "error" stops the
            follower.
        ignore_case: True joins labels that differ only in case, and False keeps them apart. By
            default such labels are refused, so that you choose.
        ids: For `Multilabel`, whether lists of numbers hold labels. By default they are 0/1
            indicators.
        encoding: The encoding of text files, by its name in Python.
        where: One or more conditions on columns, such as "version>1". Only rows that meet them all
            are counted.
        unknown: "miss" counts a prediction that is missing or is not a label as wrong, and "error"
            refuses it. By default the template's setting applies.
        extract: A regular expression that finds the predicted label in free text, such as a
            language model's answer. The label is its first group, or else the whole match. By
            default the whole cell is the label.
        time_format: The `strptime` format of times, such as "%d/%m/%Y", or "excel" for a
            spreadsheet's serial days. By default times are ISO 8601 text or numbers.
        repeated: What to do when `truth` has several labels for one id. It is "last", which is the
            default, "first" or "error".
        unlabelled: What to do with a prediction whose `wait` ends with no label. It is "skip",
            which is the default, "error", or a label to assume. "estimate" counts every prediction
            at once, with or without `truth`, and puts the template's task in a `PartlyLabelled`.
            It is the default for a template that has one.
        wait: How long a prediction waits for its label, as a duration such as "7d" or a number of
            steps. By default it waits for ever. A `Windowed` template with the default `keep` also
            keeps the windows that the wait spans.
        once: Whether the sources are complete. If so, standard input is read to its end, and a
            topic that cannot be read is an error.
        checkpoint_every: The least number of seconds between saves of `state`. It is also saved
            when the follower is closed. The default is 5.
        rotated: One or more globs that match the names which `source` gets when it is rotated.
        truth_rotated: One or more globs that match the names which `truth` gets when it is rotated.
        if_rewritten: What to do with a log that was edited after it was read. By default it is
            refused. "read" counts all its rows as new, and "skip" goes on from its end. In a
            folder, they apply to each file that was rewritten or repeats counted rows.
        kafka_config: A file of settings for the Kafka client, such as those for authentication.
        accept_gaps: Whether gates may pass although some rows of the log may have been missed.
        reset_reference: A time from which windows become the reference that alarms compare with, or
            True for the newest windows. By default the reference is not changed.
        checks: The gates and alarms to judge at each poll, as a `Checks`. The results are in the
            follower's `verdicts` and `alarms`.
        metrics: Names or `Metric` objects to add to the follower's `status()` and to what
            Prometheus is served.
        prometheus: A port, or "HOST:PORT", at which to serve the numbers to Prometheus. By default
            nothing is served.
        **more: The columns for further arguments of the template's `update`, such as
            `by="country"`, `time="timestamp"` or `pred_a="old"`.

    Returns:
        A `Follower`, which holds a lock on `state` until it is closed.

    Raises:
        InputError: If the options are invalid, or differ from those that `state` was made with.
        ImportError: If the `cli` extra is not installed.

    Example:
        >>> import streameval as se
        >>> from pathlib import Path
        >>> _ = Path("log.csv").write_text("label,pred\\ncat,cat\\ncat,dog\\n")
        >>> with se.follow(se.Multiclass(), "log.csv", state="live.state") as follower:
        ...     follower.poll().accuracy()
        0.5
        >>> with se.follow(state="live.state") as follower:
        ...     follower.poll().rows
        2
    """
    arguments = dict(locals())
    if find_spec("pyarrow") is None:
        raise ImportError("follow needs its extra: pip install 'streameval[cli]'")
    from streameval.following.follower import Follower
    from streameval.following.options import FollowOptions
    from streameval.following.without_labels import lacks_labels

    if template is None or source is None:
        return follow(**_with_saved_options(arguments))
    if checkpoint_every is None:
        checkpoint_every = CHECKPOINT_EVERY_SECONDS
    unlabelled = unlabelled_option(spec_of_template(template), unlabelled)
    alarms = cast(Iterable[object], with_metrics(checks, ()).alarms)  # Checks makes it a tuple.
    may_need_no_labels = names_drift(alarms) and not (y_true or truth or unlabelled)
    if may_need_no_labels and lacks_labels(os.fspath(source), os.fspath(state), encoding):
        unlabelled = ESTIMATE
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
    named["count"] = count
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
    options = replace(options, checks_to_save=record_of_checks(checks, as_tuple(metrics)))
    return Follower(job, options, checks, shown, Listener())


def _with_saved_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the arguments of `follow`, with saved values for those that were left out."""
    given = {name: value for name, value in arguments.pop("more").items() if value is not None}
    parameters = inspect.signature(follow).parameters
    for name, value in arguments.items():
        default = parameters[name].default
        if not (type(value) is type(default) and value == default):
            given[name] = value
    saved = SavedStart.load(os.fspath(given["state"]))

    checks = with_metrics(given.pop("checks", None), ())
    metrics = as_tuple(given.pop("metrics", ()))
    given_checks = {
        field.name: getattr(checks, field.name)
        for field in fields(checks)
        if field.name != "metrics" and getattr(checks, field.name) != field.default
    }
    if metrics:
        given_checks["metrics"] = metrics
    own_metrics = (*as_tuple(checks.metrics), *metrics)
    kept = saved.checks(given_checks, warn_caller, own_metrics)
    by_name = {str(metric): metric for metric in own_metrics}
    shown = metrics or [by_name.get(name, name) for name in kept.pop("metrics", ())]
    return {
        "template": saved.template,
        "source": saved.source,
        **saved.columns,
        **saved.keywords(given),
        **given,
        "checks": replace(checks, **kept),
        "metrics": shown,
    }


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
        if os.path.isfile(state) and (windows := saving.load_with_extras(state)[0].spec.windows):
            return int(windows.most_kept)
    return None


def _check_checks(checks: Checks, job: Job, metrics: Sequence[MetricOrName]) -> None:
    """Raise InputError for checks that this follower could never judge."""
    if names_drift(cast(Iterable[object], checks.alarms)) and "sample_weight" in job.wanted:
        raise InputError("the alarm on drift counts whole rows, so it takes no sample_weight=")
    if checks.expect_rows is not None:
        raise InputError(
            "expect_rows= is for a final count; judge that with poll().report(checks=...)"
        )
    checks.validate(job.template.spec, metrics)
