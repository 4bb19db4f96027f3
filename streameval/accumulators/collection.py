"""Named accumulators that are updated, merged, saved and reported as one."""

from __future__ import annotations

import base64
from collections.abc import Callable, ItemsView, Iterator, KeysView, Mapping, Sequence, ValuesView
from dataclasses import replace
from typing import Any, Literal, Self, TypeVar

from streameval import storage
from streameval.accumulators import saving
from streameval.accumulators.base import (
    Accumulator,
    accumulator_of,
    overall_values,
    raise_unless_passed,
    snapshot_of,
)
from streameval.accumulators.member_names import (
    by_member,
    gates_by_member,
    split_name,
    unknown_member,
)
from streameval.accumulators.untraced import untraced
from streameval.analysis.gates import Judge
from streameval.errors import FormatError, InputError, MergeError, brief
from streameval.metrics.metric import MetricOrName
from streameval.metrics.names import as_tuple
from streameval.metrics.queries import ZeroDivision
from streameval.report.checks import Checks
from streameval.report.collection import CollectionReport
from streameval.state import saved_format
from streameval.state.counting.together import all_or_nothing, while_locked
from streameval.state.snapshot import Snapshot

T = TypeVar("T")


class Collection:
    """Hold named accumulators, such as a model's heads and its loss, and treat them as one.

    `collection["loss"]` is the member itself, so updating it updates the collection. A metric's
    name starts with its member's, as in "loss/mean". Collections can be added, compared with `==`
    and pickled, as accumulators can.

    Args:
        members: A dict of accumulators by name. They are not copied. A name cannot contain "/".

    Raises:
        InputError: If a name or a member is invalid, or one accumulator is given twice.

    Example:
        >>> import streameval as se
        >>> both = se.Collection({"spam": se.Binary(), "loss": se.Mean()})
        >>> _ = both.update(spam={"y_true": [1, 1], "y_pred": [1, 0]}, loss={"values": [1, 3]})
        >>> both.compute("spam/recall", "loss/mean")
        {'spam/recall': 0.5, 'loss/mean': 2.0}
    """

    def __init__(self, members: Mapping[str, Accumulator]) -> None:
        if not isinstance(members, Mapping) or not members:
            raise InputError('Collection needs a dict of accumulators, such as {"loss": Mean()}')
        for name, member in members.items():
            if not isinstance(name, str) or not name or "/" in name or name != name.strip():
                raise InputError(
                    f'{brief(name)} cannot name a member; use text with no "/" in it, and no '
                    "space at its ends"
                )
            if not isinstance(member, Accumulator):
                raise InputError(
                    f"the member {brief(name)} must be an accumulator, such as Multiclass(), not "
                    f"{brief(member)}"
                )
        if len(set(map(id, members.values()))) < len(members):
            raise InputError(
                "two members are the same accumulator, so their rows would be mixed; give each "
                "its own, as empty_like() makes"
            )
        self._members = dict(members)
        self._ledgers = sorted((member._ledger for member in members.values()), key=id)

    # Members.

    def __getitem__(self, name: str) -> Any:
        return self._members[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._members)

    def __len__(self) -> int:
        return len(self._members)

    def keys(self) -> KeysView[str]:
        """List the members' names.

        Returns:
            The names, in the order in which they were given.

        Example:
            >>> import streameval as se
            >>> list(se.Collection({"loss": se.Mean()}).keys())
            ['loss']
        """
        return self._members.keys()

    def values(self) -> ValuesView[Accumulator]:
        """List the members.

        Returns:
            The members themselves, in the order of their names.

        Example:
            >>> import streameval as se
            >>> list(se.Collection({"loss": se.Mean()}).values())
            [<Mean: 0 rows>]
        """
        return self._members.values()

    def items(self) -> ItemsView[str, Accumulator]:
        """List the members with their names.

        Returns:
            Pairs of a name and the member itself.

        Example:
            >>> import streameval as se
            >>> list(se.Collection({"loss": se.Mean()}).items())
            [('loss', <Mean: 0 rows>)]
        """
        return self._members.items()

    @property
    def rows(self) -> dict[str, int]:
        """How many rows each member has counted, by name."""
        return self._of_each(lambda member: member.rows)

    # Questions.

    def compute(self, *metrics: str, zero_division: ZeroDivision = None) -> dict[str, Any]:
        """Compute several metrics by name.

        Args:
            *metrics: Names such as "intent/f1_macro". With none, every member's usual metrics are
                computed.
            zero_division: The value of a rate that has nothing to divide by, as in an
                accumulator's `compute`.

        Returns:
            A dict from each name to its value. With groups or models, a value is a dict by key.

        Raises:
            InputError: If a member or a metric is unknown.

        Example:
            >>> import streameval as se
            >>> se.Collection({"loss": se.Mean().update([1, 2])}).compute()
            {'loss/mean': 1.5}
        """

        def of_member(member: Accumulator, names: Sequence[str]) -> dict[str, Any]:
            computed = member.compute(*names, zero_division=zero_division)
            if member.spec.groups is None and not member.spec.model_names:
                return computed
            by_metric: dict[str, Any] = {name: {} for name in names if not computed}
            for key, group in computed.items():
                for name, value in group.items():
                    by_metric.setdefault(name, {})[key] = value
            return by_metric

        return self._named_values(metrics, of_member)

    def interval(
        self,
        metric: str,
        level: float = 0.95,
        seed: int = 0,
        *,
        method: Literal["delong"] | None = None,
    ) -> Any:
        """Compute one member's metric with its confidence interval.

        Args:
            metric: A name such as "intent/f1_macro".
            level: The confidence level, from 0.5 to 0.995.
            seed: The seed of any random draws.
            method: None for the default method, or "delong" for the textbook one of ROC AUC.

        Returns:
            What the member's own `interval` returns.

        Raises:
            InputError: If the member or the metric is unknown, or the metric has no interval.

        Example:
            >>> import streameval as se
            >>> se.Collection({"loss": se.Mean().update([1, 2, 3])}).interval("loss/mean").estimate
            2.0
        """
        name, own_name = split_name(self, metric)
        return self._members[name].interval(own_name, level, seed, method=method)

    def require(
        self, *conditions: str, metrics: MetricOrName | Sequence[MetricOrName] = ()
    ) -> dict[str, float]:
        """Check that conditions hold over all the rows, and raise an error if they do not.

        Args:
            *conditions: Text such as "intent/f1_macro>=0.9" or "loss/mean.high<=0.3".
            metrics: Any `Metric` objects of your own that the text of a condition names.

        Returns:
            The value of each metric that was tested, by name.

        Raises:
            GateError: If a condition fails.
            InconclusiveError: If none fails, but one is not known to hold.
            InputError: If there is no condition, or one cannot be understood.

        Example:
            >>> import streameval as se
            >>> se.Collection({"loss": se.Mean().update([1, 2])}).require("loss/mean<=1")
            Traceback (most recent call last):
            streameval.errors.GateError: loss/mean<=1, but it is 1.5
        """
        if not conditions:
            raise InputError('require needs a condition, such as "loss/mean<=0.3"')
        snapshots = self._of_each(snapshot_of)
        verdicts = []
        tested = {}
        for name, gates in gates_by_member(snapshots, conditions, as_tuple(metrics)).items():
            judge = Judge(snapshots[name], gates)
            for gate in gates:
                verdict = judge.of_total(gate)
                verdicts.append(verdict | {"gate": f"{name}/{gate}"})
                tested[f"{name}/{gate.name}"] = verdict["value"]
        raise_unless_passed(verdicts, tested)
        return tested

    def report(
        self,
        *,
        intervals: bool = False,
        metrics: str | Sequence[str] = (),
        checks: Mapping[str, Checks] | None = None,
    ) -> CollectionReport:
        """Make a report of every member.

        Args:
            intervals: Whether to add 95% confidence intervals.
            metrics: Names such as "intent/f2_macro" to show besides the usual ones.
            checks: A `Checks` for each member that has gates or alarms, by the member's name.

        Returns:
            A `CollectionReport`, which later updates do not change.

        Raises:
            InputError: If a member or a metric is unknown.

        Example:
            >>> import streameval as se
            >>> losses = se.Collection({"loss": se.Mean().update([1, 2])})
            >>> losses.report(checks={"loss": se.Checks(require="mean<=2")}).verdict
            'passed'
        """
        if not isinstance(checks, Mapping | None):
            raise InputError('checks= takes a Checks for each member, as in {"loss": Checks(...)}')
        checks = checks or {}
        for name in checks:
            if name not in self._members:
                raise unknown_member(self, name)
        more = by_member(self, as_tuple(metrics))
        reports = {}
        for name, member in self.copy().items():
            report = member.report(
                intervals=intervals, metrics=more.get(name, ()), checks=checks.get(name)
            )
            reports[name] = replace(report, title=name)
        return CollectionReport(reports)

    # Counting and merging.

    @untraced
    def update(self, /, **batches: Mapping[str, Any]) -> Self:
        """Count a batch in each of some members. Those that are not named get nothing.

        Args:
            **batches: For each member by name, a dict of the keywords of its `update`.

        Returns:
            This collection, so that calls can be chained.

        Raises:
            InputError: If any part of any batch is refused. No member then counts anything.

        Example:
            >>> import streameval as se
            >>> both = se.Collection({"spam": se.Binary(), "loss": se.Mean()})
            >>> both.update(loss={"values": 0.7, "sample_weight": 32}).rows
            {'spam': 0, 'loss': 1}
        """

        def update_each() -> None:
            for name, batch in batches.items():
                if name not in self._members:
                    raise unknown_member(self, name)
                if type(batch) is not dict and not isinstance(batch, Mapping):
                    raise InputError(
                        f"{name}= takes a dict of the keywords of that member's update, such as "
                        '{"y_true": ..., "y_pred": ...} or {"values": ...}'
                    )
                try:
                    self._members[name].update(**batch)
                except (InputError, TypeError) as error:
                    kind = InputError if isinstance(error, InputError) else TypeError
                    raise kind(f"{name}: {error}") from None

        all_or_nothing(self._ledgers, update_each)
        return self

    def merge(self, *others: Self, allow_overlap: bool = False) -> Self:
        """Add the counts of other collections to this one's members, in place.

        Args:
            *others: Collections whose members have the same names and settings.
            allow_overlap: Whether to merge members that seem to hold the same rows of a file.

        Returns:
            This collection, so that calls can be chained.

        Raises:
            MergeError: If any member cannot be merged. None of them is then changed.

        Example:
            >>> import streameval as se
            >>> one = se.Collection({"loss": se.Mean().update(1.0)})
            >>> one.merge(se.Collection({"loss": se.Mean().update(3.0)})).compute()
            {'loss/mean': 2.0}
        """
        for other in others:
            check_same_members(self, other)
        copies = [other.copy() for other in others]

        def merge_each() -> None:
            total = self.copy()
            for name, member in total.items():
                try:
                    member.merge(*(copy[name] for copy in copies), allow_overlap=allow_overlap)
                except MergeError as error:
                    raise MergeError(f"{name}: {error}") from None
            self._become(total)

        while_locked(self._ledgers, merge_each)
        return self

    def __add__(self, other: Self) -> Self:
        return self.copy().merge(other) if isinstance(other, Collection) else NotImplemented

    def __radd__(self, other: int) -> Self:
        """Let `sum`, which starts from 0, add collections."""
        return self.copy() if type(other) is int and other == 0 else NotImplemented

    def __eq__(self, other: object) -> bool:
        return self._members == other._members if isinstance(other, Collection) else NotImplemented

    def empty_like(self) -> Self:
        """Make a collection with the same names and settings, and no rows.

        Returns:
            A new collection.

        Example:
            >>> import streameval as se
            >>> se.Collection({"loss": se.Mean().update(1.0)}).empty_like().rows
            {'loss': 0}
        """
        return self._holding({name: member.empty_like() for name, member in self.items()})

    def copy(self) -> Self:
        """Make a collection of copies of the members.

        Returns:
            A new collection. Updating either one does not change the other.

        Example:
            >>> import streameval as se
            >>> se.Collection({"loss": se.Mean().update(1.0)}).copy().rows
            {'loss': 1}
        """
        return self._holding(self._of_each(lambda member: member.copy()))

    def reset(self) -> Self:
        """Make every member forget its rows.

        Returns:
            This collection, so that calls can be chained.

        Example:
            >>> import streameval as se
            >>> se.Collection({"loss": se.Mean().update(1.0)}).reset().rows
            {'loss': 0}
        """
        self._of_each(lambda member: member.reset())
        return self

    # Saving.

    def to_bytes(self) -> bytes:
        """Serialize every member's name, settings and counts.

        Returns:
            Bytes that `streameval.from_bytes` opens, in this release or any later one.

        Example:
            >>> import streameval as se
            >>> se.from_bytes(se.Collection({"loss": se.Mean()}).to_bytes()).rows
            {'loss': 0}
        """
        return saved_format.encode_collection(self._of_each(snapshot_of))

    def save(self, path: storage.PathLike) -> None:
        """Write all the members to one file that `streameval.load` opens.

        Args:
            path: The file to write. An existing file is replaced only if writing succeeds.

        Raises:
            OSError: If the file cannot be written.

        Example:
            >>> import streameval as se
            >>> se.Collection({"loss": se.Mean().update(1.0)}).save("model.state")
            >>> se.load("model.state").rows
            {'loss': 1}
        """
        storage.write(path, self.to_bytes())

    def state_dict(self) -> dict[str, str]:
        """Serialize all the members as text, for a checkpoint of plain values.

        Returns:
            A dict for `load_state_dict`. Its one key is "state".

        Example:
            >>> import streameval as se
            >>> list(se.Collection({"loss": se.Mean()}).state_dict())
            ['state']
        """
        return {"state": base64.b64encode(self.to_bytes()).decode()}

    def load_state_dict(self, state: Mapping[str, str]) -> None:
        """Replace the members' counts with those from a checkpoint.

        Args:
            state: What `state_dict` returned, for a collection of the same names and settings.

        Raises:
            FormatError: If `state` is damaged, or did not come from `state_dict`.
            MergeError: If it was saved with other names or settings.

        Example:
            >>> import streameval as se
            >>> losses = se.Collection({"loss": se.Mean()})
            >>> losses.load_state_dict(se.Collection({"loss": se.Mean().update(1)}).state_dict())
            >>> losses.rows
            {'loss': 1}
        """
        try:
            data = base64.b64decode(state["state"])
        except (KeyError, TypeError, ValueError):
            raise FormatError("this is not a collection's state_dict") from None
        loaded = self.empty_like().merge(saving.from_bytes(data))
        while_locked(self._ledgers, lambda: self._become(loaded))

    def __copy__(self) -> Self:
        return self.copy()

    def __getstate__(self) -> dict[str, Any]:
        """Pickle the members themselves, so that what else refers to them still does afterwards."""
        state = dict(vars(self))
        del state["_ledgers"]
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        Collection.__init__(self, self._members)

    def __repr__(self) -> str:
        members = ", ".join(f"{name} {member!r}" for name, member in self.items())
        return f"<Collection: {members}>"

    def _of_each(self, question: Callable[[Accumulator], T]) -> dict[str, T]:
        """Return every member's answer at one moment."""
        return while_locked(
            self._ledgers, lambda: {name: question(member) for name, member in self.items()}
        )

    def _overall_values(self, metrics: Sequence[MetricOrName]) -> dict[str, float]:
        return self._named_values(metrics, overall_values)

    def _named_values(
        self,
        metrics: Sequence[MetricOrName],
        of_member: Callable[[Accumulator, Sequence[str]], dict[str, Any]],
    ) -> dict[str, Any]:
        """Return the members' values at one moment, under their names in the collection."""

        def ask() -> dict[str, Any]:
            asked: list[tuple[str, list[str]]] = []
            for metric in metrics:
                name, own_name = split_name(self, metric)
                asked.append((name, [own_name]))
            return {
                f"{name}/{metric}": value
                for name, own_names in asked or [(name, []) for name in self]
                for metric, value in of_member(self._members[name], own_names).items()
            }

        return while_locked(self._ledgers, ask)

    def _holding(self, members: Mapping[str, Accumulator]) -> Self:
        """Return a collection of this class, with any attributes that a subclass added."""
        collection = object.__new__(type(self))
        vars(collection).update(vars(self))
        Collection.__init__(collection, members)
        return collection

    def _become(self, other: Self) -> None:
        """Have each member take over the counts of a collection that nobody else has."""
        try:
            for name, member in self.items():
                member._become(other[name])
        except BaseException:  # Ctrl-C may come between two members, and the rest must follow.
            for name, member in self.items():
                member._become(other[name])
            raise


def check_same_members(collection: Collection, other: object) -> None:
    """Raise MergeError unless `other` is a collection whose members have the same names."""
    if not isinstance(other, Collection):
        raise MergeError(
            f"cannot merge a {type(other).__name__} into a Collection; merge an accumulator into "
            "its member, and unpack a list of collections, as in merge(*shards)"
        )
    if collection.keys() != other.keys():
        raise MergeError(
            f"cannot merge collections whose members differ: {brief(list(collection))} in one "
            f"and {brief(list(other))} in the other"
        )


def _collection_of(snapshots: Mapping[str, Snapshot]) -> Collection:
    return Collection({name: accumulator_of(snapshot) for name, snapshot in snapshots.items()})


saving.BUILDERS[saved_format.COLLECTION] = _collection_of
