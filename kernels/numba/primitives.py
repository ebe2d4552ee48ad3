"""What the Numba kernels need and Numba lacks: code that follows its argument's precision, and bit casts.

Numba widens to 64 bits whenever an operand is a Python number, so kernels write `like(x, 0.5)` for a constant.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba import extending, types

Function = TypeVar("Function", bound=Callable[..., Any])

# NumPy's error model drops the zero check that keeps a division from vectorising. No fast-math flag but contraction:
# the others would let LLVM undo the roundings that the elementary functions rely on.
OPTIONS = {"error_model": "numpy", "fastmath": {"contract"}, "nogil": True}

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
def polynomial(_: Any, x: Any, fp32: Any, fp64: Any) -> Any:
    """Horner's rule, unrolled, on the coefficients (lowest power first) for the precision of `x`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        coefficients = args[1 if x.bitwidth == 32 else 2]
        terms = [builder.extract_value(coefficients, k) for k in range(coefficients.type.count)]
        *lower, value = (context.cast(builder, term, types.float64, x) for term in terms)
        for term in reversed(lower):
            value = builder.fadd(builder.fmul(value, args[0], flags=["contract"]), term, flags=["contract"])
        return value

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
