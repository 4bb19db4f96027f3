"""The gates and alarms that a report is held to, and the report that has their verdicts."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from streameval.analysis.alarm_findings import Alarms
from streameval.analysis.cells import groups_by_window
from streameval.analysis.doubts import doubts_about
from streameval.analysis.drift import drift_summary
from streameval.analysis.drift_alarm import judge_conditions
from streameval.analysis.every_label import expanded_gates, expanded_metrics
from streameval.analysis.gates import Judge, Measures, is_only_for_the_total
from streameval.analysis.slice_gate import judge_slices
from streameval.analysis.values import compute_overall
from streameval.errors import InputError, brief
from streameval.metrics import gaps as group_gaps
from streameval.metrics.gates import Gate, split_end
from streameval.metrics.metric import MetricOrName
from streameval.metrics.verdicts import Verdict
from streameval.metrics.wildcards import has_wildcard, refuse_wildcard
from streameval.report.assemble import assemble
from streameval.report.leaderboard import leaderboard_report
from streameval.report.report import Report
from streameval.state.labelling import Labelling
from streameval.state.provenance import Provenance
from streameval.state.snapshot import Snapshot
from streameval.state.spec import Spec
from streameval.words import key_text


@dataclass(frozen=True)
class SpelledGroup:
    """A group that was named in text, as on a command line, and not by its key."""

    text: str
    spellings: frozenset[str]
    """The ways in which a report might show the key that the text stands for."""

    def key_among(self, keys: Sequence[Any]) -> Any:
        """Return the first of `keys` that the text can stand for."""
        for key in keys:
            if key_text(key) in self.spellings:
                return key
        raise InputError(
            f"--reference {brief(self.text)} is none of the groups, which are {brief(keys)}"
        )


@dataclass(frozen=True, kw_only=True)
class Checks:
    """The gates and alarms for `report` or `follow` to judge.

    A gate is a condition that the results must meet. It is text such as "recall>=0.9", or a
    `Metric` compared with a number, such as `cost <= 2`. The arguments match the command's flags.

    Args:
        require: One or more gates that must hold over all the rows.
        require_each: One or more gates that must hold in every group and every window.
        cross: Whether to judge and list each group within each window.
        last: How many of the newest windows to judge. By default all the kept windows are judged.
        expect_rows: How many rows must have been counted. By default any number passes.
        fail_on_slices: Whether to fail if a `Sliced` finds a weak slice, or with two models a
            regressed one. It searches by the report's `metric`.
        min_rows: Groups with fewer rows than this are neither judged nor listed.
        gaps: Whether to compare the groups' selection and error rates, as `Grouped.gaps` does.
        reference: The key of the group that `gaps` compares the others with. By default any two
            groups are compared.
        alarms: One or more conditions to watch over time, as the `alarms` method takes them.
        alarm_reference: How many of the first windows set the level for an alarm that has no bound.
            The default is 30.
        alarm_horizon: The number of windows over which the chance of a false alarm is at most 5%.
            The default is 500, or `keep` if that is more.
        metrics: Any `Metric` objects of your own that the text of a condition names.

    Example:
        >>> import streameval as se
        >>> acc = se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0])
        >>> acc.report(checks=se.Checks(require=["recall>=0.9"])).verdict
        'failed'
    """

    require: Sequence[str | Gate] | str | Gate = ()
    require_each: Sequence[str | Gate] | str | Gate = ()
    cross: bool = False
    last: int | None = None
    expect_rows: int | None = None
    fail_on_slices: bool = False
    min_rows: int = 1
    gaps: bool = False
    reference: Any = ...
    alarms: Sequence[MetricOrName | Gate] | MetricOrName | Gate = ()
    alarm_reference: int | None = None
    alarm_horizon: int | None = None
    metrics: Sequence[MetricOrName] | MetricOrName = ()

    def __post_init__(self) -> None:
        # Tuples keep the value from changing with a list that the caller still has.
        for name in ("require", "require_each", "alarms", "metrics"):
            object.__setattr__(self, name, _as_tuple(getattr(self, name)))
        if self.last is not None and not self.require_each:
            raise InputError("last= applies to require_each=, which was not given")
        alarm_options = list(self._alarm_options())
        if alarm_options and not self.alarms:
            raise InputError(f"alarm_{alarm_options[0]}= needs alarms=")
        # Parsing refuses at once what is no condition.
        self._gates(self.require)
        self._gates(self.require_each)

    def validate(self, spec: Spec, shown: Sequence[MetricOrName] = ()) -> None:
        """Check that the gates and alarms suit an accumulator, before any row is read.

        Args:
            spec: The accumulator's `spec`.
            shown: Further metrics that the report shows. They may be any that a gate can name.

        Raises:
            InputError: If a condition is mistyped, or could never be judged with these settings.

        Example:
            >>> import streameval as se
            >>> se.Checks(require="recall>=0.9").validate(se.Binary().spec)
        """
        if spec.model_names:
            checked_report(Snapshot.empty(spec), self, False, shown, None, 1, None)
            return
        # Whether labels may be late is known only once rows are read.
        empty = Snapshot.empty(spec).with_provenance(Provenance(labelling=Labelling()))
        self.judge_alarms(empty)
        self._values_and_gaps(empty, _expanded(empty, shown))
        self.judge_gates(empty)
        self._refuse_cross_without_both(spec)

    def judge_gates(
        self, snapshot: Snapshot, is_final: bool = True, searched: MetricOrName | None = None
    ) -> list[Verdict]:
        """Judge the gates. This is for the package's own use.

        Args:
            snapshot: The state of the accumulator to judge.
            is_final: Whether all the rows have been read, so that `expect_rows` is judged too.
            searched: The metric by which `fail_on_slices` searches. The default is accuracy.

        Returns:
            Each gate's verdict.

        Example:
            >>> import streameval as se
            >>> from streameval.accumulators.base import snapshot_of
            >>> snapshot = snapshot_of(se.Binary().update([1, 1], [1, 0]))
            >>> se.Checks(require="recall>=0.9").judge_gates(snapshot)[0]["verdict"]
            'failed'
        """
        has_gates = self.require or self.require_each or self.fail_on_slices
        if not has_gates and self.expect_rows is None:
            return []
        gates = expanded_gates(snapshot, self._gates(self.require))
        judge = Judge(snapshot, gates, self.min_rows, self._reference_key(snapshot))
        verdicts = [judge.of_total(gate) for gate in gates]
        if self.expect_rows is not None and is_final:
            verdicts.append(judge.of_row_count(self.expect_rows))
        for gate in expanded_gates(snapshot, self._gates(self.require_each)):
            verdicts.append(judge.of_each(gate, self.cross, self.last))
        if self.fail_on_slices:
            verdicts.append(judge_slices(snapshot, searched or "accuracy", judge.doubts))
        return verdicts

    def judge_alarms(self, snapshot: Snapshot) -> Alarms | None:
        """Judge the alarms. This is for the package's own use.

        Args:
            snapshot: The state of the accumulator to judge.

        Returns:
            The alarms and each condition's verdict, or None if there are no `alarms`.

        Example:
            >>> import streameval as se
            >>> from streameval.accumulators.base import snapshot_of
            >>> snapshot = snapshot_of(se.Windowed(se.Binary()))
            >>> se.Checks(alarms="recall>=0.9").judge_alarms(snapshot).checks[0]["verdict"]
            'inconclusive'
        """
        if not self.alarms:
            return None
        gated = {gate.name for gate in self._gates(self.require)}
        doubts = doubts_about(snapshot, gated)
        return judge_conditions(
            snapshot,
            _as_tuple(self.alarms),
            doubts,
            metrics=_as_tuple(self.metrics),
            **self._alarm_options(),
        )

    def complete(
        self,
        report: Report,
        snapshot: Snapshot,
        shown: Sequence[MetricOrName] = (),
        searched: MetricOrName | None = None,
    ) -> Report:
        """Add the gates, alarms, gaps and cells to a report. This is for the package's own use.

        Args:
            report: The report of `snapshot`.
            snapshot: The state of the accumulator to judge.
            shown: Further metrics that the report shows. They may be any that a gate can name.
            searched: The metric by which the report's slices were searched.

        Returns:
            A new report.

        Example:
            >>> import streameval as se
            >>> from streameval.accumulators.base import snapshot_of
            >>> acc = se.Binary().update([1, 1], [1, 0])
            >>> se.Checks(expect_rows=2).complete(acc.report(), snapshot_of(acc)).verdict
            'passed'
        """
        self._refuse_cross_without_both(snapshot.spec)
        verdicts = self.judge_gates(snapshot, searched=searched)
        alarms = self.judge_alarms(snapshot)
        values, gaps = self._values_and_gaps(snapshot, shown)
        cells = None
        if self.cross:
            by_name = {str(metric): metric for metric in shown}
            columns = [by_name.get(name, name) for name in report.headline]
            cells = _cells(snapshot, columns, self.last)
        return replace(
            report,
            metrics=report.metrics | values,
            gaps=gaps,
            cells=cells,
            drift=drift_summary(snapshot, self.alarm_reference),
            gates=verdicts or None,
            alarms=alarms.raised if alarms else None,
            alarm_checks=alarms.checks if alarms else None,
        )

    def _gates(self, conditions: Sequence[str | Gate] | str | Gate) -> list[Gate]:
        metrics = _as_tuple(self.metrics)
        return [Gate.parse(condition, metrics) for condition in _as_tuple(conditions)]

    def _alarm_options(self) -> dict[str, Any]:
        """Return those options of `judge_alarms` that were given."""
        options = {"reference": self.alarm_reference, "horizon": self.alarm_horizon}
        return {name: value for name, value in options.items() if value is not None}

    def _refuse_cross_without_both(self, spec: Spec) -> None:
        if self.cross and (spec.groups is None or spec.windows is None):
            raise InputError("cross=True needs both by= and time=")

    def _values_and_gaps(
        self, snapshot: Snapshot, shown: Sequence[MetricOrName]
    ) -> tuple[dict[str, float], dict[str, Any] | None]:
        """Return the values of the names `shown`, and the gaps between groups if any are wanted."""
        names = [metric for metric in shown if isinstance(metric, str)]
        measures = Measures(snapshot, self.min_rows, self._reference_key(snapshot))
        values = {name: measures.value(*split_end(name)) for name in names}

        names += [gate.name for gate in self._gates(self.require)]
        names_a_gap = any(split_end(name)[0] in group_gaps.NAMES for name in names)
        if self.gaps or names_a_gap or self.reference is not ...:
            return values, measures.gaps
        return values, None

    def _reference_key(self, snapshot: Snapshot) -> Any:
        """Return the key of the group that gaps are from, or the ellipsis if there is none."""
        if not isinstance(self.reference, SpelledGroup):
            return self.reference
        if not snapshot.rows or snapshot.spec.groups is None:
            return ...
        return self.reference.key_among(snapshot.keys("by").tolist())


def checked_report(
    snapshot: Snapshot,
    checks: Checks | None,
    intervals: bool,
    metrics: Sequence[MetricOrName],
    sort: MetricOrName | None,
    min_rows: int,
    searched: MetricOrName | None,
) -> Report:
    """Return the report that `Accumulator.report` describes, with the verdicts of any `checks`."""
    refuse_wildcard(sort)
    asked = metrics
    metrics = _expanded(snapshot, asked)
    checks = with_metrics(checks, [*asked, *metrics])
    if snapshot.spec.model_names:
        if sort is not None or min_rows != 1 or searched is not None:
            raise InputError(
                "sort=, min_rows= and metric= do not apply to a Leaderboard; it is ranked by the "
                "first of metrics="
            )
        return _checked_leaderboard(snapshot, checks, metrics)
    if snapshot.spec.groups is not None:
        min_rows = max(min_rows, checks.min_rows)
        checks = replace(checks, min_rows=min_rows)
    if isinstance(searched, str):
        searched = {str(metric): metric for metric in metrics}.get(searched, searched)
    report = assemble(snapshot, intervals, metrics_of_parts(metrics), sort, min_rows, searched)
    return checks.complete(report, snapshot, metrics, searched)


def gates_on_a_leaderboard(spec: Spec) -> InputError:
    """Return the error for a check that does not say which of the models it is about."""
    return InputError(
        "gates, alarms and gaps are about one model, and a Leaderboard has several; check one by "
        f"its name, as in board[{spec.model_names[0]!r}].require(...), or two with a Comparison"
    )


def _checked_leaderboard(
    board: Snapshot, checks: Checks, metrics: Sequence[MetricOrName]
) -> Report:
    """Return a leaderboard's report. Only the number of its rows can be checked."""
    if checks != Checks(expect_rows=checks.expect_rows, metrics=checks.metrics):
        raise gates_on_a_leaderboard(board.spec)
    report = leaderboard_report(board, metrics)
    return replace(report, gates=checks.judge_gates(board) or None)


