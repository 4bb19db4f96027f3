"""Metrics that are a share of rows, as recall is of the positive ones.

Such a metric has a binomial likelihood, which is what alarms and slice searches test.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics.outcomes import Outcomes, Rate, evaluated

OUTCOMES = ("tp", "fp", "fn", "tn")


class Share(NamedTuple):
    """The kinds of row that a metric counts, and the kinds that it is a share of.

    The kinds are one label's OUTCOMES, or else two kinds that every row is one of.
    """

    counted: tuple[str, ...]
    out_of: tuple[str, ...]
    is_f_score: bool = False
    """F1 is not the share itself, which is the Jaccard index, but rises and falls with it."""

    @property
    def is_of_one_label(self) -> bool:
        """Whether the kinds of row are one label's outcomes."""
        return self.out_of[0] in OUTCOMES

    @property
    def counts_errors(self) -> bool:
        """Whether it counts only wrong predictions, so that less of it can only be better."""
        return set(self.counted) <= {"fp", "fn"}

    def trials(self, outcomes: Outcomes) -> Any:
        """Return how many rows a share of one label's outcomes is of."""
        return sum(getattr(outcomes, name) for name in self.out_of)

    def rows_ignored(self, outcomes: Outcomes) -> Any:
        """Return each label's rows that show the model to be why the share is undefined.

        A share of the predicted positives, such as precision, has the positive rows of a label that
        is never predicted. A share of true rows, such as recall, has none.
        """
        if set(self.out_of) == {"tp", "fp"}:
            return never_predicted(outcomes)
        if set(self.out_of) == {"tn", "fn"}:
            return always_predicted(outcomes)
        return np.zeros_like(outcomes.tp)

    def from_value(self, value: Any) -> Any:
        """Return the share at which the metric has a value."""
        return value / (2 - value) if self.is_f_score else value

    def to_value(self, share: float) -> float:
        """Return the metric's value at a share."""
        return float(self.to_values(share))

    def to_values(self, shares: Any) -> Any:
        """Return the metric's value at each of some shares."""
        return 2 * shares / (1 + shares) if self.is_f_score else shares


RIGHT_ROWS = Share(("right",), ("right", "wrong"))
SOME_ROWS = Share(("counted",), ("counted", "other"))
"""A share of all the rows that their predictions alone do not decide, such as top-k accuracy."""
F_SCORE = Share(("tp",), ("tp", "fp", "fn"), is_f_score=True)

_TRIAL_COUNTS = np.array([[3.0, 701, 13, 1], [5, 2, 997, 89], [17, 11, 7, 4001], [29, 53, 211, 19]])
"""Unrelated values of the four OUTCOMES, on which a formula will not match a share by accident."""


def never_predicted(outcomes: Outcomes) -> Any:
    """Return the positive rows of each label that is never predicted, and 0 for the others."""
    return np.where(outcomes.predicted == 0, outcomes.fn, 0)


def always_predicted(outcomes: Outcomes) -> Any:
    """Return the negative rows of each label that is always predicted, and 0 for the others."""
    return np.where(outcomes.tn + outcomes.fn == 0, outcomes.fp, 0)


def share_of(formula: Rate) -> Share | None:
    """Return how a formula over outcomes is a share of rows, or None if it is not one."""
    # On rows that all have one outcome, a share is 1 if it counts them, 0 if it is only out of
    # them, and otherwise undefined.
    alone = _values(formula, np.eye(len(OUTCOMES)))
    is_counted = alone == 1
    is_included = is_counted | (alone == 0)
    if not is_counted.any() or np.array_equal(is_counted, is_included):
        return None
    expected = _TRIAL_COUNTS[is_counted].sum(axis=0) / _TRIAL_COUNTS[is_included].sum(axis=0)
    names = np.array(OUTCOMES)
    share = Share(tuple(names[is_counted].tolist()), tuple(names[is_included].tolist()))
    values = _values(formula, _TRIAL_COUNTS)
    if np.allclose(values, expected, rtol=1e-9, atol=0):
        return share
    is_jaccard = share._replace(is_f_score=True) == F_SCORE
    if is_jaccard and np.allclose(F_SCORE.from_value(values), expected, rtol=1e-9, atol=0):
        return F_SCORE
    return None


def _values(formula: Rate, counts: Array) -> Any:
    tp, fp, fn, tn = counts
    return evaluated(formula, Outcomes(tp, fp, fn, lambda: tn), np.nan)
