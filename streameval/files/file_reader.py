"""From one file to its rows, with a column for each argument of `update`."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import chain

from streameval.accumulators.base import Accumulator, empty_accumulator
from streameval.errors import InputError
from streameval.files import absent_labels
from streameval.files.cells import roles, selection
from streameval.files.cells.reading import ReadOptions
from streameval.files.cells.roles import Roles
from streameval.files.cells.row_filter import RowFilter
from streameval.files.cells.selection import Selection
from streameval.files.cells.spelling import number
from streameval.files.formats import headerless, opening, parquet_parts
from streameval.files.formats.delimited import Delimited
from streameval.files.formats.frames import FrameSource
from streameval.files.formats.json_rows import JsonLines
from streameval.files.formats.npy import Npy
from streameval.files.formats.parquet import Parquet
from streameval.files.formats.parquet_parts import ParquetParts
from streameval.files.identifying_columns import columns_to_compare, ids_or_times, other_columns
from streameval.files.locations.stores import File
from streameval.files.rows import BARE, ROW_ID, SHARED, Part, Rows, Source, joined
from streameval.state.spec import Spec

COMPARED = "compared"
"""The role of the columns that are read only to say which example a row is."""
_NAMES_IN_AN_EXAMPLE = 3


class FileReader:
    """Opens the files of one job, and finds the wanted columns in each."""

    def __init__(self, template: Accumulator, reading: ReadOptions) -> None:
        self._task_name = template.spec.task.name
        self._task_template = empty_accumulator(Spec(template.spec.task))
        self._reading = reading
        self._is_partly_labelled = template.spec.is_partly_labelled
        self.is_of_spans = self._task_name == "spans"
        self.used: set[str | tuple[str, ...]] = set()
        """What the files so far were opened with, as `effects.check_used` takes it."""
        self._first_file_with: dict[str, str] = {}
        """The first file that was read by its usual "y_pred", and the first by its "y_score"."""

    def parts(
        self,
        file: File,
        wanted: Roles,
        side: str = "",
        row_filter: RowFilter | None = None,
        also: Roles | None = None,
        is_paired_by_row: bool = False,
        is_only_file: bool = False,
        watched: Collection[str] | None = (),
        has_identifiers: bool = False,
    ) -> Iterator[Part]:
        """Yield the parts of a file, with the `wanted` columns, and those of `also` if it has them.

        `side` is the role of a file that is paired with another, and need not name that column.
        One that `is_paired_by_row` also gives the columns that say which example each row is:
        those with a key's name, and the `watched` ones, where None stands for all the others.
        With `has_identifiers`, it gives any ids or times that are not wanted, in the same way.
        With a `row_filter`, Parquet's row groups are left out if they cannot hold a wanted row.
        If it `is_only_file` of its job and has a schema, its rows have their final types.
        """
        share, shares = file.share
        with self.opened(file, wanted, side, also) as source:
            if source is None:
                return
            if share > 0 and not isinstance(source, Parquet):
                return  # No other format can be split, so the first share has all of it.
            self.used |= opening.used_by(source)
            if side:
                wanted = self._with_unnamed_columns(source, wanted, side)
            if also and not source.is_bare:
                for role, names in also.items():
                    if selection.fits({role: names}, _keys_of(file), source.columns):
                        wanted = wanted | {role: names}
            if self._is_partly_labelled and not side:
                wanted = _with_labels_if_any(source, file, wanted)
            chosen = self.selected(source, file, wanted)
            compared = self._columns_to_compare(source, chosen, watched) if is_paired_by_row else {}
            # Whether a row of blanks is one of empty label sets depends on which columns are read.
            has_blank_rows = self._task_name == "multilabel" and not isinstance(source, Parquet)
            if has_identifiers and not has_blank_rows:
                compared = ids_or_times(source.columns, chosen.needs)
            if compared:
                chosen = self.selected(source, file, wanted | {COMPARED: list(compared.values())})
            chosen.set_column_types(source, bool(self._reading.time_format))
            if row_filter and isinstance(source, Parquet) and (row_filter.conditions or shares > 1):
                source.narrow(file.share, row_filter.range_tests(chosen.roles))
            has_final_types = is_only_file and isinstance(source, Parquet | FrameSource)
            for part in chosen.parts(source, file.keys):
                if absent_labels.LATER_FIELDS in wanted:
                    part = absent_labels.with_later_labels(part)
                yield opening.named(file.name, _from_file(part, file, compared, has_final_types))

    def together(self, files: Sequence[File], wanted: Roles, row_filter: RowFilter) -> Part:
        """Yield the rows of many small files in few batches, since each batch has a fixed cost."""

        def parts_of(group: ParquetParts | File) -> Iterator[Part]:
            if isinstance(group, File):
                return self.parts(group, wanted, row_filter=row_filter)
            self.used |= opening.used_by(group)
            present = wanted
            if self._is_partly_labelled:
                present = _with_labels_if_any(group, group.first, wanted)
            return self.selected(group, group.first, present).parts(group, {})

        parts = chain.from_iterable(map(parts_of, parquet_parts.grouped(files)))
        yield from joined(chain.from_iterable(parts))

    def opened(
        self,
        file: File,
        wanted: Roles,
        side: str = "",
        also: Roles | None = None,
        needs_every_row: bool = True,
    ) -> AbstractContextManager[Source | None]:
        """Open the file at the header that has the wanted columns. An empty part gives None."""
        if isinstance(file.stream, Source):  # It stands for a data frame.
            return nullcontext(file.stream)
        keys = _keys_of(file)
        if selection.fits(wanted, keys, ()):
            keys = ()  # A header has to name something, or any line would do.
        is_header = partial(self._fits, wanted, keys)
        if self._is_partly_labelled and not side and wanted.get("y_true") == []:
            is_header = partial(self._fits, absent_labels.without_truth(wanted), keys)
        # CoNLL then has true and predicted tags.
        has_both_tags = "y_true" in (also or {}) and self.is_of_spans
        is_unnamed = bool(side) and not any(wanted.values()) and not has_both_tags
        expected = opening.Expected(
            self._task_template,
            is_header,
            may_be_bare=lambda: is_unnamed or is_header([BARE]),
            may_be_empty=file.is_one_of_several,
            is_truth=side == "y_true",
            needs_every_row=needs_every_row,
        )
        return opening.opened(file, expected, self._reading)

    def selected(self, source: Source, file: File, wanted: Roles) -> Selection:
        """Return the source's columns for each argument, or raise an error that lists them."""
        if isinstance(source, JsonLines):  # A field that the first records lack may come later.
            fits = partial(selection.fits, keys=list(file.keys), columns=source.columns)
            later_fields = [name for name in file.lacks if not fits({"by": [name]})]
            source.columns = [*source.columns, *later_fields]
        keys = _keys_of(file)
        if wanted.get("y_pred") == [] and self._task_name == "binary":
            wanted = self._with_usual_score(wanted, keys, source.columns)
            self._check_read_alike(source, "y_pred" if "y_pred" in wanted else "y_score")
        try:
            return selection.select(wanted, source.columns, keys, source.name)
        except roles.NoSuchColumnError as error:
            if isinstance(source, Delimited) and not source.header.is_given:
                raise self._with_header_remedy(error, source, wanted) from None
            raise

    def _check_read_alike(self, source: Source, role: str) -> None:
        """Refuse to read one file by its predictions and another by its scores."""
        first_file_with = self._first_file_with
        first_file_with.setdefault(role, source.name)
        if len(first_file_with) > 1:
            raise InputError(
                f"{first_file_with['y_pred']} has predictions, and {first_file_with['y_score']} "
                "has only scores; say which to read with y_pred= or y_score="
            )

    def _fits(self, wanted: Roles, keys: Sequence[str], columns: Sequence[str]) -> bool:
        return selection.fits(self._with_usual_score(wanted, keys, columns), keys, columns)

    def _with_usual_score(
        self, wanted: Roles, keys: Sequence[str], columns: Sequence[str]
    ) -> Roles:
        """Return `wanted`, with a binary task's `score` in place of predictions that it lacks."""
        is_unnamed = wanted.get("y_pred") == [] and "y_score" not in wanted
        if not is_unnamed or self._task_name != "binary" or self._reading.extract:
            return wanted
        # Beside a column such as pred_label, a score may be only the confidence in it.
        if any(map(roles.MAY_BE_PREDICTIONS.fullmatch, [*columns, *keys])):
            return wanted
        scores = [
            column for name in roles.DEFAULT_SCORE_COLUMNS for column in roles.like(name, columns)
        ]
        if len(scores) != 1:
            return wanted
        others = {role: names for role, names in wanted.items() if role != "y_pred"}
        return others | {"y_score": scores}

    def _with_header_remedy(
        self, error: roles.NoSuchColumnError, source: Delimited, wanted: Roles
    ) -> InputError:
        """Return the error with a remedy for a file whose first line is, or may be, a row."""
        width = len(source.columns)
        if self._reading.columns:
            remedy = f"give columns= once more, with a list of this file's {width} columns"
        else:
            remedy = "name its columns in order"
        remedy += f", as in columns={_example_header(wanted, width)!r}"
        if headerless.is_data(source.text, source.header):
            return InputError(f"{error.problem}; it seems to have no header, so {remedy}")
        return InputError(f"{error}, or if the file has no header, {remedy}")

    def _columns_to_compare(
        self, source: Source, chosen: Selection, watched: Collection[str] | None
    ) -> dict[str, str]:
        """Return the columns that may say which example a row is, but for labels and scores."""
        counted_roles = roles.among(chosen.roles, roles.MATRIX_ROLES)
        counted = {name for role in counted_roles for name in chosen.roles[role]}
        others = [name for name in source.columns if name not in counted]
        compared = columns_to_compare(others, self.is_of_spans)
        used = [*chain(*chosen.roles.values()), *chosen.needs, *compared.values()]
        for name, column in other_columns(source.columns, used).items():
            if watched is None or name in watched:
                compared[SHARED + name] = column
        return compared

    def _with_unnamed_columns(self, source: Source, wanted: Roles, side: str) -> Roles:
        """Return `wanted`, with the columns of a file that holds nothing but the role `side`."""
        if wanted.get(side) != [] or roles.Columns(source.columns).fit({side: []}):
            return wanted
        columns = [name for name in source.columns if not roles.ROW_NAMES.fullmatch(name)]
        # R and pandas save a vector as one column beside the row names.
        is_vector = len(columns) == 1 and len(source.columns) > 1
        if side == "y_pred" and "y_pred" not in self._with_usual_score(wanted, (), columns):
            return wanted
        id_names = [*wanted.get("id", ()), "id"]
        columns = [name for name in columns if not roles.like(name, id_names)]
        if side == "y_pred" and self._is_array_of_scores(source):
            return {
                "y_score" if role == side else role: names or columns
                for role, names in wanted.items()
            }
        has_header = all(isinstance(number(name), str) for name in columns)
        are_indicators = self._task_name == "multilabel" and side == "y_true" and len(columns) > 1
        if source.is_bare or (is_vector and columns) or (are_indicators and has_header):
            return wanted | {side: columns}
        return wanted

    def _is_array_of_scores(self, source: Source) -> bool:
        """Return whether a model's file is a NumPy array of scores, and not of labels."""
        if not (isinstance(source, Npy) and source.is_bare):
            return False
        if self._task_name == "multiclass":
            return len(source.shape) == 2 and source.shape[1] > 1
        return source.dtype.kind == "f"


