"""Finding out whether PoCL's built-in functions work on this CPU, and replacing them where they don't.

PoCL compiles for the CPU that its LLVM recognises, and links built-in functions for the one that it detects itself.
Where the two differ, as with PoCL 3.0 on AMD's Zen 4, built-ins on wide vectors abort or give wrong answers. Nothing
that the driver reports shows this for certain, so a small kernel is tried in a child process, and the result is kept.
"""

import contextlib
import dataclasses
import hashlib
import os
from pathlib import Path

import platformdirs

from finbench.backends.opencl.icd import package_folder
from finbench.backends.opencl.probe import find_handle
from finbench.errors import DeviceError
from finbench.hardware.device import Device, Fault
from finbench.hardware.host import read_text
from finbench.hardware.install import pip
from finbench.isolation.child import call_once
from finbench.kernels import KERNELS

_TIMEOUT_S = 20
_LANES = 16
_KEPT = _SOUND, _MISMATCHED, _TOO_OLD = "sound", "mismatched", "too old"
_TYPES = ("float", "double", "uchar", "int", "uint", "long", "ulong")
# The kinds of built-in that the kernels call, on lanes of 32 and of 64 bits. Each kernel adds 1 to its values.
# A mismatch stops the first one's compiler at once, where the second can hang.
_KERNEL = """
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
__kernel void first_NAME(__global float16 *values) { *values += *values * rsqrt(*values * *values); }
__kernel void second_NAME(__global float *values) {
    float16 x = vload16(0, values);
    ulong16 square = convert_ulong16(convert_uint16(x + 0.5f)) * convert_ulong16(convert_int16(x + 0.5f));
    double16 root = copysign(sqrt(convert_double16(square)), rsqrt(convert_double16(x)));
    vstore16(convert_float16(fabs(root)) + fmax(x.s0, -x.s1) / 2, 0, values);
}
"""


def with_own_builtins(text: str) -> str:
    """A kernel's text, after finbench's replacements. A build log's line numbers stay the text's own."""
    macros = {f"convert_{name}": f"(x) (({name})(x))" for name in _TYPES}
    for n in (2, 4, 8, 16):
        macros |= {f"convert_{name}{n}": f"(x) __builtin_convertvector(x, {name}{n})" for name in _TYPES}
        macros[f"vload{n}"] = f"(offset, p) OWN_LOAD({n}, offset, p)"
        macros[f"vstore{n}"] = f"(x, offset, p) OWN_STORE({n}, x, offset, p)"
    header = (KERNELS / "dialect/own_builtins.h").read_text(encoding="utf-8")
    return "".join(
        [header, *(f"#undef {name}\n#define {name}{rest}\n" for name, rest in macros.items()), "#line 1\n", text]
    )


def better_runtimes() -> tuple[str, ...]:
    """Commands, of which any one gives a sound OpenCL runtime for the CPU."""
    return (
        pip("install", "intel-opencl-rt", "intel-cmplr-lib-rt"),
        "sudo apt install pocl-opencl-icd",
        "conda install -c conda-forge pocl-cpu pyopencl",
    )


def too_old_fault(device: Device) -> Fault:
    problem = f"PoCL {device.driver} is older than this CPU, and can't compile for it."
    return Fault("opencl", problem, "Use --backend numba, or install one of these runtimes:", better_runtimes())


def mismatch_fault(device: Device) -> Fault:
    problem = (
        f"On {device.id}, PoCL {device.driver} is mismatched with this CPU: it links built-in functions that were made "
        "for another one, and they crash or go wrong on wide vectors. finbench replaces those that its kernels call, "
        "but an edited kernel may call others."
    )
    return Fault("opencl", problem, "Any one of these runtimes is better:", better_runtimes())


def _works(device: Device, text: str) -> bool:
    import numpy as np
    import pyopencl as cl

    queue = cl.CommandQueue(cl.Context([find_handle(device)]))
    program = cl.Program(queue.context, text).build(cache_dir=False)  # type: ignore[arg-type]
    given, got = np.arange(1, _LANES + 1, dtype=np.float32), np.empty(_LANES, np.float32)
    buffer = cl.Buffer(queue.context, cl.mem_flags.READ_WRITE | cl.mem_flags.COPY_HOST_PTR, hostbuf=given)
    for kernel in sorted(program.all_kernels(), key=lambda kernel: kernel.function_name):
        kernel.set_arg(0, buffer)
        cl.enqueue_nd_range_kernel(queue, kernel, (1,), (1,))
        cl.enqueue_copy(queue, got, buffer)
        given += 1
        if not np.allclose(got, given, rtol=1e-5):
            return False
    return True


def _fingerprint(device: Device) -> str:
    """A hash of the CPU, the runtime's files and its settings. A home folder may be shared among unlike machines."""
    wheel = package_folder("pocl_binary_distribution")
    files = [Path(device.library or ""), *(sorted(wheel.glob(".libs/share/pocl/*.bc")) if wheel else ())]
    stamps = [(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files if file.is_file()]
    first_cpu = read_text(Path("/proc/cpuinfo")).partition("\n\n")[0].splitlines()
    cpu = [line for line in first_cpu if line.startswith(("cpu family", "model", "flags", "CPU ", "Features"))]
    settings = sorted(item for item in os.environ.items() if item[0].startswith("POCL_") and "CACHE" not in item[0])
    return hashlib.sha256(repr((_KERNEL, device.name, device.driver, stamps, cpu, settings)).encode()).hexdigest()[:16]


def _verdict(device: Device, fingerprint: str) -> str:
    """One of `_KEPT`, or else what went wrong with finbench's own built-ins too."""
    # PoCL's own cache doesn't notice a change to its files, so the kernel is named for them.
    text = _KERNEL.replace("NAME", fingerprint)
    trouble = "wrong answers"
    for verdict, trial in ((_SOUND, text), (_MISMATCHED, with_own_builtins(text))):
        try:
            if call_once(_works, device, trial, timeout_s=_TIMEOUT_S):
                return verdict
        except DeviceError as error:
            trouble = str(error)
            if "unknown target CPU" in trouble:
                return _TOO_OLD
    return trouble


def tried(device: Device) -> Device | Fault:
    """The device, marked if it needs finbench's built-ins; or why it can't be used."""
    if not (device.runtime == "pocl" and device.type == "cpu" and device.library):
        return device
    fingerprint = _fingerprint(device)
    kept = Path(platformdirs.user_cache_dir("finbench"), "pocl-trials", fingerprint)
    # Other trouble, such as a missing linker, isn't kept. The first case meets it again, and explains it.
    if (verdict := read_text(kept)) not in _KEPT and (verdict := _verdict(device, fingerprint)) in _KEPT:
        with contextlib.suppress(OSError):
            kept.parent.mkdir(parents=True, exist_ok=True)
            kept.write_text(verdict)
    if verdict == _TOO_OLD:
        return too_old_fault(device)
    return dataclasses.replace(device, own_builtins=verdict == _MISMATCHED)