def with_metrics(checks: Checks | None, metrics: Sequence[MetricOrName]) -> Checks:
    """Return the `checks` that a user gave, if any, with more metrics that their text may name."""
    if checks is None:
        checks = Checks()
    if not isinstance(checks, Checks):
        raise InputError(f"checks= takes se.Checks(require=...), not {brief(checks)}")
    return replace(checks, metrics=(*_as_tuple(checks.metrics), *metrics))


def metrics_of_parts(metrics: Sequence[MetricOrName]) -> list[Any]:
    """Return those of `metrics` that groups and windows have too, and not only the total."""
    return [
        metric
        for metric in metrics
        if not (isinstance(metric, str) and is_only_for_the_total(metric))
    ]


def _expanded(snapshot: Snapshot, metrics: Sequence[MetricOrName]) -> list[MetricOrName]:
    """Return the metrics with any wildcards expanded. Those are checked even with no labels."""
    for metric in filter(has_wildcard, metrics):
        stem = split_end(metric)[0] if isinstance(metric, str) else metric
        compute_overall(Snapshot.empty(snapshot.spec), [stem])
    return expanded_metrics(snapshot, metrics)


def _cells(
    snapshot: Snapshot, metrics: Sequence[MetricOrName], last: int | None
) -> list[dict[str, Any]]:
    """Return the report's entry for each group in each window."""
    cells = groups_by_window(snapshot, last)
    entries = zip(cells.keys, cells.rows.tolist(), cells.values(metrics), strict=True)
    return [{**keys, "rows": rows, "metrics": values} for keys, rows, values in entries]


def _as_tuple(given: Any) -> tuple[Any, ...]:
    """Return the items of a collection, or a tuple of one condition or metric."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        return (given,)
    return tuple(given)
