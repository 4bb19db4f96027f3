"""The one compile policy: without the GIL, on first use unless the machine code is on disk."""

from __future__ import annotations

import types
from collections.abc import Callable
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core.registry import CPUDispatcher
from numba.extending import register_jitable
from numpy.typing import NDArray

from streameval.errors import StreamevalError
from streameval.kernels import code_files, code_keys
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


def kernel(loop: F, allocates: bool = False) -> F:
    """Return a loop that is compiled for each mixture of dtypes and None arguments that it meets.

    The annotation of each parameter gives its role: one of the aliases above, or a scalar type. The
    loop may not make arrays, because without Numba's reference counts a call costs half as much.
    """
    return cast(F, _Kernel(cast(types.FunctionType, loop), allocates))


def allocating_kernel(loop: F) -> F:
    """Return a kernel that may make arrays, and is slower to call."""
    return kernel(loop, allocates=True)


def helper(function: F) -> F:
    """Return a function that kernels can call, and that is inlined in them."""
    register = register_jitable(error_model="numpy", forceinline=True, no_cfunc_wrapper=True)
    return cast(F, register(function))


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    """Numba's dispatcher, with our own choice of the variant that serves new argument types.

    A call with types that were seen before goes from C to the machine code, with no Python between.
    """

    _fold_args = False

    def __init__(self, loop: types.FunctionType, allocates: bool) -> None:
        super().__init__(loop, targetoptions={"nopython": True})
        annotations = [role for name, role in loop.__annotations__.items() if name != "return"]
        self._roles = [role.removesuffix(" | None") for role in annotations]
        self._may_be_copied = [place for place, role in enumerate(self._roles) if role == "In"]
        self._allocates = allocates
        self._source_key = code_keys.of_source(loop.__module__)
        self._variants: dict[tuple[Any, ...], Any] = {}
        self._known_types: set[tuple[Any, ...]] = set()

    def _compile_for_args(self, *args: Any) -> Callable[..., Any]:
        """Return what to call with arguments whose exact types Numba has no entry for."""
        for place in self._may_be_copied:
            if args[place] is not None and not args[place].flags.c_contiguous:
                return self._call_with_copies

        given = tuple(map(self.typeof_pyval, args))
        signature = tuple(map(_numba_type, args, self._roles))
        with LOADING:
            # Machine code would read or write the wrong memory through any other array.
            if len(args) != len(self._roles) or not all(map(self._converts, given, signature)):
                raise TypeError(f"{self.__name__} takes {self._roles}, not {given}")
            if signature not in self._variants:
                self._variants[signature] = self._load_or_compile(signature)
            entry_point = self._variants[signature].entry_point
            if given not in self._known_types:
                self._known_types.add(given)
                self._insert([each._code for each in given], entry_point, False)
        return entry_point

    def _call_with_copies(self, *args: Any) -> Any:
        copies = list(args)
        for place in self._may_be_copied:
            if args[place] is not None:
                copies[place] = np.ascontiguousarray(args[place])
        return self(*copies)

    def _converts(self, given: Any, wanted: Any) -> bool:
        return self.typingctx.can_convert(given, wanted) is not None

    def _load_or_compile(self, signature: tuple[Any, ...]) -> Any:
        """Return Numba's compile result for one signature."""
        if numba.config.DISABLE_JIT:
            raise StreamevalError("streameval counts in compiled loops: unset NUMBA_DISABLE_JIT")
        loop = self.py_func
        name = code_keys.of_variant(loop, self._source_key, signature)
        stored = code_files.load(name)
        if stored is not None:
            return stored

        # Variants from many processes are loaded into one, so their symbols must differ.
        renamed = types.FunctionType(loop.__code__, loop.__globals__, loop.__name__)
        renamed.__qualname__ = name
        compile_loop = numba.njit(
            signature, nogil=True, error_model="numpy", no_cfunc_wrapper=True, _nrt=self._allocates
        )
        compiled = compile_loop(renamed).overloads[signature]
        code_files.save(name, compiled)
        return compiled


def _numba_type(arg: Any, role: str) -> Any:
    """Return the type that an argument has in a kernel's signature."""
    if arg is None or role in ("Width", "Columns"):
        return numba.typeof(arg)
    if role in _SCALARS:
        return _SCALARS[role]
    # One read-only signature takes writable arrays too.
    layout = "A" if role == "Strided" else "C"
    return numba.types.Array(numba.from_dtype(arg.dtype), arg.ndim, layout, readonly=role != "Out")
