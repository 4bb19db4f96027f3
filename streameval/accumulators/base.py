"""The base of every accumulator: a spec and a ledger, and the questions that all can answer."""

from __future__ import annotations

import base64
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

from streameval import storage
from streameval.accumulators import saving
from streameval.analysis import frames, values
from streameval.analysis.gates import Judge
from streameval.errors import (
    FormatError,
    GateError,
    InconclusiveError,
    InputError,
    MergeError,
    brief,
)
from streameval.inputs.vocabulary import Label, Vocabulary
from streameval.metrics.gates import Gate
from streameval.metrics.metric import MetricOrName
from streameval.metrics.names import as_tuple
from streameval.metrics.queries import ZeroDivision
from streameval.metrics.sampler import Sampler
from streameval.metrics.verdicts import FAILED, PASSED, Verdict, overall
from streameval.report.assemble import summary
from streameval.report.checks import Checks, checked_report
from streameval.report.gate_sentences import why_not_passed
from streameval.report.report import Report
from streameval.state import saved_format
from streameval.state import settings as checks
from streameval.state.counting.counts import Counts
from streameval.state.counting.slots import WindowKeys
from streameval.state.provenance import UNKNOWN, Provenance
from streameval.state.snapshot import Snapshot
from streameval.state.spec import Spec

if TYPE_CHECKING:
    from streameval.report.plots.dimensions import Plots

CLASSES: dict[str, type[Accumulator]] = {}
"""The public classes, by the `kind` of their spec."""

_OWN_ATTRIBUTES = ("_spec", "_ledger", "_provenance", "_warned")


