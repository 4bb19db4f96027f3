"""Numba loops. Those listed here import Numba, so each is itself imported on first use."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from streameval.kernels import (
        argmax,
        calibration,
        codes,
        inbox,
        jit,
        json_lines,
        multilabel,
        pairs,
        records,
        sketch,
        spans,
        strings,
        tables,
    )

__all__ = [
    "argmax",
    "calibration",
    "codes",
    "inbox",
    "jit",
    "json_lines",
    "multilabel",
    "pairs",
    "records",
    "sketch",
    "spans",
    "strings",
    "tables",
]


def __getattr__(name: str) -> ModuleType:
    if name not in __all__:
        raise AttributeError(name)
    return importlib.import_module(f"{__name__}.{name}")
