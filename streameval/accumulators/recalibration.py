"""The method that fits a calibrator."""

from __future__ import annotations

from typing import Any

from streameval.accumulators.count_metrics import ByLabel, CountMetrics, Value
from streameval.analysis.recalibration import calibrators
from streameval.inputs.vocabulary import Label
from streameval.metrics.calibrator import METHODS, Method
from streameval.state import settings as checks


class Recalibration(CountMetrics[Value, ByLabel]):
    """The method that turns an accumulator's scores into calibrated probabilities."""

    def calibrator(self, method: Method, *, label: Label | None = None) -> Any:
        """Fit a function from scores to calibrated probabilities, using the rows counted so far.

        Args:
            method: "isotonic" fits any function that keeps the scores' order, and needs many rows
                of each class. "sigmoid" is Platt scaling, which fits two numbers. As in
                scikit-learn, it is a sigmoid of the scores as they are, so it suits logits and
                margins better than probabilities.
            label: For `Multiclass` and `Multilabel`, the one label to fit. By default each label
                is fitted, and the probabilities of a `Multiclass` row are scaled to add up to 1.

        Returns:
            A `Calibrator`, or with groups a dict of them by key.

        Raises:
            InputError: If the accumulator was made without `curves=True`, or a label or group has
                no positive rows or no negative ones.

        Example:
            >>> import streameval as se
            >>> acc = se.Binary().update([0, 1, 0, 1], y_score=[0.1, 0.2, 0.3, 0.4])
            >>> acc.calibrator("isotonic")([0.1, 0.25, 0.4])
            array([0. , 0.5, 1. ])
        """
        return self._ask(calibrators, checks.choice("method", method, METHODS), label)
