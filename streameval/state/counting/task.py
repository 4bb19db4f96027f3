"""What a ledger needs of a task."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any, Self

from streameval.errors import InputError
from streameval.inputs.axis import Undo
from streameval.inputs.batch import Audit, Batch, Chunk
from streameval.inputs.labels import Labels, LabelsWithIds
from streameval.inputs.vocabulary import Ignore, Vocabulary
from streameval.state.tables.buffer import Form, Layout
from streameval.state.tallies.tally import ROWS, Tally

if TYPE_CHECKING:
    from streameval.state.counting.ledger import Ledger
    from streameval.state.tallies.levels import Levels


class Task(ABC):
    """One kind of row: single-label, multilabel or spans. It holds settings, and no state."""

    ids: int
    """How many a row has in a buffer."""
    positional = 2
    """How many arguments `update` takes by position. `read` takes all so, which is quicker."""
    levels: Callable[[Undo], Levels] | None = None
    """Makes a ledger's levels, for a slice search."""

    def __init__(self, declared: Vocabulary, ignore: Ignore, tallies: Sequence[Tally]) -> None:
        self.declared, self.ignore = declared, ignore
        self.tallies = {tally.name: tally for tally in (ROWS, *tallies)}
        # Declared labels never change, so every ledger can have the same axis.
        kind = LabelsWithIds if declared.accepts_ids else Labels
        self._axis = kind([], declared, ignore=ignore) if declared.fixed else None

    def in_buckets(self) -> Self:
        """The same task, with the tallies that the jackknife keeps."""
        twin = copy(self)
        twin.tallies = {t.name: t for each in self.tallies.values() for t in each.in_buckets()}
        return twin

    @abstractmethod
    def read(self, *args: Any, **kwargs: Any) -> Batch:
        """Check the shapes of `update`'s arguments."""

    @abstractmethod
    def write(self, ledger: Ledger, batch: Batch, chunk: Chunk, rows: int) -> int:
        """Check and commit a chunk. Returns the rows that went in: all or none, if shared.

        It is quick, and does not say why it stops. InputError is another way of stopping.
        """

    @abstractmethod
    def audit(self, ledger: Ledger, audit: Audit) -> None:
        """Drop ignored rows, and learn new labels, so that `write` takes the rest. Or raise."""

    @abstractmethod
    def layout(self, form: Form) -> Layout: ...

    def axis(self, undo: Undo, columns: Vocabulary | None = None) -> Labels:
        """A new ledger's labels. `columns` fixes those that were not declared."""
        return self._axis or Labels(undo, columns or self.declared, ignore=self.ignore)


def check_columns(ledger: Ledger, batch: Batch, name: str, learning: bool = False) -> None:
    """That a matrix has a column for each label. The first fixes labels that were not declared."""
    width = batch.columns[name].shape[-1]
    if learning and not ledger.labels.fixed:
        ledger.fix_labels(Vocabulary.numbered(width))
    labels = ledger.labels
    if width != labels.size or not labels.fixed:
        raise InputError(
            f"{name} has {width} columns, but there are {labels.size} labels "
            f"({labels.sorted()[0] if labels.fixed else ''}); give one column per label"
        )
