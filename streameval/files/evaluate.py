"""`streameval.evaluate`, which can be imported without pyarrow."""

from __future__ import annotations

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from importlib.util import find_spec
from os import fspath
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, TypeVar, cast

from streameval.accumulators.base import Accumulator, empty_accumulator, spec_of_template
from streameval.errors import InputError, brief
from streameval.files import effects
from streameval.files.cautions import cautions, cautions_of_job, of_labelling
from streameval.files.cells.roles import PREDICTIONS, SCORES
from streameval.files.joins.lateness import STRICT, Lateness
from streameval.inputs.clocks import Timed
from streameval.state import settings
from streameval.storage import PathLike

if TYPE_CHECKING:
    from streameval.files.cells.feeder import Outcome
    from streameval.files.job import Job
    from streameval.files.locations.stores import File

A = TypeVar("A", bound=Accumulator)
Names: TypeAlias = str | Sequence[str] | None


class ArrowExporter(Protocol):
    """A table that exports an Arrow stream, as pandas, Polars and DuckDB do."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class LazyQuery(Protocol):
    """A Polars lazy frame."""

    def collect_schema(self) -> Any: ...


Frame: TypeAlias = ArrowExporter | LazyQuery


def evaluate(
    template: A,
    paths: PathLike | Sequence[PathLike] | Frame,
    *,
    y_true: Names = None,
    y_pred: Names = None,
    y_score: Names = None,
    sample_weight: str | None = None,
    truth: PathLike | Frame | None = None,
    id: str | None = None,
    on_bad_row: Literal["error", "skip"] = "error",
    ignore_case: bool | None = None,
    ids: bool = False,
    encoding: str = "utf-8",
    where: str | Sequence[str] | None = None,
    unknown: Literal["error", "miss"] | None = None,
    extract: str | None = None,
    time_format: str | None = None,
    sheet: str | None = None,
    against: PathLike | Frame | None = None,
    repeated: Literal["error", "first", "last"] = "error",
    unlabelled: str | int = "error",
    wait: str | timedelta | int | None = None,
    columns: Names | Sequence[Sequence[str]] = None,
    records: Names = None,
    pair_by_row: bool = False,
    **more: Names,
) -> A:
    """Return a new accumulator like `template`, with the rows of some files or of a data frame.

    `paths` names files, globs or folders. It may instead be a pandas or Polars frame, a Polars
    lazy frame, a DuckDB relation, or anything else that exports an Arrow stream.

    `y_true`, `y_pred`, `y_score` and `sample_weight` name columns, and `more` those of further
    arguments such as by and time. `where` keeps the rows that meet conditions such as "v>1", and
    `on_bad_row="skip"` leaves out those that cannot be counted.

    `ignore_case` joins labels that differ only in case, or if False keeps them apart. `ids` says
    that lists of numbers hold labels. `extract` is a regular expression that takes a prediction out
    of free text, and `unknown` replaces the template's setting. `time_format` is as for `strptime`.

    `encoding` is that of text files, and `sheet` names a workbook's. `columns` names those of a
    file that has no header, or is a list of such lists for files that differ. `records` is the
    field that holds the rows of a file that is one JSON object. docs/files.md has the formats.

    `truth` is a file or frame of true labels, and for a Comparison `against` is one of model B's
    predictions. They are paired by the column `id`, or else by row; `pair_by_row` insists on that
    where their ids or words differ. With `id`, `repeated` picks one of an id's labels, and
    `unlabelled` is "skip" or a label to assume where there is none, for predictions older than
    `wait`.

    >>> import streameval as se
    >>> from pathlib import Path
    >>> _ = Path("rows.csv").write_text("label,pred\\ncat,cat\\ncat,dog\\n")
    >>> se.evaluate(se.Multiclass(), "rows.csv").accuracy()
    0.5
    """
    _require_pyarrow()
    from streameval.files.given_data import GivenData

    data = GivenData.of(paths, truth, against)
    named = {"y_true": y_true, "y_pred": y_pred, "y_score": y_score, "sample_weight": sample_weight}
    job = job_for(
        template,
        named | more,
        truth=data.truth,
        id=id,
        on_bad_row=on_bad_row,
        ignore_case=ignore_case,
        ids=ids,
        encoding=encoding,
        where=where,
        unknown=unknown,
        extract=extract,
        time_format=time_format,
        sheet=sheet,
        against=data.against,
        repeated=repeated,
        unlabelled=unlabelled,
        wait=wait,
        columns=columns,
        records=records,
        pair_by_row=pair_by_row,
    )
    if data.has_only_frames:
        effects.check_for_frames(job.reading)
    job = replace(job, frames=data.frames)
    files = data.files(paths)
    return finished(template, job, job.run(files), files)


READING = ("on_bad_row", "ignore_case", "ids", "where", "unknown", "extract", "time_format")
OF_FILES = (
    "truth",
    "against",
    "id",
    "encoding",
    "sheet",
    "repeated",
    "unlabelled",
    "wait",
    "columns",
    "records",
    "pair_by_row",
)
"""With READING, the keywords of `evaluate` that name no column."""


def job_for(
    template: Accumulator,
    named: Mapping[str, Names],
    /,
    *,
    truth: PathLike | None = None,
    id: str | None = None,
    on_bad_row: str = "error",
    where: Names = None,
    unknown: str | None = None,
    against: PathLike | None = None,
    repeated: str | None = None,
    unlabelled: Any = None,
    wait: Any = None,
    ignore_case: bool | None = None,
    columns: Any = None,
    records: Names = None,
    pair_by_row: bool | None = None,
    is_resumed: bool = False,
    **options: Any,
) -> Job:
    """Return the job for `evaluate`'s keywords, which are checked before any file is read.

    `named` has the columns of each argument, and `options` the other fields of Reading. A follower
    that `is_resumed` must repeat its options, so it may keep one that has no effect.
    """
    _require_pyarrow()
    from streameval.files.cells.answers import Extractor
    from streameval.files.cells.reading import Reading
    from streameval.files.cells.times import check_format
    from streameval.files.cells.where import Condition
    from streameval.files.job import Job

    wanted = wanted_for(template, named, against is not None)
    spec = template.spec
    clock = spec.windows.clock if spec.windows else None
    skip = settings.choice("on_bad_row", on_bad_row, ("error", "skip")) == "skip"
    conditions = [where] if isinstance(where, str) else list(where or ())
    fields = [records] if isinstance(records, str) else list(records or ())
    reading = Reading(
        skip,
        bool(ignore_case),
        where=conditions or None,
        columns=lists_of_columns(columns),
        records=fields or None,
        **options,
    )
    parsed = list(map(Condition, conditions))
    if parsed:
        wanted["where"] = [each.column for each in parsed]
    check_format(reading.time_format)
    if reading.time_format and not (conditions or isinstance(clock, Timed)):
        raise InputError("time_format= needs time=, with every= a duration")
    if reading.extract is not None:
        Extractor(reading.extract, reading.ignore_case)
        if spec.task.name == "spans" or not wanted.keys() & PREDICTIONS:
            raise InputError("extract= applies to a column of predicted labels, but not to spans")
    if unknown not in (None, spec.task.settings.get("unknown", "error")):
        if spec.task.name not in ("binary", "multiclass"):
            raise InputError("unknown= applies to binary and multiclass tasks")
        template = empty_accumulator(spec.with_task_settings(unknown=unknown))
    assumes_unit = bool(spec.windows and not spec.windows.unit_is_given) and isinstance(
        clock, Timed
    )
    truth, against = (None if each is None else fspath(each) for each in (truth, against))
    late = Lateness.of(clock, repeated, unlabelled, wait)
    if late != STRICT and not (truth and id):
        raise InputError("repeated=, unlabelled= and wait= need both truth= and id=")
    job = Job(
        template,
        wanted,
        reading,
        truth,
        id,
        assumes_unit,
        against,
        late=late,
        pairs_by_row=bool(pair_by_row),
        keeps_case=ignore_case is False,
    )
    if not is_resumed:
        effects.check_job(job, compares_times=any(each.has_times for each in parsed))
    return job


def _require_pyarrow() -> None:
    if find_spec("pyarrow") is None:
        raise ImportError("reading files or frames needs pyarrow: pip install 'streameval[cli]'")


def lists_of_columns(columns: Any) -> list[list[str]] | None:
    """Return a list of names for each kind of file, from "a,b", ["a", "b"] or several lists."""
    if columns is None:
        return None
    if isinstance(columns, str):
        columns = [columns]
    lists = [columns] if all(isinstance(each, str) for each in columns) else columns
    found = []
    for each in lists:
        if not isinstance(each, list | tuple) or not all(isinstance(name, str) for name in each):
            raise InputError(f"columns={brief(columns)} must be names, or lists of names")
        names = [name.strip() for name in ",".join(each).split(",")]
        if "" in names or len(set(names)) < len(names):
            raise InputError(
                f"columns={brief(names)} must give each column a name of its own; files that "
                "differ take a list each"
            )
        found.append(names)
    return found


def wanted_for(
    template: Accumulator, columns: Mapping[str, Names], has_rival_file: bool
) -> dict[str, list[str]]:
    """The columns to look for, by argument. An empty list asks for the usual name."""
    spec = spec_of_template(template)
    given = {
        role: [str(names)] if isinstance(names, str | int) else list(map(str, names))
        for role, names in columns.items()
        if names is not None
    }
    over = list(spec.slices.over) if spec.slices else []
    needed, optional = spec.required_columns, spec.optional_columns
    if over and len(given.setdefault("over", over)) != len(over):
        raise InputError(f"over= needs a column for each of {over}")
    if unknown := [role for role in given if role not in (*needed, *optional)]:
        raise InputError(f"{unknown[0]}= does not apply to {spec.kind}")
    if absent := [role for role in needed if role not in given]:
        raise InputError(f"{spec.kind} needs a column named by {absent[0]}=")
    if spec.is_comparison:
        return {"y_true": []} | _of_two_models(given, has_rival_file)
    if has_rival_file:
        raise InputError(f"against= needs a Comparison, not {spec.kind}")
    has_confidence = spec.task.settings.get("scores") == "confidence"
    if has_confidence and "y_score" in optional and "y_score" not in given:
        raise InputError('scores="confidence" needs a column named by y_score=')
    predicts = "y_score" in given and not has_confidence
    usual = ["y_true", "y_pred"] if "y_pred" in optional and not predicts else ["y_true"]
    return {role: [] for role in usual} | given


def _of_two_models(given: dict[str, list[str]], has_rival_file: bool) -> dict[str, list[str]]:
    for a, b in (PREDICTIONS[1:], SCORES[1:]):
        if (a in given) != (b in given):
            raise InputError(f"Comparison needs a column named by {b if a in given else a}= too")
    if given.keys() & {"pred_a", "score_a"}:
        return given
    if not has_rival_file:
        raise InputError("Comparison needs a column named by pred_a=, or by score_a=")
    return given | {"pred_a": [], "pred_b": []}


def finished(template: A, job: Job, outcome: Outcome, files: Sequence[File] = ()) -> A:
    """Return the accumulator of all a job's rows, having checked it and given any warnings.

    It knows that it holds the rows of `files`, so a merge that would count them twice is refused.
    """
    from streameval.files.recording import state_of_run

    job.check(outcome)
    for message in (
        *cautions(outcome.acc, outcome.skipped),
        *cautions_of_job(job, outcome),
        *of_labelling(outcome.labelling),
    ):
        warnings.warn(message, stacklevel=3)
    return cast(A, state_of_run(outcome, job, files))
