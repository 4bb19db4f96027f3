"""Where a model fails, found from counts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any, Generic, Self

import numpy as np

from streameval.accumulators import settings
from streameval.accumulators.base import Accumulator, check_template, stated
from streameval.accumulators.handle import Handle
from streameval.accumulators.wrapper import T
from streameval.counts.counts import Counts
from streameval.errors import InputError, brief
from streameval.inputs.batch import Batch
from streameval.inputs.libraries import frame_columns
from streameval.inputs.row_order import check_row_order
from streameval.inputs.values import is_row
from streameval.inputs.vocabulary import Label, Vocabulary, named_label
from streameval.metrics.gates import split_label
from streameval.metrics.metric import Named
from streameval.metrics.queries import ZeroDivision
from streameval.metrics.slices import MISSES, Finding, Misses, Run, Search
from streameval.report.report import Report
from streameval.tasks.sliced import SlicedTask, argument_of

MAX_COLUMNS, MAX_EDGES, MOST_LEVELS = 64, 30, 2000


class Sliced(Accumulator, Generic[T], kind="Sliced"):
    """Counts the hits and misses of `template` for each level, and pair of levels, of some columns.

    `over` names the columns, and `bins` gives the edges that cut numeric ones into ranges. One with
    more than `max_levels` levels is left out, and named in `dropped`. For recall, precision and the
    like, a Multiclass needs their `label`. For clusters, make the template a Jackknife.

    >>> import streameval as se
    >>> acc = se.Sliced(se.Binary(), over=["city"])
    >>> acc = acc.update([1] * 60, [0] * 20 + [1] * 40, over={"city": ["Oslo", "Rome"] * 30})
    >>> acc.weakest()
    []
    """

    _template: T

    def __init__(
        self,
        template: T,
        over: str | Sequence[str],
        *,
        bins: Mapping[str, Sequence[float]] | None = None,
        max_levels: int = 100,
        label: Label | None = None,
    ) -> None:
        check_template(template)
        handle, self._over = Handle(template), [over] if isinstance(over, str) else list(over)
        if handle.is_comparison or isinstance(template, Sliced):
            raise InputError(f"Sliced needs one model's accumulator, not {handle.kind}")
        is_named = all(isinstance(name, str) for name in self._over)
        if not (is_named and 0 < len(set(self._over)) == len(self._over) <= MAX_COLUMNS):
            raise InputError(f"over={brief(over)} must be 1 to {MAX_COLUMNS} names that differ")
        self._bins = {
            name: _edges(name, (bins or {})[name]) for name in self._over if name in (bins or {})
        }
        if others := [name for name in bins or () if name not in self._over]:
            raise InputError(f"bins= has {brief(others[0])}, which is not in over=")
        most = int(
            settings.number("max_levels", settings.whole("max_levels", max_levels), 2, MOST_LEVELS)
        )
        if any(len(edges) + 2 > most for edges in self._bins.values()):
            raise InputError(f"bins= makes more ranges than max_levels={most}")
        if label is not None and Handle(handle.core).kind != "Multiclass":
            raise InputError("only a multiclass task's slices can be of one label")
        label = None if label is None else named_label("label", label)
        if label is not None and handle.declared.fixed and handle.declared.id_of(label) < 0:
            raise InputError(f"{brief(label)} is not one of the labels ({handle.declared})")
        self._template, inner = template.empty_like(), template._ledger
        self._label = handle.settings.get("positive", label)
        chosen = {"over": self._over, "bins": self._bins, "max_levels": most, "label": label}
        task = SlicedTask(inner.task, self._over, self._bins, most, self._label)
        super().__init__({"template": template._described(), **chosen}, task, inner.dimensions)

    def update(self, *args: Any, over: Any = None, **kwargs: Any) -> Self:
        """The template's `args` and `kwargs`, with a data frame or dict of the columns in `over`.

        >>> import streameval as se
        >>> se.Sliced(se.Binary(), "n", bins={"n": [40]}).update([1], [1], over={"n": [7]}).rows
        1
        """
        return super().update(*args, over=over, **kwargs)

    def total(self) -> T:
        """All the rows, as one accumulator like the template.

        >>> import streameval as se
        >>> se.Sliced(se.Binary(), "a").update([1], [1], over={"a": [7]}).total().accuracy()
        1.0
        """
        tallies = self._template._ledger.task.tallies
        return self._template._holding(
            replace(self._counts(), tallies=tallies, levels=()), self._provenance
        )

    @property
    def dropped(self) -> list[str]:
        """The columns that had more than `max_levels` levels, and are not searched."""
        return [
            n for n, levels in zip(self._over, self._counts().levels, strict=True) if levels is None
        ]

    def weakest(self, metric: str = "accuracy", n: int | None = None) -> list[dict[str, Any]]:
        """Up to `n` slices on which `metric` is worse than elsewhere, strongest first.

        If none is, there is at most a 5% chance that any is listed. Each has `where`, a level or a
        range [from, below) for each column; `rows`, of which the metric is a share of the `judged`;
        its `value`, `interval` and value `elsewhere`; and `errors`, and `excess_errors`.

        >>> import streameval as se
        >>> acc = se.Sliced(se.Binary(), "age", bins={"age": [30, 60]})
        >>> acc = acc.update([1] * 90, [1] * 60 + [0] * 30, over={"age": range(90)})
        >>> [(each["where"], each["value"]) for each in acc.weakest()]
        [({'age': [60.0, None]}, 0.0)]
        """
        return self._searched(self._counts(), metric)[0][
            : n if n is None else settings.whole("n", n)
        ]

    def compute(self, *metrics: Named, zero_division: ZeroDivision = None) -> dict[Any, Any]:
        """The named `metrics` of the total, or its usual ones, with that `zero_division`.

        >>> import streameval as se
        >>> se.Sliced(se.Binary(), "a").update([1], [1], over={"a": [7]}).compute("f1")
        {'f1': 1.0}
        """
        return self.total().compute(*metrics, **stated(zero_division))

    def report(
        self, *, intervals: bool = False, metrics: Named | Sequence[Named] = (),
        metric: str = "accuracy", **options: Any,
    ) -> Report:  # fmt: skip
        """The total's report, with the weakest slices by `metric`.

        `intervals`, more `metrics` and any other `options` go to the template's.

        >>> import streameval as se
        >>> se.Sliced(se.Binary(), "a").update([1], [1], over={"a": [7]}).report().slices
        []
        """
        frozen = self.copy()
        whole = frozen.total().report(intervals=intervals, metrics=metrics, **options)
        slices, tested = frozen._searched(frozen._counts(), metric)
        notes = [
            f"Not searched, as it has over {self._settings['max_levels']:,} levels: {brief(name)}. "
            "Cut numbers into bins, or raise max_levels."
            for name in frozen.dropped
        ]
        return replace(whole, slices=slices, slices_tested=tested, notes=whole.notes + notes)

    def _difference(self, other: Accumulator) -> str:
        has_other_bins = self._bins != other._settings.get("bins", self._bins)
        return (
            "their ranges differ; give both the same bins="
            if has_other_bins
            else super()._difference(other)
        )

    def _searched(self, counts: Counts, metric: str) -> tuple[list[dict[str, Any]], int]:
        misses, levels = self._misses(metric), [each or _NONE for each in counts.levels]
        ordered = [
            int(np.count_nonzero(own.values <= len(self._bins[name]))) if name in self._bins else 0
            for name, own in zip(self._over, levels, strict=True)
        ]
        search = Search(counts["levels"], list(map(len, levels)), ordered, misses)
        found = [self._shown(each, levels, metric, misses) for each in search.findings()]
        return found, int(search.tested)

    def _misses(self, metric: str) -> Misses:
        stem, named = split_label(str(metric))
        if metric in ("accuracy", "subset_accuracy"):
            return MISSES["accuracy"]
        if stem not in MISSES or stem == "accuracy":
            raise InputError(
                f"slices are searched by one of {', '.join(MISSES)}; not by {brief(metric)}"
            )
        if self._label is None or named not in (None, str(self._label)):
            raise InputError(
                f"{metric} needs the slices to have been counted for its label: a binary task's "
                f"positive one, or a multiclass task's, as in {stem}[cat] or label='cat'"
            )
        return MISSES[stem]

    def _shown(
        self, finding: Finding, levels: list[Vocabulary], metric: str, misses: Misses
    ) -> dict[str, Any]:
        def value(rate: float) -> float:
            return rate if misses.counts_misses else 1 - rate

        return {
            "where": {
                self._over[r.column]: self._level(r, levels[r.column]) for r in finding.slice
            },
            "rows": finding.rows,
            "judged": finding.judged,
            "metric": metric,
            "value": value(finding.misses / finding.judged),
            "interval": tuple(sorted(map(value, finding.interval))),
            "elsewhere": value(finding.rate_elsewhere),
            "errors": finding.misses,
            "excess_errors": finding.misses - finding.judged * finding.rate_elsewhere,
        }

    def _level(self, run: Run, levels: Vocabulary) -> Any:
        first, last = levels.values[[run.start, run.stop - 1]].tolist()
        if (edges := self._bins.get(self._over[run.column])) is None:
            return first
        bounds = [None, *edges, None]
        return None if first > len(edges) else [bounds[first], bounds[last + 1]]

    def _read(self, *args: Any, over: Any = None, **kwargs: Any) -> Batch:
        if kwargs.get("sample_weight") is not None:
            raise InputError("slices are tested on whole rows, so they take no sample_weight=")
        given = dict(over) if isinstance(over, Mapping) else dict(frame_columns(over) or ())
        if absent := [name for name in self._over if name not in given]:
            raise InputError(f"over= must be a data frame or dict with {brief(absent[0])}")
        if "cluster" in kwargs and "cluster" not in self._column_roles()[1]:
            raise InputError(
                "for cluster=, make the template a Jackknife: Sliced(Jackknife(...), ...)"
            )
        batch = self._template._read(*args, **kwargs)
        check_row_order(args[0] if args else kwargs["y_true"], over=over)
        for column, name in enumerate(self._over):
            batch.add(argument_of(column), given[name], stretch=True)
        return batch

    def _overall(self) -> Accumulator:
        return self.total()._overall()

    def _fault(self, counts: Counts) -> str:
        keys, sizes = counts["levels"].keys, np.array([len(each or ()) for each in counts.levels])
        rows = np.bincount(
            keys[:, 0], counts["levels"].values[:, 0] * (keys[:, 0] == keys[:, 1]), len(sizes)
        )
        is_whole = all(
            each is None or n == counts.rows for each, n in zip(counts.levels, rows, strict=True)
        )
        ranges = (counts.levels[self._over.index(name)] for name in self._bins)
        are_ranges = all(
            own is not None and set(own.tolist()) <= set(range(len(edges) + 2))
            for own, edges in zip(ranges, self._bins.values(), strict=True)
        )
        if not (is_whole and are_ranges and (keys[:, 2:4] < sizes[keys[:, :2]]).all()):
            return "its slices contradict its levels"
        return super()._fault(counts)

    def _column_roles(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        needed, optional = self._template._column_roles()
        return needed, (*(role for role in optional if role != "sample_weight"), "over")

    def _summary(self) -> str:
        return f", over {len(self._over)} columns{self.total()._summary()}"


_NONE = Vocabulary.found([])


def _edges(name: str, given: Any) -> list[float]:
    edges = (
        [settings.number("bins", each, -1e300, 1e300) for each in given] if is_row(given) else []
    )
    if not 0 < len(edges) <= MAX_EDGES or any(a >= b for a, b in pairwise(edges)):
        raise InputError(f"the bins of {brief(name)} must be 1 to {MAX_EDGES} edges that ascend")
    return edges
