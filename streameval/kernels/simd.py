"""Vector operations that LLVM does not find by itself in loops over short rows.

Each works on neighbouring items of a contiguous array, from the flat index `at`, and the caller
keeps those in bounds. A set of lanes is a uint64 with a bit for each. The operations are written in
LLVM's portable vector types. Lane counts are powers of two, since others abort LLVM on some CPUs.
"""

from __future__ import annotations

from collections.abc import Callable
from math import factorial, log
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 64
"""How many bytes or counts an operation takes at once."""

SCORE_LANES = 16
"""How many floats an operation takes at once."""

_I1 = ir.IntType(1)
_I32 = ir.IntType(32)
_I64 = ir.IntType(64)
_F64 = ir.DoubleType()
_BYTES_AHEAD = 4096

_EXP_SERIES = [1 / factorial(power) for power in range(13)]
"""Enough terms for float64, within half of log 2 from 0."""

_LEAST_EXPONENT = -300.0
"""Lower ones are raised to this, so that no square is denormal, which is slow."""

_ROUNDER = 1.5 * 2**52 + 1023
"""Adding this rounds a float64 to a whole number, and leaves it in the low bits as an exponent."""

_FRACTION_BITS = 52


def _operation(define: Callable[..., Any]) -> Callable[..., Any]:
    """Return an operation for kernels, from a function that gives its signature and emitter."""
    return intrinsic(define)


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """Emit a * b + c, for float64s or vectors of them."""
    name = f"v{a.type.count}f64" if isinstance(a.type, ir.VectorType) else "f64"
    kind = ir.FunctionType(a.type, [a.type] * 3)
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.{name}")
    return builder.call(function, [a, b, c])


def _exp(builder: Any, x: Any) -> Any:
    """Emit the exponential of a float64 that is at most 0, or of a vector of them."""
    is_vector = isinstance(x.type, ir.VectorType)
    integer = ir.VectorType(_I64, x.type.count) if is_vector else _I64
    constant = x.type
    least = constant(_LEAST_EXPONENT)
    x = builder.select(builder.fcmp_ordered(">", x, least), x, least)
    # exp(x) is 2**whole * exp(rest), where x = whole * log(2) + rest.
    rounded = _multiply_add(builder, x, constant(1 / log(2)), constant(_ROUNDER))
    whole = builder.fsub(rounded, constant(_ROUNDER))
    rest = _multiply_add(builder, whole, constant(-log(2)), x)
    # Estrin's scheme joins the terms in pairs, so that few steps wait for each other.
    terms = list(map(constant, _EXP_SERIES))
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        odd_one = terms[-1:] if len(terms) % 2 else []
        terms = [_multiply_add(builder, high, rest, low) for low, high in pairs] + odd_one
        rest = builder.fmul(rest, rest)
    power_of_two = builder.shl(builder.bitcast(rounded, integer), integer(_FRACTION_BITS))
    return builder.fmul(terms[0], builder.bitcast(power_of_two, x.type))


class _Vectors:
    """Emits instructions over vectors of one length, in one array."""

    def __init__(self, context: Any, builder: Any, kind: Any, array: Any, lanes: int) -> None:
        self.builder = builder
        self.lanes = lanes
        self.data = context.make_array(kind)(context, builder, array).data
        self.type = ir.VectorType(context.get_data_type(kind.dtype), lanes)
        self.name = f"v{lanes}f{kind.dtype.bitwidth}"

    def call(self, name: str, result: Any, *args: Any, **options: Any) -> Any:
        """Emit a call to one of LLVM's intrinsics."""
        kind = ir.FunctionType(result, [arg.type for arg in args])
        function = cgutils.get_or_insert_function(self.builder.module, kind, f"llvm.{name}")
        return self.builder.call(function, args, **options)

    def address(self, at: Any) -> Any:
        return self.builder.bitcast(self.builder.gep(self.data, [at]), self.type.as_pointer())

    def load(self, at: Any) -> Any:
        return self.builder.load(self.address(at), align=1)

    def load_some(self, at: Any, count: Any, others: Any) -> Any:
        """Load up to `count` floats, with `others` in the lanes whose memory is not read."""
        wanted = self.places("<", count)
        load = f"masked.load.{self.name}.p0"
        return self.call(load, self.type, self.address(at), _I32(1), wanted, self.splat(others))

    def places(self, operator: str, place: Any) -> Any:
        """Return a flag for each lane, of whether its number compares so with `place`."""
        numbers = ir.VectorType(_I32, self.lanes)(list(range(self.lanes)))
        bound = self.splat(self.builder.trunc(place, _I32))
        return self.builder.icmp_signed(operator, numbers, bound)

    def total(self, vector: Any) -> Any:
        """Return the sum of a vector of floats, adding its halves until one number is left."""
        terms = [self.builder.extract_element(vector, _I32(lane)) for lane in range(self.lanes)]
        while len(terms) > 1:
            half = len(terms) // 2
            terms = list(map(self.builder.fadd, terms[:half], terms[half:]))
        return terms[0]

    def prefetch(self, at: Any) -> None:
        here = self.builder.bitcast(self.address(at), cgutils.voidptr_t)
        ahead = self.builder.gep(here, [_I64(_BYTES_AHEAD)])
        to_read_from_l2 = (0, 2, 1)
        self.call("prefetch.p0", ir.VoidType(), ahead, *map(_I32, to_read_from_l2))

    def splat(self, value: Any) -> Any:
        """Return a vector with `value` in every lane."""
        zeros = ir.VectorType(value.type, self.lanes)(None)
        first = self.builder.insert_element(zeros, value, _I32(0))
        return self.builder.shuffle_vector(first, zeros, ir.VectorType(_I32, self.lanes)(None))

    def bits(self, flags: Any) -> Any:
        """Return a vector of flags as a set of lanes."""
        return self.builder.zext(self.builder.bitcast(flags, ir.IntType(self.lanes)), _I64)


