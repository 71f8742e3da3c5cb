"""A short vector for Numba code, which LLVM keeps in the registers of whatever CPU it runs on.

Numba's own vectoriser cannot hold sums in registers across a loop, nor find an argmax. With this
type, such loops are written once for float32 and float64, and for AVX2, AVX-512 and NEON alike.
Numba's cache does not see edits to this file: delete `__pycache__` after one.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

intrinsic: Any = extending.intrinsic  # its callers pass one argument fewer than its stubs say


class Vector(types.Type):
    def __init__(self, dtype: Any, count: int) -> None:
        self.dtype, self.count = dtype, count
        super().__init__(f"Vector({dtype} x {count})")


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.count))


def _spread(builder: Any, value: Any, count: int) -> Any:
    index = ir.IntType(32)
    empty = ir.Constant(ir.VectorType(value.type, count), ir.Undefined)
    first = builder.insert_element(empty, value, index(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(index, count), None))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any, vector: Vector) -> Any:
    if isinstance(kind, Vector):
        return value
    return _spread(builder, context.cast(builder, value, kind, vector.dtype), vector.count)


def _address(context: Any, builder: Any, kind: Any, values: Any, vector: Vector) -> Any:
    data, at = context.make_array(kind)(context, builder, values[0]).data, values[1]
    return builder.bitcast(builder.gep(data, [at]), context.get_value_type(vector).as_pointer())


def _call(builder: Any, name: str, returns: Any, *values: Any) -> Any:
    vector = values[0].type
    suffix = f"v{vector.count}f{32 if vector.element == ir.FloatType() else 64}"
    signature = ir.FunctionType(returns, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.{suffix}")
    return builder.call(function, values, fastmath=("nnan", "nsz") if "max" in name else ())


def _integers(vector: Vector, values: Any) -> Any:
    return ir.Constant(ir.VectorType(ir.IntType(vector.dtype.bitwidth), vector.count), values)


@intrinsic(prefer_literal=True)
def zeros(typing: Any, like: Any, size: Any) -> Any:
    """A vector of `size` bytes, a constant, with the element type of the array `like`."""
    vector = Vector(like.dtype, 8 * size.literal_value // like.dtype.bitwidth)
    return vector(like, size), lambda context, *_: context.get_constant_null(vector)


@overload(len)
def _lanes(vector: Any) -> Any:
    """A constant to the compiler, as a count that is derived from an array's `itemsize` is not."""
    if not isinstance(vector, Vector):
        return None
    count = vector.count

    def lanes(vector: Any) -> Any:
        return count

    return lanes


@intrinsic
def load(typing: Any, array: Any, at: Any, like: Any) -> Any:
    """A vector of the type of `like`, from the flat position `at` of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_address(context, builder, array, values, like), align=4)

    return (like(array, types.intp, like), emit) if array.dtype == like.dtype else None


@intrinsic
def store(typing: Any, array: Any, at: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[2], _address(context, builder, array, values, vector), align=4)

    return (types.void(array, types.intp, vector), emit) if array.dtype == vector.dtype else None


@intrinsic
def prefetch(typing: Any, array: Any, at: Any) -> Any:
    """Ask for array[at] to be brought into the cache. It never faults."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        int32 = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, int32(0), int32(3), int32(1)])  # read, keep, data

    return types.none(array, at), emit


def _lanewise(operation: Callable[..., Any], *kinds: Any) -> Any:
    """Type and emit an operation on vectors, in which a scalar stands for all lanes."""
    vector = next(kind for kind in kinds if isinstance(kind, Vector))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return operation(builder, *(_as_vector(context, builder, *pair, vector) for pair in pairs))

    return vector(*kinds), emit


def _define(function: Any, operation: Callable[..., Any]) -> None:
    binary = intrinsic(lambda typing, a, b: _lanewise(operation, a, b))

    @overload(function)
    def choose(a: Any, b: Any) -> Any:
        def apply(a: Any, b: Any) -> Any:
            return binary(a, b)

        return apply if isinstance(a, Vector) or isinstance(b, Vector) else None


