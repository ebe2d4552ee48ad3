"""The width of the SIMD vectors that Numba compiles for."""

# On Intel's CPUs LLVM uses only half of each AVX-512 register, unless it is given this among the CPU's features.
_WHOLE_REGISTERS = "-prefer-256-bit"
_REGISTER_BYTES = 64


def use_whole_registers() -> None:
    """Have Numba use all 512 bits, as the other CPU backends do, unless the user has described the CPU to it.

    Numba reads its setting once, for all code in the process. So this must come before any function is decorated, and
    is not for a user's process.
    """
    from numba import config
    from numba.core.codegen import get_host_cpu_features
    from numba.core.cpu import CPUContext

    if config.CPU_NAME is not None or config.CPU_FEATURES is not None:
        return
    features = get_host_cpu_features()
    if "+avx512f" in features.split(","):
        config.CPU_FEATURES = f"{features},{_WHOLE_REGISTERS}"
        # Numba aligns its own arrays to half a register, so by luck every load could straddle two cache lines.
        CPUContext.get_preferred_array_alignment = lambda context, dtype: _REGISTER_BYTES


def vector_options() -> tuple[str, ...]:
    """What a record says of the choice that is in force."""
    from numba.core.registry import cpu_target

    *_, features = cpu_target.target_context.codegen().magic_tuple()
    return ("prefer-vector-width=512",) if _WHOLE_REGISTERS in features else ()
