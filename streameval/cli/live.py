"""What a running follower shows: a table, or JSON lines."""

from __future__ import annotations

import json
import sys
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any

import numpy as np
from rich.live import Live
from rich.markup import escape
from rich.table import Table

from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.cli import output
from streameval.cli.follower import Follower
from streameval.cli.watch import Watch
from streameval.errors import InputError
from streameval.metrics.verdicts import overall
from streameval.report.findings import of_alarm
from streameval.report.report import defined
from streameval.report.text import printable
from streameval.words import amount, number


class View:
    def __init__(self, follower: Follower, watch: Watch, arguments: Namespace) -> None:
        self.follower, self._arguments = follower, arguments
        self.more, self.conditions = output.metrics_asked(arguments), arguments.alarm
        self.watch = watch

    @contextmanager
    def display(self) -> Iterator[Callable[[], None]]:
        """Gives a function that shows the present state."""
        if self._arguments.format is not None:
            yield lambda: None
        elif not sys.stdout.isatty():
            yield lambda: print(json.dumps(self._status()), flush=True)
        else:
            with Live(auto_refresh=False) as live:
                yield lambda: live.update(_table(self._status(), self.more), refresh=True)

    def known(self, acc: Accumulator) -> list[str]:
        """A label that a name has may not have come yet."""
        known: list[str] = []
        for name in self.more:
            with suppress(InputError):
                known += Handle(acc).measures([name])
        return known

    def _status(self) -> dict[str, Any]:
        state = self.follower.state
        recent = self.follower.take_recent()
        provenance = Handle(state).provenance
        status = {
            "time": datetime.now(UTC).isoformat(timespec="seconds"),
            **Handle(state).entry(self.known(state)),
            "skipped": provenance.skipped_rows,
            "skipped_by_cause": dict(provenance.skipped),
            "recent": Handle(recent).entry(self.known(recent)),
        }
        if provenance.labelling:
            status["labelling"] = provenance.labelling.overall()
            if present := labelling_of_the_present(state):
                status["recent"]["labelling"] = present
        if provenance.log_gaps:
            status["log_gaps"] = [gap._asdict() for gap in provenance.log_gaps]
        if self.conditions:
            status["alarms"] = self.watch.alarms
        if self.watch.verdicts:
            status["verdict"] = overall(self.watch.verdicts)
        return defined(status)


def labelling_of_the_present(state: Accumulator) -> dict[str, Any] | None:
    """Return how many of the newest window's predictions have their labels."""
    handle = Handle(state)
    labelling = handle.provenance.labelling
    if not (labelling and handle.clock) or (number := handle.present_window()) is None:
        return None
    return labelling.windows().get(int(handle.clock.starts(np.array([number]))[0]))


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
    for name in status.get("labelling", ()):
        values = (each.get("labelling", {}).get(name) for each in columns)
        table.add_row(name, *("" if each is None else amount(each) for each in values))
    caption = [of_alarm(each) for each in status.get("alarms", ())]
    caption += [f"Gap in the log: {gap['reason']}" for gap in status.get("log_gaps", ())]
    if "verdict" in status:
        caption.append(f"Gates and alarms: {status['verdict']}")
    table.caption = escape("\n".join(map(printable, caption)))
    return table
