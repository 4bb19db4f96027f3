"""What the wrappers share: an `update` that takes keys, and the checks of each group and window."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Sequence
from typing import Any, Generic, Self, TypeVar, cast

from streameval.accumulators.base import (
    CLASSES,
    Accumulator,
    raise_unless_passed,
    snapshot_of,
)
from streameval.accumulators.count_metrics import ByLabel, Value
from streameval.accumulators.score_metrics import ScoreMetrics
from streameval.analysis import windows
from streameval.analysis.alarms import judge_alarms
from streameval.analysis.gates import Judge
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
    """An accumulator whose spec is that of a template, with a dimension or slice search added."""

    def total(self) -> T:
        """All the rows, as one accumulator like the template.

        >>> import streameval as se
        >>> acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"])
        >>> acc.total().rows
        3
        """
        return cast(T, super().total())

    def require_each(
        self,
        *conditions: str | Gate,
        cross: bool = False,
        last: int | None = None,
        min_rows: int = 1,
        metrics: MetricOrName | Sequence[MetricOrName] = (),
    ) -> list[dict[str, Any]]:
        """Raise GateError unless all `conditions` hold in every group and every window.

        With `cross`, they must in each group in each window. `last` looks only at the newest
        windows. `metrics` are as in `require`. Returns, and warns of, those too small to judge:
        with under `min_rows` rows or an undefined value, or that pass with under 30 rows.
        If none could be judged, or rows are absent, the error is an InconclusiveError.

        >>> import streameval as se
        >>> acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"])
        >>> acc.require_each("recall>=0.8")
        Traceback (most recent call last):
        streameval.errors.GateError: recall>=0.8 fails in 1 of 2: de (0.5, 2 rows)
        """
        if not (conditions and self.spec.required_columns):
            raise InputError(
                'require_each needs groups or windows, and a condition such as "recall>=0.8"'
            )
        judge = Judge(snapshot_of(self), [], min_rows)
        gates = [Gate.parse(condition, as_tuple(metrics)) for condition in conditions]
        verdicts = [judge.of_each(gate, cross, last) for gate in gates]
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
        """Where and since when a metric has really fallen, overall or in any group.

        Each of the `conditions` is like "recall>=0.9"; or is a metric's name, to hold it to its
        level in the first `reference` windows. If all hold, the `chance` of any alarm in `horizon`
        windows is at most that. The horizon is by default 500, or `keep` if that is more. The
        newest window is left out, and so are those that wait for labels or hold a time in
        `waiting`. If no alarm lasts but one cannot be ruled out, it raises InconclusiveError.

        A metric must be a share of rows. One of your own can be a condition, alone or with a bound,
        or be given in `metrics` for text to name.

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
        raised, verdicts = judge_alarms(
            snapshot,
            conditions,
            snapshot.provenance.doubts(gated=(), has_windows=True),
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

    def reset_reference(self, start: Any = None) -> Self:
        """Make the windows from the time `start` on the reference that alarms compare with.

        Use it to accept a new level. By default the reference is the newest closed windows.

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
        """Return model B's value less model A's, with its interval. It needs a Comparison inside.

        `metric`, `level` and `seed` are as in `interval`, which gives the same.

        >>> import streameval as se
        >>> acc = se.Jackknife(se.Comparison(se.Binary())).update([1] * 99, [0] * 99, [1] * 99)
        >>> acc.difference("accuracy").estimate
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
        writer = self._ledger.task
        if len(args) > writer.positional:
            raise TypeError(f"{self.spec.kind}.update() has too many positional arguments")
        try:
            batch = writer.read(*args, **kwargs)
        except TypeError:
            self._check_signature(args, kwargs)
            raise
        y_true = args[0] if args else kwargs["y_true"]
        if type(y_true).__name__ in INDEXED_TYPES:
            check_row_order(y_true, **keys)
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
