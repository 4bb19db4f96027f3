"""From one file to its rows, with a column for each argument of `update`."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain

from streameval.accumulators.base import Accumulator
from streameval.accumulators.handle import Handle
from streameval.accumulators.multiclass import Multiclass
from streameval.accumulators.multilabel import Multilabel
from streameval.accumulators.spans import Spans
from streameval.sources.cells import roles, selection
from streameval.sources.cells.reading import Reading
from streameval.sources.cells.roles import Roles
from streameval.sources.cells.sieve import Sieve
from streameval.sources.cells.spelling import number
from streameval.sources.formats import opening, parquet_parts
from streameval.sources.formats.npy import Npy
from streameval.sources.formats.parquet import Parquet
from streameval.sources.formats.parquet_parts import ParquetParts
from streameval.sources.locations.stores import File
from streameval.sources.rows import BARE, Part, Source, joined

_ROW_NAMES = re.compile(r"\s*|Unnamed: 0|__index_level_[0-9]__")


class FileReader:
    def __init__(self, template: Accumulator, reading: Reading) -> None:
        self._core, self._reading = Handle(template).core, reading
        self.is_of_spans = isinstance(self._core, Spans)

    def parts(
        self, file: File, wanted: Roles, side: str = "", sieve: Sieve | None = None,
        also: Roles | None = None,
    ) -> Iterator[Part]:  # fmt: skip
        """`side` is the role of a file that is paired with another, and need not name it.

        It gives the columns of `also` if it has them.
        """
        keys = (*file.keys, *file.lacks)
        # A header has to name something, or any line would do.
        is_header = partial(
            selection.fits, wanted, () if selection.fits(wanted, keys, ()) else keys
        )
        is_unnamed = bool(side) and not any(wanted.values())
        is_unnamed &= not (also and self.is_of_spans)  # CoNLL then has both tags.
        expected = opening.Expected(
            self._core, is_header, lambda: is_unnamed or is_header([BARE]),
            file.is_one_of_several, side != "y_true",
        )  # fmt: skip
        with opening.opened(file, expected, self._reading) as source:
            if source is None or (file.share[0] and not isinstance(source, Parquet)):
                return
            wanted = self._for_bare(source, wanted, side) if side else wanted
            if also and not source.is_bare and selection.fits(also, keys, source.columns):
                wanted = wanted | also
            chosen = selection.select(wanted, source.columns, keys, source.name)
            chosen.explain_to(source, bool(self._reading.time_format))
            if sieve and isinstance(source, Parquet) and (sieve.conditions or file.share[1] > 1):
                source.narrow(file.share, sieve.range_tests(chosen.roles))
            for part in chosen.parts(source, file.keys):
                yield opening.named(file.name, part)

    def together(self, files: Sequence[File], wanted: Roles, sieve: Sieve) -> Part:
        """Small files, in few batches, since each batch has a fixed cost."""

        def parts_of(each: ParquetParts | File) -> Iterator[Part]:
            if isinstance(each, File):
                return self.parts(each, wanted, sieve=sieve)
            keys = (*each.first.keys, *each.first.lacks)
            return selection.select(wanted, each.columns, keys, each.name).parts(each, {})

        parts = chain.from_iterable(map(parts_of, parquet_parts.grouped(files)))
        yield from joined(chain.from_iterable(parts))

    def _for_bare(self, source: Source, wanted: Roles, role: str) -> Roles:
        """A file that has nothing but labels or scores need not have them named."""
        if wanted.get(role) != [] or roles.Columns(source.columns).fit({role: []}):
            return wanted
        columns = [name for name in source.columns if not _ROW_NAMES.fullmatch(name)]
        is_vector = len(columns) == 1 < len(source.columns)  # As R and pandas save one.
        columns = [name for name in columns if not roles.like(name, wanted.get("id", ()))]
        if isinstance(source, Npy) and source.is_bare and role == "y_pred":
            is_multiclass = isinstance(self._core, Multiclass)
            if source.shape[1:] > (1,) if is_multiclass else source.dtype.kind == "f":
                return {
                    "y_score" if each == role else each: names or columns
                    for each, names in wanted.items()
                }
        has_header = all(isinstance(number(name), str) for name in columns)
        are_indicators = isinstance(self._core, Multilabel) and role == "y_true" and columns[1:]
        if source.is_bare or (is_vector and columns) or (are_indicators and has_header):
            return wanted | {role: columns}
        return wanted
