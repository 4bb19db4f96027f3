"""Count metrics at every threshold of a sketch at once."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from streameval.errors import InputError
from streameval.inputs.values import Array
from streameval.inputs.vocabulary import Vocabulary
from streameval.metrics import names
from streameval.metrics.arithmetic import ROUNDING, ROUNDING_OF_WEIGHTS
from streameval.metrics.confusion import TWO_BY_TWO, Confusion
from streameval.metrics.curves import CROWDED, CurveSteps
from streameval.metrics.gates import Gate
from streameval.metrics.metric import MetricOrName
from streameval.metrics.metric_inputs import MetricInputs
from streameval.metrics.queries import Query, ZeroDivision
from streameval.metrics.scores import WIDE

_TIE = 1e-14
"""Values this close to the best, relative to its size, are as good."""


def matrices(fp: Array, tp: Array, steps: CurveSteps) -> Array:
    """Return TN, FP, FN and TP at some points of a sketch's ROC plane."""
    return np.stack([steps.fp[-1] - fp, fp, steps.tp[-1] - tp, tp], axis=-1)


def sweep(steps: CurveSteps, of: MetricInputs, corners: bool = False) -> MetricInputs:
    """Return a binary task with a leading axis of thresholds, the first being infinite.

    With `corners`, the axis is of the best that a cut inside each mixed step could do.
    """
    if corners:
        counts = matrices(steps.fp[:-1][steps.mixed], steps.tp[1:][steps.mixed], steps)
    else:
        counts = matrices(steps.fp, steps.tp, steps)
    return _binary_task(counts, of)


def _binary_task(counts: Array, of: MetricInputs) -> MetricInputs:
    """Return the binary task that has this TN, FP, FN and TP on the last axis."""
    labels = Vocabulary.numbered(2) if of.positive is None else of.labels
    positive = 1 if of.positive is None else of.positive
    pairs = TWO_BY_TWO if positive else 1 - TWO_BY_TWO
    confusion = Confusion.of(pairs, counts, 2)
    return MetricInputs("binary", labels, of.counts, confusion, positive=positive)


def best(
    steps: CurveSteps, of: MetricInputs, metric: MetricOrName, gates: Sequence[Gate]
) -> tuple[float, bool]:
    """Return the strictest of the best thresholds that pass the gates, or NaN if none does.

    Also return whether a threshold inside a bin might do clearly better. Raise if it is crowded.
    """

    def merits_of(inputs: MetricInputs) -> Array:
        query = _query(metric, inputs, of)
        conditions = [_query(gate.name if gate.end else gate.metric, inputs, of) for gate in gates]
        return merits(inputs, query, gates, conditions, steps)

    _refuse_selecting_all(metric, gates)
    merit = merits_of(sweep(steps, of))
    sound = of.scores.sound_points(steps)
    merit[: sound.start] = -np.inf
    merit[sound.stop :] = -np.inf
    doubtful = False
    if steps.mixed.any():
        may_be_better = merits_of(sweep(steps, of, corners=True)) > merit.max() + WIDE
        if (may_be_better & steps.crowded[steps.mixed]).any():
            raise InputError(
                f"the best threshold is not known: it may lie inside a bin that over {CROWDED:.0%} "
                "of the rows share; count the rows again with max_bins=None"
            )
        doubtful = bool(may_be_better.any())
    return winner(steps.cuts, merit), doubtful


def _refuse_selecting_all(goal: MetricOrName, gates: Sequence[Gate]) -> None:
    """Raise if the selection rate is to be maximised, under conditions that only push it up."""
    limits = {(str(gate.metric), gate.is_floor) for gate in gates}
    if goal == "selection_rate" and limits and limits <= {("recall", True), ("fnr", False)}:
        raise InputError(
            "selection_rate is maximised as a goal, and selecting every row meets any floor on "
            "recall; for the threshold that selects the fewest rows, make fpr the goal"
        )


def merits(
    inputs: MetricInputs,
    goal: Query,
    gates: Sequence[Gate],
    conditions: Sequence[Query],
    steps: CurveSteps,
) -> Array:
    """Return a value to maximise at each threshold, which is -inf where a gate fails.

    `conditions` has the query of each gate. The `steps` show whether the rows have weights.
    """
    rounding = ROUNDING_OF_WEIGHTS if steps.positives.dtype.kind == "f" else ROUNDING
    merit = names.value(goal, inputs) * (1 if goal.metric.higher_is_better else -1)
    for gate, condition in zip(gates, conditions, strict=True):
        merit[~gate.passes(names.value(condition, inputs), rounding)] = np.nan
    return np.asarray(np.nan_to_num(merit, nan=-np.inf))


def winner(cuts: Array, merit: Array) -> float:
    """Return the first of the thresholds with the most merit, or NaN if none has any."""
    if merit.max() == -np.inf:
        return np.nan
    return float(cuts[np.isclose(merit, merit.max(), rtol=_TIE, atol=0).argmax()])


def values_at(
    steps: CurveSteps,
    step: int,
    of: MetricInputs,
    metrics: Sequence[MetricOrName],
    zero_division: ZeroDivision = None,
) -> dict[str, float]:
    """Return count metrics by name, at the threshold that reaches this many steps."""
    inputs = _binary_task(matrices(steps.fp[step], steps.tp[step], steps), of)
    queries = {
        str(metric): _query(metric, inputs, of)._replace(zero_division=zero_division)
        for metric in metrics
    }
    return names.values(queries, inputs)


def _query(name: MetricOrName, inputs: MetricInputs, of: MetricInputs) -> Query:
    """Parse a name against a sweep. Raise if thresholds cannot be chosen by it."""
    is_of_many = str(name).endswith(("]", "_macro", "_micro", "_weighted", "_samples", "miou"))
    if of.task != "binary" and (is_of_many or getattr(name, "average", None)):
        raise InputError(
            f"each label's threshold is chosen separately, so {name} does not apply; use a "
            "name with no average or label, such as f1, or for one threshold that all labels "
            "share, a goal such as f1_macro"
        )
    query = names.parse(name, inputs)
    if query.metric.needs:
        raise InputError("a threshold is chosen by count metrics, such as f1, precision or mcc")
    return query
