"""Which files a state has counted, so that adding the same rows twice can be refused."""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple, TypeAlias
from urllib.parse import quote


class Constraint(NamedTuple):
    """A `where` condition, in a form that can be saved and compared with another."""

    column: str
    operator: str
    """One of "in", "not in", "<", "<=", ">" and ">="."""
    kind: str
    """What the values are: "number", "time" or "text". Only those of one kind are compared."""
    values: tuple[Any, ...]

    def excludes(self, other: Constraint) -> bool:
        """Return whether no cell can meet both this condition and the other."""
        if (self.column, self.kind) != (other.column, other.kind):
            return False
        if self.operator == "in":
            return not any(map(other._admits, self.values))
        if other.operator == "in":
            return other.excludes(self)
        if {self.operator[0], other.operator[0]} != {"<", ">"}:
            return False
        return not (self._admits(other.values[0]) and other._admits(self.values[0]))

    def _admits(self, value: Any) -> bool:
        if self.operator in ("in", "not in"):
            return (value in self.values) == (self.operator == "in")
        if value == self.values[0]:
            return self.operator.endswith("=")
        return bool(value < self.values[0]) == self.operator.startswith("<")


Selection: TypeAlias = tuple[Constraint, ...]
"""The rows of a file that meet all of these. With none, it is the whole file."""


def qualifiers(values: Mapping[str, str]) -> str:
    """Return what follows a digest in a fingerprint, such as "/dt=1/region=eu".

    Equal digests stand for different rows if a name that both have has different values.
    """
    return "".join([_qualifier(*pair) for pair in sorted(values.items())])


@lru_cache(maxsize=1024)
def _qualifier(name: str, value: str) -> str:
    return f"/{quote(name, '', errors='replace')}={quote(value, '', errors='replace')}"


@dataclass(frozen=True)
class Contents:
    """The fingerprint of each file or stream that was counted, and which of its rows were."""

    selections: Mapping[str, frozenset[Selection]] = field(default_factory=dict)

    @classmethod
    def of(cls, fingerprints: Iterable[str], selection: Selection = ()) -> Contents:
        return cls(dict.fromkeys(fingerprints, frozenset([selection])))

    @classmethod
    def of_a_stream(cls) -> Contents:
        """Return the contents of a run whose input cannot be read again, under a random id."""
        return cls.of([secrets.token_hex(8)])

    @classmethod
    def from_saved(cls, extras: Mapping[str, Any]) -> Contents:
        selections = dict(cls.of(_texts(extras.get("runs", []))).selections)
        for conditions, fingerprints in extras.get("filtered_runs", []):
            selection = tuple(_constraint(*each) for each in conditions)
            for fingerprint in _texts(fingerprints):
                selections[fingerprint] = selections.get(fingerprint, frozenset()) | {selection}
        return cls(selections)

    def saved(self) -> dict[str, Any]:
        fingerprints_of: dict[Selection, list[str]] = {}
        for fingerprint in sorted(self.selections):
            for selection in self.selections[fingerprint]:
                fingerprints_of.setdefault(selection, []).append(fingerprint)
        whole_files = fingerprints_of.pop((), [])
        return {"runs": whole_files, "filtered_runs": sorted(fingerprints_of.items(), key=str)}

    def overlaps(self, other: Contents) -> bool:
        """Return whether some row may have been counted by both."""
        fewer, more = sorted([self.selections, other.selections], key=len)
        if not fewer:
            return False
        by_digest: dict[str, list[str]] = {}
        for fingerprint in fewer:
            by_digest.setdefault(fingerprint.partition("/")[0], []).append(fingerprint)
        for fingerprint in more:
            for match in by_digest.get(fingerprint.partition("/")[0], ()):
                is_one_file = not _qualifiers_differ(fingerprint, match)
                if is_one_file and _may_share_a_row(more[fingerprint], fewer[match]):
                    return True
        return False

    def __or__(self, other: Contents) -> Contents:
        selections = {**self.selections, **other.selections}
        for fingerprint in self.selections.keys() & other.selections.keys():
            selections[fingerprint] |= self.selections[fingerprint]
        return Contents(selections)


def _qualifiers_differ(fingerprint: str, other: str) -> bool:
    """Return whether two fingerprints give different values to a name that both have."""
    differing = set(fingerprint.split("/")) ^ set(other.split("/"))
    names = {qualifier.partition("=")[0] for qualifier in differing}
    return len(names) < len(differing)


def _may_share_a_row(selections: frozenset[Selection], others: frozenset[Selection]) -> bool:
    for ours in selections:
        for theirs in others:
            if not any(a.excludes(b) for a in ours for b in theirs):
                return True
    return False


def _constraint(column: str, operator: str, kind: str, values: list[Any]) -> Constraint:
    allowed = (int, float) if kind == "number" else (str,)
    if not (values and operator and all(type(value) in allowed for value in values)):
        raise ValueError("its record of filtered files is damaged")
    return Constraint(str(column), str(operator), str(kind), tuple(values))


def _texts(saved: Any) -> list[str]:
    if not isinstance(saved, list) or not all(isinstance(each, str) for each in saved):
        raise ValueError("its record of files is damaged")
    return saved
