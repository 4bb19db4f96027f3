"""One gate, tested on many groups and windows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from streameval.analysis.cells import Cells
from streameval.analysis.models import has_bounds, query_of
from streameval.analysis.partly_labelled import has_unknown_column
from streameval.analysis.undefined import ENOUGH_ROWS, rows_ignored
from streameval.analysis.values import overall_interval, parse
from streameval.inputs.values import Array
from streameval.metrics.gates import (
    FEW_ROWS,
    THIN,
    TOO_SMALL,
    UNDEFINED,
    Gate,
)
from streameval.metrics.multiple_tests import holm, pvalue_from_interval
from streameval.metrics.qualified import Qualified
from streameval.state.spec import Spec

STRADDLING = "bounds straddle"


class CellGate:
    """The outcome of a gate in each of the cells of some `tables`."""

    def __init__(self, spec: Spec, gate: Gate, tables: Sequence[Cells], min_rows: int) -> None:
        self._spec = spec
        self._gate = gate
        self._tables = tables
        self._keys = [keys for cells in tables for keys in cells.keys]
        self._rows = np.concatenate([cells.rows for cells in tables])
        self._labelled = np.concatenate([cells.stack.labelled_rows_by_key() for cells in tables])
        estimates = self._column(gate.metric)
        is_large = self._labelled >= min_rows
        is_undefined = np.isnan(estimates)
        is_tested = is_large & ~is_undefined

        values = estimates
        is_straddling = np.zeros(len(estimates), bool)
        is_within_chance = np.zeros(len(estimates), bool)
        if gate.end:
            values, is_failing = self._test_interval_ends(estimates, is_tested)
            is_within_chance = is_tested & ~gate.passes(values) & ~is_failing
        elif has_bounds(spec, gate.metric):
            low_passes = gate.passes(self._column(Qualified(gate.metric, end="low")))
            high_passes = gate.passes(self._column(Qualified(gate.metric, end="high")))
            is_failing = is_tested & ~low_passes & ~high_passes
            is_straddling = is_tested & (low_passes != high_passes)
        else:
            is_failing = is_tested & ~gate.passes(estimates)
        if is_undefined.any():
            is_failing |= (
                is_large & self._is_undefined_for_b(is_undefined) & self._is_the_models_fault()
            )

        reasons = np.select(
            [is_failing, ~is_large, is_undefined, is_straddling, self._labelled < FEW_ROWS],
            ["", TOO_SMALL, UNDEFINED, STRADDLING, THIN],
            "",
        )
        worst_first = np.argsort(values if gate.is_floor else -values, kind="stable")
        self.failing = [self._entry(at, values[at]) for at in worst_first if is_failing[at]]
        self.within_chance = [
            self._entry(at, values[at]) for at in worst_first if is_within_chance[at]
        ]
        """The cells that miss the bound, but pass after the correction for their number."""
        self.unjudged = [
            self._entry(at, estimates[at]) | {"reason": str(reasons[at])}
            for at in np.flatnonzero(reasons).tolist()
        ]
        lacks_labels = np.concatenate([has_unknown_column(cells.stack) for cells in tables])
        # Only a `min_rows` over the default excuses a cell with no labelled row.
        is_needed = np.maximum(self._labelled, 1) >= min_rows
        self.unknown = int((is_needed & is_undefined & lacks_labels & ~is_failing).sum())
        """How many cells have no value for want of labelled rows."""
        self.straddling = int(is_straddling.sum())
        self.held = len(estimates) - len(self.failing) - len(self.unjudged)
        """How many cells were judged and passed."""

    def _test_interval_ends(self, estimates: Array, is_tested: Array) -> tuple[Array, Array]:
        """Return each cell's tested end, or its estimate if that decides, and which cells fail."""
        gate = self._gate
        needs_interval = is_tested.copy()
        if gate.tests_far_end:
            # An interval holds its estimate, so the far end of one that passes need not be found.
            needs_interval &= ~gate.passes(estimates)
        ends = estimates.copy()
        pvalues = np.ones(len(estimates))
        cells = [(table, cell) for table in self._tables for cell in range(len(table))]
        for at in np.flatnonzero(needs_interval):
            table, cell = cells[at]
            interval = overall_interval(table.stack.part(cell), gate.metric)
            ends[at] = getattr(interval, gate.end)
            pvalues[at] = pvalue_from_interval(*interval, gate.bound)
        is_failing = is_tested & ~gate.passes(ends)
        if gate.tests_far_end and np.count_nonzero(is_tested) > 1:
            # Of many good cells, one in 40 would have its whole interval on the wrong side.
            is_failing[is_tested] &= holm(pvalues[is_tested])
        return ends, is_failing

    def _is_undefined_for_b(self, is_undefined: Array) -> Array:
        """Narrow the undefined cells of a comparison to those where model B's own value is."""
        if not self._spec.is_comparison:
            return is_undefined
        return is_undefined & np.isnan(self._column(Qualified(self._gate.metric, "b")))

    def _is_the_models_fault(self) -> Array:
        """Mark the cells where the metric is undefined as a common label is never predicted."""
        metric = self._gate.metric
        found = []
        for cells in self._tables:
            query = parse(cells.stack, metric) if len(cells) else query_of(self._spec, metric)
            is_ignored = rows_ignored(cells.stack, query) >= ENOUGH_ROWS
            found.append(is_ignored & (query.model != "a"))
        return np.concatenate(found)

    def _column(self, metric: Any) -> Array:
        return np.concatenate([cells.column(metric) for cells in self._tables])

    def _entry(self, at: int, value: float) -> dict[str, Any]:
        entry = {**self._keys[at], "rows": int(self._rows[at])}
        if self._spec.is_partly_labelled:
            entry["labelled_rows"] = int(self._labelled[at])
        return entry | {"value": float(value)}
