"""Putting files side by side: predictions, a rival model's, and the true labels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from streameval.errors import InputError, brief
from streameval.files.cells.feeder import Feeder
from streameval.files.cells.roles import Roles
from streameval.files.files import FileReader
from streameval.files.joins import intake
from streameval.files.joins.by_id import ById
from streameval.files.joins.in_step import StepCheck
from streameval.files.joins.label_order import LabelOrder
from streameval.files.joins.lateness import STRICT, Lateness
from streameval.files.joins.matching import by_row, is_alike
from streameval.files.locations.stores import File
from streameval.files.rows import RIVAL, TRUTH, Rows, as_pylist, in_one_piece
from streameval.files.threads import in_order

_AS_A = {"y_pred": "pred_a", "y_score": "score_a"}
_AS_B = {"y_pred": "pred_b", "y_score": "score_b", "y_true": "true_of_b"}


@dataclass(frozen=True)
class Pairing:
    reader: FileReader
    feeder: Feeder
    id: str | None
    late: Lateness
    trusts_order: bool = False
    """Whether the user has said that rows belong together, whatever their ids or words."""

    def rows(
        self, files: Sequence[File], rivals: Sequence[File], truth: Sequence[File], wanted: Roles
    ) -> Iterator[Rows]:
        ours, theirs = dict(wanted), dict[str, list[str]]()
        for role, own in _AS_A.items() if rivals else ():
            if own in ours:
                ours[role], theirs[role] = ours.pop(own), ours.pop(_AS_B[role])
        order = LabelOrder(truth) if self.late.repeated != "error" else None
        truth = order.files if order else truth
        if truth:
            gold, columns = self._truth(truth, ours.pop("y_true"))
            for roles, some in ((ours, files), (theirs, rivals)):
                if columns[1:] and roles.get("y_pred") == [] and not some[0].path.endswith(".npy"):
                    roles["y_pred"] = columns  # A column per label, named as in the truth.
        # Beside a truth file, a CoNLL file's last column is all that is known of it.
        also = (
            {"y_true": wanted["y_true"]}
            if rivals and not (truth and self.reader.is_of_spans)
            else {}
        )
        if truth:
            stream = _renamed(self._read(files, ours, "y_pred", also), {"y_true": "true_of_a"})
        else:
            stream = self._read(files, ours, "")
        if self.id:
            stream = (intake.of_predictions(rows, self.feeder) for rows in stream)
        if rivals:
            other = _renamed(self._read(rivals, theirs, "y_pred", also), _AS_B)
            stream = self._beside(_renamed(stream, _AS_A), other, files, rivals, RIVAL)
        if truth:
            stream = self._beside(stream, gold, files, truth, TRUTH, order)
        return map(_agreed, stream)

    def _truth(self, files: Sequence[File], names: list[str]) -> tuple[Iterator[Rows], list[str]]:
        """And its columns, which the first file may have without their being named."""
        gold = self._read(files, wanted := {"y_true": names}, "y_true")
        if (first := next(gold, None)) is None:
            return gold, []
        if (columns := first.roles["y_true"])[1:]:
            wanted["y_true"] = columns
        return chain([first], gold), columns

    def _read(
        self, files: Sequence[File], wanted: Roles, side: str, also: Roles | None = None
    ) -> Iterator[Rows]:
        key = {"id": [self.id]} if self.id else {}
        is_checked = not (self.id or self.trusts_order)
        parts = (
            self.reader.parts(file, wanted | key, side, also=also, is_paired_by_row=is_checked)
            for file in files
        )
        return in_order(chain.from_iterable(parts))

    def _beside(
        self,
        ours: Iterator[Rows],
        theirs: Iterator[Rows],
        files: Sequence[File],
        others: Sequence[File],
        prefix: str,
        order: LabelOrder | None = None,
    ) -> Iterator[Rows]:
        if not self.id:
            check = None if self.trusts_order else StepCheck()
            yield from by_row(ours, theirs, [files[0].name, others[0].name], prefix, check)
            return
        late, feeder = self.late if prefix == TRUTH else STRICT, self.feeder
        labels = (intake.of_labels(rows, feeder) for rows in theirs)
        clock = feeder.clock if late != STRICT else None
        is_one_plain_file = len(others) == 1 and not others[0].table
        join = ById(
            others[0].name, labels, prefix, late, clock, None if is_one_plain_file else order
        )
        yield from join.joined(ours)
        labelling = join.finish(files[0].name, feeder.skips_bad_rows and late != STRICT)
        feeder.labelling = None if late == STRICT else labelling


def _renamed(stream: Iterator[Rows], roles: dict[str, str]) -> Iterator[Rows]:
    for rows in stream:
        rows.roles = {roles.get(role, role): names for role, names in rows.roles.items()}
        yield rows


def _agreed(rows: Rows) -> Rows:
    """Files of predictions for the same rows have the same true labels, if any."""
    copies = (rows.roles.pop(role, []) for role in ("true_of_a", "true_of_b"))
    for own, other in chain(*(zip(rows.roles["y_true"], each, strict=False) for each in copies)):
        a, b = (in_one_piece(rows.columns[name]) for name in (own, other))
        if type(a) is type(b) and (a == b if isinstance(a, list) else a.equals(b)):
            continue
        pairs = enumerate(zip(as_pylist(a), as_pylist(b), strict=True))
        differing = [(row, x, y) for row, (x, y) in pairs if x != y and not is_alike(x, y)]
        if differing := [each for each in differing if not rows.is_unpaired(each[0])]:
            shown = "; ".join(
                f"{brief(x)} at {rows.locate(row, own)}, but {brief(y)} at "
                f"{rows.locate(row, other)}"
                for row, x, y in differing[:3]
            )
            raise InputError(
                f"the true labels disagree: {shown}; if the rows are in another order, pair them "
                "with id="
            )
    return rows
