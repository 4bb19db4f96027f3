"""Groups, windows, and the cells that are one group in one window, to be judged one by one."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from streameval.accumulators.handle import Handle
from streameval.cached import cached
from streameval.counts.counts import Counts
from streameval.counts.table import Table
from streameval.counts.tally import ROWS
from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.metrics.gates import EMPTY, FEW_ROWS, THIN, TOO_SMALL, UNDEFINED, Gate, split_label
from streameval.metrics.metric import Metric, Named
from streameval.metrics.outcomes import Rate
from streameval.metrics.queries import NOT_EVEN_BY_CONVENTION

if TYPE_CHECKING:
    from streameval.accumulators.wrapper import Wrapper

_NAMES = {"by": "group", "time": "window"}
_COMMON = 10
_NEEDED: dict[str, Rate] = {
    "precision": lambda c: c.support,
    "npv": lambda c: c.tn + c.fp,
    "mcc": lambda c: np.minimum(c.support, c.tn + c.fp),
}
"""The true rows that would let a model have each metric."""


class Cells:
    def __init__(self, acc: Wrapper[Any], roles: Sequence[str], last: int | None = None) -> None:
        """One for each combination of the keys of `roles`, in the `last` windows or all of them."""
        self._acc, counts, handle = acc, acc._counts(), Handle(acc)
        self._leaf = handle.leaf
        depths, rows = [handle.depth(role) for role in roles], counts[ROWS.name]
        self._windows = handle.depth("time") if handle.clock else None
        self._first, self.folded_rows = 0, 0
        if self._windows is not None and (last or "time" in roles):
            windows = len(counts.keys[self._windows])
            newest = counts.keys[self._windows].values.searchsorted(handle.present_window() or 0)
            self._first = max(int(newest) + 1 - last if last else 0, int(windows > handle.keep))
            if not last or last > handle.keep:
                self.folded_rows = int(rows.values[~self._is_kept(rows)].sum())
        sizes = [len(counts.keys[depth]) for depth in depths]

        def numbered(table: Table) -> Array:
            return (
                np.ravel_multi_index(tuple(table.keys[:, depths].T), sizes)
                if len(table)
                else table.keys[:, 0]
            )

        used = np.unique(numbered(rows)[self._is_kept(rows)])
        inner = len(counts.keys) - len(self._leaf._ledger.dimensions)

        def source(name: str) -> Table | None:
            table = counts[name][np.flatnonzero(self._is_kept(counts[name]))]
            keys = np.column_stack([used.searchsorted(numbered(table)), table.keys[:, inner:]])
            return counts.tallies[name].fold(Table.of(keys, table.values)) if len(table) else None

        keys = Vocabulary(np.arange(len(used))), *counts.keys[inner:]
        self.counts: Counts = replace(counts, keys=keys, source=source, margins=None)
        self._places = np.unravel_index(used, sizes) if len(used) else [used] * len(sizes)
        self._keys = {role: counts.keys[depth] for role, depth in zip(roles, depths, strict=True)}

    @cached
    def rows(self) -> Array:
        return self.counts.rows_by_key()

    @cached
    def keys(self) -> list[dict[str, Any]]:
        """Each one's "group" and "window", as reports show them."""
        columns = {}
        for (role, keys), places in zip(self._keys.items(), self._places, strict=True):
            shown = keys.tolist() if role == "by" else Handle(self._acc).starts(keys.values)
            columns[_NAMES[role]] = [shown[place] for place in places.tolist()]
        return [
            dict(zip(columns, each, strict=True)) for each in zip(*columns.values(), strict=True)
        ]

    def values(
        self, metrics: Sequence[Named], zero_division: float = 0.0
    ) -> list[dict[str, float]]:
        return self._acc._by_key(self.counts, metrics, zero_division)

    def judged(self, gate: Gate, min_rows: int) -> dict[str, list[dict[str, Any]]]:
        """Those that are "failing", worst first, and "unjudged", each with its "reason"."""
        is_undefined = np.isnan(self.column(gate.metric, NOT_EVEN_BY_CONVENTION))
        estimates = np.where(is_undefined, np.nan, self.column(gate.metric))
        values, is_large = estimates.copy(), self.rows >= min_rows
        is_judged = is_large & ~is_undefined
        if gate.end:
            # An interval holds its estimate, so the far end of one that passes need not be found.
            is_lenient = (gate.end == "high") == gate.comparison.startswith(">")
            for place in np.flatnonzero(is_judged & ~(is_lenient & gate.passes(values))).tolist():
                values[place] = self._end(gate, place)
        is_failing = is_judged & ~gate.passes(values)
        if is_undefined.any():
            is_failing |= is_large & is_undefined & self._could_be_defined(str(gate.metric))
        reasons = np.select(
            [is_failing, ~is_large, is_undefined, self.rows < FEW_ROWS],
            ["", TOO_SMALL, UNDEFINED, THIN],
            "",
        )
        order = np.argsort(values * (1 if gate.comparison.startswith(">") else -1), kind="stable")
        return {
            "failing": [self._entry(at, values[at]) for at in order[is_failing[order]]],
            "unjudged": [
                self._entry(at, estimates[at]) | {"reason": str(reasons[at])}
                for at in np.flatnonzero(reasons).tolist()
            ],
        }

    def column(self, metric: Named, zero_division: float = 0.0) -> Array:
        return np.array([each[str(metric)] for each in self.values([metric], zero_division)])

    def _could_be_defined(self, name: str) -> Array:
        """Where only the model is to blame, since it never predicts a label that is common."""
        stem, label = split_label(name)
        if Handle(self._acc).is_comparison or not (needed := _NEEDED.get(stem.partition("_")[0])):
            return np.zeros(len(self.rows), bool)
        metric = Metric("needed", needed)
        if label is None and Handle(self._leaf).unwrapped._kind != "Binary":
            metric = metric.averaged("macro")
        return self.column(metric if label is None else metric[label]) >= _COMMON

    def _entry(self, place: int, value: float) -> dict[str, Any]:
        return {**self.keys[place], "rows": int(self.rows[place]), "value": float(value)}

    def _end(self, gate: Gate, place: int) -> float:
        own = self._leaf._holding(self.counts.within(place).pruned())
        return own._measure(gate.metric, gate.end, is_gated=False)

    def _is_kept(self, table: Table) -> Array:
        return table.keys[:, self._windows or 0] >= self._first


