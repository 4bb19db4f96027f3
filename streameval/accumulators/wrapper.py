"""What the wrappers share: an `update` that takes keys, and the checks of each group and window."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Sequence
from typing import Any, Generic, Self, TypeVar, cast

from streameval.accumulators.base import (
    CLASSES,
    Accumulator,
    accumulator_of,
    raise_unless_passed,
    snapshot_of,
)
from streameval.accumulators.count_metrics import ByLabel, Value
from streameval.accumulators.score_metrics import ScoreMetrics
from streameval.analysis import windows
from streameval.analysis.doubts import doubts_about
from streameval.analysis.drift import drift_records
from streameval.analysis.drift_alarm import judge_conditions
from streameval.analysis.every_label import expanded_gates
from streameval.analysis.gates import Judge
from streameval.analysis.partly_labelled import labelled_rows
from streameval.errors import ApproximationWarning, InputError
from streameval.inputs.batch import Batch
from streameval.inputs.row_order import INDEXED_TYPES, check_row_order
from streameval.metrics.gates import Gate
from streameval.metrics.metric import MetricOrName
from streameval.metrics.names import as_tuple
from streameval.metrics.verdicts import INCONCLUSIVE, Verdict, overall
from streameval.report.gate_sentences import cautions_in

T = TypeVar("T", bound=Accumulator)


class Wrapper(ScoreMetrics[Value, ByLabel], Generic[T, Value, ByLabel]):
    """The methods that `Grouped`, `Windowed`, `Sliced` and `Jackknife` share."""

    def total(self) -> T:
        """Return all the rows as one accumulator, without this wrapper.

        Returns:
            A new accumulator like the template.

        Example:
            >>> import streameval as se
            >>> acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"])
            >>> acc.total().rows
            3
        """
        return cast(T, super().total())

    @property
    def labelled(self) -> Any:
        """A new accumulator with the same groups and windows, of the labelled rows alone."""
        return accumulator_of(labelled_rows(snapshot_of(self)))

    def require_each(
        self,
        *conditions: str | Gate,
        cross: bool = False,
        last: int | None = None,
        min_rows: int = 1,
        metrics: MetricOrName | Sequence[MetricOrName] = (),
    ) -> list[dict[str, Any]]:
        """Check that conditions hold in every group and every window, or raise an error.

        Args:
            *conditions: Text such as "f1_macro>=0.9", or a `Metric` compared with a number, such as
                `cost <= 2`. A name like "recall.low" tests an end of the 95% interval.
            cross: Whether to judge each group within each window. By default groups and windows are
                judged separately.
            last: How many of the newest windows to judge. By default all the kept windows are
                judged.
            min_rows: Groups and windows with fewer rows than this are not judged.
            metrics: Any `Metric` objects of your own that the text of a condition names.

        Returns:
            A dict for each group or window that was too small to judge, of which it also warns.
            That is one with under `min_rows` rows or an undefined value, or one that passes with
            under 30 rows.

        Raises:
            GateError: If a condition fails in any group or window.
            InconclusiveError: If nothing could be judged, or rows are missing.
            InputError: If there are no groups or windows, or no valid condition.

        Example:
            >>> import streameval as se
            >>> acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"])
            >>> acc.require_each("recall>=0.8")
            Traceback (most recent call last):
            streameval.errors.GateError: recall>=0.8 fails in 1 of 2 groups: de (0.5, 2 rows)
        """
        if not (conditions and self.spec.required_columns):
            raise InputError(
                'require_each needs groups or windows, and a condition such as "recall>=0.8"'
            )
        snapshot = snapshot_of(self)
        judge = Judge(snapshot, [], min_rows)
        gates = [Gate.parse(condition, as_tuple(metrics)) for condition in conditions]
        verdicts = [judge.of_each(gate, cross, last) for gate in expanded_gates(snapshot, gates)]
        raise_unless_passed(verdicts, {})
        _warn_of_what_was_left_out(verdicts, "gate")
        return [cell for verdict in verdicts for cell in verdict["unjudged"]]

    def alarms(
        self,
        *conditions: MetricOrName | Gate,
        reference: int = 30,
        horizon: int | None = None,
        chance: float = 0.05,
        waiting: Iterable[Any] = (),
        metrics: MetricOrName | Sequence[MetricOrName] = (),
    ) -> list[dict[str, Any]]:
        """Find where and since when a metric has significantly worsened, overall or in a group.

        It needs windows, and takes any metric of one model. The newest window is left out, and so
        are windows that still wait for labels.

        Args:
            *conditions: Bounds such as "recall>=0.9", or a metric alone, to hold it to its level in
                the reference windows. A `Metric` can be used in either way. "drift" watches the
                predicted labels and the scores, and reads no true label.
            reference: How many of the first windows set the level for a metric that has no bound.
            horizon: The number of windows over which `chance` applies. The default is 500, or
                `keep` if that is more.
            chance: The highest probability of any false alarm within `horizon` windows.
            waiting: The times of predictions that still wait for their labels. Their windows are
                left out.
            metrics: Any `Metric` objects of your own that the text of a condition names.

        Returns:
            A dict for each alarm, with keys such as "since" and "value". The list is empty if there
            is no alarm.

        Raises:
            InconclusiveError: If no alarm is in force, but one cannot be ruled out.
            InputError: If there are no windows, or a condition cannot be watched.

        Example:
            >>> import streameval as se
            >>> acc = se.Windowed(se.Binary(), every=1)
            >>> for step, found in enumerate([95] * 10 + [70] * 3):
            ...     _ = acc.update([1] * 100, [1] * found + [0] * (100 - found), time=step)
            >>> [(each["since"], each["value"]) for each in acc.alarms("recall>=0.9")]
            [(10, 0.7)]
        """
        if not conditions:
            raise InputError('alarms needs a condition, such as "recall>=0.9"')
        snapshot = snapshot_of(self)
        raised, verdicts = judge_conditions(
            snapshot,
            conditions,
            doubts_about(snapshot),
            reference=reference,
            horizon=horizon,
            chance=chance,
            waiting=list(waiting),
            metrics=as_tuple(metrics),
        )
        if overall(verdicts) == INCONCLUSIVE:
            raise_unless_passed(verdicts, {})
        _warn_of_what_was_left_out(verdicts, "alarm")
        return raised

    def drift(self, reference: int = 30) -> list[dict[str, Any]]:
        """Measure how far each window's predictions are from those in the reference windows.

        It reads no true label. The reference is that of alarms: the first closed windows, or those
        from the time given to `reset_reference`. Each group has its own.

        Args:
            reference: How many windows form the reference. While fewer are closed, all those do.

        Returns:
            A dict for each kept window of the total, and then of each group, which adds "group".
            "label_psi" and "score_psi" are population stability indices, and "score_ks" is the
            Kolmogorov-Smirnov distance. Each is NaN if it is undefined. The other keys are
            "window", "rows", "reference_windows", "in_reference", "label_shares", "score_edges"
            and "score_shares".

        Raises:
            InputError: If there are no windows, or the rows are not those of one `Binary` or
                `Multiclass` model.

        Example:
            >>> import streameval as se
            >>> acc = se.Windowed(se.Binary(), every=1)
            >>> acc = acc.update([0, 0, 1, 1], y_score=[0.1, 0.2, 0.3, 0.9], time=0)
            >>> acc = acc.update([0, 0, 1, 1], y_score=[0.2, 0.6, 0.7, 0.9], time=1)
            >>> newest = acc.drift()[-1]
            >>> newest["label_shares"], newest["score_ks"]
            ({0: 0.25, 1: 0.75}, 0.5)
        """
        return drift_records(snapshot_of(self), reference)

    def reset_reference(self, start: Any = None) -> Self:
        """Accept a new level of the metrics, by moving the windows that alarms compare with.

        Args:
            start: The time or step from which windows form the new reference. By default the newest
                closed windows do.

        Returns:
            This accumulator, so that calls can be chained.

        Raises:
            InputError: If the accumulator has no windows.

        Example:
            >>> import streameval as se
            >>> acc = se.Windowed(se.Binary(), every=1)
            >>> for step, found in enumerate([95] * 40 + [70] * 40):
            ...     _ = acc.update([1] * 100, [1] * found + [0] * (100 - found), time=step)
            >>> len(acc.alarms("recall")), len(acc.reset_reference().alarms("recall"))
            (1, 0)
        """
        with self._ledger.lock:
            self._become(self._like(windows.with_reference_from(snapshot_of(self), start)))
        return self

    def difference(self, metric: MetricOrName, level: float = 0.95, seed: int = 0) -> Any:
        """Compute model B's value minus model A's, with a paired confidence interval.

        It needs a `Comparison` inside the wrapper, and gives the same result as `interval`.

        Args:
            metric: A metric's name, such as "f1_macro" or "recall[spam]", or a `Metric` of your
                own.
            level: The confidence level, from 0.5 to 0.995.
            seed: The seed of any random draws. The same seed gives the same interval.

        Returns:
            An `Interval` of the difference. With groups, a dict of intervals by key.

        Raises:
            InputError: If there is no `Comparison` inside, or the metric has no interval.

        Example:
            >>> import streameval as se
            >>> acc = se.Jackknife(se.Comparison(se.Binary()))
            >>> acc.update([1] * 99, [0] * 99, [1] * 99).difference("accuracy").estimate
            1.0
        """
        if not self.spec.is_comparison:
            raise InputError(
                f"a difference needs two models: use {self.spec.kind}(Comparison(...))"
            )
        return self.interval(metric, level, seed)

    def _read(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Batch:
        """Check the shapes of the arguments of `update`, and return them as a batch."""
        keys = {}
        for argument in self._spec.key_arguments:
            keys[argument] = kwargs.pop(argument, None)
        count = kwargs.pop("count") if "count" in kwargs else None
        writer = self._ledger.task
        if len(args) > writer.positional:
            raise TypeError(f"{self.spec.kind}.update() has too many positional arguments")
        try:
            batch = writer.read(*args, **kwargs)
        except TypeError:
            self._check_signature(args, kwargs)
            raise
        first = kwargs.get(batch.first_argument)
        if first is None and args:  # Rows with no true labels may have None in their place.
            first = args[-1] if args[0] is None else args[0]
        if type(first).__name__ in INDEXED_TYPES:
            check_row_order(first, batch.first_argument, **keys)
        if count is not None:
            batch.add_count(count, first)
        for dimension in self._spec.dimensions:
            dimension.add_keys(batch, keys[dimension.argument])
        return batch

    def _check_signature(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        """If the arguments do not fit the task's `update`, raise a TypeError in its terms."""
        update = CLASSES[self.spec.plain.kind].update
        try:
            inspect.signature(update).bind(self, *args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self.spec.kind}.update() {error}") from None


def _warn_of_what_was_left_out(verdicts: Sequence[Verdict], kind: str) -> None:
    """`kind` is "gate" or "alarm", which is where a verdict has its condition."""
    for verdict in verdicts:
        for caution in cautions_in(verdict):
            ApproximationWarning.issue(f"{verdict[kind]}: {caution}")