def without_identifiers(rows: Rows) -> Rows:
    """Return rows that were read with `has_identifiers` as they would be without it."""
    if COMPARED not in rows.roles:
        return rows
    extra = rows.roles[COMPARED]
    columns = {
        name: cells
        for name, cells in rows.columns.items()
        if name not in extra and not name.startswith(ROW_ID)
    }
    used = {role: names for role, names in rows.roles.items() if role != COMPARED}
    return replace(rows, columns=columns, roles=used)


def _with_labels_if_any(source: Source, file: File, wanted: Roles) -> Roles:
    """Return the columns to read from a file that may have few true labels, or none.

    A JSON field that the first records lack is added to the source, since it may come later.
    """
    keys = _keys_of(file)
    if absent_labels.lacks_usual_column(wanted, keys, source.columns):
        wanted = absent_labels.without_truth(wanted)
        if isinstance(source, JsonLines):
            usual = list(roles.usual_columns("y_true"))
            source.columns = [*source.columns, *usual]
            wanted[absent_labels.LATER_FIELDS] = usual
    elif isinstance(source, JsonLines):
        for name in wanted.get("y_true", ()):
            is_known = selection.fits({"y_true": [name]}, keys, source.columns)
            if not is_known and absent_labels.mentions_field(file.path, name):
                source.columns = [*source.columns, name]
    return wanted


def _keys_of(file: File) -> tuple[str, ...]:
    """Return the columns that a file has without holding them: partition keys and empty ones."""
    return (*file.keys, *file.lacks)


def _example_header(wanted: Roles, width: int) -> str:
    """Return what `columns=` might be for a file that has `width` columns."""
    names: list[str] = []
    for role in sorted(wanted, key=lambda role: role != "id"):
        names += wanted[role] or [roles.DEFAULT_COLUMNS[role][1]]  # That is "label" or "pred".
    if len(names) < width and "id" not in names:
        names.insert(0, "id")
    if len(names) != width:
        names = [*names[:_NAMES_IN_AN_EXAMPLE], "..."]
    return ",".join(names)


def _from_file(part: Part, file: File, compared: dict[str, str], has_final_types: bool) -> Part:
    """Yield the rows with their file, and with the `compared` columns under their common names."""
    for rows in part:
        rows.file = file
        rows.has_final_types = has_final_types
        if compared:
            rows.columns |= {common: rows.columns[name] for common, name in compared.items()}
            rows.roles = {role: names for role, names in rows.roles.items() if role != COMPARED}
        yield rows
