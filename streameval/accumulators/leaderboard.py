"""Many models on the same rows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, Generic, NoReturn, Self, TypeVar

from streameval.accumulators.base import Accumulator, accumulator_of, snapshot_of, spec_of_template
from streameval.accumulators.jackknife import Jackknife
from streameval.accumulators.score_metrics import ScoreMetrics
from streameval.analysis import frames
from streameval.analysis.standings import Standings, standings
from streameval.errors import InputError
from streameval.inputs.model_batches import no_such_model
from streameval.inputs.values import Array
from streameval.metrics.gates import Gate
from streameval.metrics.metric import MetricOrName
from streameval.report.checks import gates_on_a_leaderboard
from streameval.state import settings

if TYPE_CHECKING:
    from streameval.report.plots.leaderboard import LeaderboardPlots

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
        count: Any = None,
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
            count: How many equal rows each row stands for, as SQL's GROUP BY gives it. The result
                is that of repeating the rows. By default each is one row.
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
        if count is not None:
            batch.add_count(count, y_true)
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

    def ranking(self, metric: MetricOrName, level: float = 0.95) -> Standings:
        """Put the models in order of a metric, and find which of them beat which.

        Every pair is tested on the same rows by the jackknife, with Holm's correction.

        Args:
            metric: A metric's name, such as "f1_macro" or "log_loss", or a `Metric` of your own.
            level: The confidence level, from 0.5 to 0.995. The chance that any model is falsely
                said to beat another is at most 1 minus this.

        Returns:
            A `Standings` with each model's value, interval and range of ranks, best first.

        Raises:
            InputError: If the metric is unknown, needs something that is not kept, or is best at
                neither its highest nor its lowest.

        Example:
            >>> import streameval as se
            >>> predicted = {"old": [1, 1] * 200, "new": [1, 0] * 200}
            >>> board = se.Leaderboard(se.Binary(), ["old", "new"]).update([1, 0] * 200, predicted)
            >>> [(model["name"], model["rank"]) for model in board.ranking("accuracy").models]
            [('new', (1, 1)), ('old', (2, 2))]
        """
        level = settings.number("level", level, 0.5, 0.995)
        with self._ledger.lock:
            return standings(self._view(), metric, level)

    def to_frame(self, *metrics: MetricOrName, intervals: bool = False) -> Any:
        """Make a pandas data frame with a row for each model, in the order of `models`.

        It needs the `pandas` extra. For the ranks, use `ranking(metric).to_frame()`.

        Args:
            *metrics: The names or `Metric` objects to make columns of. With none, the usual metrics
                are used.
            intervals: Whether to add the ends of 95% intervals, as columns such as "f1.low" and
                "f1.high".

        Returns:
            A data frame with the columns "model", "rows" and the metrics.

        Raises:
            InputError: If a metric is unknown, or needs something that is not kept.

        Example:
            >>> import streameval as se
            >>> board = se.Leaderboard(se.Binary(), ["a", "b"]).update([1], {"a": [0], "b": [1]})
            >>> board.to_frame("recall")
              model  rows  recall
            0     a     1     0.0
            1     b     1     1.0
        """
        by_model = self._ask(frames.to_frame, metrics, intervals)
        frame = import_module("pandas").concat(by_model, names=["model", None])
        return frame.reset_index("model").reset_index(drop=True)

    def require(
        self, *conditions: str | Gate, metrics: MetricOrName | Sequence[MetricOrName] = ()
    ) -> NoReturn:
        """Refuse gates, since each is about one model. Use `board[name].require` instead.

        Args:
            *conditions: The conditions, as other accumulators take them.
            metrics: Any `Metric` objects that they name.

        Returns:
            Nothing, as it always raises.

        Raises:
            InputError: Always.

        Example:
            >>> import streameval as se
            >>> board = se.Leaderboard(se.Binary(), ["a", "b"]).update([1], {"a": [0], "b": [1]})
            >>> board["b"].require("recall>=0.9")
            {'recall': 1.0}
        """
        raise gates_on_a_leaderboard(self._spec)

    @property
    def plot(self) -> LeaderboardPlots:  # type: ignore[override]
        """The plotting method, `plot.ranking(metric)`. It needs the `plot` extra."""
        from streameval.report.plots.leaderboard import LeaderboardPlots

        return LeaderboardPlots(snapshot_of(self))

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
        answers = {}
        with self._ledger.lock:
            board = self._view()
            for name, part in board.stacked().parts():
                try:
                    answers[name] = question(part, *arguments)
                except InputError as error:
                    if not answers and part.counts.labels == board.counts.labels:
                        raise  # Any model would have the same fault.
                    raise InputError(f"for model {name!r}, {error}") from None
        return answers

    def _parse(self, parser: Callable[..., Any], *arguments: Any) -> Any:
        with self._ledger.lock:
            return parser(self._view().stacked().part(0, all_labels=True), *arguments)
