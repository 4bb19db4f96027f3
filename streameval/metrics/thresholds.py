"""Count metrics at every threshold of a sketch at once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from streameval.errors import InputError
from streameval.inputs.blocks import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.metrics import names
from streameval.metrics.confusion import Confusion
from streameval.metrics.curves import Steps
from streameval.metrics.evidence import Evidence
from streameval.metrics.gates import Gate

_CELLS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
_ZERO_AND_ONE = Vocabulary.numbered(2)


def matrices(steps: Steps) -> Array:
    """TN, FP, FN and TP when no group is predicted positive, then one, and so on."""
    fp, tp = steps.fp, steps.tp
    return np.stack([fp[-1] - fp, fp, tp[-1] - tp, tp], axis=-1)


def sweep(steps: Steps, labels: Vocabulary = _ZERO_AND_ONE, positive: int = 1) -> Evidence:
    """A binary task with a leading axis of thresholds, the first being infinite."""
    confusion = Confusion(_CELLS if positive else 1 - _CELLS, matrices(steps), 2)
    return Evidence("binary", labels, 1, False, confusion, positive=positive)


def best(steps: Steps, evidence: Evidence, metric: str, gates: Sequence[Gate]) -> float:
    """The highest of the best thresholds that pass the gates, or NaN if none does."""
    query, *conditions = (
        names.parse(name, evidence) for name in (metric, *(g.name for g in gates))
    )
    if any(each.metric.needs for each in (query, *conditions)):
        raise InputError("a threshold is chosen by count metrics, such as f1, precision or mcc")
    merit = names.value(query, evidence) * (1 if query.metric.higher_is_better else -1)
    for gate, condition in zip(gates, conditions, strict=True):
        merit[~gate.passes(names.value(condition, evidence))] = np.nan
    if np.isnan(merit).all():
        return np.nan
    # Predicting nothing comes last, so that it wins only when it is strictly better.
    merit = np.roll(merit, -1)
    winners = np.isclose(merit, np.nanmax(merit), rtol=1e-14, atol=0)
    return float(np.append(steps.thresholds, np.inf)[winners.argmax()])
