"""Entity-level scores."""

from collections.abc import Iterator

import numpy as np
from seqeval.metrics import classification_report

import streameval as se
from bench.harness import Entry, Race, race_table


def entity_report() -> Race:
    rng = np.random.default_rng(0)
    tags = np.array(["O"] * 108 + [f"{role}-type{n}" for role in "BI" for n in range(6)], object)
    true, other = rng.choice(tags, (2, 13_000, 18))
    pair = true.tolist(), np.where(rng.random(true.shape) < 0.8, true, other).tolist()
    return Race(
        lambda: se.Spans().update(*pair).report().metrics["f1_macro"],
        {
            "seqeval": lambda: classification_report(*pair, output_dict=True)["macro avg"][
                "f1-score"
            ]
        },
    )


ENTRIES: list[Entry] = [("Entity report, 234,000 tags in Python lists", 40, entity_report)]


def table() -> Iterator[list[str]]:
    return race_table(ENTRIES, baselines=False)