class Accumulator:
    """Settings, plus counts that add up the same way however the rows are split.

    It is the base of every kind, and is not made directly.

    >>> import streameval as se
    >>> isinstance(se.Binary(), se.Accumulator)
    True
    """

    def __init_subclass__(cls, kind: str | None = None) -> None:
        super().__init_subclass__()
        if kind:
            CLASSES[kind] = cls
            saving.BUILDERS[kind] = accumulator_of

    def __init__(self, spec: Spec) -> None:
        self._spec = spec
        self._ledger = spec.new_ledger()
        self._provenance = UNKNOWN
        self._warned: set[str] = set()

    @property
    def spec(self) -> Spec:
        """Everything about it but its counts: its task, models and dimensions."""
        return self._spec

    @property
    def rows(self) -> int:
        """How many rows have been counted, whatever their weights."""
        with self._ledger.lock:
            return self._ledger.counts().rows

    @property
    def labels(self) -> list[Label]:
        """The labels in declared order, or else sorted. Arrays by label are in this order."""
        return self._spec.task.shown_labels(counted_labels(self))[0].tolist()

    # Questions.

    def compute(self, *metrics: MetricOrName, zero_division: ZeroDivision = None) -> dict[Any, Any]:
        """Return `metrics` by name, such as "f1_macro" or "recall[spam]", or else the usual ones.

        With groups, the result has such a dict for each key. Windows are summed. A comparison gives
        model B's values less model A's. Every metric method has this shape too.

        `zero_division`, which is 0, 1 or NaN, stands in for a rate with nothing to divide by.
        By default it is 0, or NaN for a group's value and for a rate where lower is better.

        >>> import streameval as se
        >>> se.Multiclass().update([0, 1, 1, 2], [0, 1, 2, 2]).compute("accuracy", "recall[1]")
        {'accuracy': 0.75, 'recall[1]': 0.5}
        >>> acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"])
        >>> acc.compute("recall")
        {'de': {'recall': 0.5}, 'en': {'recall': 1.0}}
        """
        computed: dict[Any, Any] = self._ask(values.compute, metrics, zero_division)
        return computed

    def interval(
        self,
        metric: MetricOrName,
        level: float = 0.95,
        seed: int = 0,
        *,
        method: Literal["delong"] | None = None,
    ) -> Any:
        """Return a metric's `estimate`, with a confidence interval from `low` to `high`.

        With groups, the result is a dict of such intervals by key. That of a comparison is paired,
        and a Jackknife has one for any metric.

        `metric` is a name or a Metric, `level` the confidence, and `seed` fixes the random draws.
        For ROC AUC, `method="delong"` gives the textbook interval, too narrow when errors are few.

        >>> import streameval as se
        >>> estimate, low, high = se.Binary().update([1] * 10, [1] * 9 + [0]).interval("accuracy")
        >>> estimate, round(low, 3), round(high, 3)
        (0.9, 0.555, 0.997)
        """
        sampler = Sampler(
            checks.number("level", level, 0.5, 0.995),
            checks.whole("seed", seed, least=0),
            checks.choice("method", method, (None, "delong")),
        )
        return self._ask(values.interval, metric, sampler)

    def require(
        self, *conditions: str | Gate, metrics: MetricOrName | Sequence[MetricOrName] = ()
    ) -> dict[str, float]:
        """Raise GateError unless all `conditions` hold over all the rows. Returns their values.

        A condition is text such as "f1_macro>=0.9" or "recall.low>0.8", for the low end of its 95%
        interval, or a comparison such as `cost <= 2`. The text may name any of your own `metrics`.
        If none fails but one is not known to hold, the error is an InconclusiveError.

        >>> import streameval as se
        >>> acc = se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0])
        >>> acc.require("precision>=0.9")
        {'precision': 1.0}
        >>> acc.require("recall>=0.9")
        Traceback (most recent call last):
        streameval.errors.GateError: recall>=0.9, but it is 0.5
        """
        gates = [Gate.parse(condition, as_tuple(metrics)) for condition in conditions]
        if not gates:
            raise InputError('require needs a condition, such as "recall>=0.8"')
        with self._ledger.lock:
            judge = Judge(self._view(), gates)
            verdicts = [judge.of_total(gate) for gate in gates]
        tested = {gate.name: each["value"] for gate, each in zip(gates, verdicts, strict=True)}
        raise_unless_passed(verdicts, tested)
        return tested

    def accept(self, *, gaps: bool = False, skipped_rows: bool = False) -> Self:
        """Let gates and alarms pass although a follower could not count every row.

        `gaps` accepts the gaps that it recorded in its log, and `skipped_rows` the bad rows that it
        left out. Reports still show both.

        >>> import streameval as se
        >>> se.Binary().update([1], [1]).accept(gaps=True).require("recall>=0.9")
        {'recall': 1.0}
        """
        self._provenance = self._provenance.accepting(gaps, skipped_rows)
        return self

    def report(
        self,
        sort: MetricOrName | None = None,
        min_rows: int = 1,
        *,
        intervals: bool = False,
        metrics: MetricOrName | Sequence[MetricOrName] = (),
        metric: MetricOrName | None = None,
        checks: Checks | None = None,
    ) -> Report:
        """Return the results of all the rows, with tables of any groups, windows and slices.

        `intervals` adds 95% intervals, which a Comparison or Jackknife has anyway, and `metrics`
        adds more names or Metrics. Groups are listed by key, or from the lowest value of the metric
        `sort`, and only if they have `min_rows` rows. Slices are searched by `metric`, which by
        default is accuracy.

        `checks` adds gates, alarms and gaps between groups, as the command's flags do. A gate that
        does not pass raises nothing: the report's `verdict` says so.

        >>> import streameval as se
        >>> se.Multiclass().update([0, 1, 1, 2], [0, 1, 2, 2]).report().labels["recall"]
        [1.0, 0.5, 1.0]
        >>> acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"])
        >>> [group["key"] for group in acc.report(sort="recall").groups]
        ['de', 'en']
        """
        frozen = self.copy()
        report = checked_report(
            frozen._view(), checks, intervals, as_tuple(metrics), sort, min_rows, metric
        )
        return replace(report, source=frozen)

    def to_frame(self, *metrics: MetricOrName, intervals: bool = False) -> Any:
        """Return a pandas frame with a row for each combination of a group and a window.

        Its columns are "group" (or one for each column of `by`), "window", "rows", and the named
        `metrics` or the usual ones. `intervals` adds columns such as "f1.low" and "f1.high".
        Rows of windows that were folded have no "window". It needs the [pandas] extra.

        >>> import streameval as se
        >>> acc = se.Grouped(se.Binary()).update([1, 1, 1], [1, 1, 0], by=["en", "de", "de"])
        >>> acc.to_frame("recall")
          group  rows  recall
        0    de     2     0.5
        1    en     1     1.0
        """
        with self._ledger.lock:
            return frames.to_frame(self._view(), metrics, intervals)

    @property
    def plot(self) -> Plots:
        """Pictures, such as `plot.per_label()` and `plot.by_group()`. It needs the [plot] extra."""
        from streameval.report.plots.dimensions import Plots

        return Plots(snapshot_of(self))

    def total(self) -> Accumulator:
        """Return all the rows without the outermost wrapper. If there is none, that is a copy.

        >>> import streameval as se
        >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).total().rows
        4
        """
        if self._spec.inner is self._spec:
            return self.copy()
        with self._ledger.lock:
            total: Accumulator = accumulator_of(self._view().total())
            return total

    # Counting and merging.

    def update(self, *args: Any, **kwargs: Any) -> Self:
        """Count a batch. If any of it is refused, none of it is counted.

        Each kind has its own `args` and `kwargs`.

        >>> import streameval as se
        >>> se.Binary().update([0, 1], [1, 1]).rows
        2
        """
        self._ledger.add(self._ledger.task.read(*args, **kwargs))
        return self

    def merge(self, *others: Self, allow_overlap: bool = False) -> Self:
        """Add the counts of `others`, which have the same settings, to this one.

        Two states that were read from the same rows of a file are refused, unless `allow_overlap`.

        >>> import streameval as se
        >>> se.Binary().update([0], [0]).merge(se.Binary().update([1], [0])).accuracy()
        0.5
        """
        for other in others:
            if not isinstance(other, Accumulator):
                kind = type(other).__name__
                raise MergeError(
                    f"cannot merge a {kind}; to merge a list of accumulators, unpack it, as in "
                    "merge(*shards)"
                )
            if difference := self._spec.difference(other._spec):
                raise MergeError(f"cannot merge accumulators whose settings differ: {difference}")
        spec = _spec_of_sum(self._spec, [other._spec for other in others])
        if spec is not self._spec:
            own = snapshot_of(self)
            folded = self._like(own.holding(own.counts, spec))
            self._become(folded.merge(*others, allow_overlap=allow_overlap))
            return self

        snapshots = [snapshot_of(other) for other in others]
        with self._ledger.lock:
            provenance = self._provenance
            for snapshot in snapshots:
                if not allow_overlap and provenance.contents.overlaps(snapshot.provenance.contents):
                    raise MergeError(
                        "cannot merge states that hold the same rows of a file, as those would "
                        "count twice; leave one out, or pass allow_overlap=True if the rows only "
                        "look alike"
                    )
                provenance += snapshot.provenance
            try:
                self._ledger.merge([snapshot.counts for snapshot in snapshots])
            except InputError as error:
                raise MergeError(f"cannot merge: {error}") from None
            self._provenance = provenance
        return self

    def __add__(self, other: Self) -> Self:
        return self.copy().merge(other) if isinstance(other, Accumulator) else NotImplemented

    def __radd__(self, other: int) -> Self:
        """Let `sum`, which starts from 0, add accumulators."""
        return self.copy() if type(other) is int and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Accumulator):
            return NotImplemented
        if self._spec.difference(other._spec):
            return False
        return _compared(snapshot_of(self)) == _compared(snapshot_of(other))

    def empty_like(self) -> Self:
        """A new accumulator with the same settings and no rows.

        >>> import streameval as se
        >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).empty_like()
        <Binary: 0 rows>
        """
        return self._empty_with(self._spec)

    def copy(self) -> Self:
        """A new accumulator with the same settings and rows.

        >>> import streameval as se
        >>> acc = se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0])
        >>> acc.copy().update([1], [1]).rows, acc.rows
        (5, 4)
        """
        return self._like(snapshot_of(self))

    def reset(self) -> Self:
        """Forget every row, and every label that was found rather than declared.

        >>> import streameval as se
        >>> se.Multiclass().update([0, 1, 1, 2], [0, 1, 2, 2]).reset().labels
        []
        """
        self._ledger.become(self._ledger.empty_like())
        self._provenance = UNKNOWN
        return self

    # Saving.

    def to_bytes(self) -> bytes:
        """The saved form, which `streameval.from_bytes` opens.

        >>> import streameval as se
        >>> se.from_bytes(se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).to_bytes()).rows
        4
        """
        return saved_format.encode(snapshot_of(self))

    def save(self, path: storage.PathLike) -> None:
        """Write a file at `path` that `streameval.load` opens. If that fails, an older one stays.

        >>> import streameval as se
        >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).save("model.state")
        >>> se.load("model.state").rows
        4
        """
        storage.write(path, self.to_bytes())

    def state_dict(self) -> dict[str, str]:
        """The saved form as text, for a checkpoint that holds only plain values.

        >>> import streameval as se
        >>> list(se.Binary().state_dict())
        ['state']
        """
        return {"state": base64.b64encode(self.to_bytes()).decode()}

    def load_state_dict(self, state: Mapping[str, str]) -> None:
        """Replace the counts with those in `state`, from `state_dict` with the same settings.

        >>> import streameval as se
        >>> acc = se.Binary()
        >>> acc.load_state_dict(se.Binary().update([1], [1]).state_dict())
        >>> acc.rows
        1
        """
        try:
            data = base64.b64decode(state["state"])
        except (KeyError, TypeError, ValueError):
            raise FormatError("this is not an accumulator's state_dict") from None
        self._become(self.empty_like().merge(saving.from_bytes(data)))

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the saved form. A subclass that pickle can find keeps its class and attributes."""
        cls = type(self)
        data = self.to_bytes()
        if cls in CLASSES.values() or "<locals>" in cls.__qualname__:
            return saving.from_bytes, (data,)
        added = {name: value for name, value in vars(self).items() if name not in _OWN_ATTRIBUTES}
        return saving.as_subclass, (cls, data), added

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def __repr__(self) -> str:
        with self._ledger.lock:
            return f"<{self._spec.kind}: {summary(self._view())}>"

    def _view(self) -> Snapshot:
        """Return the present state. It is lazy, so use it only while the ledger's lock is held."""
        return Snapshot(self._spec, self._ledger.counts(), self._provenance, self._warned)

    def _ask(self, question: Callable[..., Any], *arguments: Any) -> Any:
        """Return the answer to a question that does not tell windows apart.

        Only the tallies that it reads count their buffered rows. The snapshot may have old windows
        that are still to be folded, which changes no sum over windows.
        """
        ledger = self._ledger
        with ledger.lock:
            counts = ledger.counts() if self._spec.windows is None else ledger.unfolded()
            return question(
                Snapshot(self._spec, counts, self._provenance, self._warned), *arguments
            )

    def _empty_with(self, spec: Spec) -> Self:
        """Return an empty accumulator of this class, with any attributes that a subclass added."""
        empty = object.__new__(type(self))
        vars(empty).update(vars(self))
        Accumulator.__init__(empty, spec)
        return empty

    def _like(self, snapshot: Snapshot) -> Self:
        """Return an accumulator of this class that holds a snapshot of the same kind."""
        return self._empty_with(snapshot.spec)._filled(snapshot)

    def _filled(self, snapshot: Snapshot) -> Self:
        self._ledger.merge([snapshot.counts])
        self._provenance = snapshot.provenance
        return self

    def _become(self, other: Self) -> None:
        """Take over the spec and counts of an accumulator that nobody else has."""
        with self._ledger.lock:
            self._ledger.become(other._ledger)
            vars(self).update(vars(other), _ledger=self._ledger)


