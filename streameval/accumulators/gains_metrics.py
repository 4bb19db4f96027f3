"""The methods for acting on only some rows: gains, lift, error tradeoffs and abstaining."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, Literal

from streameval.accumulators.count_metrics import ByLabel, CountMetrics, Value
from streameval.analysis import values
from streameval.analysis.curves import curve_steps
from streameval.analysis.gains import checked_bins, table_of
from streameval.inputs.vocabulary import Label
from streameval.metrics import gains, risk_coverage
from streameval.metrics.curves import CurveSteps
from streameval.metrics.metric_inputs import MetricInputs


class GainsMetrics(CountMetrics[Value, ByLabel]):
    """The tables and curves that show what acting on only some of the rows would give.

    With groups, each method returns a dict by key.
    """

    def gains_table(
        self, bins: int = 10, *, label: Label | None = None, average: Literal["micro"] | None = None
    ) -> Any:
        """Split the rows into equal parts by score, and count the positives in each.

        Rows with the same score are shared evenly among the parts that they span.

        Args:
            bins: The number of parts. The default gives deciles.
            label: The label to set against all others. `Multiclass` and `Multilabel` need this or
                `average`.
            average: "micro" to pool all labels. By default the result is of one label.

        Returns:
            A list with a dict for each part, the most positive scores first. Its keys are "bin",
            "rows", "positives", "rate", "lift", "cumulative_recall", "cumulative_lift",
            "min_score" and "max_score".

        Raises:
            InputError: If the accumulator was made without `curves=True`, or no label was chosen
                where one is needed.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
            >>> [line["lift"] for line in acc.gains_table(4)]
            [2.0, 0.0, 2.0, 0.0]
        """
        table = partial(table_of, bins=checked_bins("bins", bins))
        return self._from_steps("a gains table", table, label, average)

    def gains_curve(
        self, label: Label | None = None, *, average: Literal["micro"] | None = None
    ) -> Any:
        """Return the points of the cumulative gains curve.

        Args:
            label: The label to set against all others. `Multiclass` and `Multilabel` need this or
                `average`.
            average: "micro" to pool all labels. By default the result is of one label.

        Returns:
            Three arrays, (shares of rows that reach the threshold, recalls, thresholds). The first
            point is (0, 0), at an infinite threshold.

        Raises:
            InputError: If the accumulator was made without `curves=True`, or no label was chosen
                where one is needed.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
            >>> acc.gains_curve()[1]
            array([0. , 0.5, 0.5, 1. , 1. ])
        """
        return self._from_steps("a curve", gains.gains_curve, label, average)

    def lift_curve(
        self, label: Label | None = None, *, average: Literal["micro"] | None = None
    ) -> Any:
        """Return the points of the lift curve. Lift is precision over the share of positives.

        Args:
            label: The label to set against all others. `Multiclass` and `Multilabel` need this or
                `average`.
            average: "micro" to pool all labels. By default the result is of one label.

        Returns:
            Three arrays, (shares of rows that reach the threshold, lifts, thresholds), from the
            highest threshold down.

        Raises:
            InputError: If the accumulator was made without `curves=True`, or no label was chosen
                where one is needed.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
            >>> acc.lift_curve()[1][:2]
            array([2., 1.])
        """
        return self._from_steps("a curve", gains.lift_curve, label, average)

    def det_curve(
        self,
        label: Label | None = None,
        *,
        average: Literal["micro"] | None = None,
        drop_intermediate: bool = False,
    ) -> Any:
        """Return the points of the detection error tradeoff (DET) curve.

        Args:
            label: The label to set against all others. `Multiclass` and `Multilabel` need this or
                `average`.
            average: "micro" to pool all labels. By default the result is of one label.
            drop_intermediate: Whether to leave out points that do not change the curve's shape.

        Returns:
            Three arrays, (false positive rates, false negative rates, thresholds), as in
            scikit-learn.

        Raises:
            InputError: If the accumulator was made without `curves=True`, or no label was chosen
                where one is needed.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
            >>> acc.det_curve()[1]
            array([0. , 0.5, 0.5])
        """
        curve = partial(gains.det_curve, drop_intermediate=drop_intermediate)
        return self._from_steps("a curve", curve, label, average)

    def risk_coverage_curve(self) -> Any:
        """Return the error rate of a model that answers only the rows that it is most sure of.

        For `Binary`, a row's confidence is its score's distance from the threshold. For
        `Multiclass` it is the top probability. The metric "aurc" is the area under this curve.

        Returns:
            Three arrays, (coverages, risks, confidences), from the highest confidence down.
            Coverage is the share of rows that are at least so confident, and risk is the share of
            those that are wrong.

        Raises:
            InputError: If a `Multiclass` was made without `risk_coverage=True`, or a `Binary` has
                no curves or has predictions that are not those of its threshold.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 0, 1, 1], y_score=[0.25, 0.5, 0.375, 0.75])
            >>> acc.risk_coverage_curve()[0]
            array([0.5 , 0.75, 1.  ])
        """
        return self._ask(values.ask_one_model, "a curve", risk_coverage.curve)

    def _from_steps(
        self, what: str, make: Callable[[CurveSteps], Any], label: Label | None, average: str | None
    ) -> Any:
        def question(inputs: MetricInputs) -> Any:
            return make(curve_steps(inputs, label, average))

        return self._ask(values.ask_one_model, what, question)