def each_must_pass(
    acc: Wrapper[Any], gate: Gate, cross: bool, last: int | None, min_rows: int
) -> dict[str, Any]:
    """As a report lists a gate. With nothing to judge, it has not passed."""
    roles = [role for role in _NAMES if role in Handle(acc).needed]
    if (cross and len(roles) < 2) or (last and "time" not in roles):
        raise InputError("cross=True needs both by= and time=" if cross else "last= needs time=")
    kinds = [Cells(acc, each, last) for each in ([roles] if cross else [[role] for role in roles])]
    found = [cells.judged(gate, min_rows) for cells in kinds]
    failing, unjudged = (
        [cell for each in found for cell in each[s]] for s in ("failing", "unjudged")
    )
    if last and "by" in roles:
        present = {each["group"] for each in kinds[0].keys}
        gone = (key for key in Handle(acc).keys("by").tolist() if key not in present)
        unjudged += [{"group": key, "rows": 0, "value": np.nan, "reason": EMPTY} for key in gone]
    cells = sum(len(each.rows) for each in kinds) + sum(c["reason"] == EMPTY for c in unjudged)
    is_any_judged = cells > sum(each["reason"] != THIN for each in unjudged)
    return {
        "gate": str(gate),
        "passed": not failing and is_any_judged,
        "cells": cells,
        "failing": failing,
        "unjudged": unjudged,
        "folded_rows": max(each.folded_rows for each in kinds),
    }
