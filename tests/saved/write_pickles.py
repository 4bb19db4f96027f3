"""Pickles what a user might keep: python -m tests.saved.write_pickles FILE

Run it with a release's package first on the path. The file is then never rewritten.
"""

import pickle
import sys
from pathlib import Path

import streameval as se
from tests.saved.own_classes import Digits, missed

TRUE = [1, 1, 1, 0, 0, 0]
PREDICTED = [1, 1, 0, 0, 0, 1]


def values():
    binary = se.Binary().update(TRUE, PREDICTED)
    comparison = se.Comparison(se.Binary()).update(TRUE, PREDICTED, TRUE)
    nested = se.Windowed(se.Grouped(se.Binary()), every=10)
    nested.update(TRUE, PREDICTED, by=list("ababab"), time=[0, 0, 10, 10, 20, 20])
    digits = Digits(10).update([1, 2, 3], [1, 2, 4])
    digits.name = "validation"
    found = {
        "binary": binary,
        "comparison": comparison,
        "nested": nested,
        "subclass": digits,
        "interval": binary.interval("accuracy"),
        "mcnemar": comparison.mcnemar(),
        "report": nested.report(),
    }
    if hasattr(se, "Metric"):
        found["metric"] = se.Metric("missed", missed, higher_is_better=False)
        found["gate"] = found["metric"] <= 0.5
    return found


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(pickle.dumps(values()))
