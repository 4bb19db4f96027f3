"""Scoring whole files: open each, match its columns, and count its parts on threads."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, groupby, islice

from streameval.accumulators.base import Accumulator
from streameval.errors import InputError
from streameval.files import effects, survey
from streameval.files.cells.feeder import Feeder, Outcome
from streameval.files.cells.reading import Reading
from streameval.files.cells.roles import Roles
from streameval.files.cells.selection import select
from streameval.files.cells.sieve import Sieve
from streameval.files.files import FileReader
from streameval.files.formats import workbook
from streameval.files.formats.opening import SMALL_BYTES
from streameval.files.joins.lateness import STRICT, Lateness
from streameval.files.joins.pairing import Pairing
from streameval.files.label_checks import check_labels
from streameval.files.locations.paths import expand
from streameval.files.locations.stores import File, check_unchanged
from streameval.files.rows import Part, Rows, Source
from streameval.files.threads import OnRows, feed

_FILES_A_PART = 128


@dataclass(frozen=True)
class Job:
    template: Accumulator
    wanted: Roles
    reading: Reading = field(default_factory=Reading)
    truth: str | None = None
    id: str | None = None
    assumes_unit: bool = False
    """Whether nobody has said what numeric times count."""

    against: str | None = None
    uncut: Sequence[str] = ()
    """Columns of a slice search that are cut into ranges if their first rows are numbers."""
    late: Lateness = STRICT
    pairs_by_row: bool = False
    """Whether rows of two files belong together as they are, whatever their ids or words."""
    keeps_case: bool = False
    """Whether labels that differ only in case are meant to be different labels."""
    settings_given: Sequence[str] = ()
    """The settings that were asked for, which are refused if the files give them nothing to do."""
    frames: Mapping[str, File] = field(default_factory=dict)
    """The stand-in files of data frames, by names that `truth` and `against` may hold."""

    def feeder(self, is_shard: bool = False) -> Feeder:
        """Return a new feeder. One that `is_shard` sees only some of the job's rows."""
        return Feeder(
            self.template, self.wanted, self.reading, self.assumes_unit, self.uncut, is_shard
        )

    def run(self, files: Sequence[File], on_rows: OnRows = lambda rows: None) -> Outcome:
        """Count the files, which may be one task's share. `check` judges the sum of the shares."""

        def after_counting(rows: Rows) -> None:
            effects.check_settings(self.settings_given, rows.roles)
            on_rows(rows)

        is_shard = _is_shard(files)
        feeder = self.feeder(is_shard)
        reader = FileReader(self.template, self.reading)
        feed(feeder, self._parts_from(reader, files, feeder), after_counting)
        for file in (*files, *chain(*self._others)):
            if file.size > SMALL_BYTES:
                check_unchanged(file)
        feeder.sieve.check_values(is_shard)
        if reader.used and not is_shard:
            effects.check_used(self.reading, reader.used)
        return feeder.take()

    def check(self, outcome: Outcome) -> None:
        """Raise an InputError if all the rows, now counted, show that they were misread."""
        if outcome.skipped and not outcome.acc.rows:
            raise InputError("every row was bad; run without on_bad_row= to see why")
        check_labels(outcome.acc, self.keeps_case)

    def parts(self, files: Sequence[File], feeder: Feeder) -> Iterator[Part]:
        return self._parts_from(FileReader(self.template, self.reading), files, feeder)

    def with_absent_columns(self, files: Sequence[File]) -> list[File]:
        """Return the files, each allowed to lack the group and `where` columns that another has."""
        reader = FileReader(self.template, self.reading)
        return survey.with_absent_columns(reader, files, self.wanted)

    def not_ruled_out(self, files: Sequence[File]) -> Sequence[File]:
        """Return the files whose partitions may hold a row that meets the conditions."""
        if not self.reading.where or self.truth or self.against:
            return files
        reader = FileReader(self.template, self.reading)
        return self._not_ruled_out(reader, self.with_absent_columns(files), self.feeder().sieve)

    def _parts_from(
        self, reader: FileReader, files: Sequence[File], feeder: Feeder
    ) -> Iterator[Part]:
        truth, rivals = self._others
        self._check_files(files, truth, rivals)
        files = self.with_absent_columns(files)
        if not (truth or rivals):
            return self._parts(reader, files, feeder.sieve)
        pairing = Pairing(reader, feeder, self.id, self.late, self.pairs_by_row)
        return ([each] for each in pairing.rows(files, rivals, truth, self.wanted))

    @cached_property
    def _others(self) -> list[list[File]]:
        return [self._files_named(name) for name in (self.truth, self.against)]

    def _files_named(self, name: str | None) -> list[File]:
        if not name:
            return []
        return [self.frames[name]] if name in self.frames else expand(name)

    def run_on(self, source: Source) -> Outcome:
        """For an engine's task, which has its share of the cores already."""
        feeder = self.feeder(is_shard=True)
        for part in select(self.wanted, source.columns, (), source.name).parts(source, {}):
            for rows in part:
                feeder.add(rows)
        feeder.sieve.check_values(is_shard=True)
        return feeder.take()

    def _check_files(
        self, files: Sequence[File], truth: Sequence[File], rivals: Sequence[File]
    ) -> None:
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
        has_workbook = (name.endswith(workbook.SUFFIXES) for name in names)
        if self.reading.sheet and not _is_shard(files) and not any(has_workbook):
            raise effects.no_effect("sheet", "no file is named .xlsx")

    def _not_ruled_out(
        self, reader: FileReader, files: Sequence[File], sieve: Sieve
    ) -> Sequence[File]:
        wanted = [file for file in files if not sieve.rules_out(file.keys)]
        if len(wanted) == len(files):
            return files
        sample = (wanted or files)[0]
        rows = next(chain.from_iterable(reader.parts(sample, self.wanted)), None)
        return wanted if rows is None or sieve.is_as_keys_say(rows, sample.keys) else files

    def _parts(self, reader: FileReader, files: Sequence[File], sieve: Sieve) -> Iterator[Part]:
        wanted = self._not_ruled_out(reader, files, sieve)
        for are_small, run in groupby(wanted, lambda f: f.kind == "file" and f.size <= SMALL_BYTES):
            while some := list(islice(run, _FILES_A_PART if are_small else 1)):
                if some[1:]:
                    yield reader.together(some, self.wanted, sieve)
                else:
                    yield from reader.parts(some[0], self.wanted, sieve=sieve)


def _is_shard(files: Sequence[File]) -> bool:
    """Return whether they are one task's share of a job's files."""
    return len(files) == 1 and (files[0].is_one_of_several or files[0].share[1] > 1)
