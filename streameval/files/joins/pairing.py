"""Putting files side by side: the predictions, those of other models, and the true labels."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import NamedTuple

from streameval.errors import InputError, brief
from streameval.files.cells.feeder import Feeder
from streameval.files.cells.roles import Roles
from streameval.files.file_reader import FileReader
from streameval.files.joins import intake
from streameval.files.joins.by_id import IdJoin
from streameval.files.joins.in_step import StepCheck
from streameval.files.joins.label_order import LabelOrder
from streameval.files.joins.lateness import STRICT, Lateness
from streameval.files.joins.matching import by_row, is_alike
from streameval.files.joins.shared_columns import Side, columns_to_watch
from streameval.files.locations.stores import File
from streameval.files.prediction_counter import PredictionCounter
from streameval.files.rows import MODEL, TRUTH, Rows, are_identical, as_pylist, in_one_piece
from streameval.files.threads import in_order

_COPY_OF_THE_TRUTH = "true_of_"
"""How the role starts of true labels in a model's file, which are read only to be checked."""
_COPY_OF_THE_COUNTS = "count_of_"
"""Likewise for the counts of any file but the first model's."""
_MOST_EXAMPLES = 3


class ModelFiles(NamedTuple):
    """One model's files. They are read as if they were the only ones, and then change roles."""

    files: Sequence[File]
    wanted: Roles
    new_roles: Mapping[str, str]


@dataclass(frozen=True)
class Pairing:
    """Pairs the rows of a job's files, by the column `id` or else by their order."""

    reader: FileReader
    feeder: Feeder
    id: str | None
    late: Lateness
    trusts_order: bool = False
    """Whether the user has said that rows belong together, whatever their ids or words."""
    watched: Collection[str] | None = ()
    """The columns with no key's name by which the files' order is checked, or None for any."""
    counter: PredictionCounter | None = None
    """It is given each id's first prediction, whether or not that has a label."""

    def rows(self, models: Sequence[ModelFiles], truth_files: Sequence[File]) -> Iterator[Rows]:
        """Return the rows of the first model's files, beside the other models' and any truth."""
        pairing = self
        if not (self.id or self.trusts_order):
            sides = _sides(models, truth_files)
            pairing = replace(self, watched=columns_to_watch(self.reader, sides))
        return pairing._rows(models, truth_files)

    def _rows(self, models: Sequence[ModelFiles], truth_files: Sequence[File]) -> Iterator[Rows]:
        first, *others = models
        true_names = first.wanted["y_true"]
        order = None
        if self.late.repeated != "error":
            order = LabelOrder(truth_files)
            truth_files = order.files
        copy_of_counts: Roles = {"count": first.wanted["count"]} if "count" in first.wanted else {}
        if truth_files:
            del first.wanted["y_true"]
            truth, true_columns = self._read_truth(truth_files, true_names, copy_of_counts)
            truth = _with_roles_renamed(truth, {"count": f"{_COPY_OF_THE_COUNTS}0"})
            for model in models:
                _name_as_in_truth(model.wanted, model.files, true_columns)
        copy_of_truth: Roles = {}
        # Beside a truth file, a CoNLL file's last column is all that is known of it.
        if others and not (truth_files and self.reader.is_of_spans):
            copy_of_truth = {"y_true": true_names}

        if truth_files:
            batches = self._read(first.files, first.wanted, "y_pred", copy_of_truth)
            batches = _with_roles_renamed(batches, {"y_true": f"{_COPY_OF_THE_TRUTH}0"})
        else:
            batches = self._read(first.files, first.wanted, "")
        if self.id:
            batches = (intake.of_predictions(rows, self.feeder) for rows in batches)
        batches = _with_roles_renamed(batches, first.new_roles)
        for place, model in enumerate(others, 1):
            new_roles = {
                **model.new_roles,
                "y_true": f"{_COPY_OF_THE_TRUTH}{place}",
                "count": f"{_COPY_OF_THE_COUNTS}{place}",
            }
            theirs = self._read(model.files, model.wanted, "y_pred", copy_of_truth | copy_of_counts)
            theirs = _with_roles_renamed(theirs, new_roles)
            batches = self._join(batches, theirs, first.files, model.files, MODEL * place)
        if truth_files:
            batches = self._join(batches, truth, first.files, truth_files, TRUTH, order)
        return map(_without_copies_of_the_truth, map(_without_copies_of_the_counts, batches))

    def _read_truth(
        self, files: Sequence[File], names: list[str], also: Roles
    ) -> tuple[Iterator[Rows], list[str]]:
        """Return the batches of true labels, and the columns that the first file has them in."""
        wanted = {"y_true": names}
        batches = self._read(files, wanted, "y_true", also)
        first = next(batches, None)
        if first is None:
            return batches, []
        columns = first.roles["y_true"]
        if len(columns) > 1:
            wanted["y_true"] = columns  # Files that are yet to be opened must have the same ones.
        return chain([first], batches), columns

    def _read(
        self, files: Sequence[File], wanted: Roles, side: str, also: Roles | None = None
    ) -> Iterator[Rows]:
        """Return the batches of some files in order, with the columns that pair them."""
        id_role = {"id": [self.id]} if self.id else {}
        checks_order = not (self.id or self.trusts_order)
        parts_by_file = (
            self.reader.parts(
                file,
                wanted | id_role,
                side,
                also=also,
                is_paired_by_row=checks_order,
                watched=self.watched,
            )
            for file in files
        )
        return in_order(chain.from_iterable(parts_by_file))

    def _join(
        self,
        left: Iterator[Rows],
        right: Iterator[Rows],
        left_files: Sequence[File],
        right_files: Sequence[File],
        prefix: str,
        order: LabelOrder | None = None,
    ) -> Iterator[Rows]:
        """Yield the left rows beside the right ones, whose columns get the `prefix`."""
        left_name = left_files[0].name
        right_name = right_files[0].name
        if not self.id:
            check = None if self.trusts_order else StepCheck()
            yield from by_row(left, right, [left_name, right_name], prefix, check)
            return

        feeder = self.feeder
        late = self.late if prefix == TRUTH else STRICT
        is_lenient = late != STRICT
        if len(right_files) == 1 and not right_files[0].table:
            order = None  # The rows of one plain file are in the order in which they were written.
        labels = (intake.of_labels(rows, feeder) for rows in right)
        clock = feeder.clock if is_lenient else None
        join = IdJoin(right_name, labels, prefix, late, clock, order, self.counter)
        yield from join.joined(left)
        labelling = join.finish(left_name, feeder.skips_bad_rows and is_lenient)
        feeder.labelling = labelling if is_lenient else None