def snapshot_of(accumulator: Accumulator) -> Snapshot:
    """Return an accumulator's present state, as a value that later updates leave alone."""
    with accumulator._ledger.lock:
        view = accumulator._view()
        return view.holding(view.counts.settled())


def accumulator_of(snapshot: Snapshot) -> Any:
    """Return a new accumulator that holds a snapshot, of the public class for its spec."""
    return empty_accumulator(snapshot.spec)._filled(snapshot)


def empty_accumulator(spec: Spec) -> Any:
    """Return an accumulator with no rows, of the public class for a spec."""
    accumulator = object.__new__(CLASSES[spec.kind])
    Accumulator.__init__(accumulator, spec)
    return accumulator


def overall_values(
    accumulator: Accumulator, metrics: Sequence[MetricOrName] = ()
) -> dict[str, float]:
    """Return the named metrics, or the usual ones, of all the groups and windows together."""
    return dict(accumulator._ask(values.compute_overall, metrics))


def provenance_of(accumulator: Accumulator) -> Provenance:
    """Return the provenance of `snapshot_of`, without the cost of counting buffered rows."""
    return accumulator._provenance


def counted_labels(accumulator: Accumulator) -> Vocabulary:
    """Return the labels of `snapshot_of`, without the cost of counting buffered rows."""
    with accumulator._ledger.lock:
        return accumulator._ledger.labels.sorted()[0]


