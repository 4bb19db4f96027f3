"""The one compile policy: on first use, without the GIL, cached on disk where that works."""

from __future__ import annotations

import hashlib
import inspect
import os
import types
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

from streameval.errors import StreamevalError
from streameval.kernels import simd
from streameval.kernels.threads import LOADING

In: TypeAlias = NDArray[Any]
"""An array that a kernel only reads. One that is not contiguous is copied."""

Strided: TypeAlias = NDArray[Any]
"""An array that a kernel only reads, and that is never copied. Loops over it do not vectorise."""

Out: TypeAlias = NDArray[Any]
"""A contiguous array that a kernel writes to."""

Columns: TypeAlias = tuple[NDArray[Any], ...]
"""Contiguous arrays of one dtype, which may all be written to."""

Width: TypeAlias = tuple[int, ...]
"""A tuple whose length is a constant of the compiled code, so that loops over it unroll."""

F = TypeVar("F", bound=Callable[..., Any])

_SCALARS = {"int": numba.int64, "float": numba.float64, "bool": numba.boolean}
_SIMD_SOURCE = inspect.getsource(simd)


def kernel(loop: F, allocates: bool = False) -> F:
    """Return a loop that is compiled for each mixture of dtypes and None arguments that it meets.

    The annotation of each parameter gives its role: one of the aliases above, or a scalar type. The
    loop may not make arrays, because without Numba's reference counts a call costs half as much.
    """
    annotations = [role for name, role in loop.__annotations__.items() if name != "return"]
    roles = [role.removesuffix(" | None") for role in annotations]
    variants: dict[tuple[Any, ...], Any] = {}
    dispatch: Any = None
    needs_copy = frozenset[int]()

    def call(*args: Any) -> Any:
        for position in needs_copy:
            if args[position] is not None:
                args = (
                    *args[:position],
                    np.ascontiguousarray(args[position]),
                    *args[position + 1 :],
                )
        try:
            return dispatch(*args)
        except TypeError:  # Loops never raise, so no variant takes these arguments.
            pass
        return variant_for(args)(*map(_laid_out, args, roles))

    def variant_for(args: tuple[Any, ...]) -> Any:
        """Return the compiled loop that takes these arguments, compiling it if need be."""
        nonlocal dispatch, needs_copy
        # A failed dispatch costs as much as a hundred calls. So once an argument has come that was
        # not contiguous, that argument is always made so beforehand.
        needs_copy |= {
            position
            for position, arg in enumerate(args)
            if _laid_out(arg, roles[position]) is not arg
        }
        signature = tuple(map(_numba_type, args, roles))
        with LOADING:
            if signature not in variants:
                variant = _compile(cast(types.FunctionType, loop), signature, allocates)
                if dispatch is None:
                    dispatch = variant
                else:
                    dispatch.add_overload(variant.overloads[signature])
                variants[signature] = variant
        return variants[signature]

    return cast(F, call)


def allocating_kernel(loop: F) -> F:
    """Return a kernel that may make arrays, and is slower to call."""
    return kernel(loop, allocates=True)


def helper(function: F) -> F:
    """Return a function that kernels can call, and that is inlined in them.

    Numba's cache watches only the kernel's own file, so keep a helper beside its callers.
    """
    return cast(F, numba.njit(function, error_model="numpy", forceinline=True))


def _laid_out(arg: Any, role: str) -> Any:
    """Return an argument, or a contiguous copy of it if its role needs one."""
    return np.ascontiguousarray(arg) if role == "In" and arg is not None else arg


def _numba_type(arg: Any, role: str) -> Any:
    """Return the type that an argument has in a kernel's signature."""
    if arg is None or role in ("Width", "Columns"):
        return numba.typeof(arg)
    if role in _SCALARS:
        return _SCALARS[role]
    # One read-only signature takes writable arrays too.
    layout = "A" if role == "Strided" else "C"
    return numba.types.Array(numba.from_dtype(arg.dtype), arg.ndim, layout, readonly=role != "Out")


def _compile(loop: types.FunctionType, signature: tuple[Any, ...], allocates: bool) -> Any:
    """Return a loop compiled for one signature, from the disk cache if that is usable."""
    if numba.config.DISABLE_JIT:
        raise StreamevalError("streameval counts in compiled loops: unset NUMBA_DISABLE_JIT")
    # Processes that cache different signatures under one name can cross their entries, and Numba's
    # cache notices neither bounds checking nor a change to simd.py. So each variant is named apart.
    variant = repr((signature, os.environ.get("NUMBA_BOUNDSCHECK"), _SIMD_SOURCE))
    renamed = types.FunctionType(loop.__code__, loop.__globals__, loop.__name__)
    renamed.__qualname__ = f"{loop.__name__}_{hashlib.sha256(variant.encode()).hexdigest()[:12]}"
    options = {"nogil": True, "error_model": "numpy", "_nrt": allocates, "no_cfunc_wrapper": True}
    try:
        try:
            return numba.njit(signature, cache=True, **options)(renamed)
        except Exception:  # Unpickling a damaged file can raise anything.
            numba.njit(renamed, cache=True).recompile()  # Empties this variant's index.
            return numba.njit(signature, cache=True, **options)(renamed)
    except Exception:  # There is nowhere to write.
        return numba.njit(signature, **options)(renamed)
