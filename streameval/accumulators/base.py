"""The base of every accumulator: a spec and a ledger, and the questions that all can answer."""

from __future__ import annotations

import base64
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Literal, Self

from streameval import storage
from streameval.accumulators import saving
from streameval.accumulators.untraced import untraced
from streameval.analysis import frames, values
from streameval.analysis.every_label import expanded_gates
from streameval.analysis.gains import overall_table
from streameval.analysis.gates import Judge
from streameval.analysis.relabel import relabel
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
from streameval.state.tables.buffer import BufferedRows

if TYPE_CHECKING:
    from streameval.accumulators.collection import Collection
    from streameval.report.plots.dimensions import Plots

CLASSES: dict[str, type[Accumulator]] = {}
"""The public classes, by the `kind` of their spec."""

_OWN_ATTRIBUTES = ("_spec", "_ledger", "_provenance", "_warned")


class Accumulator:
    """The base class of everything that counts rows and computes metrics from the counts.

    An accumulator holds settings and counts, and no rows. Give it batches with `update`, and ask
    for a metric at any time. `a + b` and `sum(shards)` return a new accumulator of all the rows,
    and `a == b` compares settings and counts. Accumulators can be pickled.

    Do not make this class directly. Make a task, such as `Binary` or `Multiclass`.

    Example:
        >>> import streameval as se
        >>> isinstance(se.Binary(), se.Accumulator)
        True
    """

    def __init_subclass__(cls, kind: str | None = None) -> None:
        super().__init_subclass__()
        # A user's own `update` may be a decorator's wrapper, whose code other functions share.
        if "update" in vars(cls) and cls.__module__.startswith("streameval."):
            untraced(cls.update)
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
        """The accumulator's settings: its task, and any second model, groups or windows."""
        return self._spec

    @property
    def rows(self) -> int:
        """How many rows have been counted, whatever their weights."""
        with self._ledger.lock:
            return self._ledger.counts().rows

    @property
    def labels(self) -> list[Label]:
        """The labels, in declared order or else sorted. Arrays by label are in this order."""
        return self._spec.task.shown_labels(counted_labels(self))[0].tolist()

    # Questions.

    def compute(self, *metrics: MetricOrName, zero_division: ZeroDivision = None) -> dict[Any, Any]:
        """Compute several metrics by name.

        Args:
            *metrics: Names such as "f1_macro" or "recall[spam]", or `Metric` objects. With none,
                the task's usual metrics are computed. "recall[*]" gives a value for every label.
            zero_division: The value of a rate that has nothing to divide by, which is 0, 1 or NaN.
                By default it is 0, but NaN for a group's value and for a rate where lower is
                better.

        Returns:
            A dict from each name to its value. With groups, there is such a dict for each key.
            Windows are summed, and a comparison gives model B's values minus model A's.

        Raises:
            InputError: If a metric is unknown, or needs something that this accumulator does not
                keep.

        Example:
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
        """Compute a metric with its confidence interval.

        The interval of a `Comparison` is paired. A `Jackknife` has an interval for any metric.

        Args:
            metric: A metric's name, such as "f1_macro" or "recall[spam]", or a `Metric` of your
                own.
            level: The confidence level, from 0.5 to 0.995.
            seed: The seed of any random draws. The same seed gives the same interval.
            method: None for the default method. For ROC AUC, "delong" gives the textbook interval,
                which is too narrow when errors are few.

        Returns:
            An `Interval` of `estimate`, `low` and `high`. With groups, a dict of intervals by key.

        Raises:
            InputError: If the metric is unknown, or has no interval with these settings.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([1] * 10, [1] * 9 + [0])
            >>> estimate, low, high = acc.interval("accuracy")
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
        """Check that conditions hold over all the rows, and raise an error if they do not.

        Args:
            *conditions: Text such as "f1_macro>=0.9", or a `Metric` compared with a number, such as
                `cost <= 2`. A name like "recall.low" tests an end of the 95% interval, and one like
                "recall[*]" tests every label.
            metrics: Any `Metric` objects of your own that the text of a condition names.

        Returns:
            The value of each metric that was tested, by name.

        Raises:
            GateError: If a condition fails.
            InconclusiveError: If none fails, but one is not known to hold.
            InputError: If there is no condition, or one cannot be understood.

        Example:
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
            gates = expanded_gates(self._view(), gates)
            judge = Judge(self._view(), gates)
            verdicts = [judge.of_total(gate) for gate in gates]
        tested = {gate.name: each["value"] for gate, each in zip(gates, verdicts, strict=True)}
        raise_unless_passed(verdicts, tested)
        return tested

    def accept(self, *, gaps: bool = False, skipped_rows: bool = False) -> Self:
        """Let gates and alarms pass although a follower could not count every row.

        Reports still show what was missed.

        Args:
            gaps: Whether to accept the gaps that the follower recorded, where it may have missed
                part of its log.
            skipped_rows: Whether to accept the bad rows that the follower left out.

        Returns:
            This accumulator, so that calls can be chained.

        Example:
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
        gains: int | None = None,
    ) -> Report:
        """Make a report of all the rows, with tables of any groups, windows and slices.

        Args:
            sort: A metric by which to list groups, lowest value first. By default they are listed
                by key.
            min_rows: Groups with fewer rows than this are left out.
            intervals: Whether to add 95% confidence intervals. A `Comparison` or `Jackknife` always
                has them.
            metrics: Names or `Metric` objects to show besides the usual ones.
            metric: The metric by which a `Sliced` looks for weak slices. The default is accuracy.
            checks: Gates, alarms and gaps between groups to add, as a `Checks`. A gate that does
                not pass raises no error here, so read the report's `verdict`.
            gains: For a binary task, the number of lines of a gains table to add, such as 10 for
                deciles. By default there is none.

        Returns:
            A `Report`, which later updates do not change.

        Raises:
            InputError: If a metric is unknown, or needs something that this accumulator does not
                keep.

        Example:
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
        if gains is not None:
            report = replace(report, gains=overall_table(frozen._view(), gains))
        return replace(report, source=frozen)

    def to_frame(self, *metrics: MetricOrName, intervals: bool = False) -> Any:
        """Make a pandas data frame with a row for each combination of a group and a window.

        It needs the `pandas` extra.

        Args:
            *metrics: The names or `Metric` objects to make columns of. With none, the usual metrics
                are used.
            intervals: Whether to add the ends of 95% intervals, as columns such as "f1.low" and
                "f1.high".

        Returns:
            A data frame with the columns "group" (or one for each column of `by`), "window", "rows"
            and the metrics. Old windows that were merged into the total have no "window".

        Raises:
            InputError: If a metric is unknown, or needs something that this accumulator does not
                keep.

        Example:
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
        """The plotting methods, such as `plot.per_label()`. They need the `plot` extra."""
        from streameval.report.plots.dimensions import Plots

        return Plots(snapshot_of(self))

    def total(self) -> Accumulator:
        """Return all the rows as one accumulator, without the outermost wrapper.

        Returns:
            A new accumulator. For a task with no wrapper, it is a copy.

        Example:
            >>> import streameval as se
            >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).total().rows
            4
        """
        if self._spec.inner is self._spec:
            return self.copy()
        with self._ledger.lock:
            total: Accumulator = accumulator_of(self._view().total())
            return total

    def relabel(self, mapping: Mapping[Any, Any]) -> Self:
        """Rename labels, or roll classes up to coarser ones.

        The counts are those of mapping each row's true and predicted labels. Only `Multiclass` can
        merge labels, and its metrics of scores are then refused.

        Args:
            mapping: The new label for each old one. Labels that it leaves out stay as they are.

        Returns:
            A new accumulator of the same class.

        Raises:
            InputError: If a key is not a declared label, or the result does not follow from the
                counts.

        Example:
            >>> import streameval as se
            >>> acc = se.Multiclass().update(["tabby", "manx", "pug"], ["manx", "manx", "pug"])
            >>> coarse = acc.relabel({"tabby": "cat", "manx": "cat", "pug": "dog"})
            >>> coarse.labels, coarse.accuracy()
            (['cat', 'dog'], 1.0)
        """
        return self._like(relabel(snapshot_of(self), mapping))

    # Counting and merging.

    @untraced
    def update(self, *args: Any, **kwargs: Any) -> Self:
        """Count a batch of rows. Each class describes its own arguments.

        Args:
            *args: The true and predicted labels, as the class's own `update` takes them.
            **kwargs: The keywords of the class's own `update`, such as `y_score`.

        Returns:
            This accumulator, so that calls can be chained.

        Raises:
            InputError: If any part of the batch is refused. None of it is then counted.

        Example:
            >>> import streameval as se
            >>> se.Binary().update([0, 1], [1, 1]).rows
            2
        """
        self._ledger.add(self._ledger.task.read(*args, **kwargs))
        return self

    def merge(self, *others: Self, allow_overlap: bool = False) -> Self:
        """Add the counts of other accumulators to this one, in place.

        Args:
            *others: Accumulators with the same settings. They are not changed.
            allow_overlap: Whether to merge accumulators that seem to have been read from the same
                rows of a file. By default they are refused, since those rows would count twice.

        Returns:
            This accumulator, so that calls can be chained.

        Raises:
            MergeError: If the settings differ, or rows of a file would count twice.

        Example:
            >>> import streameval as se
            >>> se.Binary().update([0], [0]).merge(se.Binary().update([1], [0])).accuracy()
            0.5
        """
        for other in others:
            if not isinstance(other, Accumulator):
                kind = type(other).__name__
                if kind == saved_format.COLLECTION:
                    raise MergeError("cannot merge a Collection into one accumulator")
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
        """Make an accumulator with the same settings and no rows.

        Returns:
            A new accumulator of the same class.

        Example:
            >>> import streameval as se
            >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).empty_like()
            <Binary: 0 rows>
        """
        return self._empty_with(self._spec)

    def copy(self) -> Self:
        """Make an accumulator with the same settings and counts.

        Returns:
            A new accumulator. Updating either one does not change the other.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0])
            >>> acc.copy().update([1], [1]).rows, acc.rows
            (5, 4)
        """
        return self._like(snapshot_of(self))

    def reset(self) -> Self:
        """Forget every row, and every label that was found rather than declared.

        Returns:
            This accumulator, so that calls can be chained.

        Example:
            >>> import streameval as se
            >>> se.Multiclass().update([0, 1, 1, 2], [0, 1, 2, 2]).reset().labels
            []
        """
        self._ledger.become(self._ledger.empty_like())
        self._provenance = UNKNOWN
        return self

    # Saving.

    def to_bytes(self) -> bytes:
        """Serialize the settings and counts.

        Returns:
            Bytes that `streameval.from_bytes` opens, in this release or any later one.

        Example:
            >>> import streameval as se
            >>> se.from_bytes(se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).to_bytes()).rows
            4
        """
        return saved_format.encode(snapshot_of(self))

    def save(self, path: storage.PathLike) -> None:
        """Write the settings and counts to a file that `streameval.load` opens.

        Args:
            path: The file to write. An existing file is replaced only if writing succeeds.

        Raises:
            OSError: If the file cannot be written.

        Example:
            >>> import streameval as se
            >>> se.Binary().update([1, 1, 0, 0], [1, 0, 0, 0]).save("model.state")
            >>> se.load("model.state").rows
            4
        """
        storage.write(path, self.to_bytes())

    def state_dict(self) -> dict[str, str]:
        """Serialize the settings and counts as text, for a checkpoint of plain values.

        Returns:
            A dict for `load_state_dict`. Its one key is "state".

        Example:
            >>> import streameval as se
            >>> list(se.Binary().state_dict())
            ['state']
        """
        return {"state": base64.b64encode(self.to_bytes()).decode()}

    def load_state_dict(self, state: Mapping[str, str]) -> None:
        """Replace this accumulator's counts with those from a checkpoint.

        Args:
            state: What `state_dict` returned, for an accumulator with the same settings.

        Raises:
            FormatError: If `state` is damaged, or did not come from `state_dict`.
            MergeError: If it was saved with other settings.

        Example:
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
            # An estimate from some rows' labels depends on which windows are apart.
            may_stay_unfolded = self._spec.windows and not self._spec.is_partly_labelled
            counts = ledger.unfolded() if may_stay_unfolded else ledger.counts()
            return question(
                Snapshot(self._spec, counts, self._provenance, self._warned), *arguments
            )

    def _parse(self, parser: Callable[..., Any], *arguments: Any) -> Any:
        """Return the one query that a parser makes, given the labels that have been counted."""
        return self._ask(parser, *arguments)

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
    accumulator: Accumulator | Collection, metrics: Sequence[MetricOrName] = ()
) -> dict[str, float]:
    """Return the named metrics, or the usual ones, of all the groups and windows together."""
    if not isinstance(accumulator, Accumulator):
        return accumulator._overall_values(metrics)
    return dict(accumulator._ask(values.compute_overall, metrics))


def provenance_of(accumulator: Accumulator) -> Provenance:
    """Return the provenance of `snapshot_of`, without the cost of counting buffered rows."""
    return accumulator._provenance


def buffered_rows(accumulator: Accumulator) -> list[BufferedRows]:
    """Return a copy of the latest rows, which each buffer still holds in the order they came."""
    with accumulator._ledger.lock:
        buffers = [buffer for buffer in accumulator._ledger.buffers.values() if buffer.end]
        return [deepcopy(buffer.since(0, False).kept()) for buffer in buffers]


def counted_labels(accumulator: Accumulator) -> Vocabulary:
    """Return the labels of `snapshot_of`, without the cost of counting buffered rows."""
    with accumulator._ledger.lock:
        return accumulator._ledger.labels.sorted()[0]


def spec_of_template(template: object) -> Spec:
    if type(template).__name__ == saved_format.COLLECTION:
        raise InputError("the template cannot be a Collection; use each of its members by itself")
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
