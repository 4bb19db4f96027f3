"""Scoring whole files: open each, match its columns, and count its parts on threads."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, groupby, islice

from streameval.accumulators.base import Accumulator
from streameval.analysis.drift import can_drift
from streameval.errors import InputError
from streameval.files import absent_labels, effects, survey
from streameval.files.cells.feeder import Feeder, ReadResult
from streameval.files.cells.model_roles import roles_by_model
from streameval.files.cells.reading import ReadOptions
from streameval.files.cells.roles import Roles
from streameval.files.cells.row_filter import RowFilter
from streameval.files.cells.selection import select
from streameval.files.file_reader import FileReader
from streameval.files.fingerprints import Fingerprinter
from streameval.files.formats import workbook
from streameval.files.formats.opening import SMALL_BYTES
from streameval.files.joins.lateness import STRICT, Lateness
from streameval.files.joins.pairing import Pairing, split_by_model
from streameval.files.label_checks import check_labels
from streameval.files.locations.paths import expand
from streameval.files.locations.stores import File, check_unchanged
from streameval.files.prediction_counter import PredictionCounter
from streameval.files.rows import Part, Rows, Source
from streameval.files.threads import OnRows, feed
from streameval.state.contents import Contents

_SMALL_FILES_PER_PART = 128


@dataclass(frozen=True)
class Job:
    """What to count in some files, and how to read and pair them."""

    template: Accumulator
    wanted: Roles
    """The columns to look for, by argument of `update`."""
    reading: ReadOptions = field(default_factory=ReadOptions)
    truth: str | None = None
    """Where the true labels are, unless they are beside the predictions."""
    id: str | None = None
    """The column that pairs the rows of two files. Without one, they are paired by row."""
    assumes_unit: bool = False
    """Whether nobody has said what numeric times count."""
    against: Sequence[str] = ()
    """Where each further model's predictions are, unless they are beside the first model's."""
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

    def prediction_counter(self, earlier: Accumulator | None = None) -> PredictionCounter | None:
        """Return a counter of every prediction, if drift needs one where labels are late."""
        spec = self.template.spec
        if spec.is_partly_labelled or not can_drift(spec):
            return None
        return PredictionCounter(spec, self.wanted, self.reading, earlier)

    def run(self, files: Sequence[File], on_rows: OnRows = lambda rows: None) -> ReadResult:
        """Count the files, which may be one task's share. `check` judges the sum of the shares."""

        def after_counting(rows: Rows) -> None:
            effects.check_settings(self.settings_given, rows.roles)
            on_rows(rows)

        is_shard = _is_shard(files)
        feeder = self.feeder(is_shard)
        reader = self._new_reader()
        leaves_some_out = self.late.wait is not None or self.late.unlabelled == "skip"
        counter = self.prediction_counter() if leaves_some_out else None
        feed(feeder, self._parts(reader, files, feeder, counter), after_counting)
        for file in (*files, *self._truth_files, *chain(*self._other_models_files)):
            if file.size > SMALL_BYTES:  # A smaller one was fetched in one piece.
                check_unchanged(file)
        feeder.row_filter.check_values(is_shard)
        if reader.used and not is_shard:
            effects.check_used(self.reading, reader.used)
        return feeder.take()._replace(predictions=counter.take() if counter else None)

    def run_on(self, source: Source) -> ReadResult:
        """Count one partition on this thread, since an engine's task has its share of the cores."""
        feeder = self.feeder(is_shard=True)
        selection = select(self.wanted_among(source.columns), source.columns, (), source.name)
        for rows in chain.from_iterable(selection.parts(source, {})):
            feeder.add(rows)
        feeder.row_filter.check_values(is_shard=True)
        return feeder.take()

    def wanted_among(self, columns: Sequence[str], keys: Sequence[str] = ()) -> Roles:
        """Return the columns to read from a table, which may lack true labels if none is needed."""
        may_lack_labels = self.template.spec.is_partly_labelled and not self.truth
        if may_lack_labels and absent_labels.lacks_usual_column(self.wanted, keys, columns):
            return absent_labels.without_truth(self.wanted)
        return self.wanted

    def check(self, outcome: ReadResult) -> None:
        """Raise an InputError if all the rows, now counted, show that they were misread."""
        if outcome.skipped and not outcome.acc.rows:
            raise InputError(
                "every row was bad and was skipped; run without on_bad_row= to see why"
            )
        check_labels(outcome.acc, self.keeps_case)

    def parts(self, files: Sequence[File], feeder: Feeder) -> Iterator[Part]:
        """Return the files' rows, paired with any others, without counting them."""
        return self._parts(self._new_reader(), files, feeder)

    def with_absent_columns(self, files: Sequence[File]) -> list[File]:
        """Return the files, each allowed to lack the group and `where` columns that another has."""
        return survey.with_absent_columns(self._new_reader(), files, self.wanted)

    def contents_of(self, files: Sequence[File]) -> Contents:
        """Return the record of which rows of these files the job counts."""
        if self.reading.where and not (self.truth or self.against):
            surveyed = self.with_absent_columns(files)
            files = self._not_ruled_out(self._new_reader(), surveyed, self.feeder().row_filter)
        return self._fingerprinter.contents_of(files, self._truth_files, has_ids=bool(self.id))

    @cached_property
    def _fingerprinter(self) -> Fingerprinter:
        return Fingerprinter(self.reading)

    @cached_property
    def _truth_files(self) -> list[File]:
        return self._files_named(self.truth) if self.truth else []

    @cached_property
    def _other_models_files(self) -> list[list[File]]:
        return [self._files_named(name) for name in self.against]

    def _files_named(self, name: str) -> list[File]:
        if name in self.frames:
            return [self.frames[name]]
        return expand(name, refuses_copies=False)  # The join deals with ids that are repeated.

    def _new_reader(self) -> FileReader:
        return FileReader(self.template, self.reading)

    def _parts(
        self,
        reader: FileReader,
        files: Sequence[File],
        feeder: Feeder,
        counter: PredictionCounter | None = None,
    ) -> Iterator[Part]:
        self._check_files(files)
        files = self.with_absent_columns(files)
        files = list(map(self._fingerprinter.watched, files))
        if not (self._truth_files or self.against):
            return self._unpaired_parts(reader, files, feeder.row_filter)
        pairing = Pairing(reader, feeder, self.id, self.late, self.pairs_by_row, counter=counter)
        files_by_model = [files, *self._other_models_files]
        models = split_by_model(self.wanted, files_by_model, roles_by_model(self.template.spec))
        return ([rows] for rows in pairing.rows(models, self._truth_files))

    def _unpaired_parts(
        self, reader: FileReader, files: Sequence[File], row_filter: RowFilter
    ) -> Iterator[Part]:
        """Yield the parts of each large file, and one part for each run of small ones."""
        for are_small, run in groupby(self._not_ruled_out(reader, files, row_filter), _is_small):
            files_at_a_time = _SMALL_FILES_PER_PART if are_small else 1
            while neighbours := list(islice(run, files_at_a_time)):
                if len(neighbours) > 1:
                    yield reader.together(neighbours, self.wanted, row_filter)
                else:
                    yield from reader.parts(
                        neighbours[0],
                        self.wanted,
                        row_filter=row_filter,
                        is_only_file=len(files) == 1,
                    )

    def _check_files(self, files: Sequence[File]) -> None:
        """Refuse options that do not suit the number of files, or their names."""
        truth = self._truth_files
        others = self._other_models_files
        is_paired = bool(truth or others)
        if self.id and not is_paired:
            raise InputError(
                "id= pairs predictions with a file of true labels; name it with truth="
            )
        if is_paired and not self.id and max(map(len, [files, truth, *others])) > 1:
            if others and not self.template.spec.is_comparison:
                raise InputError(
                    "a model or the truth has several files, which cannot be paired by row; name "
                    "an id column with id="
                )
            option = "truth" if truth else "against"
            raise InputError(
                f"{option}= pairs one file by row; for several, name an id column with id="
            )
        if self.reading.sheet and not _is_shard(files):
            names = (file.path.lower() for file in chain(files, truth, *others))
            if not any(name.endswith(workbook.SUFFIXES) for name in names):
                raise effects.no_effect("sheet", "no file is named .xlsx")

    def _not_ruled_out(
        self, reader: FileReader, files: Sequence[File], row_filter: RowFilter
    ) -> Sequence[File]:
        """Return the files whose partitions may hold a row that meets the conditions."""
        kept = [file for file in files if not row_filter.rules_out(file.keys)]
        if len(kept) == len(files):
            return files
        # A file's own column may be named like a partition key, and then the key says nothing.
        sample = (kept or files)[0]
        rows = next(chain.from_iterable(reader.parts(sample, self.wanted)), None)
        return (
            kept
            if rows is None or row_filter.agrees_with_partition_keys(rows, sample.keys)
            else files
        )


def _is_small(file: File) -> bool:
    return file.kind == "file" and file.size <= SMALL_BYTES


def _is_shard(files: Sequence[File]) -> bool:
    """Return whether these are one task's share of a job's files."""
    if len(files) != 1:
        return False
    _, shares = files[0].share
    return files[0].is_one_of_several or shares > 1
