"""Counting by group."""

from collections.abc import Iterator

import numpy as np
import polars as pl

import streameval as se
from bench.harness import Entry, Race, labels, race_table


def grouped() -> Race:
    """Each counts every group's matrix, and gives one of them."""
    true, predicted = labels(10_000_000, 10)
    groups = np.random.default_rng(1).integers(0, 1000, len(true))
    frame = pl.DataFrame({"g": groups, "t": true, "p": predicted})
    return Race(
        lambda: (
            se.Grouped(se.Multiclass(10))
            .update(true, predicted, by=groups)[7]
            .confusion_matrix()
            .ravel()
        ),
        {"Polars": lambda: frame.group_by("g", "t", "p").len().filter(g=7).sort("t", "p")["len"]},
        lambda: np.bincount(groups * 100 + true * 10 + predicted)[700:800],
        [true, predicted, groups],
    )


ENTRIES: list[Entry] = [("10M rows over 1,000 groups, 10 classes", 4, grouped)]


def table() -> Iterator[list[str]]:
    return race_table(ENTRIES)
