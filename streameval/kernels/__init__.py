"""Numba loops. Those listed here import Numba, so each is itself imported on first use."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

from streameval.kernels.threads import LOADING

if TYPE_CHECKING:
    from streameval.kernels import alarms as alarms
    from streameval.kernels import areas as areas
    from streameval.kernels import calibration as calibration
    from streameval.kernels import hashes as hashes
    from streameval.kernels import ids as ids
    from streameval.kernels import json_lines as json_lines
    from streameval.kernels import labels as labels
    from streameval.kernels import matching as matching
    from streameval.kernels import multilabel as multilabel
    from streameval.kernels import numerals as numerals
    from streameval.kernels import ranking as ranking
    from streameval.kernels import records as records
    from streameval.kernels import scores as scores
    from streameval.kernels import sketch as sketch
    from streameval.kernels import sorting as sorting
    from streameval.kernels import spans as spans
    from streameval.kernels import strings as strings
    from streameval.kernels import tables as tables

MISS = -1
"""In place of an id: the ignored value. Of a row's slot: the row is left out."""

UNKNOWN = -2
"""In place of an id: a value that has none yet, or that is unacceptable."""


def __getattr__(name: str) -> ModuleType:
    try:
        with LOADING:
            return importlib.import_module(f"{__name__}.{name}")
    except ModuleNotFoundError as error:
        raise AttributeError(name) if error.name == f"{__name__}.{name}" else error from None
