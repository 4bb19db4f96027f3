"""Scoring whole files: open each, match its columns, and count its parts on threads."""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple, TypeVar

from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.accumulators.multiclass import Multiclass
from streameval.accumulators.multilabel import Multilabel
from streameval.errors import InputError
from streameval.kernels.threads import WORKER, get_num_threads
from streameval.sources.cells import roles
from streameval.sources.cells.feeder import Feeder, Reading
from streameval.sources.cells.roles import Roles
from streameval.sources.cells.spelling import number
from streameval.sources.formats import opening
from streameval.sources.formats.npy import Npy
from streameval.sources.joins.truth import TRUTH, ById, by_row
from streameval.sources.rows import BARE, Part, Rows, Source

P = TypeVar("P")
OnRows = Callable[[Rows], None]


class Outcome(NamedTuple):
    acc: Accumulator
    skipped: Counter[str]
    """Bad rows, by cause."""


@dataclass(frozen=True)
class Job:
    template: Accumulator
    wanted: Roles
    reading: Reading = field(default_factory=Reading)
    truth: str | None = None
    id: str | None = None

    def run(self, paths: Sequence[str], on_rows: OnRows = lambda rows: None) -> Outcome:
        if self.id and not self.truth:
            raise InputError(
                "id= pairs predictions with a file of true labels; name it with truth="
            )
        if self.truth and not self.id and len(paths) > 1:
            raise InputError(
                "truth= pairs one file by row; for several, name an id column with id="
            )
        feeder = None
        for parts, found in self._paired(paths) if self.truth else self._alone(paths):
            feeder = feeder or Feeder(self.template, found, self.reading)
            parts(partial(count_part, feeder, found, on_rows))
        assert feeder is not None
        return Outcome(feeder.result(), feeder.skipped)

    def _alone(self, paths: Sequence[str]) -> Iterator[tuple[Runner, Roles]]:
        for path in paths:
            with self._open(path, self.wanted) as source:
                found = roles.resolve(self.wanted, source.columns, source.name)
                yield partial(in_parallel, source.name, source.parts(columns_of(found))), found

    def _paired(self, paths: Sequence[str]) -> Iterator[tuple[Runner, Roles]]:
        assert self.truth is not None
        key = {"id": [self.id]} if self.id else {}
        wanted = {role: names for role, names in self.wanted.items() if role != "y_true"} | key
        wanted_truth = {"y_true": self.wanted["y_true"]} | key
        with ExitStack() as stack:
            truth = stack.enter_context(self._open(self.truth, wanted_truth))
            gold = roles.resolve(
                self._for_bare(truth, wanted_truth, "y_true"), truth.columns, truth.name
            )
            gold_parts = truth.parts(columns_of(gold))
            lookup = ById(truth.name, gold_parts, gold["id"][0]) if self.id else None
            if gold["y_true"][1:] and wanted.get("y_pred") == [] and not paths[0].endswith(".npy"):
                wanted["y_pred"] = gold["y_true"]  # A column per label, named as in the truth.
            for path in paths:
                with self._open(path, wanted) as source:
                    found = roles.resolve(
                        self._for_bare(source, wanted, "y_pred"), source.columns, source.name
                    )
                    parts = source.parts(columns_of(found))
                    if lookup:
                        parts = lookup.joined(parts, found.pop("id")[0])
                    else:
                        parts = by_row(parts, gold_parts, [source.name, truth.name])
                    found = {"y_true": [TRUTH + name for name in gold["y_true"]], **found}
                    yield partial(in_parallel, source.name, parts), found
            if lookup:
                lookup.check()

    def _open(self, path: str, wanted: Roles) -> AbstractContextManager[Source]:
        # Beside a second file, one that has only labels needs no usual name.
        unnamed = bool(self.truth) and not any(wanted.values())
        may_be_bare = unnamed or roles.fits(wanted, [BARE])
        expected = opening.Expected(
            Handle(self.template).core, partial(roles.fits, wanted), may_be_bare
        )
        return opening.opened(path, expected, self.reading.encoding)

    def _for_bare(self, source: Source, wanted: Roles, role: str) -> Roles:
        """A file that has nothing but labels or scores need not have them named."""
        if wanted.get(role) != [] or roles.fits({role: []}, source.columns):
            return wanted
        core = Handle(self.template).core
        columns = [name for name in source.columns if name.strip() and name != self.id]
        if isinstance(source, Npy) and source.is_bare and role == "y_pred":
            is_scores = (
                source.shape[1:] > (1,)
                if isinstance(core, Multiclass)
                else source.dtype.kind == "f"
            )
            if is_scores:
                return {
                    "y_score" if each == role else each: names or columns
                    for each, names in wanted.items()
                }
        has_header = all(isinstance(number(name), str) for name in columns)
        are_indicators = isinstance(core, Multilabel) and role == "y_true" and len(columns) > 1
        if source.is_bare or (are_indicators and has_header):
            return wanted | {role: columns}
        return wanted


Runner = Callable[[Callable[[Part], None]], None]


def count_part(feeder: Feeder, found: Roles, on_rows: OnRows, part: Part) -> None:
    for rows in part:
        feeder.add(rows, found)
        on_rows(rows)


def columns_of(found: Roles) -> list[str]:
    return list(dict.fromkeys(name for names in found.values() for name in names))


def in_parallel(name: str, parts: Iterator[P], count: Callable[[P], None]) -> None:
    """Few parts wait at a time, so memory is flat. The earliest part's error wins."""
    threads = min(get_num_threads(), 4)
    with opening.naming_errors(name), ThreadPoolExecutor(threads, WORKER) as pool:
        running = deque[Future[None]]()
        for part in parts:
            running.append(pool.submit(count, part))
            if len(running) > threads:
                running.popleft().result()
        for each in running:
            each.result()