def split_by_model(
    wanted: Roles,
    files_by_model: Sequence[Sequence[File]],
    roles_by_model: Sequence[Mapping[str, str]],
) -> list[ModelFiles]:
    """Return the columns to look for in each model's files. The first has those that all share."""
    shared = dict(wanted)
    if len(files_by_model) == 1:
        return [ModelFiles(files_by_model[0], shared, {})]
    models = []
    for files, roles in zip(files_by_model, roles_by_model, strict=True):
        own = {argument: shared.pop(role) for argument, role in roles.items() if role in wanted}
        models.append(ModelFiles(files, own, roles))
    first, *others = models
    return [first._replace(wanted=shared | first.wanted), *others]


def _sides(models: Sequence[ModelFiles], truth_files: Sequence[File]) -> list[Side]:
    """Return the files that are paired by row, each with its wanted columns."""
    first, *others = models
    sides = [Side(model.files[0], model.wanted, "y_pred") for model in others]
    if not truth_files:
        return [Side(first.files[0], first.wanted, ""), *sides]
    of_predictions = dict(first.wanted)
    truth = Side(truth_files[0], {"y_true": of_predictions.pop("y_true")}, "y_true")
    return [Side(first.files[0], of_predictions, "y_pred"), *sides, truth]


def _name_as_in_truth(wanted: Roles, files: Sequence[File], true_columns: list[str]) -> None:
    """Look for unnamed predictions under the truth's names, if that has a column for each label."""
    is_unnamed = wanted.get("y_pred") == []
    if len(true_columns) > 1 and is_unnamed and not files[0].path.endswith(".npy"):
        wanted["y_pred"] = true_columns


def _with_roles_renamed(batches: Iterator[Rows], new_names: Mapping[str, str]) -> Iterator[Rows]:
    for rows in batches:
        rows.roles = {new_names.get(role, role): names for role, names in rows.roles.items()}
        yield rows


def _without_copies_of_the_truth(rows: Rows) -> Rows:
    """Return the rows without the true labels of the models' files, having checked those."""
    for role in sorted(role for role in rows.roles if role.startswith(_COPY_OF_THE_TRUTH)):
        copies = rows.roles.pop(role)
        for column, copy in zip(rows.roles["y_true"], copies, strict=False):
            if examples := _disagreements(rows, column, copy):
                raise InputError(
                    f"the true labels disagree: {examples}; if the rows are in another order, "
                    "pair them with id="
                )
    return rows


def _without_copies_of_the_counts(rows: Rows) -> Rows:
    """Return the rows with only the first model's counts, having checked the other files'."""
    for role in sorted(role for role in rows.roles if role.startswith(_COPY_OF_THE_COUNTS)):
        for column, copy in zip(rows.roles["count"], rows.roles.pop(role), strict=False):
            if examples := _disagreements(rows, column, copy):
                raise InputError(
                    f"the counts disagree: {examples}; files that were grouped separately cannot "
                    "be paired, so join them first, and then group by the true label and every "
                    "model's prediction"
                )
    return rows


def _disagreements(rows: Rows, column: str, copy: str) -> str:
    """Describe the first paired rows in which two columns disagree, or return "" if none does."""
    labels = in_one_piece(rows.columns[column])
    copies = in_one_piece(rows.columns[copy])
    if are_identical(labels, copies):
        return ""
    examples = []
    for row, (label, copied) in enumerate(zip(as_pylist(labels), as_pylist(copies), strict=True)):
        if label == copied or is_alike(label, copied) or rows.is_unpaired(row):
            continue
        examples.append(
            f"{brief(label)} at {rows.locate(row, column)}, but {brief(copied)} at "
            f"{rows.locate(row, copy)}"
        )
        if len(examples) == _MOST_EXAMPLES:
            break
    return "; ".join(examples)
