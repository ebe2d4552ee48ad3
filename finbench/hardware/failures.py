"""What to do about a device that is listed but can't run a kernel, or runs it wrongly."""

import shutil

from finbench.hardware.device import Device, Fault
from finbench.hardware.install import pip
from finbench.hardware.pocl_trial import mismatch_fault, too_old_fault


def explain_failure(device: Device, message: str) -> Fault | None:
    """The cause and its fix, for the failures that are known."""
    if device.runtime == "pocl" and "crashed" in message and not shutil.which("ld"):
        problem = "PoCL links each kernel with `ld`, which isn't on the PATH."
        return Fault("opencl", problem, "On Debian or Ubuntu:", ("sudo apt install binutils",))
    if device.runtime == "pocl" and "unknown target CPU" in message:
        return too_old_fault(device)
    if device.own_builtins and "crashed" in message:
        return mismatch_fault(device)
    if "UNSUPPORTED_PTX_VERSION" in message:
        problem = "NVRTC doesn't know this GPU, and its PTX is too new for the driver."
        return Fault("cuda", problem, "Update the driver, or use --backend opencl.")
    if any(code in message for code in ("OUT_OF_RESOURCES", "_MEMORY", "ALLOCATION_FAILURE", "MemoryError")):
        problem = "The device or the host ran short of memory, or a kernel reached outside its buffers."
        return Fault(device.backend, problem, "Close other programs that use it, or try a smaller --size.")
    if "ImportError" in message or "ModuleNotFoundError" in message:
        command = pip("install", "--upgrade", "--force-reinstall", "numpy", "scipy", "numba")
        return Fault(device.backend, "A package doesn't import.", "Reinstall a matching set:", (command,))
    if "crashed" in message or "hung" in message:
        return Fault(
            device.backend, "", "Unless the kernel is an edited one, update the driver or try another --backend."
        )
    return None
