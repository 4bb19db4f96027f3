"""The metrics of a binary confusion matrix that an operating point's name may be made of.

For given totals of positives and negatives, each but the selection rate gets no worse with more
true positives or fewer false positives. The bounds of operating points rest on that.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field

import numpy as np

from streameval.inputs.values import Array
from streameval.metrics.outcomes import Outcomes, Rate

_F_SCORE = re.compile(r"f([0-9]{1,9}(?:\.[0-9]{1,9})?)")


@dataclass(frozen=True)
class BinaryRate:
    """A formula over outcomes that are floats. It gives NaN or infinity where it is undefined."""

    name: str
    formula: Rate = field(compare=False)
    higher_is_better: bool = True
    span: tuple[float, float] = (0, 1)
    needs_negatives: bool = False
    """Whether it counts true negatives."""
    convention: float = np.nan
    """Its value, as a goal, at a threshold where it is undefined."""

    @np.errstate(all="ignore")
    def __call__(self, outcomes: Outcomes) -> Array:
        return np.asarray(self.formula(outcomes))

    @property
    def sign(self) -> int:
        """Return the factor that makes a better value a higher one."""
        return 1 if self.higher_is_better else -1

    @property
    def worst(self) -> float:
        return self.span[0] if self.higher_is_better else self.span[1]

    @property
    def best(self) -> float:
        return self.span[1] if self.higher_is_better else self.span[0]


def _precision(c: Outcomes) -> Array:
    return c.tp / c.predicted


def _recall(c: Outcomes) -> Array:
    return c.tp / c.support


def _specificity(c: Outcomes) -> Array:
    return np.asarray(c.tn / (c.tn + c.fp))


def _fpr(c: Outcomes) -> Array:
    return np.asarray(c.fp / (c.tn + c.fp))


def _fnr(c: Outcomes) -> Array:
    return c.fn / c.support


def _mcc(c: Outcomes) -> Array:
    # In this form, as in kappa's, no product of counts can overflow or vanish.
    scale = np.sqrt(c.support / c.predicted) * np.sqrt((c.tn + c.fp) / (c.tn + c.fn))
    return np.asarray(np.clip((_recall(c) - _fpr(c)) * scale, -1, 1))


def _cohen_kappa(c: Outcomes) -> Array:
    chance = c.predicted / c.support + (c.tn + c.fn) / (c.tn + c.fp)
    return np.asarray(2 * (_recall(c) - _fpr(c)) / chance)


_POSITIVE = (0, np.inf)
_SIGNED = (-1, 1)

RATES = {
    rate.name: rate
    for rate in (
        BinaryRate("precision", _precision),
        BinaryRate("recall", _recall),
        BinaryRate("specificity", _specificity, needs_negatives=True),
        BinaryRate("fpr", _fpr, higher_is_better=False, needs_negatives=True),
        BinaryRate("fnr", _fnr, higher_is_better=False),
        BinaryRate("npv", lambda c: c.tn / (c.tn + c.fn), needs_negatives=True),
        BinaryRate("jaccard", lambda c: c.tp / (c.support + c.fp)),
        BinaryRate("accuracy", lambda c: (c.tp + c.tn) / c.total, needs_negatives=True),
        BinaryRate(
            "balanced_accuracy", lambda c: (_recall(c) + _specificity(c)) / 2, needs_negatives=True
        ),
        BinaryRate("mcc", _mcc, span=_SIGNED, needs_negatives=True, convention=0.0),
        BinaryRate("cohen_kappa", _cohen_kappa, span=_SIGNED, needs_negatives=True),
        BinaryRate(
            "positive_likelihood_ratio",
            lambda c: _recall(c) / _fpr(c),
            span=_POSITIVE,
            needs_negatives=True,
        ),
        BinaryRate(
            "negative_likelihood_ratio",
            lambda c: _fnr(c) / _specificity(c),
            higher_is_better=False,
            span=_POSITIVE,
            needs_negatives=True,
        ),
        BinaryRate("lift", lambda c: _precision(c) / (c.support / c.total), span=_POSITIVE),
        # It is a budget here: the share of the rows that someone must look at.
        BinaryRate("selection_rate", lambda c: c.predicted / c.total, higher_is_better=False),
    )
}

ALIASES = {
    "tpr": "recall",
    "sensitivity": "recall",
    "tnr": "specificity",
    "ppv": "precision",
    "dice": "f1",
    "iou": "jaccard",
}


def rate_named(name: str) -> BinaryRate | None:
    """Return the rate that has a name or an alias, or None if there is none."""
    name = ALIASES.get(name, name)
    f_score = _F_SCORE.fullmatch(name)
    if f_score is None:
        return RATES.get(name)
    fp_share = 1 / (1 + float(f_score[1]) ** 2)
    return BinaryRate(name, lambda c: c.tp / (c.tp + fp_share * c.fp + (1 - fp_share) * c.fn))
