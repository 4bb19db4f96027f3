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
from streameval.cli import monitoring
from streameval.cli.live import View
from streameval.errors import InputError, brief
from streameval.metrics.metric import Metric
from streameval.report.text import printable
from streameval.report.words import key_text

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
        view, total = self._view, self._view.follower.total
        yield CounterMetricFamily("streameval_rows", "Rows counted.", total.acc.rows)
        skipped = CounterMetricFamily("streameval_skipped_rows", "Rows left out.", labels=["cause"])
        for cause, rows in total.skipped.items():
            skipped.add_metric([printable(cause)], rows)
        yield skipped
        about = "Of all rows, a label, a group or the newest window."
        yield _gauge("metric", about, "scope key metric", self._metrics(total.acc))
        yield _gauge(
            "outcomes", "The counts behind them.", "scope key outcome", _outcomes(total.acc)
        )
        feeds = list(zip(("predictions", "labels"), view.follower.feeds, strict=False))
        for unit in {feed.lag_unit for _, feed in feeds}:
            lags = ((name, feed.lag) for name, feed in feeds if feed.lag_unit == unit)
            yield _gauge(f"read_lag_{unit}", "Written, and not yet read.", "source", lags)
        up = ((name, int(not feed.trouble)) for name, feed in feeds)
        yield _gauge("source_up", "0 while it cannot be read.", "source", up)
        if total.labelling:
            present = monitoring.labelling_of_the_present(total) or {}
            scopes = ("all", total.labelling.overall()), ("window", present)
            values = ((scope, *item) for scope, own in scopes for item in own.items())
            yield _gauge(
                "labelling", "Predictions, by their labels' fate.", "scope measure", values
            )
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
        grouped = handle.with_keys("by")
        report = (handle.overall() if grouped is None else grouped).report(metrics=more)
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
    kind, plain = Handle(handle.core).kind, handle.plain()
    plainly = _OUTCOMES[: 3 if kind == "Spans" else 4]
    asked = plainly if kind == "Binary" else [each.averaged("micro") for each in plainly]
    found = [("all", "", plain.compute(*asked))]
    for label in handle.labels.tolist():
        found.append(("label", _key(label), plain.compute(*(each[label] for each in plainly))))
    if (grouped := handle.with_keys("by")) is not None:
        found += [("group", _key(key), each) for key, each in grouped.compute(*asked).items()]
    if handle.clock:
        found.append(("window", "", Handle(handle.present()).plain().compute(*asked)))
    for scope, key, values in found if acc.rows else ():
        yield from ((scope, key, str(n), v) for n, v in zip(plainly, values.values(), strict=True))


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
