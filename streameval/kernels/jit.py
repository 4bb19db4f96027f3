"""The one compile policy: on first use, without the GIL, cached on disk where that works."""

from __future__ import annotations

import hashlib
import os
import types
from collections.abc import Callable
from typing import Any, Generic, ParamSpec, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from streameval.kernels import simd

In: TypeAlias = NDArray[Any]
"""An array that a kernel only reads: it may be read-only, and is made contiguous if it is not."""

Out: TypeAlias = NDArray[Any]
"""A contiguous array that a kernel writes to."""

Width: TypeAlias = tuple[int, ...]
"""A tuple whose length is a constant of the compiled code, so that loops over it unroll."""

P = ParamSpec("P")
R = TypeVar("R")
F = TypeVar("F", bound=Callable[..., Any])


class Kernel(Generic[P, R]):
    """Decorates a loop, to be compiled once for each combination of argument types it meets."""

    def __init__(self, loop: Callable[P, R]) -> None:
        self._loop = cast(types.FunctionType, loop)
        self._roles = [role for name, role in loop.__annotations__.items() if name != "return"]
        self._inputs = [place for place, role in enumerate(self._roles) if role == "In"]
        self._compiled: dict[tuple[object, ...], Callable[..., R]] = {}

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        ready: list[Any] = list(args)
        for place in self._inputs:
            ready[place] = np.ascontiguousarray(ready[place])
        return self.compiled_for(*ready)(*ready)

    def compiled_for(self, *args: Any) -> Callable[..., R]:
        """The machine code for these arguments. It raises TypeError when given other types."""
        key = tuple([arg if type(arg) is tuple else getattr(arg, "dtype", None) for arg in args])
        compiled = self._compiled.get(key)
        if compiled is None:
            signature = tuple(map(_numba_type, args, self._roles))
            compiled = self._compiled[key] = _compile(self._loop, signature)
        return compiled


def lanes_for(width: int) -> Width:
    """How much of a row of `width` items one vector operation takes.

    A power of two: other lane counts abort LLVM on processors without AVX-512.
    """
    return (0,) * min(1 << max(width, 1).bit_length() - 1, simd.MAX_LANES)


def helper(function: F) -> F:
    """Lets kernels call `function`. The cache watches one file, so keep it beside its callers."""
    return cast(F, numba.njit(function, error_model="numpy"))


def _numba_type(arg: Any, role: str) -> Any:
    if role in ("In", "Out"):
        # One read-only signature takes writable arrays too.
        return numba.types.Array(numba.from_dtype(arg.dtype), arg.ndim, "C", readonly=role == "In")
    if role == "Width":
        return numba.typeof(arg)
    return {"int": numba.int64, "float": numba.float64, "bool": numba.boolean}[role]


def _compile(loop: types.FunctionType, signature: tuple[Any, ...]) -> Callable[..., Any]:
    # Processes that cache different signatures under one name can cross their entries, and Numba's
    # cache notices neither bounds checking nor a change to simd.py. So each variant is named apart.
    variant = repr(
        (signature, os.environ.get("NUMBA_BOUNDSCHECK"), os.stat(simd.__file__).st_mtime)
    )
    twin = types.FunctionType(loop.__code__, loop.__globals__, loop.__name__)
    twin.__qualname__ = f"{loop.__name__}_{hashlib.sha256(variant.encode()).hexdigest()[:12]}"
    options = {"nogil": True, "error_model": "numpy"}
    try:
        compiled = numba.njit(signature, cache=True, **options)(twin)
    except Exception:  # No writable directory, or a damaged file: unpickling can raise anything.
        compiled = numba.njit(signature, **options)(twin)
    return cast(Callable[..., Any], compiled)