def spec_of_template(template: object) -> Spec:
    if not isinstance(template, Accumulator):
        raise InputError(
            f"the template must be an accumulator, such as Multiclass(), not {brief(template)}"
        )
    return template.spec


def raise_unless_passed(verdicts: Sequence[Verdict], values: dict[str, float]) -> None:
    """Raise GateError if a verdict failed, or else InconclusiveError if one did not pass."""
    outcome = overall(verdicts)
    if outcome != PASSED:
        error = GateError if outcome == FAILED else InconclusiveError
        reasons = [why_not_passed(each) for each in verdicts if not each["passed"]]
        raise error("; ".join(reasons), values, verdicts)


def _spec_of_sum(own: Spec, others: Sequence[Spec]) -> Spec:
    """Return `own`, but if it keeps all its windows and the others do not, with their `keep`."""
    if own.windows is None:
        return own
    keeps = {spec.windows.keep for spec in (own, *others) if spec.windows and spec.windows.keep}
    if len(keeps) > 1:
        raise MergeError(f"cannot merge accumulators that keep {sorted(keeps)} windows")
    if own.windows.keep or not keeps:
        return own
    return own.with_dimension(replace(own.windows, keep=keeps.pop()))


def _compared(snapshot: Snapshot) -> Counts:
    """Return the counts that `==` compares.

    The windows that are spared for the alarms' reference are folded too, since a state that was
    saved by release 1.0 or 1.1 has none.
    """
    windows = snapshot.spec.windows
    if windows is None or len(snapshot.keys("time")) <= windows.most_kept + 1:
        return snapshot.counts
    buckets = WindowKeys(windows.clock, windows.most_kept, [])
    return buckets.folded(snapshot.counts, snapshot.depth("time"))
