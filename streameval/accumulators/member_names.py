"""Names and conditions that start with the name of a collection's member, as "loss/mean" does."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence

from streameval.analysis.every_label import expanded_gates
from streameval.errors import InputError, brief
from streameval.metrics.gates import Gate
from streameval.metrics.metric import MetricOrName
from streameval.state.snapshot import Snapshot


def unknown_member(members: Iterable[str], name: object) -> InputError:
    """Return the error for a name that no member has."""
    return InputError(
        f"there is no member named {brief(name)}; the members are {brief(list(members))}"
    )


def split_name(members: Iterable[str], text: object) -> tuple[str, str]:
    """Split a name or a condition at its first "/", into a member's name and the rest."""
    if not isinstance(text, str):
        raise InputError(
            f'a Collection takes names such as "loss/mean", not {brief(text)}; give a Metric of '
            "your own to the member, as in collection[name].compute(metric)"
        )
    name, _, rest = text.lstrip().partition("/")
    if name not in members or not rest:
        raise InputError(
            f'{brief(text)} must be a member\'s name, a "/" and a metric; the members are '
            f"{brief(list(members))}"
        )
    return name, rest


def by_member(members: Iterable[str], texts: Sequence[object]) -> dict[str, list[str]]:
    """Return names or conditions without their members' names, in a list for each member."""
    lists: dict[str, list[str]] = {}
    for text in texts:
        name, rest = split_name(members, text)
        lists.setdefault(name, []).append(rest)
    return lists


def gates_by_member(
    snapshots: Mapping[str, Snapshot], conditions: Sequence[str], metrics: Sequence[MetricOrName]
) -> dict[str, list[Gate]]:
    """Return each member's gates, with one for each label in place of any such as "recall[*]"."""
    gates = {}
    for name, own_conditions in by_member(snapshots, conditions).items():
        parsed = [Gate.parse(condition, metrics) for condition in own_conditions]
        gates[name] = list(expanded_gates(snapshots[name], parsed))
    return gates
