"""Keeping `torch.compile` out of `update`, without importing torch or adding to a call's cost.

`torch.compiler.disable` would do both. It makes two things happen, which are here done apart: a
compiled caller breaks its graph at the call, and nothing beneath the call is compiled.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import CodeType
from typing import Any, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

_COMPILER = "torch._dynamo"

_CODES: list[CodeType] = []
"""The code of every untraced function."""


def untraced(function: F) -> F:
    """Return the function itself, marked so that `torch.compile` runs it as plain Python."""
    vars(function)["_torchdynamo_disable"] = True
    _CODES.append(function.__code__)
    if _COMPILER in sys.modules or _WATCH not in sys.meta_path:
        _skip_frames(function.__code__)
    return function


def _skip_frames(code: CodeType) -> None:
    """Tell the compiler to leave alone this code, and all that it calls."""
    try:
        frames = sys.modules["torch._C"]._dynamo.eval_frame
        skip = frames._FrameAction.SKIP
        frames.set_code_exec_strategy(code, frames._FrameExecStrategy(skip, skip))
    except (AttributeError, KeyError, TypeError):
        # These names are private, and differ between versions. Importing torch must not fail.
        return


class _CompilerWatch:
    """An import finder that finds nothing. It only notices when torch's compiler is imported."""

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name == _COMPILER:
            for code in _CODES:
                _skip_frames(code)
            # The import system is looping over the old list, and would skip a finder if it shrank.
            sys.meta_path = [finder for finder in sys.meta_path if finder is not self]


_WATCH = _CompilerWatch()
if _COMPILER not in sys.modules:
    sys.meta_path.insert(0, _WATCH)
