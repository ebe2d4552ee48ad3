"""What the Numba kernels need and Numba lacks: code that follows its argument's precision, and bit casts.

Numba widens to 64 bits whenever an operand is a Python number, so kernels write `like(x, 0.5)` for a constant.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import extending, types

from finbench.kernels.numba import OPTIONS

Function = TypeVar("Function", bound=Callable[..., Any])

_LONGEST_CHAIN = 12

# Typed here because Numba's own decorator is not.
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


def inlined(function: Function) -> Function:
    """Compile a function into its callers: pip's Numba vectorises only loops that make no call."""
    return cast(Function, numba.njit(forceinline=True, **OPTIONS)(function))


def compiled(function: Function) -> Function:
    """Compile a function that kernels call, with the kernels' own options."""
    return cast(Function, numba.njit(**OPTIONS)(function))


@_intrinsic
def like(_: Any, model: Any, value: Any) -> Any:
    """`value`, converted to the type of `model`."""
    return model(model, value), lambda context, builder, _, args: context.cast(builder, args[1], value, model)


@_intrinsic
def by_precision(_: Any, model: Any, fp32: Any, fp64: Any) -> Any:
    """`fp32` or `fp64`, whichever is the precision of `model`."""
    signature = (fp32 if model.bitwidth == 32 else fp64)(model, fp32, fp64)
    return signature, lambda context, builder, _, args: args[1 if model.bitwidth == 32 else 2]


def _bit_cast(source: Any, target: Any) -> Any:
    return target(source), lambda context, builder, _, args: builder.bitcast(args[0], context.get_value_type(target))


@_intrinsic
def as_bits(_: Any, real: Any) -> Any:
    return _bit_cast(real, types.int32 if real.bitwidth == 32 else types.int64)


@_intrinsic
def as_real(_: Any, bits: Any) -> Any:
    return _bit_cast(bits, types.float32 if bits.bitwidth == 32 else types.float64)


@_intrinsic
def fused(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, with one rounding where the CPU can do so quickly."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        real = args[0].type
        return builder.call(
            builder.module.declare_intrinsic("llvm.fmuladd", [real], ir.FunctionType(real, [real] * 3)), args
        )

    return a(a, a, a), generate


@_intrinsic
def choose(_: Any, condition: Any, a: Any, b: Any) -> Any:
    """`a if condition else b`, with no branch, and so with both already loaded."""
    return a(condition, a, a), lambda context, builder, _, args: builder.select(*args)


@_intrinsic
def add_in_lanes(_: Any, total: Any, addend: Any) -> Any:
    """total + addend, where a loop may keep a total for each SIMD lane. Every run still adds in the same order."""
    return total(total, total), lambda context, builder, _, args: builder.fadd(*args, flags=["reassoc", "contract"])


def _unsigned(operation: str) -> Callable[[int, int], int]:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        narrow = (builder.trunc(each, ir.IntType(32)) for each in args)
        return builder.zext(getattr(builder, operation)(*narrow), ir.IntType(64))

    return _intrinsic(lambda _, a, b: (types.int64(types.int64, types.int64), generate))


# a // b and a % b, for numbers from 0 to 2³² − 1. Python's rule for negative numbers takes several times as long.
quotient, remainder = _unsigned("udiv"), _unsigned("urem")


@_intrinsic
def polynomial(_: Any, x: Any, fp32: Any, fp64: Any) -> Any:
    """Horner's rule, unrolled, on the coefficients (lowest power first) for the precision of `x`.

    Each step waits for the one before it, so a long polynomial's even and odd powers are summed side by side.
    """

    def horner(builder: Any, at: Any, terms: list[Any]) -> Any:
        if len(terms) > _LONGEST_CHAIN:
            square = builder.fmul(at, at)
            terms = [horner(builder, square, terms[first::2]) for first in (0, 1)]
        *lower, value = terms
        for term in reversed(lower):
            value = builder.fadd(builder.fmul(value, at, flags=["contract"]), term, flags=["contract"])
        return value

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        coefficients = args[1 if x.bitwidth == 32 else 2]
        terms = [builder.extract_value(coefficients, k) for k in range(coefficients.type.count)]
        return horner(builder, args[0], [context.cast(builder, term, types.float64, x) for term in terms])

    return x(x, fp32, fp64), generate


@inlined
def larger(a: Any, b: Any) -> Any:
    return a if a > b else like(a, b)


@inlined
def smaller(a: Any, b: Any) -> Any:
    return a if a < b else like(a, b)


@inlined
def add_keeping(total: Any, addend: Any) -> tuple[Any, Any]:
    """One step of Kahan summation: the sum, and its rounding error, which the caller adds to its next addend."""
    result = total + addend
    return result, addend - (result - total)
