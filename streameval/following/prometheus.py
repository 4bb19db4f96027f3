"""A follower's numbers, served for Prometheus. docs/reference/logs.md lists the series."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from math import isnan
from operator import attrgetter
from typing import Any, TypeAlias

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from streameval.accumulators.base import accumulator_of, counted_labels, snapshot_of
from streameval.analysis import values
from streameval.analysis.drift import MEASURES, drift_summary
from streameval.analysis.windows import present_window
from streameval.errors import InputError, brief
from streameval.following import status
from streameval.following.session import Session
from streameval.following.watch import Watch
from streameval.metrics.metric import Metric, MetricOrName
from streameval.metrics.queries import STRICT
from streameval.metrics.verdicts import FAILED, INCONCLUSIVE, PASSED, Verdict
from streameval.metrics.wildcards import escaped
from streameval.report.drift import greatest_psi
from streameval.report.text import printable
from streameval.state.snapshot import Snapshot
from streameval.words import key_text

Sample: TypeAlias = tuple[Any, ...]
"""The values of a series' labels, and then its number."""

_OUTCOMES = [Metric(name, attrgetter(name)) for name in ("tp", "fp", "fn", "tn")]
_MAX_PORT = 65535
_MOST_DRIFTING_GROUPS = 100


@contextmanager
def serving(
    address: str, session: Session, watch: Watch, metrics: Sequence[MetricOrName]
) -> Iterator[None]:
    """Answer scrapes at "PORT" or "HOST:PORT", from another thread, until the block ends."""
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > _MAX_PORT:
        raise InputError(f"prometheus= takes PORT or HOST:PORT, not {brief(address)}")
    registry = CollectorRegistry()
    registry.register(_Collector(session, watch, metrics))
    server, _ = start_http_server(int(port), host.strip("[]") or "127.0.0.1", registry)
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()


class _Collector:
    def __init__(self, session: Session, watch: Watch, metrics: Sequence[MetricOrName]) -> None:
        self._session = session
        self._watch = watch
        self._metrics = metrics

    def collect(self) -> Iterator[Any]:
        """Yield every family of series. The client library calls this at each scrape."""
        snapshot = snapshot_of(self._session.state)
        yield from self._of_counts(snapshot)
        yield from self._of_sources()
        yield from _of_absent_rows(snapshot)
        yield _gauge(
            "drift",
            "Of the newest closed window, from the reference windows.",
            ["scope", "key", "measure"],
            _drift_samples(snapshot, self._watch.checks.alarm_reference),
        )
        yield from self._of_checks()

    def _of_counts(self, snapshot: Snapshot) -> Iterator[Any]:
        yield CounterMetricFamily("streameval_rows", "Rows counted.", snapshot.rows)
        skipped = CounterMetricFamily("streameval_skipped_rows", "Rows left out.", labels=["cause"])
        for cause, rows in snapshot.provenance.skipped.items():
            skipped.add_metric([printable(cause)], rows)
        yield skipped
        yield _gauge(
            "metric",
            "Of all rows, a label, a group or the newest window.",
            ["scope", "key", "metric"],
            _metric_samples(snapshot, self._metrics),
        )
        yield _gauge(
            "outcomes",
            "The counts behind them.",
            ["scope", "key", "outcome"],
            _outcome_samples(snapshot),
        )

    def _of_sources(self) -> Iterator[Any]:
        feeds = dict(zip(("predictions", "labels"), self._session.feeds, strict=False))
        for unit in {feed.lag_unit for feed in feeds.values()}:
            lags = [(name, feed.lag) for name, feed in feeds.items() if feed.lag_unit == unit]
            yield _gauge(f"read_lag_{unit}", "Written, and not yet read.", ["source"], lags)
        are_up = [(name, int(not feed.trouble)) for name, feed in feeds.items()]
        yield _gauge("source_up", "0 while it cannot be read.", ["source"], are_up)

    def _of_checks(self) -> Iterator[Any]:
        if verdicts := self._watch.verdicts:
            yield _gauge(
                "verdict",
                "1 for the present verdict on each gate and alarm, and 0 for the other two.",
                ["kind", "condition", "verdict"],
                _verdict_samples(verdicts),
            )
        if self._watch.checks.alarms:
            alarms = self._watch.alarms
            yield _gauge(
                "alarm",
                "One for each alarm that lasts.",
                ["alarm", "scope", "key"],
                # A metric that is watched both ways may have an alarm in each.
                dict.fromkeys(map(_alarm_sample, alarms)),
            )
            yield GaugeMetricFamily("streameval_alarms", "How many last.", len(alarms))


