"""Counting by group."""

from collections.abc import Iterator

import numpy as np
import polars as pl

import streameval as se
from bench.harness import Entry, Race, keys, labels, race_table
from bench.peers import polars_peers


def grouped() -> Race:
    """Each gives every group's matrix, in which no cell is empty."""
    true, predicted = labels(10_000_000, 10)
    groups = keys(len(true), 1000)

    def ours() -> np.ndarray:
        acc = se.Grouped(se.Multiclass(10)).update(true, predicted, by=groups)
        return np.ravel(list(acc.confusion_matrix().values()))

    frame = pl.LazyFrame({"g": groups, "t": true, "p": predicted})
    return Race(
        ours,
        polars_peers(frame.group_by("g", "t", "p").len().sort("g", "t", "p")),
        lambda: np.bincount(groups * 100 + true * 10 + predicted),
        [true, predicted, groups],
    )


ENTRIES: list[Entry] = [("10M rows over 1,000 groups, 10 classes", 4, grouped)]


def table() -> Iterator[list[str]]:
    return race_table(ENTRIES)
