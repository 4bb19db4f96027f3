"""Judging gates: on all the rows, and on each group and window."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import isnan, nan
from typing import Any

import numpy as np

from streameval.accumulators import settings
from streameval.accumulators.base import Accumulator
from streameval.accumulators.cell_gates import CellGate
from streameval.accumulators.cells import KEY_NAMES, Cells
from streameval.accumulators.handle import Handle
from streameval.accumulators.provenance import Waiting
from streameval.accumulators.timeline import Timeline
from streameval.cached import cached
from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.metrics import gaps
from streameval.metrics.arithmetic import ratio
from streameval.metrics.gates import EMPTY, FEW_ROWS, Gate, split_end, split_model
from streameval.metrics.metric import Metric, Named, Qualified
from streameval.metrics.verdicts import Verdict, decide
from streameval.report.words import counted, rounded

OF_THE_INPUT = ("skipped_share", "share_labelled")
"""The measures of how completely the input was counted, and not of the model."""

_NO_CLOSED_WINDOW = "every window still waits for some of its labels"


def is_only_for_the_total(name: str) -> bool:
    """Return whether a name has a value for all the rows, but none for a group or window."""
    stem, end = split_end(name)
    return bool(end) or stem in (*OF_THE_INPUT, *gaps.NAMES)


class Measures:
    """An accumulator's metrics over all its rows, with the other values that gates can name.

    `min_rows` and `reference` are as in `Grouped.gaps`.
    """

    def __init__(self, acc: Accumulator, min_rows: int = 1, reference: Any = ...) -> None:
        self._handle = Handle(acc)
        self._min_rows = min_rows
        self._reference = reference

    @cached
    def gaps(self) -> dict[str, Any]:
        grouped = Handle(self._handle.headline_rows()).with_keys("by")
        if grouped is None:
            raise InputError("gaps are between groups; make some with by=")
        reference = self._reference if grouped.rows else ...
        return dict(grouped.gaps(reference, self._min_rows))

    def value(self, metric: Named, end: str = "", is_gated: bool = False) -> float:
        """Return a value, or an end of its interval. If `is_gated`, an undefined one is NaN."""
        provenance = self._handle.provenance
        if metric in OF_THE_INPUT and end:
            raise InputError(f"{metric} is counted exactly, so it has no .{end}")
        if metric == "skipped_share":
            skipped = provenance.skipped_rows
            return float(ratio(skipped, skipped + self._handle.accumulator.rows))
        if metric == "share_labelled":
            if provenance.labelling is None:
                raise InputError("share_labelled needs unlabelled= or wait=")
            return float(provenance.labelling.overall()["share_labelled"])
        if metric in gaps.NAMES:
            low, high = self.gaps["intervals"][metric]
            return float({"": self.gaps["metrics"][metric], "low": low, "high": high}[end])
        if metric == "unanswered" and any("prediction" in cause for cause in provenance.skipped):
            return nan  # The rows that it would have counted are gone.
        return self._overall._measure(metric, end, is_gated)

    @cached
    def _overall(self) -> Accumulator:
        return Handle(self._handle.headline_rows()).overall()


class Judge:
    """Gives the verdicts on an accumulator's gates.

    `gates` are all those on the total, since one on `skipped_share` lets the others pass.
    """

    def __init__(
        self, acc: Accumulator, gates: Iterable[Gate], min_rows: int = 1, reference: Any = ...
    ) -> None:
        self._handle = Handle(acc.copy())
        self._min_rows = settings.whole("min_rows", min_rows)
        provenance = self._handle.provenance
        has_windows = self._handle.clock is not None
        self.doubts = provenance.doubts({gate.name for gate in gates}, has_windows)
        """Why no gate or alarm can pass, whatever its value."""

        has_deadline = provenance.waiting in (Waiting.UNTIL_DEADLINE, Waiting.UNTIL_ASSUMED)
        self._waiting_rows = provenance.waiting_rows if has_deadline and has_windows else 0
        judged = self._handle.closed() if self._waiting_rows else self._handle.accumulator
        self._judged = Handle(judged)
        self._measures = Measures(judged, min_rows, reference)

    def of_total(self, gate: Gate) -> Verdict:
        """Return the verdict on a gate over all the rows of closed windows."""
        if gate.name in OF_THE_INPUT:
            return self._of_the_input(gate)
        self._refuse_if_ambiguous(gate)
        value = self._measures.value(gate.metric, gate.end, is_gated=True)
        details: dict[str, Any] = {}
        doubts = []
        has_failed = not gate.passes(value)
        if isnan(value):
            has_failed = False
            doubts.append(self._why_undefined())
        elif gate.metric in gaps.NAMES:
            rate = str(gate.metric).rpartition("_")[0]
            details["unjudged"] = self._measures.gaps["left_out"][rate]
        elif not gate.end and self._handle.has_bounds(gate.metric):
            low, high = self._bounds(gate.metric)
            has_failed = not (gate.passes(low) or gate.passes(high))
            if gate.passes(low) != gate.passes(high):
                doubts.append(_bounds_straddle(low, high, gate.bound))
        elif not (gate.end or has_failed) and self._passes_by_convention(gate):
            doubts.append(
                "it holds only if undefined labels count as 0; make the metric with "
                "higher_is_better=False"
            )
        verdict = decide(has_failed, doubts + self.doubts)
        return {"gate": str(gate), **verdict, "value": value, **details, **self._scope(gate)}

    def of_row_count(self, expected: int) -> Verdict:
        """Return the verdict on whether exactly so many rows were counted."""
        rows = self._handle.accumulator.rows
        verdict = decide(rows != expected, self._handle.provenance.doubts_from_gaps())
        return {"gate": f"rows={expected}", **verdict, "value": rows}

    def of_each(self, gate: Gate, cross: bool = False, last: int | None = None) -> Verdict:
        """Return the verdict on a gate over each group and each window.

        With `cross` it is over each group in each window. `last` takes only the newest windows.
        """
        roles = self._roles_for(gate, cross, last)
        acc = self._handle.with_keys()
        counts = acc._counts()
        pooled_windows, single_windows, folded_rows = self._windows(acc, last)
        tables = []
        for crossed in [roles] if cross else [[role] for role in roles]:
            windows = single_windows if "time" in crossed else pooled_windows
            tables.append(Cells(acc, counts, crossed, windows))
        found = CellGate(self._handle, gate, tables, self._min_rows)

        silent_groups = []
        if "by" in roles and pooled_windows is not None:
            present = {cell["group"] for cell in tables[0].keys}
            for key in self._handle.keys("by").tolist():
                if key not in present:
                    silent_groups.append({"group": key, "rows": 0, "value": nan, "reason": EMPTY})

        doubts = []
        if found.straddling:
            doubts.append(
                f"the bounds of the curve straddle {gate.bound:g} in {found.straddling:,} of "
                "them; raise max_bins"
            )
        elif not found.held and not found.failing:
            doubts.append(self._why_none_was_judged(roles, cross))
        if folded_rows:
            doubts.append(
                f"{counted(folded_rows, 'row')} are in windows that were folded together; judge "
                "only the newest windows with --last, or keep more with --keep"
            )
        return {
            "gate": str(gate),
            **decide(bool(found.failing), doubts + self.doubts),
            "cells": sum(map(len, tables)) + len(silent_groups),
            "held": found.held,
            "failing": found.failing,
            "unjudged": found.unjudged + silent_groups,
            "folded_rows": folded_rows,
            **self._scope(gate),
        }

    def _of_the_input(self, gate: Gate) -> Verdict:
        value = Measures(self._handle.accumulator).value(gate.metric)
        doubts = self._handle.provenance.doubts_from_gaps()
        if isnan(value):
            doubts.append("no row was read")
        has_failed = not isnan(value) and not gate.passes(value)
        return {"gate": str(gate), **decide(has_failed, doubts), "value": value}

    def _roles_for(self, gate: Gate, cross: bool, last: int | None) -> list[str]:
        roles = [role for role in KEY_NAMES if role in self._handle.needed]
        if not roles:
            raise InputError(
                "a gate on each group or window needs some; make them with by= or time="
            )
        if cross and len(roles) < 2:
            raise InputError("cross=True needs both by= and time=")
        if last is not None and "time" not in roles:
            raise InputError("last= needs time=")
        if is_only_for_the_total(str(gate.metric)):
            raise InputError(f"{gate.metric} is of all the rows, so no group or window has one")
        self._refuse_if_ambiguous(gate)
        # This checks the name, even if there are no cells.
        Measures(self._handle.accumulator.empty_like()).value(gate.metric, gate.end)
        return roles

    def _windows(self, acc: Any, last: int | None) -> tuple[Array | None, Array | None, int]:
        """Return the windows that groups pool, those judged singly, and the rows left unjudged."""
        if self._handle.clock is None:
            return None, None, 0
        timeline = Timeline(Handle(acc), acc._counts())
        is_closed = np.ones(len(timeline.numbers), bool)
        if self._waiting_rows:
            is_closed = ~timeline.is_waiting
        single = is_closed & ~timeline.is_folded
        folded_rows = int(timeline.rows[timeline.is_folded].sum())
        if last is None:
            return is_closed, single, folded_rows
        single = timeline.newest(settings.whole("last", last), single)
        if np.count_nonzero(single) >= last:
            folded_rows = 0
        return single, single, folded_rows

    def _refuse_if_ambiguous(self, gate: Gate) -> None:
        """In a comparison, a name with no prefix could mean one model's value or the difference."""
        if not self._is_bare_difference(gate):
            return
        condition = str(gate)
        if gate.bound > 0:
            raise InputError(
                f"{condition} is ambiguous with two models; write b.{condition} for model B's own "
                f"value, or diff.{condition} for B less A"
            )
        is_higher_better = self._handle.is_higher_better(gate.metric)
        if gate.tests_far_end and gate.is_floor != is_higher_better:
            better = "higher" if is_higher_better else "lower"
            raise InputError(
                f"{condition} would pass a regression, as {better} is better for {gate.metric}; "
                f"write gain.{gate.metric}.high>=0 to fail on one, or diff.{condition} if you "
                "mean it"
            )

    def _is_bare_difference(self, gate: Gate) -> bool:
        return self._handle.is_comparison and not split_model(gate.name)[0]

    def _scope(self, gate: Gate) -> dict[str, Any]:
        """Return the fields that say what a verdict is about, where that is not plain."""
        scope: dict[str, Any] = {}
        if self._is_bare_difference(gate):
            scope["is_difference"] = True
        if self._waiting_rows:
            scope["closed_rows"] = self._judged.accumulator.rows
        return scope

    def _bounds(self, metric: Named) -> Sequence[float]:
        return [self._measures.value(Qualified(metric, end=end)) for end in ("low", "high")]

    def _passes_by_convention(self, gate: Gate) -> bool:
        """Return whether a ceiling holds only because an average's undefined terms count as 0.

        That takes a metric of the user's own, which was not marked as one where lower is better.
        """
        if gate.is_floor or not isinstance(gate.metric, Metric):
            return False
        defined_only = self._judged.overall().compute(gate.metric, zero_division=nan)
        return not gate.passes(defined_only[str(gate.metric)])

    def _why_undefined(self) -> str:
        if self._judged.accumulator.rows:
            return "it is undefined on these rows"
        return _NO_CLOSED_WINDOW if self._waiting_rows else "no row was counted"

    def _why_none_was_judged(self, roles: Sequence[str], cross: bool) -> str:
        if not self._judged.accumulator.rows:
            return self._why_undefined()
        noun = "cell" if cross else " or ".join(KEY_NAMES[role] for role in roles)
        fewest = max(self._min_rows, FEW_ROWS)
        return f"no {noun} was judged, as none has both {fewest:,} rows and a defined value"


def _bounds_straddle(low: float, high: float, bound: float) -> str:
    return (
        f"the scores outgrew max_bins, so it is only known to lie between {rounded(low, bound)} "
        f"and {rounded(high, bound)}; raise max_bins"
    )
