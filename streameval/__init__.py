"""Evaluate classifiers on streams: scikit-learn's answers, from counts that merge.

>>> import streameval as se
>>> monday = se.Multiclass().update(["cat", "dog", "cat"], ["cat", "dog", "dog"])
>>> tuesday = se.Multiclass().update(["fox"], ["fox"])
>>> (monday + tuesday).compute("accuracy", "recall[cat]")
{'accuracy': 0.75, 'recall[cat]': 0.5}
"""

from streameval.accumulators.base import Accumulator
from streameval.accumulators.binary import Binary
from streameval.accumulators.collection import Collection
from streameval.accumulators.comparison import Comparison
from streameval.accumulators.grouped import Grouped
from streameval.accumulators.jackknife import Jackknife
from streameval.accumulators.leaderboard import Leaderboard
from streameval.accumulators.mean import Mean
from streameval.accumulators.multiclass import Multiclass
from streameval.accumulators.multilabel import Multilabel
from streameval.accumulators.partly_labelled import PartlyLabelled
from streameval.accumulators.saving import from_bytes, load
from streameval.accumulators.sliced import Sliced
from streameval.accumulators.spans import Spans
from streameval.accumulators.threshold_choice import choose_threshold
from streameval.accumulators.windowed import Windowed
from streameval.analysis.standings import Standings
from streameval.errors import (
    ApproximationWarning,
    FormatError,
    GateError,
    InconclusiveError,
    InputError,
    MergeError,
    StreamevalError,
)
from streameval.files.evaluate import evaluate
from streameval.following.follow import follow
from streameval.kernels.threads import get_num_threads, set_num_threads
from streameval.metrics.calibrator import Calibrator
from streameval.metrics.metric import Metric
from streameval.metrics.paired import McNemar
from streameval.metrics.sampler import Interval
from streameval.report.checks import Checks
from streameval.report.collection import CollectionReport
from streameval.report.report import Report

__version__ = "2.0.0"

__all__ = [
    "Accumulator",
    "ApproximationWarning",
    "Binary",
    "Calibrator",
    "Checks",
    "Collection",
    "CollectionReport",
    "Comparison",
    "FormatError",
    "GateError",
    "Grouped",
    "InconclusiveError",
    "InputError",
    "Interval",
    "Jackknife",
    "Leaderboard",
    "McNemar",
    "Mean",
    "MergeError",
    "Metric",
    "Multiclass",
    "Multilabel",
    "PartlyLabelled",
    "Report",
    "Sliced",
    "Spans",
    "Standings",
    "StreamevalError",
    "Windowed",
    "choose_threshold",
    "evaluate",
    "follow",
    "from_bytes",
    "get_num_threads",
    "load",
    "set_num_threads",
]
