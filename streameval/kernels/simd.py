"""Vector operations that LLVM does not find by itself in loops over short rows.

Each works on `len(lanes)` neighbouring items of a contiguous array, from the flat index `at`, and
the caller keeps those in bounds. A set of lanes is a uint64 with a bit for each. The operations are
written in LLVM's portable vector types, so they compile for whatever CPU is at hand.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

MAX_LANES = 64

_I32, _I64 = ir.IntType(32), ir.IntType(64)
_BYTES_AHEAD = 4096


def _operation(define: Callable[..., Any]) -> Callable[..., Any]:
    return intrinsic(define)


class _Lanes:
    """Emits instructions over vectors of one length."""

    def __init__(self, context: Any, builder: Any, count: int) -> None:
        self.context, self.builder, self.count = context, builder, count

    def address(self, array_type: Any, array: Any, at: Any) -> Any:
        data = self.context.make_array(array_type)(self.context, self.builder, array).data
        vector = ir.VectorType(self.context.get_data_type(array_type.dtype), self.count)
        return self.builder.bitcast(self.builder.gep(data, [at]), vector.as_pointer())

    def load(self, array_type: Any, array: Any, at: Any) -> Any:
        return self.builder.load(self.address(array_type, array, at), align=1)

    def splat(self, value: Any) -> Any:
        zeros = ir.VectorType(value.type, self.count)(None)
        first = self.builder.insert_element(zeros, value, _I32(0))
        return self.builder.shuffle_vector(first, zeros, ir.VectorType(_I32, self.count)(None))

    def compare(self, left: Any, operator: str, right: Any) -> Any:
        """As bits. No comparison with NaN holds, and integers are unsigned."""
        whole = isinstance(left.type.element, ir.IntType)
        compare = self.builder.icmp_unsigned if whole else self.builder.fcmp_ordered
        bits = self.builder.bitcast(compare(operator, left, right), ir.IntType(self.count))
        return self.builder.zext(bits, _I64)


@_operation
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Asks for memory a page beyond `at`. Hardware prefetchers stop at each page's end."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        here = builder.bitcast(_Lanes(context, builder, 1).address(array, *args), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [here.type, _I32, _I32, _I32])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [here.type], kind)
        to_read_from_l2 = [_I32(0), _I32(2), _I32(1)]
        builder.call(hint, [builder.gep(here, [_I64(_BYTES_AHEAD)]), *to_read_from_l2])

    return types.void(array, types.int64), emit


@_operation
def largest(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """The largest of some floats, or NaN if one of them is."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = _Lanes(context, builder, len(lanes)).load(array, *args[:2])
        scalar, bits = vector.type.element, ir.IntType(len(lanes))
        name = f"llvm.vector.reduce.fmax.v{len(lanes)}f{array.dtype.bitwidth}"
        kind = ir.FunctionType(scalar, [vector.type])
        reduce = cgutils.get_or_insert_function(builder.module, kind, name)
        nans = builder.bitcast(builder.fcmp_unordered("uno", vector, vector), bits)
        value = builder.call(reduce, [vector], fastmath=("nnan",))
        return builder.select(
            builder.icmp_unsigned("!=", nans, bits(0)), scalar(float("nan")), value
        )

    return array.dtype(array, types.int64, lanes), emit


def _comparison(operator: str) -> Callable[..., Any]:
    """Makes an operation that gives the lanes that compare so with one number."""

    def define(_: Any, array: Any, at: Any, lanes: Any, bound: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            each = _Lanes(context, builder, len(lanes))
            return each.compare(each.load(array, *args[:2]), operator, each.splat(args[3]))

        return types.uint64(array, types.int64, lanes, array.dtype), emit

    return _operation(define)


at_least, at_most, equal = map(_comparison, (">=", "<=", "=="))


@_operation
def reaching(_: Any, array: Any, at: Any, lanes: Any, bounds: Any, bounds_at: Any) -> Any:
    """The lanes that are at least their own one of `bounds`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        each = _Lanes(context, builder, len(lanes))
        return each.compare(each.load(array, *args[:2]), ">=", each.load(bounds, *args[3:]))

    return types.uint64(array, types.int64, lanes, bounds, types.int64), emit


@_operation
def add_where(_: Any, array: Any, at: Any, lanes: Any, chosen: Any, amount: Any) -> Any:
    """Adds `amount` to the `chosen` lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        each = _Lanes(context, builder, len(lanes))
        bits = builder.trunc(args[3], ir.IntType(len(lanes)))
        flags = builder.bitcast(bits, ir.VectorType(ir.IntType(1), len(lanes)))
        old = each.load(array, *args[:2])
        add = builder.fadd if isinstance(array.dtype, types.Float) else builder.add
        new = builder.select(flags, add(old, each.splat(args[4])), old)
        builder.store(new, each.address(array, *args[:2]), align=1)

    return types.void(array, types.int64, lanes, types.uint64, array.dtype), emit


@_operation
def how_many(_: Any, chosen: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, _, args: builder.ctpop(args[0])


@_operation
def first(_: Any, chosen: Any) -> Any:
    """The lowest of the chosen lanes, or 64 if there is none."""
    defined_at_zero = ir.IntType(1)(0)
    return types.int64(types.uint64), lambda c, builder, _, args: builder.cttz(
        *args, defined_at_zero
    )


@_operation
def word(_: Any, array: Any, at: Any) -> Any:
    """Eight bytes as one number."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(_Lanes(context, builder, 8).load(array, *args), _I64)

    return types.uint64(array, types.int64), emit


@_operation
def bit_length(_: Any, number: Any) -> Any:
    """64 for a negative number."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(_I64(64), builder.ctlz(args[0], ir.IntType(1)(0)))

    return types.uint64(types.int64), emit
