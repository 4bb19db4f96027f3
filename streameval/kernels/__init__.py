"""Numba loops. Each module of them imports Numba, and so is imported only on first use.

Some habits recur for the sake of speed. An index is cast to uint64, which spares the check for a
negative one. Conditions that the processor could not predict are combined with `&` and `|`, or used
as 0 and 1, so that they need no branch. An argument that is None is compiled out.
Stores of related values are one statement, so that their loads all come first.
"""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from streameval.kernels.threads import LOADING

if TYPE_CHECKING:
    from streameval.kernels import alarms as alarms
    from streameval.kernels import areas as areas
    from streameval.kernels import beta as beta
    from streameval.kernels import calibration as calibration
    from streameval.kernels import drift as drift
    from streameval.kernels import hashes as hashes
    from streameval.kernels import ids as ids
    from streameval.kernels import json_lines as json_lines
    from streameval.kernels import labels as labels
    from streameval.kernels import matching as matching
    from streameval.kernels import moments as moments
    from streameval.kernels import multilabel as multilabel
    from streameval.kernels import numerals as numerals
    from streameval.kernels import packing as packing
    from streameval.kernels import points as points
    from streameval.kernels import ranking as ranking
    from streameval.kernels import records as records
    from streameval.kernels import replicates as replicates
    from streameval.kernels import runs as runs
    from streameval.kernels import scores as scores
    from streameval.kernels import sketch as sketch
    from streameval.kernels import sorting as sorting
    from streameval.kernels import spans as spans
    from streameval.kernels import sparse_scores as sparse_scores
    from streameval.kernels import strings as strings
    from streameval.kernels import tables as tables

MISS = -1
"""As an id, this stands for the ignored value. As a slot, it says that the row is left out."""

UNKNOWN = -2
"""As an id, this stands for a value that has none yet, or that is unacceptable."""


def __getattr__(name: str) -> ModuleType:
    try:
        with LOADING:
            return importlib.import_module(f"{__name__}.{name}")
    except ModuleNotFoundError as error:
        if error.name == f"{__name__}.{name}":
            raise AttributeError(name) from None
        raise
