"""Judging gates: on all the rows, and on each group and window."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import isnan, nan
from typing import Any

import numpy as np

from streameval.analysis import values
from streameval.analysis.cell_gates import CellGate
from streameval.analysis.cells import KEY_NAMES, Cells
from streameval.analysis.doubts import doubts_about
from streameval.analysis.groups import fairness_gaps
from streameval.analysis.models import has_bounds, is_higher_better
from streameval.analysis.partly_labelled import NO_LABELLED_ROW, why_unknown
from streameval.analysis.timeline import Timeline, closed_windows
from streameval.cached import cached
from streameval.errors import InputError, brief
from streameval.inputs.values import Array
from streameval.metrics import gaps
from streameval.metrics.arithmetic import ratio
from streameval.metrics.gates import EMPTY, FEW_ROWS, Gate, split_end, split_model
from streameval.metrics.metric import Metric, MetricOrName
from streameval.metrics.qualified import Qualified
from streameval.metrics.verdicts import Verdict, decide
from streameval.state import settings
from streameval.state.provenance import Waiting
from streameval.state.snapshot import Snapshot
from streameval.words import counted, rounded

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

    def __init__(self, snapshot: Snapshot, min_rows: int = 1, reference: Any = ...) -> None:
        self._snapshot = snapshot
        self._min_rows = min_rows
        self._reference = reference

    @cached
    def gaps(self) -> dict[str, Any]:
        headline = values.headline_rows(self._snapshot)
        reference = self._reference if headline.rows else ...
        return fairness_gaps(headline, reference, self._min_rows)

    def value(self, metric: MetricOrName, end: str = "", is_gated: bool = False) -> float:
        """Return a value, or an end of its interval. If `is_gated`, an undefined one is NaN."""
        provenance = self._snapshot.provenance
        if metric in OF_THE_INPUT and end:
            raise InputError(f"{metric} is counted exactly, so it has no interval and no .{end}")
        if metric == "skipped_share":
            skipped = provenance.uncounted_rows
            return float(ratio(skipped, skipped + self._snapshot.rows))
        if metric == "share_labelled":
            if self._snapshot.spec.is_partly_labelled:
                return float(ratio(self._snapshot.labelled().rows, self._snapshot.rows))
            if provenance.labelling is None:
                raise InputError("share_labelled needs unlabelled= or wait=")
            return float(provenance.labelling.overall()["share_labelled"])
        if metric in gaps.NAMES:
            low, high = self.gaps["intervals"][metric]
            return float({"": self.gaps["metrics"][metric], "low": low, "high": high}[end])
        if metric == "unanswered" and any("prediction" in cause for cause in provenance.skipped):
            return nan  # The rows that it would have counted are gone.
        return values.measure(self._overall, metric, end, is_gated)

    @cached
    def _overall(self) -> Snapshot:
        return values.headline_rows(self._snapshot).overall()


class Judge:
    """Gives the verdicts on an accumulator's gates.

    `gates` are all those on the total, since one on `skipped_share` lets the others pass.
    """

    def __init__(
        self, snapshot: Snapshot, gates: Iterable[Gate], min_rows: int = 1, reference: Any = ...
    ) -> None:
        self._snapshot = snapshot
        self._spec = snapshot.spec
        self._min_rows = settings.whole("min_rows", min_rows)
        provenance = self._snapshot.provenance
        has_windows = self._spec.windows is not None
        self.doubts = doubts_about(snapshot, {gate.name for gate in gates})
        """Why no gate or alarm can pass, whatever its value."""

        has_deadline = provenance.waiting in (Waiting.UNTIL_DEADLINE, Waiting.UNTIL_ASSUMED)
        self._waiting_rows = provenance.waiting_rows if has_deadline and has_windows else 0
        self._judged = closed_windows(snapshot) if self._waiting_rows else snapshot
        self._measures = Measures(self._judged, min_rows, reference)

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
        elif not gate.end and has_bounds(self._spec, gate.metric):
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
        rows = self._snapshot.rows
        verdict = decide(rows != expected, self._snapshot.provenance.doubts_from_gaps())
        return {"gate": f"rows={expected}", **verdict, "value": rows}

    def of_each(self, gate: Gate, cross: bool = False, last: int | None = None) -> Verdict:
        """Return the verdict on a gate over each group and each window.

        With `cross` it is over each group in each window. `last` takes only the newest windows.
        """
        arguments = self._arguments_for(gate, cross, last)
        pooled_windows, single_windows, folded_rows = self._windows(last)
        tables = []
        for crossed in [arguments] if cross else [[argument] for argument in arguments]:
            windows = single_windows if "time" in crossed else pooled_windows
            tables.append(Cells(self._snapshot, crossed, windows))
        found = CellGate(self._spec, gate, tables, self._min_rows)

        silent_groups = []
        if "by" in arguments and pooled_windows is not None:
            present = {cell["group"] for cell in tables[0].keys}
            for key in self._snapshot.keys("by").tolist():
                if key not in present:
                    silent_groups.append({"group": key, "rows": 0, "value": nan, "reason": EMPTY})

        doubts = []
        if found.straddling:
            doubts.append(
                "scores were binned, and the metric's lower and upper bounds straddle "
                f"{gate.bound:g} in {found.straddling:,} of the groups or windows; raise max_bins"
            )
        elif found.unknown:
            doubts.append(
                f"it cannot be estimated in {found.unknown:,} of the groups or windows, where "
                f"{NO_LABELLED_ROW}"
            )
        elif not found.held and not found.failing:
            doubts.append(self._why_none_was_judged(arguments, cross))
        if self._spec.task.counts_nan_values and gate.metric != "nan_rows":
            spoiled = sum(np.count_nonzero(cells.column("nan_rows") > 0) for cells in tables)
            if spoiled:
                doubts.append(
                    f"{spoiled:,} of the groups or windows had a value that is not finite, and so "
                    "have no mean"
                )
        if folded_rows:
            doubts.append(
                f"{counted(folded_rows, 'row')} are in old windows that were folded together and "
                "cannot be judged one by one; judge only the newest windows with --last, or keep "
                "more with --keep"
            )
        return {
            "gate": str(gate),
            **decide(bool(found.failing), doubts + self.doubts),
            "cells": sum(map(len, tables)) + len(silent_groups),
            "split_into": _plural_noun(arguments, cross),
            "held": found.held,
            "within_chance": found.within_chance,
            "failing": found.failing,
            "unjudged": found.unjudged + silent_groups,
            "folded_rows": folded_rows,
            **self._scope(gate),
        }

    def _of_the_input(self, gate: Gate) -> Verdict:
        value = Measures(self._snapshot).value(gate.metric)
        doubts = self._snapshot.provenance.doubts_from_gaps()
        if isnan(value):
            doubts.append("no row was read")
        has_failed = not isnan(value) and not gate.passes(value)
        return {"gate": str(gate), **decide(has_failed, doubts), "value": value}

    def _arguments_for(self, gate: Gate, cross: bool, last: int | None) -> list[str]:
        arguments = [argument for argument in KEY_NAMES if argument in self._spec.key_arguments]
        if not arguments:
            raise InputError(
                "a gate on each group or window needs groups or windows; make them with by= or "
                "time="
            )
        if cross and len(arguments) < 2:
            raise InputError("cross=True needs both by= and time=")
        if last is not None and "time" not in arguments:
            raise InputError("last= needs time=")
        if is_only_for_the_total(str(gate.metric)):
            raise InputError(
                f"{gate.metric} is defined only for all the rows together, so it cannot be checked "
                "in each group or window"
            )
        self._refuse_if_ambiguous(gate)
        # This checks the name, even if there are no cells.
        Measures(Snapshot.empty(self._spec)).value(gate.metric, gate.end)
        return arguments

    def _windows(self, last: int | None) -> tuple[Array | None, Array | None, int]:
        """Return the windows that groups pool, those judged singly, and the rows left unjudged."""
        if self._spec.windows is None:
            return None, None, 0
        timeline = Timeline(self._snapshot)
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
            self._refuse_name_of_the_other_model(gate)
            return
        condition = str(gate)
        if gate.bound > 0:
            raise InputError(
                f"{condition} is ambiguous with two models; write b.{condition} for model B's own "
                f"value, or diff.{condition} for B minus A"
            )
        prefers_higher = is_higher_better(self._spec, gate.metric)
        if gate.tests_far_end and gate.is_floor != prefers_higher:
            better = "higher" if prefers_higher else "lower"
            raise InputError(
                f"{condition} would pass a regression, as {better} is better for {gate.metric}; "
                f"write gain.{gate.metric}.high>=0 to fail on one, or diff.{condition} if you "
                "mean it"
            )

    def _refuse_name_of_the_other_model(self, gate: Gate) -> None:
        """The prefix "b." means the second model, which misleads if the first is named "b"."""
        prefix = split_model(gate.name)[0]
        names = self._spec.pair.names if self._spec.is_comparison else None
        if not names or prefix not in ("a", "b"):
            return
        own, other = names if prefix == "a" else names[::-1]
        if other.casefold() == prefix != own.casefold():
            place = "first" if prefix == "a" else "second"
            raise InputError(
                f"{gate} is ambiguous: {prefix}. means the {place} model, which is {brief(own)}, "
                f"but the other is named {brief(other)}; give the models in the other order, or "
                "rename them with --names or Comparison(names=...)"
            )

    def _is_bare_difference(self, gate: Gate) -> bool:
        return self._spec.is_comparison and not split_model(gate.name)[0]

    def _scope(self, gate: Gate) -> dict[str, Any]:
        """Return the fields that say what a verdict is about, where that is not plain."""
        scope: dict[str, Any] = {}
        if self._is_bare_difference(gate):
            scope["is_difference"] = True
        if self._waiting_rows:
            scope["closed_rows"] = self._judged.rows
        return scope

    def _bounds(self, metric: MetricOrName) -> Sequence[float]:
        return [self._measures.value(Qualified(metric, end=end)) for end in ("low", "high")]

    def _passes_by_convention(self, gate: Gate) -> bool:
        """Return whether a ceiling holds only because an average's undefined terms count as 0.

        That takes a metric of the user's own, which was not marked as one where lower is better.
        """
        if gate.is_floor or not isinstance(gate.metric, Metric):
            return False
        defined_only = values.compute_overall(self._judged, [gate.metric], nan)
        return not gate.passes(defined_only[str(gate.metric)])

    def _why_undefined(self) -> str:
        if self._judged.rows:
            return why_unknown(self._judged) or "it is undefined on these rows"
        return _NO_CLOSED_WINDOW if self._waiting_rows else "no row was counted"

    def _why_none_was_judged(self, arguments: Sequence[str], cross: bool) -> str:
        if not self._judged.rows:
            return self._why_undefined()
        noun = "cell" if cross else " or ".join(KEY_NAMES[argument] for argument in arguments)
        fewest = max(self._min_rows, FEW_ROWS)
        rows = "labelled rows" if self._spec.is_partly_labelled else "rows"
        return f"no {noun} was judged, as none has both {fewest:,} {rows} and a defined value"


def _plural_noun(arguments: Sequence[str], cross: bool) -> str:
    """Return what a gate on each group or window judges, such as "groups and windows"."""
    if cross:
        return "cells"
    return " and ".join(f"{KEY_NAMES[argument]}s" for argument in arguments)


def _bounds_straddle(low: float, high: float, bound: float) -> str:
    return (
        f"the scores outgrew max_bins, so it is only known to lie between {rounded(low, bound)} "
        f"and {rounded(high, bound)}; raise max_bins"
    )