_define(operator.add, lambda builder, a, b: builder.fadd(a, b))
_define(operator.sub, lambda builder, a, b: builder.fsub(a, b))
_define(operator.mul, lambda builder, a, b: builder.fmul(a, b))
_define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """a × b + c."""
    return _lanewise(lambda builder, *v: _call(builder, "fmuladd", v[0].type, *v), a, b, c)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """Neither may be NaN."""
    return _lanewise(lambda builder, *v: _call(builder, "maxnum", v[0].type, *v), a, b)


@intrinsic
def minimum(typing: Any, a: Any, b: Any) -> Any:
    return _lanewise(lambda ir_, x, y: ir_.select(ir_.fcmp_ordered("<", x, y), x, y), a, b)


def _largest(builder: Any, vector: Any) -> Any:
    return _call(builder, "vector.reduce.fmax", vector.type.element, vector)


@intrinsic
def largest(typing: Any, vector: Any) -> Any:
    """The largest lane."""
    return vector.dtype(vector), lambda _, builder, __, values: _largest(builder, values[0])


# A positive float's low bits can carry its position, which turns an argmax into a plain maximum.
TAG_LIMIT = 8192


@intrinsic
def tagged(typing: Any, vector: Any, first: Any) -> Any:
    """The lanes with the position of the first in their low bits. Their count divides it."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        mask = _integers(vector, [-TAG_LIMIT] * vector.count)
        tag = _spread(builder, builder.trunc(values[1], mask.type.element), vector.count)
        high = builder.and_(builder.bitcast(values[0], mask.type), mask)
        return builder.bitcast(builder.or_(high, tag), values[0].type)

    return vector(vector, types.intp), emit


@intrinsic
def argmax(typing: Any, vector: Any) -> Any:
    """The position of the largest lane of a `maximum` of `tagged` vectors."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _integers(vector, list(range(vector.count)))
        placed = builder.or_(builder.bitcast(values[0], lanes.type), lanes)
        best = _largest(builder, builder.bitcast(placed, values[0].type))
        bits = builder.bitcast(best, lanes.type.element)
        return builder.zext(builder.and_(bits, bits.type(TAG_LIMIT - 1)), ir.IntType(64))

    return types.int64(vector), emit


def _series(degree: int) -> list[float]:
    """Coefficients of 2^x on [−½, ½], the highest first, by Chebyshev economisation."""
    from math import factorial, log

    from numpy.polynomial import Chebyshev, Polynomial

    taylor = Polynomial([log(2) ** k / factorial(k) for k in range(degree + 8)])
    short = taylor.convert(kind=Chebyshev, domain=[-0.5, 0.5]).cutdeg(degree)
    return [float(c) for c in short.convert(kind=Polynomial).coef[::-1]]


@intrinsic
def exp2(typing: Any, vector: Any) -> Any:
    """2^x to a few units in the last place, for x below 127. Tiny results stop short of zero."""
    # The floor keeps later products away from subnormal numbers, which are very slow.
    degree, mantissa, floor = (5, 23, -60.0) if vector.dtype.bitwidth == 32 else (11, 52, -500.0)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = values[0].type

        def constant(value: float) -> Any:
            return ir.Constant(kind, [value] * vector.count)

        x = values[0]
        x = builder.select(builder.fcmp_ordered("<", x, constant(floor)), constant(floor), x)
        rounder = constant(1.5 * 2.0**mantissa)  # adding it leaves round(x) in the low bits
        rounded = builder.fadd(x, rounder)
        fraction = builder.fsub(x, builder.fsub(rounded, rounder))
        power, *rest = map(constant, _series(degree))
        for coefficient in rest:
            power = _call(builder, "fmuladd", kind, power, fraction, coefficient)
        shift = _integers(vector, [mantissa] * vector.count)
        exponent = builder.shl(builder.bitcast(rounded, shift.type), shift)
        return builder.bitcast(builder.add(builder.bitcast(power, shift.type), exponent), kind)

    return vector(vector), emit
