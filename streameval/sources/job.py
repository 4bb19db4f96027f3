"""Scoring whole files: open each, match its columns, and count its parts on threads."""

from __future__ import annotations

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, groupby, islice

from streameval.accumulators.base import Accumulator
from streameval.errors import InputError
from streameval.sources.cells.feeder import Feeder, Outcome
from streameval.sources.cells.reading import Reading
from streameval.sources.cells.roles import Roles
from streameval.sources.cells.selection import select
from streameval.sources.cells.sieve import Sieve
from streameval.sources.files import FileReader
from streameval.sources.formats import workbook
from streameval.sources.formats.opening import SMALL_BYTES
from streameval.sources.joins.lateness import STRICT, Lateness
from streameval.sources.joins.pairing import Pairing
from streameval.sources.locations.paths import expand
from streameval.sources.locations.stores import File, check_unchanged
from streameval.sources.rows import Part, Source
from streameval.sources.threads import OnRows, feed

_FILES_A_PART = 128


@dataclass(frozen=True)
class Job:
    template: Accumulator
    wanted: Roles
    reading: Reading = field(default_factory=Reading)
    truth: str | None = None
    id: str | None = None
    assumes_unit: bool = False
    """Whether nobody has said what numeric times count. A pickled template forgets this."""

    against: str | None = None
    uncut: Sequence[str] = ()
    """Columns of a slice search that are cut into ranges if their first rows are numbers."""
    late: Lateness = STRICT

    def feeder(self) -> Feeder:
        return Feeder(self.template, self.wanted, self.reading, self.assumes_unit, self.uncut)

    def run(self, files: Sequence[File], on_rows: OnRows = lambda rows: None) -> Outcome:
        feed(feeder := self.feeder(), self.parts(files, feeder), on_rows)
        for file in (*files, *chain(*self._others)):
            if file.size > SMALL_BYTES:
                check_unchanged(file)
        return feeder.take()

    def parts(self, files: Sequence[File], feeder: Feeder) -> Iterator[Part]:
        (truth, rivals), reader = self._others, FileReader(self.template, self.reading)
        self._check(files, truth, rivals)
        if not (truth or rivals):
            return self._parts(reader, files, feeder.sieve)
        return (
            [each]
            for each in Pairing(reader, feeder, self.id, self.late).rows(
                files, rivals, truth, self.wanted
            )
        )

    @cached_property
    def _others(self) -> list[list[File]]:
        return [expand(each) if each else [] for each in (self.truth, self.against)]

    def run_on(self, source: Source) -> Outcome:
        """For an engine's task, which has its share of the cores already."""
        feeder = self.feeder()
        for part in select(self.wanted, source.columns, (), source.name).parts(source, {}):
            for rows in part:
                feeder.add(rows)
        return feeder.take()

    def _check(self, files: Sequence[File], truth: Sequence[File], rivals: Sequence[File]) -> None:
        if self.id and not (truth or rivals):
            raise InputError(
                "id= pairs predictions with a file of true labels; name it with truth="
            )
        if (truth or rivals) and not self.id and max(map(len, (files, truth, rivals))) > 1:
            raise InputError(
                f"{'truth' if truth else 'against'}= pairs one file by row; for several, name an "
                "id column with id="
            )
        names = (each.path.lower() for each in (*files, *truth, *rivals))
        if self.reading.sheet and not any(name.endswith(workbook.SUFFIXES) for name in names):
            warnings.warn("sheet= changes nothing, as no file is named .xlsx", stacklevel=4)

    def _parts(self, reader: FileReader, files: Sequence[File], sieve: Sieve) -> Iterator[Part]:
        wanted = [file for file in files if not sieve.rules_out(file.keys)]
        if len(wanted) < len(files):
            sample = (wanted or files)[0]
            rows = next(chain.from_iterable(reader.parts(sample, self.wanted)), None)
            wanted = wanted if rows is None or sieve.is_as_keys_say(rows, sample.keys) else [*files]
        for are_small, run in groupby(wanted, lambda f: f.kind == "file" and f.size <= SMALL_BYTES):
            while some := list(islice(run, _FILES_A_PART if are_small else 1)):
                if some[1:]:
                    yield reader.together(some, self.wanted, sieve)
                else:
                    yield from reader.parts(some[0], self.wanted, sieve=sieve)
