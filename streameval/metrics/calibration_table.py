"""The calibration metrics' entries in the table of metrics."""

from __future__ import annotations

from functools import partial

import numpy as np

from streameval.metrics import calibration, formulas, sketch_calibration
from streameval.metrics.calibration import Norm
from streameval.metrics.queries import ROW_TASKS, Definition
from streameval.state.tallies.tracking import TaskName

ERROR_NAMES: dict[Norm, str] = {"l1": "ece", "l2": "ece_l2", "max": "mce"}

_YES_OR_NO: tuple[TaskName, ...] = ("binary", "multilabel")


def _errors(norm: Norm) -> list[Definition]:
    """Define the calibration error in one norm, over even bins and over bins of equal mass."""
    name = ERROR_NAMES[norm]
    error = partial(Definition, listed=False, higher_is_better=False)
    of_sketch = partial(sketch_calibration.error, norm=norm)
    by_class = error(
        name, ("multiclass",), partial(of_sketch, strategy="uniform"), ("macro",), needs="curves"
    )
    even = error(
        name,
        ROW_TASKS,
        partial(calibration.error, norm=norm),
        listed=norm == "l1",
        needs="calibration",
        by_class=by_class,
    )
    quantile = error(
        f"{name}_quantile",
        ROW_TASKS,
        partial(of_sketch, strategy="quantile"),
        ("binary", "macro"),
        needs="curves",
    )
    return [even, quantile]


_ratio = partial(Definition, "calibration_ratio", span=(0, np.inf), ideal=1.0)
_brier_term = partial(
    Definition, tasks=_YES_OR_NO, listed=False, higher_is_better=False, needs="calibration"
)
_skill = partial(Definition, tasks=ROW_TASKS, listed=False, needs="losses", span=(-np.inf, 1))

CALIBRATION_RATIO = _ratio(
    _YES_OR_NO,
    calibration.calibration_ratio,
    needs="calibration",
    by_class=_ratio(("multiclass",), sketch_calibration.calibration_ratio, needs="curves"),
)

CALIBRATION_METRICS = [
    *_errors("l1"),
    *_errors("l2"),
    *_errors("max"),
    CALIBRATION_RATIO,
    _brier_term("brier_reliability", formula=calibration.brier_reliability),
    _brier_term("brier_resolution", formula=calibration.brier_resolution, higher_is_better=True),
    _brier_term("brier_uncertainty", formula=calibration.brier_uncertainty),
    _brier_term("brier_within_bin", formula=calibration.brier_within_bin, span=(-1, 1)),
    _skill("d2_log_loss", formula=formulas.d2_log_loss),
    _skill("d2_brier", formula=calibration.d2_brier),
]
