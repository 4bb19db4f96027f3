"""Many models on the same rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, Self, TypeVar

from streameval.accumulators.base import Accumulator, accumulator_of, snapshot_of, spec_of_template
from streameval.accumulators.jackknife import Jackknife
from streameval.accumulators.score_metrics import ScoreMetrics
from streameval.inputs.model_batches import no_such_model
from streameval.inputs.values import Array

T = TypeVar("T", bound=Accumulator)


class Leaderboard(ScoreMetrics[dict[str, float], dict[str, Array]], Generic[T], kind="Leaderboard"):
    """Evaluate many models on the same rows.

    Metrics and intervals are dicts by model, and each value is that of scoring the model alone.
    `board[name]` is a copy of one model's accumulator, which is a `Jackknife`. A row is in the same
    one of the jackknife's buckets for every model, so any two models can be compared, and memory
    grows with the models and not with their pairs.

    Args:
        template: A `Binary`, `Multiclass`, `Multilabel` or `Spans`, whose settings every model
            uses. A `Jackknife` of one means the same.
        models: The names of two or more models.

    Raises:
        InputError: If `template` is not one of those tasks, or the names are not distinct strings.

    Example:
        >>> import streameval as se
        >>> board = se.Leaderboard(se.Binary(), ["small", "large"])
        >>> board.update([1, 1, 0, 0], {"small": [0, 1, 1, 0], "large": [1, 1, 0, 0]}).accuracy()
        {'small': 0.5, 'large': 1.0}
        >>> board["large"].recall()
        1.0
    """

    def __init__(self, template: T, models: Sequence[str]) -> None:
        super().__init__(spec_of_template(template).for_models(models))

    def update(
        self,
        y_true: Any,
        y_pred: Any = None,
        *,
        y_score: Any = None,
        sample_weight: Any = None,
        mask: Any = None,
        cluster: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Count a batch of rows with every model's predictions.

        Args:
            y_true: The true label of each row, as a list, array, series or tensor.
            y_pred: A dict or data frame with each model's predicted labels under its name. By
                default they are derived from `y_score`.
            y_score: A dict or data frame with each model's scores, as the template takes them.
            sample_weight: A weight for each row, which may not be negative. By default each row
                counts once.
            mask: A boolean for each row. Rows where it is false are dropped. By default all are
                kept.
            cluster: The id of each row's cluster, such as a user. By default each row is a cluster
                of its own.
            **kwargs: The other keywords of the template's `update`, such as `flatten`. Like
                `y_score`, `score_ids` is given by model.

        Returns:
            This accumulator, so that calls can be chained.

        Raises:
            InputError: If a model is missing or unknown, or any part of the batch is refused. None
                of it is then counted, for any model.

        Example:
            >>> import streameval as se
            >>> board = se.Leaderboard(se.Binary(), ["small", "large"])
            >>> board.update([1, 0], y_score={"small": [0.4, 0.1], "large": [0.9, 0.2]}).rows
            2
        """
        batch = self._ledger.task.read(
            y_true,
            y_pred,
            y_score=y_score,
            sample_weight=sample_weight,
            mask=mask,
            cluster=cluster,
            **kwargs,
        )
        self._ledger.add(batch)
        return self

    @property
    def models(self) -> list[str]:
        """The models' names, in the order in which they were given."""
        return list(self._spec.model_names)

    @property
    def rows(self) -> int:
        """How many rows have been counted. Each has a prediction from every model."""
        with self._ledger.lock:
            return self._view().rows

    @property
    def exact(self) -> bool:
        """Whether the curves of every model have all their distinct scores."""
        return all(model.exact for _, model in self.items())

    def items(self) -> Iterator[tuple[str, Jackknife[T]]]:
        """Iterate over the models, in the order in which they were given.

        Returns:
            An iterator of pairs, each a name and a copy of that model's accumulator.

        Example:
            >>> import streameval as se
            >>> board = se.Leaderboard(se.Binary(), ["a", "b"]).update([1], {"a": [0], "b": [1]})
            >>> [(name, model.recall()) for name, model in board.items()]
            [('a', 0.0), ('b', 1.0)]
        """
        parts = snapshot_of(self).stacked().parts()
        return ((name, accumulator_of(part)) for name, part in parts)

    def __iter__(self) -> Iterator[str]:
        return iter(self._spec.model_names)

    def __len__(self) -> int:
        return len(self._spec.model_names)

    def __getitem__(self, name: str) -> Jackknife[T]:
        """A copy of one model's accumulator."""
        names = self._spec.model_names
        if name not in names:
            raise KeyError(no_such_model(name, names))
        with self._ledger.lock:
            model: Jackknife[T] = accumulator_of(self._view().stacked().part(names.index(name)))
            return model

    def __eq__(self, other: object) -> bool:
        if isinstance(other, Leaderboard) and other.models != self.models:
            if self._spec.difference(other._spec):
                return False
            other = self._empty_with(self._spec)._filled(snapshot_of(other))  # In this order.
        return super().__eq__(other)

    def __repr__(self) -> str:
        rows = self.rows
        return f"<Leaderboard: {rows:,} row{'' if rows == 1 else 's'}, {len(self)} models>"

    def _ask(self, question: Callable[..., Any], *arguments: Any) -> Any:
        """Return each model's own answer to a question, by its name."""
        with self._ledger.lock:
            parts = self._view().stacked().parts()
            return {name: question(part, *arguments) for name, part in parts}
