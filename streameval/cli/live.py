"""What a running follower shows: a table, JSON lines, and Prometheus metrics."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from rich.live import Live
from rich.markup import escape
from rich.table import Table

from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.cli.follower import Follower
from streameval.errors import InputError, brief
from streameval.report.report import defined
from streameval.report.text import printable
from streameval.report.words import number


@contextmanager
def display(follower: Follower, more: Sequence[str], quiet: bool) -> Iterator[Callable[[], None]]:
    """Gives a function that shows the present state."""
    if quiet:
        yield lambda: None
    elif not sys.stdout.isatty():
        yield lambda: print(json.dumps(_status(follower, more)), flush=True)
    else:
        with Live(auto_refresh=False) as live:
            yield lambda: live.update(_table(_status(follower, more), more), refresh=True)


@contextmanager
def prometheus(address: str, follower: Follower, more: Sequence[str]) -> Iterator[None]:
    host, _, port = address.rpartition(":")
    if not port.isdecimal() or int(port) > 65535:
        raise InputError(f"--prometheus takes PORT or HOST:PORT, not {brief(address)}")
    registry = CollectorRegistry()
    registry.register(_Collector(follower, more))
    server, _ = start_http_server(int(port), host.strip("[]") or "127.0.0.1", registry)
    try:
        yield
    finally:
        server.shutdown()
        server.server_close()


def _status(follower: Follower, more: Sequence[str]) -> dict[str, Any]:
    return defined(
        {
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            **Handle(follower.total).entry(_known(follower.total, more)),
            "skipped": follower.skipped.total(),
            "skipped_by_cause": dict(follower.skipped),
            "recent": Handle(recent := follower.take_recent()).entry(_known(recent, more)),
        }
    )


def _known(acc: Accumulator, names: Sequence[str]) -> list[str]:
    """A label that a name has may not have come yet."""
    known: list[str] = []
    for name in names:
        with suppress(InputError):
            known += Handle(acc).measures([name])
    return known


def _table(status: dict[str, Any], more: Sequence[str]) -> Table:
    table, columns = Table("", box=None), (status["recent"], status)
    for name in ("recent", "total"):
        table.add_column(name, justify="right")
    table.add_row("rows", *(f"{each['rows']:,}" for each in columns))
    for cause, rows in status["skipped_by_cause"].items():
        table.add_row(escape(printable(f"skipped: {cause}")), "", f"{rows:,}", style="yellow")
    for name in status["metrics"]:
        is_minor = name.endswith(("_weighted", "_ratio")) or name.startswith("jaccard")
        if name in more or not is_minor:
            values = (each["metrics"].get(name) for each in columns)
            table.add_row(
                escape(printable(name)),
                *("n/a" if value is None else number(value) for value in values),
            )
    return table


class _Collector:
    def __init__(self, follower: Follower, more: Sequence[str]) -> None:
        self._follower, self._more = follower, more

    def collect(self) -> Iterator[Any]:
        report = (total := self._follower.total).report(metrics=_known(total, self._more))
        yield CounterMetricFamily("streameval_rows", "Rows counted.", report.rows)
        skipped = CounterMetricFamily("streameval_skipped_rows", "Rows left out.", labels=["cause"])
        for cause, rows in self._follower.skipped.items():
            skipped.add_metric([printable(cause)], rows)
        yield skipped
        values = GaugeMetricFamily(
            "streameval_metric",
            "Of all rows, a label, a group or the newest window.",
            labels=["scope", "key", "metric"],
        )
        newest = report.windows[-1]["start"] if report.windows else None
        for scope, key, metric, value in report.to_records():
            if scope != "window" or key == newest:
                text = "" if scope == "window" else str(key).replace("\\", "\\\\")
                values.add_metric(
                    [scope, printable(text), metric], float("nan") if value is None else value
                )
        yield values
