"""A follower's numbers, served for Prometheus. docs/logs.md lists them."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import Any

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily

from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.cli.live import View, labelling_of_the_present
from streameval.errors import InputError, brief
from streameval.metrics.metric import Metric
from streameval.metrics.verdicts import FAILED, INCONCLUSIVE, PASSED, Verdict
from streameval.report.text import printable
from streameval.words import key_text

_OUTCOMES = [Metric(name, attrgetter(name)) for name in ("tp", "fp", "fn", "tn")]


@contextmanager
def serving(address: str, view: View) -> Iterator[None]:
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise InputError(f"--prometheus takes PORT or HOST:PORT, not {brief(address)}")
    registry = CollectorRegistry()
    registry.register(_Collector(view))
    server, _ = start_http_server(int(port), host.strip("[]") or "127.0.0.1", registry)
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()


class _Collector:
    def __init__(self, view: View) -> None:
        self._view = view

    def collect(self) -> Iterator[Any]:
        view = self._view
        state = view.follower.state
        provenance = Handle(state).provenance
        yield CounterMetricFamily("streameval_rows", "Rows counted.", state.rows)
        skipped = CounterMetricFamily("streameval_skipped_rows", "Rows left out.", labels=["cause"])
        for cause, rows in provenance.skipped.items():
            skipped.add_metric([printable(cause)], rows)
        yield skipped
        about = "Of all rows, a label, a group or the newest window."
        yield _gauge("metric", about, "scope key metric", self._metrics(state))
        yield _gauge("outcomes", "The counts behind them.", "scope key outcome", _outcomes(state))
        feeds = list(zip(("predictions", "labels"), view.follower.feeds, strict=False))
        for unit in {feed.lag_unit for _, feed in feeds}:
            lags = ((name, feed.lag) for name, feed in feeds if feed.lag_unit == unit)
            yield _gauge(f"read_lag_{unit}", "Written, and not yet read.", "source", lags)
        up = ((name, int(not feed.trouble)) for name, feed in feeds)
        yield _gauge("source_up", "0 while it cannot be read.", "source", up)
        if provenance.labelling:
            present = labelling_of_the_present(state) or {}
            scopes = ("all", provenance.labelling.overall()), ("window", present)
            values = ((scope, *item) for scope, own in scopes for item in own.items())
            yield _gauge(
                "labelling", "Predictions, by their labels' fate.", "scope measure", values
            )
        open_gaps = sum(not gap.accepted for gap in provenance.log_gaps)
        gaps = [("false", open_gaps), ("true", len(provenance.log_gaps) - open_gaps)]
        yield _gauge("log_gaps", "Places where rows may have been missed.", "accepted", gaps)
        if view.watch.verdicts:
            about = "1 for the present verdict on each gate and alarm, and 0 for the other two."
            yield _gauge("verdict", about, "kind condition verdict", _verdicts(view.watch.verdicts))
        if view.conditions:
            raised = (
                (
                    each["alarm"],
                    *(("group", _key(each["group"])) if "group" in each else ("all", "")),
                    1,
                )
                for each in view.watch.alarms
            )
            yield _gauge("alarm", "One for each alarm that lasts.", "alarm scope key", raised)
            yield GaugeMetricFamily("streameval_alarms", "How many last.", len(view.watch.alarms))

    def _metrics(self, acc: Accumulator) -> Iterator[tuple[Any, ...]]:
        handle, more = Handle(acc), self._view.known(acc)
        headline = Handle(handle.headline_rows())
        grouped = headline.with_keys("by")
        report = (headline.overall() if grouped is None else grouped).report(metrics=more)
        for scope, key, *rest in report.to_records():
            if scope in ("all", "label"):
                yield scope, _key(key), *rest
        slices = [("group", _key(each["key"]), each) for each in report.groups or ()]
        if handle.clock and acc.rows:
            present = handle.present()
            slices.append(("window", "", Handle(present).entry(self._view.known(present))))
        for scope, key, each in slices:
            values = {"rows": each["rows"], **each["metrics"]}
            yield from ((scope, key, *item) for item in values.items())


def _outcomes(acc: Accumulator) -> Iterator[tuple[Any, ...]]:
    """A binary task's are its positive label's, and another's the sums over its labels."""
    handle = Handle(acc)
    headline = Handle(handle.headline_rows())
    kind = Handle(handle.core).kind
    plain = headline.plain()
    plainly = _OUTCOMES[: 3 if kind == "Spans" else 4]
    asked = plainly if kind == "Binary" else [each.averaged("micro") for each in plainly]
    found = [("all", "", plain.compute(*asked))]
    for label in headline.labels.tolist():
        found.append(("label", _key(label), plain.compute(*(each[label] for each in plainly))))
    if (grouped := headline.with_keys("by")) is not None:
        found += [("group", _key(key), each) for key, each in grouped.compute(*asked).items()]
    if handle.clock:
        found.append(("window", "", Handle(handle.present()).plain().compute(*asked)))
    for scope, key, values in found if acc.rows else ():
        yield from ((scope, key, str(n), v) for n, v in zip(plainly, values.values(), strict=True))


def _verdicts(verdicts: Iterable[Verdict]) -> Iterator[tuple[Any, ...]]:
    by_condition = {}  # One condition may be both on the total and on each group.
    for each in verdicts:
        kind = "alarm" if "alarm" in each else "gate"
        by_condition["gate_each" if "cells" in each else kind, each[kind]] = each["verdict"]
    for (kind, condition), found in by_condition.items():
        for outcome in (PASSED, FAILED, INCONCLUSIVE):
            yield kind, condition, outcome, int(outcome == found)


def _gauge(name: str, about: str, labels: str, samples: Iterable[tuple[Any, ...]]) -> Any:
    family = GaugeMetricFamily(f"streameval_{name}", about, labels=labels.split())
    for *values, number in samples:
        family.add_metric(list(map(printable, values)), float("nan") if number is None else number)
    return family


def _key(key: Any) -> str:
    """No two keys are spelled alike."""
    if isinstance(key, tuple):
        return " / ".join(_key(each).replace(" /", " \\/").replace("/ ", "/\\ ") for each in key)
    text = key_text(key).replace("\\", "\\\\")
    return "\\" * (key == key_text(None)) + text
