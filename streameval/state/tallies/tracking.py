"""The optional tallies, which keep more about scores than the predictions that they make."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple, TypeAlias

from streameval.inputs.scores import Scale
from streameval.state.tallies.calibration import Calibration
from streameval.state.tallies.confidence import ConfidenceSketch
from streameval.state.tallies.hinge import HINGE
from streameval.state.tallies.label_sets import HitsAtK
from streameval.state.tallies.nan_rows import NAN_ROWS
from streameval.state.tallies.pairwise import PairwiseSketch
from streameval.state.tallies.ranking import Ranking
from streameval.state.tallies.sketch import Sketch
from streameval.state.tallies.tally import RANKS, Tally

TaskName: TypeAlias = Literal["binary", "multiclass", "multilabel", "spans", "mean"]


class ScoreSettings(NamedTuple):
    """The settings of an accumulator that a tally of scores may depend on."""

    task: TaskName
    scale: Scale
    max_bins: int | None
    top_k: tuple[int, ...]
    """In ascending order."""
    lower_is_positive: bool = False
    is_graded: bool = False


def _sketch(settings: ScoreSettings) -> Sketch:
    """Return the tally for `curves=True`."""
    has_labels = settings.task != "binary"
    needs_softmax = settings.task == "multiclass" and settings.scale == "logit"
    holds_probabilities = settings.scale == "probability" or needs_softmax
    return Sketch.of(
        has_labels,
        settings.max_bins,
        holds_probabilities,
        needs_softmax,
        settings.lower_is_positive,
    )


def _calibration(settings: ScoreSettings) -> Tally:
    """Return the tally for `calibration=True`."""
    return Calibration.of(settings.task == "multilabel", settings.scale, settings.lower_is_positive)


def _confidence(settings: ScoreSettings) -> Tally:
    """Return the tally for `risk_coverage=True`."""
    sketch = ConfidenceSketch.of(False, settings.max_bins, settings.scale != "raw", False)
    return replace(sketch, name="confidence_sketch", reads_logits=settings.scale == "logit")


def _top_k(settings: ScoreSettings) -> Tally:
    """Return the tally for `top_k=`."""
    return RANKS if settings.task == "multiclass" else HitsAtK(top_k=settings.top_k)


def _ranking(settings: ScoreSettings) -> Tally:
    """Return the tally for `ranking=True`."""
    return Ranking.of(settings.top_k, settings.is_graded)


OPTIONAL_TALLIES: dict[str, Callable[[ScoreSettings], Tally]] = {
    "curves": _sketch,
    "calibration": _calibration,
    "top_k": _top_k,
    "ranking": _ranking,
    "risk_coverage": _confidence,
    "nan": lambda settings: NAN_ROWS,
    "pairwise": lambda settings: PairwiseSketch.like(_sketch(settings)),
    "hinge": lambda settings: HINGE,
}
"""How to make each optional tally, by the name of the constructor's option that turns it on."""

_FROM_RANKS = {"top_k", "ranking", "nan"}
"""These read what the task works out from a row's scores. The rest read the scores themselves."""


class Tracking:
    """The optional tallies that an accumulator keeps, and what its scores are.

    `is_scale_unstated` says that curves are kept although nobody has said what the scores are.
    """

    def __init__(
        self,
        settings: ScoreSettings,
        by_option: Mapping[str, Tally],
        is_scale_unstated: bool = False,
    ) -> None:
        self.task = settings.task
        self.scale = settings.scale
        self.lower_is_positive = settings.lower_is_positive
        self.max_bins = settings.max_bins
        self.top_k = settings.top_k
        self.is_scale_unstated = is_scale_unstated
        self.by_option = by_option
        self.counts_nan = "nan" in by_option
        self.tallies = list(by_option.values())
        # Graded NDCG cannot rank sparse scores.
        self.needs_every_score = settings.is_graded or not by_option.keys() <= _FROM_RANKS
        self.is_pairwise = "pairwise" in by_option

        # The tasks test these on every update, which is quicker with plain attributes.
        self.top = by_option.get("top_k")
        tallies: Mapping[str, Any] = by_option
        self.sketch: Sketch | None = tallies.get("curves")
        self.calibration: Calibration | None = tallies.get("calibration")
        self.ranking: Ranking | None = tallies.get("ranking")
