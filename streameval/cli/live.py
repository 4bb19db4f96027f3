"""What a running follower shows: a table on a terminal, and otherwise JSON lines."""

from __future__ import annotations

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich.live import Live
from rich.markup import escape
from rich.table import Table

from streameval.report import drift
from streameval.report.findings import alarm_sentence
from streameval.report.text import printable
from streameval.words import amount, number


@contextmanager
def display(
    status: Callable[[], dict[str, Any]], asked: Sequence[str]
) -> Iterator[Callable[[], None]]:
    """Yield a function that shows the present `status`. A table has all the metrics `asked` for."""
    if sys.stdout.isatty():
        with Live(auto_refresh=False) as live:
            yield lambda: live.update(_table(status(), asked), refresh=True)
    else:
        yield lambda: print(json.dumps(status()), flush=True)


def _table(status: dict[str, Any], asked: Sequence[str]) -> Table:
    table = Table("", box=None)
    table.add_column("recent", justify="right")
    table.add_column("total", justify="right")
    columns = (status["recent"], status)

    table.add_row("rows", *(f"{column['rows']:,}" for column in columns))
    for cause, rows in status["skipped_by_cause"].items():
        table.add_row(escape(printable(f"skipped: {cause}")), "", f"{rows:,}", style="yellow")
    for name in status["metrics"]:
        is_minor = name.endswith(("_weighted", "_ratio")) or name.startswith("jaccard")
        if name in asked or not is_minor:
            values = [column["metrics"].get(name) for column in columns]
            cells = ["n/a" if value is None else number(value) for value in values]
            table.add_row(escape(printable(name)), *cells)
    for name in status.get("labelling", ()):
        values = [column.get("labelling", {}).get(name) for column in columns]
        cells = ["" if value is None else amount(value) for value in values]
        table.add_row(name, *cells)
    table.caption = _caption(status)
    return table


def _caption(status: dict[str, Any]) -> str:
    lines = [alarm_sentence(alarm) for alarm in status.get("alarms", ())]
    lines += drift.sentences(status.get("drift"))
    lines += [f"Gap in the log: {gap['reason']}" for gap in status.get("log_gaps", ())]
    if "verdict" in status:
        lines.append(f"Gates and alarms: {status['verdict']}")
    return escape("\n".join(map(printable, lines)))
