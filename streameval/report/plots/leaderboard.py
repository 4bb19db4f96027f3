"""The plot of a leaderboard."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from streameval.analysis.standings import Standings, standings
from streameval.errors import InputError
from streameval.metrics.metric import MetricOrName
from streameval.report.plots.style import COLOURS, GREY, Axes, axes, name_rows, text_of
from streameval.state import settings
from streameval.state.snapshot import Snapshot
from streameval.words import rank_text

MAX_MODELS = 25


class LeaderboardPlots:
    """The plots of a `Leaderboard`, which its `plot` property returns.

    They need the `plot` extra. For one model's curves and other plots, use `board[name].plot`.

    Example:
        >>> import streameval as se
        >>> board = se.Leaderboard(se.Binary(), ["a", "b"]).update([1], {"a": [0], "b": [1]})
        >>> board.plot.ranking("accuracy").get_title()
        'Ranking (blue: may be the best)'
    """

    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def supported(self) -> Iterator[Callable[..., Axes]]:
        """List the plots that can be drawn from this leaderboard.

        Returns:
            An iterator of this object's methods, each of which can be called with no arguments.

        Example:
            >>> import streameval as se
            >>> [draw.__name__ for draw in se.Leaderboard(se.Binary(), ["a", "b"]).plot.supported()]
            ['ranking']
        """
        yield self.ranking

    def ranking(
        self,
        metric: MetricOrName | None = None,
        max_models: int = MAX_MODELS,
        *,
        ax: Axes | None = None,
    ) -> Axes:
        """Draw each model's value, 95% interval and range of ranks, with the best at the top.

        Args:
            metric: The name of the metric to rank by, or a `Metric`. The default is the last of
                the task's main metrics, which a report ranks by.
            max_models: The most models to show. If there are more, the best are shown.
            ax: The Matplotlib axes to draw on. By default a new figure is made.

        Returns:
            The Matplotlib `Axes` that it drew on.

        Raises:
            InputError: If there are no rows, or the models cannot be ranked by the metric.

        Example:
            >>> import streameval as se
            >>> board = se.Leaderboard(se.Binary(), ["a", "b"]).update([1], {"a": [0], "b": [1]})
            >>> board.plot.ranking("accuracy").figure.savefig("ranking.png")
        """
        if not self._snapshot.rows:
            raise InputError("there is nothing to plot: no rows have been counted")
        ranking = standings(self._snapshot, metric or self._snapshot.spec.task.headline[-1])
        return draw_standings(ranking, settings.whole("max_models", max_models), ax=ax)


def draw_standings(
    ranking: Standings, max_models: int = MAX_MODELS, *, ax: Axes | None = None
) -> Axes:
    """Draw a dot and a line for each model, with its name on the left and ranks on the right."""
    models = ranking.models[:max_models]
    title = "Ranking"
    if len(models) < len(ranking.models):
        title = f"The first {len(models)} of {len(ranking.models):,} models"
    direction = "higher" if ranking.higher_is_better else "lower"
    label = f"{text_of(ranking.metric, 40)} ({direction} is better),\nwith 95% intervals"
    ax = axes(ax, f"{title} (blue: may be the best)", label)

    rows = np.arange(len(models))
    lows, highs = np.array([model["interval"] for model in models]).T
    may_be_best = [bool(model["rank"]) and model["rank"][0] == 1 for model in models]
    colours = [COLOURS[0] if each else GREY for each in may_be_best]
    ax.hlines(rows, lows, highs, colors=colours)
    ax.scatter([model["value"] for model in models], rows, c=colours, zorder=3)
    name_rows(ax, [model["name"] for model in models])
    ranks = ax.secondary_yaxis("right")
    ranks.set_ticks(rows, [rank_text(model["rank"]) for model in models], fontsize="small")
    ranks.set_ylabel("Rank")
    ranks.tick_params(length=0)
    ranks.spines["right"].set_visible(False)
    return ax
