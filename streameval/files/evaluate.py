"""`streameval.evaluate`, and the checking of its options.

The package imports this module even without pyarrow, so whatever needs that is imported when used.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from importlib.util import find_spec
from os import fspath
from typing import TYPE_CHECKING, Any, Literal, Protocol, TypeAlias, TypeVar, cast

from streameval.accumulators.base import Accumulator, empty_accumulator, spec_of_template
from streameval.errors import InputError, brief, warn_caller
from streameval.files import effects
from streameval.files.cells.roles import PREDICTIONS, Roles, among
from streameval.files.data_checks import count_warnings, job_warnings, labelling_warnings
from streameval.files.estimating import partly_labelled, unlabelled_option
from streameval.files.joins.lateness import STRICT, Lateness
from streameval.files.wanted_columns import wanted_columns
from streameval.inputs.clocks import TimeClock
from streameval.state import settings
from streameval.state.provenance import ESTIMATE
from streameval.state.spec import Spec
from streameval.storage import PathLike

if TYPE_CHECKING:
    from streameval.files.cells.feeder import ReadResult
    from streameval.files.cells.reading import ReadOptions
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
    paths: PathLike | Sequence[PathLike] | Frame | Mapping[str, PathLike | Frame],
    *,
    y_true: Names = None,
    y_pred: Names | Mapping[str, Names] = None,
    y_score: Names | Mapping[str, Names] = None,
    sample_weight: str | None = None,
    count: str | None = None,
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
    against: PathLike | Frame | Sequence[PathLike | Frame] | None = None,
    repeated: Literal["error", "first", "last"] = "error",
    unlabelled: str | int | None = None,
    wait: str | timedelta | int | None = None,
    columns: Names | Sequence[Sequence[str]] = None,
    records: Names = None,
    pair_by_row: bool = False,
    **more: Names,
) -> A:
    """Count the rows of files or of a data frame into a new accumulator.

    It needs the `cli` extra. The manual's reference page on files describes each format.

    Args:
        template: An accumulator whose settings are used, such as `Binary()`. Its rows are not
            copied, and it is not changed.
        paths: A file, glob or folder, or a list of them. It may instead be a pandas or Polars
            frame, a Polars lazy frame, a DuckDB relation, or anything else that exports an Arrow
            stream. For a `Leaderboard`, it may map each model's name to its own file or frame.
        y_true: The column of true labels, or a list of columns. By default it is the one named
            "y_true" or "label".
        y_pred: The column of predicted labels, or a list of columns. By default they come from
            `y_score` if that is given, and otherwise from a column with a usual name such as
            "y_pred" or "pred". For a `Leaderboard`, this and `y_score` may map each model's name to
            its columns. By default, models that share a file are in the columns of their names.
        y_score: The column of scores, or a list with a column for each class. By default no scores
            are read.
        sample_weight: The column of weights. By default each row counts once.
        count: The column that says how many equal rows each row stands for, as SQL's GROUP BY
            gives it. By default each is one row.
        truth: A second file or frame that holds the true labels. By default they are beside the
            predictions.
        id: The column by which rows are paired with those of `truth` or `against`. By default they
            are paired by position.
        on_bad_row: What to do with a row that cannot be counted. "error" raises an error that says
            where it is, and "skip" leaves it out with a warning.
        ignore_case: True joins labels that differ only in case, and False keeps them apart. By
            default such labels are refused, so that you choose.
        ids: For `Multilabel`, whether lists of numbers hold labels. By default they are 0/1
            indicators.
        encoding: The encoding of text files, by its name in Python.
        where: One or more conditions on columns, such as "version>1". Only rows that meet them all
            are counted.
        unknown: "miss" counts a prediction that is missing or is not a label as wrong, and "error"
            refuses it. By default the template's setting applies.
        extract: A regular expression that finds the predicted label in free text, such as a
            language model's answer. The label is its first group, or else the whole match. By
            default the whole cell is the label.
        time_format: The `strptime` format of times, such as "%d/%m/%Y", or "excel" for a
            spreadsheet's serial days. By default times are ISO 8601 text or numbers.
        sheet: The name of the sheet to read from a workbook. By default it is the one visible sheet
            that has the wanted columns.
        against: For a `Comparison`, a second file or frame that holds model B's predictions.
            `paths` then holds model A's. For a `Leaderboard`, a list with one for each model but
            the first.
        repeated: What to do when `truth` has several labels for one id. "error" refuses them, and
            "first" or "last" picks one. It needs `truth` and `id`.
        unlabelled: What to do with a prediction that has no label in `truth`. It is "error",
            which is the default, "skip", or a label to assume. These need `truth` and `id`.
            "estimate" counts every prediction, with or without `truth`, and puts the template's
            task in a `PartlyLabelled`. It is the default for a template that has one.
        wait: How long a prediction waits for its label before `unlabelled` applies, as a duration
            such as "7d" or a number of steps. By default it waits to the end of the files.
        columns: The column names of a file that has no header, or a list of such lists for files
            that differ. By default the header gives them.
        records: For a file that is one JSON object, the field that holds the list of rows.
        pair_by_row: Whether to pair two files by position even though their ids or words differ. By
            default that is refused.
        **more: The columns for further arguments of the template's `update`, such as
            `by="country"`, `time="timestamp"` or `pred_a="old"`.

    Returns:
        A new accumulator with the template's settings and the data's rows.

    Raises:
        InputError: If a column is missing, a row cannot be counted, or the options do not fit the
            data.
        ImportError: If the `cli` extra is not installed.

    Example:
        >>> import streameval as se
        >>> from pathlib import Path
        >>> _ = Path("rows.csv").write_text("label,pred\\ncat,cat\\ncat,dog\\n")
        >>> se.evaluate(se.Multiclass(), "rows.csv").accuracy()
        0.5
    """
    _require_pyarrow()
    from streameval.files.given_data import GivenData, first_and_others
    from streameval.files.model_names import with_model_names

    models = spec_of_template(template).model_names
    paths, against = first_and_others(paths, against, models)
    data = GivenData.of(paths, truth, against, models)
    named = {"y_true": y_true, "y_pred": y_pred, "y_score": y_score, "sample_weight": sample_weight}
    named["count"] = count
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
    template_with_names = with_model_names(job.template, job.wanted, paths, against)
    job = replace(job, template=template_with_names, frames=data.frames)
    files = data.files(paths)
    return finished(template, job, job.run(files), files)


READING_OPTIONS = ("on_bad_row", "ignore_case", "ids", "where", "unknown", "extract", "time_format")
"""The keywords of `evaluate` that say how cells are read."""
FILE_OPTIONS = (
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
"""The keywords of `evaluate` that say how files are opened and paired. Any others name columns."""


def job_for(
    template: Accumulator,
    named: Mapping[str, Names | Mapping[str, Names]],
    /,
    *,
    truth: PathLike | None = None,
    id: str | None = None,
    on_bad_row: str = "error",
    where: Names = None,
    unknown: str | None = None,
    against: PathLike | Sequence[PathLike] | None = None,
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
    from streameval.files.cells.reading import ReadOptions
    from streameval.files.cells.times import check_format
    from streameval.files.cells.where import Condition
    from streameval.files.job import Job

    unlabelled = unlabelled_option(spec_of_template(template), unlabelled)
    if unlabelled == ESTIMATE:
        template = partly_labelled(template)
        if not (truth and id):  # The accumulator itself knows which rows have labels.
            unlabelled = None
    spec = template.spec
    if spec.task.name == "mean":
        raise InputError(
            "a Mean is not read from files or frames; pass the column to its update, as in "
            'Mean().update(frame["loss"])'
        )
    other_models = _as_paths(against)
    wanted = wanted_columns(spec, named, len(other_models))
    if id and "count" in wanted:
        raise InputError(
            "count= cannot go with id=, since an id names one row; join the predictions with "
            "their labels before grouping them"
        )
    clock = spec.windows.clock if spec.windows else None
    reads_times = isinstance(clock, TimeClock)
    reading = ReadOptions(
        skip_bad_rows=settings.choice("on_bad_row", on_bad_row, ("error", "skip")) == "skip",
        ignore_case=bool(ignore_case),
        where=_as_list(where) or None,
        columns=lists_of_columns(columns),
        records=_as_list(records) or None,
        **options,
    )
    conditions = [Condition(text) for text in reading.where or ()]
    if conditions:
        wanted["where"] = [condition.column for condition in conditions]
    check_format(reading.time_format)
    if reading.time_format and not (conditions or reads_times):
        raise InputError(
            "time_format= needs time=, and every= must then be a duration such as 1h, not a "
            "number of steps"
        )
    _check_extract(reading, spec, wanted)
    template = _with_unknown(template, unknown)
    lateness = Lateness.of(clock, repeated, unlabelled, wait)
    if lateness != STRICT and not (truth and id):
        raise InputError("repeated=, unlabelled= and wait= need both truth= and id=")
    has_unit = spec.windows is not None and spec.windows.unit_is_given
    job = Job(
        template,
        wanted,
        reading,
        truth=None if truth is None else fspath(truth),
        id=id,
        assumes_unit=reads_times and not has_unit,
        against=other_models,
        late=lateness,
        pairs_by_row=bool(pair_by_row),
        keeps_case=ignore_case is False,
    )
    if not is_resumed:
        compares_times = any(condition.has_times for condition in conditions)
        effects.check_reading(reading, spec, reads_times or compares_times)
        if pair_by_row and (id or not (truth or against)):
            raise effects.no_effect("pair_by_row", "no second file is paired by row")
    return job


def lists_of_columns(columns: Any) -> list[list[str]] | None:
    """Return a list of names for each kind of file, from "a,b", ["a", "b"] or several lists."""
    if columns is None:
        return None
    if isinstance(columns, str):
        columns = [columns]
    given_lists = [columns] if _are_all_text(columns) else columns
    checked_lists = []
    for given in given_lists:
        if not (isinstance(given, list | tuple) and _are_all_text(given)):
            raise InputError(f"columns={brief(columns)} must be names, or lists of names")
        names = [name.strip() for name in ",".join(given).split(",")]
        if "" in names or len(set(names)) < len(names):
            raise InputError(
                f"columns={brief(names)} must give each column a name of its own; if the files "
                "have different columns, give one list for each layout"
            )
        checked_lists.append(names)
    return checked_lists


def finished(template: A, job: Job, outcome: ReadResult, files: Sequence[File] = ()) -> A:
    """Return the accumulator of all a job's rows, having checked it and given any warnings.

    It knows that it holds the rows of `files`, so a merge that would count them twice is refused.
    """
    from streameval.files.recording import state_of_run

    job.check(outcome)
    messages = [
        *count_warnings(outcome.acc, outcome.skipped),
        *job_warnings(job, outcome),
        *labelling_warnings(outcome.labelling, job.late.estimates),
    ]
    for message in messages:
        warn_caller(message)
    return cast(A, state_of_run(outcome, job, files))


def _require_pyarrow() -> None:
    if find_spec("pyarrow") is None:
        raise ImportError("reading files or frames needs pyarrow: pip install 'streameval[cli]'")


def _as_list(texts: Names) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts or ())


def _as_paths(paths: PathLike | Sequence[PathLike] | None) -> list[str]:
    if paths is None:
        return []
    return (
        list(map(fspath, paths))
        if isinstance(paths, list | tuple)
        else [fspath(cast(PathLike, paths))]
    )


def _are_all_text(values: Sequence[Any]) -> bool:
    return all(isinstance(value, str) for value in values)


def _check_extract(reading: ReadOptions, spec: Spec, wanted: Roles) -> None:
    """Refuse a pattern that is invalid, or that has no predicted labels to apply to."""
    from streameval.files.cells.answers import Extractor

    if reading.extract is None:
        return
    Extractor(reading.extract, reading.ignore_case)  # This checks the pattern.
    if spec.task.name == "spans" or not among(wanted, PREDICTIONS):
        raise InputError("extract= applies to a column of predicted labels, but not to spans")


def _with_unknown(template: Accumulator, unknown: str | None) -> Accumulator:
    """Return the template with this setting for predictions that are no label, if one is given."""
    task = template.spec.task
    if unknown in (None, task.settings.get("unknown", "error")):
        return template
    if task.name not in ("binary", "multiclass"):
        raise InputError("unknown= applies to binary and multiclass tasks")
    return empty_accumulator(template.spec.with_task_settings(unknown=unknown))
