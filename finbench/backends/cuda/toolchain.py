"""Which driver, NVRTC and GPU can work together."""

from dataclasses import dataclass

from finbench.hardware.device import Fault
from finbench.hardware.install import OLDEST_ARCHITECTURE, OLDEST_DRIVER, install_cuda


@dataclass(frozen=True)
class Toolchain:
    # The newest CUDA that the driver runs, and NVRTC's, each as (major, minor).
    driver: tuple[int, int]
    nvrtc: tuple[int, int]
    # What NVRTC compiles for: 90 is sm_90.
    architectures: tuple[int, ...]

    @property
    def compiler(self) -> str:
        return f"NVRTC {self.nvrtc[0]}.{self.nvrtc[1]}"

    def target(self, architecture: int) -> tuple[str, str]:
        """What to compile for a GPU: its machine code, or PTX for the driver to finish if NVRTC doesn't know it."""
        if architecture in self.architectures:
            return f"sm_{architecture}", "cubin"
        return f"compute_{max(known for known in self.architectures if known < architecture)}", "ptx"

    def driver_fault(self) -> Fault | None:
        if self.driver[0] >= self.nvrtc[0]:
            return None
        needed = OLDEST_DRIVER.get(self.nvrtc[0])
        problem = (
            f"The NVIDIA driver runs CUDA {self.driver[0]}.{self.driver[1]} at most, and {self.compiler} needs "
            f"{f'driver {needed} or later' if needed else 'a newer one'}."
        )
        if self.driver[0] in OLDEST_DRIVER:
            advice = f"Update the driver, or use CUDA {self.driver[0]}:"
            return Fault("cuda", problem, advice, (install_cuda(self.driver[0]),), "nvidia")
        advice = f"Update the driver to {min(OLDEST_DRIVER.values())} or later, or use --backend opencl."
        return Fault("cuda", problem, advice, maker="nvidia")

    def gpu_fault(self, name: str, architecture: int) -> Fault | None:
        oldest = min(self.architectures)
        if architecture >= oldest:
            return None
        problem = f"{name} is sm_{architecture}, and {self.compiler} compiles for sm_{oldest} and later."
        for major, first in sorted(OLDEST_ARCHITECTURE.items(), reverse=True):
            if architecture >= first:
                return Fault("cuda", problem, f"Use CUDA {major}:", (install_cuda(major),), "nvidia")
        return Fault("cuda", problem, "Use --backend opencl.", maker="nvidia")