@_operation
def prefetch(_: Any, array: Any, at: Any) -> Any:
    """Ask for the memory a page beyond `at`. Hardware prefetchers stop at each page's end."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        _Vectors(context, builder, array, args[0], 1).prefetch(args[1])

    return types.void(array, types.int64), emit


@_operation
def largest(_: Any, array: Any, at: Any, count: Any, low: Any) -> Any:
    """Return the largest of `count` floats, or NaN if one of them is NaN or is under `low`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vectors = _Vectors(context, builder, array, args[0], SCORE_LANES)
        start, count, low = args[1:]
        # The last vector, which may not be full, is loaded first. Whole ones come before it.
        whole = builder.and_(builder.sub(count, _I64(1)), _I64(-SCORE_LANES))
        stop = builder.add(start, whole)
        floor = vectors.splat(low)
        vectors.prefetch(stop)
        last = vectors.load_some(stop, builder.sub(count, whole), low)
        best = cgutils.alloca_once_value(builder, last)
        unfit = cgutils.alloca_once_value(builder, builder.fcmp_unordered("<", last, floor))
        with cgutils.for_range_slice(builder, start, stop, _I64(SCORE_LANES)) as (at, _):
            vectors.prefetch(at)
            new = vectors.load(at)
            old = builder.load(best)
            builder.store(builder.select(builder.fcmp_ordered(">", new, old), new, old), best)
            under = builder.fcmp_unordered("<", new, floor)
            builder.store(builder.or_(builder.load(unfit), under), unfit)
        reduce = f"vector.reduce.fmax.{vectors.name}"
        value = vectors.call(reduce, low.type, builder.load(best), fastmath=("nnan",))
        fit = builder.icmp_unsigned("==", vectors.bits(builder.load(unfit)), _I64(0))
        return builder.select(fit, value, low.type(float("nan")))

    return array.dtype(array, types.int64, types.int64, array.dtype), emit


@_operation
def reaching(_: Any, array: Any, at: Any, count: Any, bound: Any) -> Any:
    """Return the lanes, among the first SCORE_LANES of `count` floats, that are not under `bound`.

    The lanes past `count` are among them, and so is every lane if `bound` is NaN.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vectors = _Vectors(context, builder, array, args[0], SCORE_LANES)
        return vectors.bits(
            builder.fcmp_unordered(">=", vectors.load_some(*args[1:]), vectors.splat(args[3]))
        )

    return types.uint64(array, types.int64, types.int64, array.dtype), emit


@_operation
def exp(_: Any, x: Any) -> Any:
    """Return the exponential of a number that is at most 0. Unlike `math.exp`, it vectorises."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _exp(builder, args[0])

    return types.float64(types.float64), emit


