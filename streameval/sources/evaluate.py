"""`streameval.evaluate`, which can be imported without pyarrow."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from os import fspath
from typing import TYPE_CHECKING, Literal, TypeAlias, TypeVar, cast

from streameval.accumulators import settings
from streameval.accumulators.base import Accumulator, check_template
from streameval.accumulators.handle import Handle
from streameval.errors import InputError
from streameval.sources.cautions import cautions
from streameval.storage import PathLike

if TYPE_CHECKING:
    from streameval.sources.job import Job, Outcome

A = TypeVar("A", bound=Accumulator)
Names: TypeAlias = str | Sequence[str] | None


def evaluate(
    template: A,
    paths: PathLike | Sequence[PathLike],
    *,
    y_true: Names = None,
    y_pred: Names = None,
    y_score: Names = None,
    sample_weight: str | None = None,
    truth: PathLike | None = None,
    id: str | None = None,
    on_bad_row: Literal["error", "skip"] = "error",
    ignore_case: bool = False,
    ids: bool = False,
    encoding: str = "utf-8",
    **columns: Names,
) -> A:
    """A new accumulator like `template`, of the rows in the files at `paths`.

    `y_true`, `y_pred`, `y_score` and `sample_weight` name columns, and `columns` those of further
    arguments such as by and time. `truth` is a file of true labels, paired by row or by the column
    `id`. `on_bad_row="skip"` leaves out the rows that cannot be counted. `ignore_case` joins labels
    that differ only in case, `ids` says that lists of numbers hold labels, and `encoding` is that
    of text files. docs/command-line.md describes the formats.

    >>> import streameval as se
    >>> from pathlib import Path
    >>> _ = Path("rows.csv").write_text("label,pred\\ncat,cat\\ncat,dog\\n")
    >>> se.evaluate(se.Multiclass(), "rows.csv").accuracy()
    0.5
    """
    named = {"y_true": y_true, "y_pred": y_pred, "y_score": y_score, "sample_weight": sample_weight}
    job = job_for(template, named | columns, truth, id, on_bad_row, ignore_case, ids, encoding)
    from streameval.sources.locations.paths import expand

    return finished(template, job.run(expand(paths)))


def job_for(
    template: Accumulator,
    columns: Mapping[str, Names],
    truth: PathLike | None = None,
    id: str | None = None,
    on_bad_row: str = "error",
    ignore_case: bool = False,
    ids: bool = False,
    encoding: str = "utf-8",
) -> Job:
    if find_spec("pyarrow") is None:
        raise ImportError("reading files needs pyarrow: pip install 'streameval[cli]'")
    from streameval.sources.cells.feeder import Reading
    from streameval.sources.job import Job

    skip = settings.choice("on_bad_row", on_bad_row, ("error", "skip")) == "skip"
    reading = Reading(skip, ignore_case, ids, encoding)
    return Job(
        template,
        wanted_for(template, columns),
        reading,
        None if truth is None else fspath(truth),
        id,
    )


def wanted_for(template: Accumulator, columns: Mapping[str, Names]) -> dict[str, list[str]]:
    """The columns to look for, by argument. An empty list asks for the usual name."""
    check_template(template)
    given = {
        role: [names] if isinstance(names, str) else list(names)
        for role, names in columns.items()
        if names is not None
    }
    handle = Handle(template)
    needed, optional = handle.needed, handle.optional
    if unknown := [role for role in given if role not in (*needed, *optional)]:
        raise InputError(f"{unknown[0]}= does not apply to {handle.kind}")
    if absent := [role for role in needed if role not in given]:
        raise InputError(f"{handle.kind} needs a column named by {absent[0]}=")
    has_confidence = handle.settings.get("scores") == "confidence"
    if has_confidence and "y_score" in optional and "y_score" not in given:
        raise InputError('scores="confidence" needs a column named by y_score=')
    predicts = "y_score" in given and not has_confidence
    usual = ["y_true", "y_pred"] if "y_pred" in optional and not predicts else ["y_true"]
    return {role: [] for role in usual} | given


def finished(template: A, outcome: Outcome) -> A:
    for message in cautions(*outcome):
        warnings.warn(message, stacklevel=3)
    return cast(A, outcome.acc)
