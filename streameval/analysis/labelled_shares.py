"""How many of the rows with each prediction have a true label, in a partly labelled task."""

from __future__ import annotations

from typing import Any

import numpy as np

from streameval.analysis.models import metric_inputs
from streameval.inputs.vocabulary import Label
from streameval.metrics.arithmetic import sum_by
from streameval.metrics.metric_inputs import MetricInputs
from streameval.state.snapshot import Snapshot


def labelled_shares(inputs: MetricInputs) -> list[dict[str, Any]]:
    """Return each prediction's rows, labelled rows and their share. Weighted rows give sums.

    The label of predictions that are no label is None.
    """
    sample = inputs.sample
    assert sample is not None
    places = sample.strata.keys[:, 2] % (sample.size + 1)
    labelled = sum_by(places, sample.strata.weight * sample.used.is_labelled, sample.size + 1)
    columns = [*inputs.labels.tolist(), None], sample.predicted.tolist(), labelled.tolist()
    return [
        {"label": label, "rows": rows, "labelled_rows": own, "share_labelled": own / rows}
        for label, rows, own in zip(*columns, strict=True)
        if rows
    ]


def unknown_labels(snapshot: Snapshot) -> list[Label | None]:
    """Return the predictions that have rows but no labelled one, in some group or window."""
    inputs = metric_inputs(snapshot.plain())
    assert inputs.sample is not None
    labels = [*inputs.labels.tolist(), None]
    return [labels[place] for place in np.flatnonzero(inputs.sample.unknown)]