@_operation
def odds_against(_: Any, array: Any, at: Any, count: Any, top: Any) -> Any:
    """Return the sum of exp(logit - largest) over `count` logits, and the sum of its squares.

    The largest is at the place `top` among them, and is left out, so a tiny sum keeps its digits.
    The arithmetic is in float64, and its order depends on `count` alone.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vectors = _Vectors(context, builder, array, args[0], SCORE_LANES)
        start, count, top = args[1:]
        zeros = vectors.splat(_F64(0))
        minus_infinity = vectors.type.element(float("-inf"))

        def widened(floats: Any) -> Any:
            return floats if floats.type == zeros.type else builder.fpext(floats, zeros.type)

        top_logit = builder.load(builder.gep(vectors.data, [builder.add(start, top)]), align=1)
        largest = widened(vectors.splat(top_logit))
        logits = cgutils.alloca_once_value(builder, zeros)
        sums = cgutils.alloca_once_value(builder, zeros)
        squares = cgutils.alloca_once_value(builder, zeros)
        with cgutils.for_range_slice(builder, _I64(0), count, _I64(SCORE_LANES)) as (done, _):
            at = builder.add(start, done)
            left = builder.sub(count, done)
            to_top = builder.sub(top, done)
            is_last = builder.icmp_signed("<", left, _I64(SCORE_LANES))
            has_top = builder.icmp_unsigned("<", to_top, _I64(SCORE_LANES))
            with builder.if_else(builder.or_(is_last, has_top), likely=False) as (partial, whole):
                with partial:
                    some = vectors.load_some(at, left, minus_infinity)
                    is_other = vectors.places("!=", to_top)
                    others = builder.select(is_other, some, vectors.splat(minus_infinity))
                    builder.store(widened(others), logits)
                with whole:
                    builder.store(widened(vectors.load(at)), logits)
            odds = _exp(builder, builder.fsub(builder.load(logits), largest))
            builder.store(builder.fadd(builder.load(sums), odds), sums)
            builder.store(_multiply_add(builder, odds, odds, builder.load(squares)), squares)
        totals = [vectors.total(builder.load(each)) for each in (sums, squares)]
        return context.make_tuple(builder, signature.return_type, totals)

    return types.UniTuple(types.float64, 2)(array, types.int64, types.int64, types.int64), emit


def _comparison(operator: str) -> Callable[..., Any]:
    """Return an operation that gives the lanes whose unsigned byte compares so with a bound."""

    def define(_: Any, array: Any, at: Any, bound: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            vectors = _Vectors(context, builder, array, args[0], LANES)
            return vectors.bits(
                builder.icmp_unsigned(operator, vectors.load(args[1]), vectors.splat(args[2]))
            )

        return types.uint64(array, types.int64, array.dtype), emit

    return _operation(define)


at_most = _comparison("<=")
equal = _comparison("==")


@_operation
def add_where(_: Any, array: Any, at: Any, chosen: Any, amount: Any) -> Any:
    """Add `amount` to the `chosen` lanes of LANES numbers."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vectors = _Vectors(context, builder, array, args[0], LANES)
        flags = builder.bitcast(args[2], ir.VectorType(_I1, LANES))
        old = vectors.load(args[1])
        add = builder.fadd if isinstance(array.dtype, types.Float) else builder.add
        new = builder.select(flags, add(old, vectors.splat(args[3])), old)
        builder.store(new, vectors.address(args[1]), align=1)

    return types.void(array, types.int64, types.uint64, array.dtype), emit


@_operation
def how_many(_: Any, chosen: Any) -> Any:
    """Return the number of chosen lanes."""
    return types.int64(types.uint64), lambda context, builder, _, args: builder.ctpop(args[0])


@_operation
def first(_: Any, chosen: Any) -> Any:
    """Return the lowest of the chosen lanes, or 64 if there is none."""
    return types.int64(types.uint64), lambda context, builder, _, args: builder.cttz(*args, _I1(0))


@_operation
def word(_: Any, array: Any, at: Any) -> Any:
    """Return eight bytes as one number."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(_Vectors(context, builder, array, args[0], 8).load(args[1]), _I64)

    return types.uint64(array, types.int64), emit


@_operation
def add_each(_: Any, array: Any, at: Any, numbers: Any) -> Any:
    """Add a tuple of int64s, whose length is a power of two, to an array's items from `at` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vectors = _Vectors(context, builder, array, args[0], len(numbers))
        addends = vectors.type(None)
        for lane, number in enumerate(cgutils.unpack_tuple(builder, args[2])):
            addends = builder.insert_element(addends, number, _I32(lane))
        address = vectors.address(args[1])
        builder.store(builder.add(builder.load(address, align=1), addends), address, align=1)

    return types.none(array, types.int64, types.UniTuple(types.int64, len(numbers))), emit


@_operation
def bit_length(_: Any, number: Any) -> Any:
    """Return how many bits a number has, which is 64 if it is negative."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.sub(_I64(64), builder.ctlz(args[0], _I1(0)))

    return types.uint64(types.int64), emit
