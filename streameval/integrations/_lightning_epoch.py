"""What one rank has counted of a Lightning epoch, and the batches that wait to be counted."""

from __future__ import annotations

import warnings
from collections import defaultdict, deque
from typing import Any

from streameval.errors import InputError
from streameval.integrations._batches import checksum
from streameval.integrations._deferred import Deferred
from streameval.integrations._members import AnyAccumulator
from streameval.integrations._ranks import (
    LoaderStatus,
    RankCounts,
    gather_counts,
    without_replicas,
    world_size,
)


class WaitingSteps(Deferred[Any]):
    """One loader's deferred batches. Errors give them the numbers that Lightning gave them."""

    def __init__(self, counts: AnyAccumulator, status: LoaderStatus) -> None:
        super().__init__(counts)
        self._status = status
        self._batch_indices: deque[int] = deque()

    def add(self, batch_index: int, keywords: dict[str, Any]) -> None:
        """Hold the keywords of `update` that one step has returned."""
        self._batch_indices.append(batch_index)
        self.update(**keywords)

    def _next_batch_number(self) -> int:
        return self._batch_indices.popleft()

    def _count(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        note_labels(self._status, kwargs)
        super()._count(args, kwargs)


class Epoch:
    """One stage's counts on this rank, by the index of their loader."""

    def __init__(self, template: AnyAccumulator, is_resumed: bool = False) -> None:
        self.counts = defaultdict[int, Any](template.empty_like)
        self.statuses = defaultdict[int, LoaderStatus](LoaderStatus)
        self.waiting: dict[int, WaitingSteps] = {}
        """The batches that are not yet in `counts`."""
        self.is_resumed = is_resumed
        """Whether it is from a checkpoint, and has had no batch since."""
        self.restored: Any = template.empty_like()
        """The checkpoint's counts, which are of all ranks."""
        self.skipped_batches = 0
        """How far the batches' numbers are ahead of a loader that has started again."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Open a pickle. One from release 1.1 has no statuses and no restored counts."""
        counts = state["counts"]
        empty = Epoch(counts.default_factory())
        for name, default in vars(empty).items():
            setattr(self, name, state.get(name, default))

    def resume(self, loader: Any, batch_idx: int) -> None:
        """Keep the checkpoint's counts only if the loader goes on from where they end."""
        self.is_resumed = False
        if not (batch_idx and hasattr(loader, "load_state_dict")):
            self.restored.reset()
            self.skipped_batches = batch_idx

    def defer(self, loader_index: int, batch_index: int, keywords: dict[str, Any]) -> None:
        """Hold a batch on its device. This may count earlier ones, and raise what they cause."""
        if loader_index not in self.waiting:
            counts = self.counts[loader_index]
            self.waiting[loader_index] = WaitingSteps(counts, self.statuses[loader_index])
        self.waiting[loader_index].add(batch_index, keywords)

    def refuse(self, loader_index: int, error: Exception) -> None:
        """Raise the error of a bad batch, or with several ranks, keep it until they next meet.

        The other ranks do not know of it, and would wait for this one for ever.
        """
        if world_size() == 1:
            raise error
        status = self.statuses[loader_index]
        if not status.error:
            status.error = str(error)
            warnings.warn(f"Evaluate will stop the run at the epoch's end: {error}", stacklevel=2)

    def gather(self, loader_index: int) -> list[RankCounts]:
        """Return every rank's counts of one loader. Every rank must call this.

        If any rank has had a bad batch, all of them raise its error.
        """
        status = self.statuses[loader_index]
        if loader_index in self.waiting:
            try:
                self.waiting[loader_index].flush()
            except (InputError, TypeError) as error:
                if world_size() == 1:
                    raise
                status.error = status.error or str(error)
        ranks = gather_counts(self.counts[loader_index], status)
        for number, rank in enumerate(ranks):
            if rank.status.error:
                raise InputError(f"rank {number}: {rank.status.error}")
        return ranks

    def total(self, ranks: list[RankCounts]) -> Any:
        """Return the sum of the ranks' counts, in which rows that several read count once."""
        return self.restored.copy().merge(*without_replicas(ranks))


def note_labels(status: LoaderStatus, keywords: dict[str, Any]) -> None:
    """Add a batch's true labels to the checksum, if other ranks may read the same rows."""
    if status.shard is None:
        return
    of_members = [value for value in keywords.values() if isinstance(value, dict)]
    labels = [arguments.get("y_true") for arguments in (keywords, *of_members)]
    status.labels_checksum = checksum(labels, status.labels_checksum)
