"""What to do about a device that is listed but can't run a kernel, or runs it wrongly."""

from finbench.backends import backend_named
from finbench.hardware.device import Device, Fault
from finbench.hardware.install import pip

_OUT_OF_MEMORY = (
    *("OUT_OF_RESOURCES", "_MEMORY", "ALLOCATION_FAILURE", "MemoryError"),
    *("ErrorMemoryAllocation", "ErrorOutOfMemory", "bad_alloc"),
)


def explain_failure(device: Device, message: str) -> Fault | None:
    """The cause and its fix, for the failures that are known."""
    if fault := backend_named(device.backend).explain(device, message):
        return fault
    if any(code in message for code in _OUT_OF_MEMORY):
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