def _of_absent_rows(snapshot: Snapshot) -> Iterator[Any]:
    provenance = snapshot.provenance
    if provenance.labelling:
        newest = status.labelling_of_newest_window(snapshot) or {}
        samples = [("all", *item) for item in provenance.labelling.overall().items()]
        samples += [("window", *item) for item in newest.items()]
        yield _gauge(
            "labelling", "Predictions, by their labels' fate.", ["scope", "measure"], samples
        )
    accepted = sum(gap.accepted for gap in provenance.log_gaps)
    gaps = [("false", len(provenance.log_gaps) - accepted), ("true", accepted)]
    yield _gauge("log_gaps", "Places where rows may have been missed.", ["accepted"], gaps)


def _metric_samples(snapshot: Snapshot, metrics: Sequence[MetricOrName]) -> Iterator[Sample]:
    headline = accumulator_of(values.headline_rows(snapshot))
    report = headline.report(metrics=status.available_metrics(snapshot, metrics))
    for scope, key, metric, value in report.to_records():
        if scope in ("all", "label"):
            yield scope, _key(key), metric, value
    entries = [("group", _key(group["key"]), group) for group in report.groups or ()]
    if snapshot.spec.windows and snapshot.rows:
        newest = status.rows_and_metrics(present_window(snapshot), metrics, STRICT)
        entries.append(("window", "", newest))
    for scope, key, entry in entries:
        yield scope, key, "rows", entry["rows"]
        for metric, value in entry["metrics"].items():
            yield scope, key, metric, value


def _outcome_samples(snapshot: Snapshot) -> Iterator[Sample]:
    """Yield tp, fp, fn and tn: a label's, a binary task's positive one's, or summed over labels."""
    if not snapshot.rows:
        return
    task = snapshot.spec.task.name
    outcomes = _OUTCOMES[:-1] if task == "spans" else _OUTCOMES  # Spans have no true negatives.
    summed = outcomes if task == "binary" else [outcome.averaged("micro") for outcome in outcomes]
    headline = values.headline_rows(snapshot)
    plain = headline.plain()

    entries = [("all", "", values.compute_overall(plain, summed))]
    for label in counted_labels(accumulator_of(headline)).tolist():
        of_label = [outcome[escaped(label)] for outcome in outcomes]
        entries.append(("label", _key(label), values.compute_overall(plain, of_label)))
    if snapshot.spec.groups:
        for key, counts in values.compute(headline, summed).items():
            entries.append(("group", _key(key), counts))
    if snapshot.spec.windows:
        entries.append(("window", "", values.compute_overall(present_window(snapshot), summed)))
    for scope, key, counts in entries:
        for outcome, count in zip(outcomes, counts.values(), strict=True):
            yield scope, key, str(outcome), count


def _drift_samples(snapshot: Snapshot, reference: int | None) -> Iterator[Sample]:
    """Yield the drift of the total, and of the groups that have most. No series is by label."""
    drift = drift_summary(snapshot, reference, each_window=False)
    if drift is None:
        return
    groups = sorted(drift.get("groups", ()), key=greatest_psi, reverse=True)
    entries = [("all", "", drift["newest"])]
    entries += [("group", _key(each["group"]), each) for each in groups[:_MOST_DRIFTING_GROUPS]]
    for scope, key, record in entries:
        for measure in (*MEASURES, "rows", "reference_windows"):
            if not isnan(record[measure]):
                yield scope, key, measure, record[measure]


def _verdict_samples(verdicts: Iterable[Verdict]) -> Iterator[Sample]:
    by_condition = {}  # A condition that was given twice must still be one series.
    for verdict in verdicts:
        if "alarm" in verdict:
            by_condition["alarm", verdict["alarm"]] = verdict["verdict"]
        else:
            kind = "gate_each" if "cells" in verdict else "gate"
            by_condition[kind, verdict["gate"]] = verdict["verdict"]
    for (kind, condition), actual in by_condition.items():
        for possible in (PASSED, FAILED, INCONCLUSIVE):
            yield kind, condition, possible, int(possible == actual)


def _alarm_sample(alarm: dict[str, Any]) -> Sample:
    if "group" in alarm:
        return alarm["alarm"], "group", _key(alarm["group"]), 1
    return alarm["alarm"], "all", "", 1


def _gauge(name: str, about: str, labels: list[str], samples: Iterable[Sample]) -> Any:
    family = GaugeMetricFamily(f"streameval_{name}", about, labels=labels)
    for *label_values, number in samples:
        texts = list(map(printable, label_values))
        family.add_metric(texts, float("nan") if number is None else number)
    return family


def _key(key: Any) -> str:
    """Return a label or a group's key as text, escaped so that no two keys are spelled alike."""
    if isinstance(key, tuple):
        return " / ".join(_key(part).replace(" /", " \\/").replace("/ ", "/\\ ") for part in key)
    text = key_text(key).replace("\\", "\\\\")
    looks_like_a_missing_key = key == key_text(None)
    return "\\" + text if looks_like_a_missing_key else text
