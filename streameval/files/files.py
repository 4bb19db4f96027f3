"""From one file to its rows, with a column for each argument of `update`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from itertools import chain

from streameval.accumulators.base import Accumulator, empty_accumulator
from streameval.errors import InputError
from streameval.files.cells import roles, selection
from streameval.files.cells.reading import Reading
from streameval.files.cells.roles import Roles
from streameval.files.cells.selection import Selection
from streameval.files.cells.sieve import Sieve
from streameval.files.cells.spelling import number
from streameval.files.formats import headerless, opening, parquet_parts
from streameval.files.formats.delimited import Delimited
from streameval.files.formats.json_rows import JsonLines
from streameval.files.formats.npy import Npy
from streameval.files.formats.parquet import Parquet
from streameval.files.formats.parquet_parts import ParquetParts
from streameval.files.joins import in_step
from streameval.files.locations.stores import File
from streameval.files.rows import BARE, Part, Source, joined
from streameval.state.spec import Spec

_COMPARED = "compared"
"""The role of the columns that are read only to see that two files are in step."""


class FileReader:
    def __init__(self, template: Accumulator, reading: Reading) -> None:
        self._task = template.spec.task.name
        self._core = empty_accumulator(Spec(template.spec.task))
        self._reading = reading
        self.is_of_spans = self._task == "spans"
        self.used: set[str | tuple[str, ...]] = set()
        """What the files so far were opened with, as `effects.check_used` takes it."""
        self._by_prediction: dict[bool, str] = {}
        """A file that has the usual column of predictions, and one that has only a score."""

    def parts(
        self,
        file: File,
        wanted: Roles,
        side: str = "",
        sieve: Sieve | None = None,
        also: Roles | None = None,
        is_paired_by_row: bool = False,
    ) -> Iterator[Part]:
        """`side` is the role of a file that is paired with another, and need not name it.

        It gives the columns of `also` if it has them. One that `is_paired_by_row` also gives those
        that say which example each row is.
        """
        with self.opened(file, wanted, side, also) as source:
            if source is None or (file.share[0] and not isinstance(source, Parquet)):
                return
            self.used |= opening.used_by(source)
            wanted = self._for_bare(source, wanted, side) if side else wanted
            keys = (*file.keys, *file.lacks)
            if also and not source.is_bare and selection.fits(also, keys, source.columns):
                wanted = wanted | also
            chosen = self.selected(source, file, wanted)
            compared = self._compared(source, chosen) if is_paired_by_row else {}
            if compared:
                chosen = self.selected(source, file, wanted | {_COMPARED: list(compared.values())})
            chosen.explain_to(source, bool(self._reading.time_format))
            if sieve and isinstance(source, Parquet) and (sieve.conditions or file.share[1] > 1):
                source.narrow(file.share, sieve.range_tests(chosen.roles))
            for part in chosen.parts(source, file.keys):
                yield opening.named(file.name, _from_file(part, file, compared))

    def together(self, files: Sequence[File], wanted: Roles, sieve: Sieve) -> Part:
        """Small files, in few batches, since each batch has a fixed cost."""

        def parts_of(each: ParquetParts | File) -> Iterator[Part]:
            if isinstance(each, File):
                return self.parts(each, wanted, sieve=sieve)
            self.used |= opening.used_by(each)
            return self.selected(each, each.first, wanted).parts(each, {})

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
        keys = (*file.keys, *file.lacks)
        # A header has to name something, or any line would do.
        is_header = partial(self._fits, wanted, () if selection.fits(wanted, keys, ()) else keys)
        is_unnamed = bool(side) and not any(wanted.values())
        is_unnamed &= not (also and self.is_of_spans)  # CoNLL then has both tags.
        expected = opening.Expected(
            self._core,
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
            own = partial(selection.fits, keys=list(file.keys), columns=source.columns)
            late = [name for name in file.lacks if not own({"by": [name]})]
            source.columns = [*source.columns, *late]
        keys = (*file.keys, *file.lacks)
        if wanted.get("y_pred") == [] and self._task == "binary":
            wanted = self._with_usual_score(wanted, keys, source.columns)
            self._by_prediction.setdefault("y_pred" in wanted, source.name)
            if len(self._by_prediction) > 1:
                raise InputError(
                    f"{self._by_prediction[True]} has predictions, and {self._by_prediction[False]}"
                    " has only scores; say which to read with y_pred= or y_score="
                )
        try:
            return selection.select(wanted, source.columns, keys, source.name)
        except roles.NoSuchColumnError as error:
            if isinstance(source, Delimited) and not source.header.is_given:
                raise self._without_header(error, source, wanted) from None
            raise

    def _fits(self, wanted: Roles, keys: Sequence[str], columns: Sequence[str]) -> bool:
        return selection.fits(self._with_usual_score(wanted, keys, columns), keys, columns)

    def _with_usual_score(
        self, wanted: Roles, keys: Sequence[str], columns: Sequence[str]
    ) -> Roles:
        """Return `wanted`, with a binary task's `score` in place of predictions that it lacks."""
        is_free = wanted.get("y_pred") == [] and "y_score" not in wanted
        if not (is_free and self._task == "binary") or self._reading.extract:
            return wanted
        # Beside a column such as pred_label, a score may be only the confidence in it.
        if any(map(roles.MAY_BE_PREDICTIONS.fullmatch, [*columns, *keys])):
            return wanted
        scores = [each for name in roles.USUAL_SCORES for each in roles.like(name, columns)]
        if len(scores) != 1:
            return wanted
        others = {role: names for role, names in wanted.items() if role != "y_pred"}
        return others | {"y_score": scores}

    def _without_header(
        self, error: roles.NoSuchColumnError, source: Delimited, wanted: Roles
    ) -> InputError:
        """Return the error with a remedy for a file whose first line is, or may be, a row."""
        width = len(source.columns)
        if self._reading.columns:
            remedy = f"give columns= once more, with a list of this file's {width} columns"
        else:
            remedy = "name its columns in order"
        roles_in_order = sorted(wanted, key=lambda role: role != "id")
        names = [name for role in roles_in_order for name in wanted[role] or roles.USUAL[role][1:2]]
        if len(names) < width and "id" not in names:
            names.insert(0, "id")
        example = ",".join(names if len(names) == width else [*names[:3], "..."])
        remedy += f", as in columns={example!r}"
        if headerless.is_data(source.text, source.header):
            return InputError(f"{error.problem}; it seems to have no header, so {remedy}")
        return InputError(f"{error}, or if the file has no header, {remedy}")

    def _compared(self, source: Source, chosen: Selection) -> dict[str, str]:
        """Return the columns that may say which example a row is, but for labels and scores."""
        counted = {name for role in roles.MATRIX_ROLES for name in chosen.roles.get(role, ())}
        others = [name for name in source.columns if name not in counted]
        return in_step.columns_to_compare(others, self.is_of_spans)

    def _for_bare(self, source: Source, wanted: Roles, role: str) -> Roles:
        """A file that has nothing but labels or scores need not have them named."""
        if wanted.get(role) != [] or roles.Columns(source.columns).fit({role: []}):
            return wanted
        columns = [name for name in source.columns if not roles.ROW_NAMES.fullmatch(name)]
        is_vector = len(columns) == 1 < len(source.columns)  # As R and pandas save one.
        if role == "y_pred" and "y_pred" not in self._with_usual_score(wanted, (), columns):
            return wanted
        ids = [*wanted.get("id", ()), "id"]
        columns = [name for name in columns if not roles.like(name, ids)]
        if isinstance(source, Npy) and source.is_bare and role == "y_pred":
            is_multiclass = self._task == "multiclass"
            if source.shape[1:] > (1,) if is_multiclass else source.dtype.kind == "f":
                return {
                    "y_score" if each == role else each: names or columns
                    for each, names in wanted.items()
                }
        has_header = all(isinstance(number(name), str) for name in columns)
        are_indicators = self._task == "multilabel" and role == "y_true" and columns[1:]
        if source.is_bare or (is_vector and columns) or (are_indicators and has_header):
            return wanted | {role: columns}
        return wanted


def _from_file(part: Part, file: File, compared: dict[str, str]) -> Part:
    """Yield the rows with their file, and with the `compared` columns under their common names."""
    for rows in part:
        rows.file = file
        if compared:
            rows.columns |= {name: rows.columns[own] for name, own in compared.items()}
            rows.roles = {role: names for role, names in rows.roles.items() if role != _COMPARED}
        yield rows
