"""Which build of an array library suits this machine's NVIDIA GPU, and what to say if another is installed."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from finbench.hardware.device import Fault, Probe
from finbench.hardware.host import package_version
from finbench.hardware.install import OLDEST_ARCHITECTURE, OLDEST_DRIVER, pip
from finbench.hardware.system import Evidence, oldest_nvidia_architecture


@dataclass(frozen=True)
class Builds:
    """What pip installs for a library."""

    name: str
    title: str
    for_cpu: str | None
    # By CUDA's major version: the requirement, and the packages of that build that get in another's way.
    for_cuda: Mapping[int, str]
    own_packages: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    # For a library whose builds all have one package name: whether the installed one is for this major version.
    reports_cuda: Callable[[Probe, int], bool] = lambda probe, major: False
    # Why it has no GPU on Windows, if it has none.
    windows_limit: str | None = None
    # The oldest GPU that it can run on at all, as a compute capability without its point.
    oldest_architecture: int = OLDEST_ARCHITECTURE[12]

    def _installed_majors(self, probe: Probe) -> list[int]:
        return [
            major
            for major in self.for_cuda
            if self.reports_cuda(probe, major) or any(map(package_version, self.own_packages.get(major, ())))
        ]

    def _fault(self, problem: str, advice: str, *commands: str) -> Fault:
        return Fault(self.name, problem, advice, commands, "nvidia")

    def _why_no_build(self, evidence: Evidence, driver: int, architecture: int | None) -> Fault | None:
        if self.windows_limit and not evidence.system.is_linux:
            return self._fault(self.windows_limit, "For the GPU, run finbench in WSL 2, or use --backend cuda or cupy.")
        if architecture and architecture < self.oldest_architecture:
            problem = f"{self.title} needs a GPU of sm_{self.oldest_architecture} or later, not sm_{architecture}."
            return self._fault(problem, "Use --backend opencl.")
        if driver < OLDEST_DRIVER[12]:
            return self._fault(
                f"{self.title} needs NVIDIA's driver {OLDEST_DRIVER[12]} or later.", "Update the driver."
            )
        return None

    def _wrong_build(self, probe: Probe, wanted: int) -> Iterator[Fault]:
        """What is wrong with the installed build. `wanted` is the latest CUDA that suits, and earlier ones do too."""
        installed, has_gpu = self._installed_majors(probe), any(device.type == "gpu" for device in probe.devices)
        reinstall = pip("install", "--upgrade", "--force-reinstall", self.for_cuda[wanted])
        if too_new := [major for major in installed if major > wanted]:
            problem = (
                f"This {self.title} is built for CUDA {too_new[0]}, which needs driver {OLDEST_DRIVER[too_new[0]]} "
                f"and a GPU of sm_{OLDEST_ARCHITECTURE[too_new[0]]} or later."
            )
            packages = [package for major in too_new for package in self.own_packages.get(major, ())]
            commands = [pip("uninstall", "--yes", *packages), reinstall] if packages else [reinstall]
            yield self._fault(problem, f"Change to the build for CUDA {wanted}:", *commands)
        elif has_gpu or probe.faults:
            return
        elif installed:
            problem = f"This {self.title} is built for CUDA {installed[0]}, which suits the driver, but offers no GPU."
            yield self._fault(problem, "Check that no variable hides it, and that the driver sees it:", "nvidia-smi")
        else:
            yield self._fault(f"This {self.title} offers no GPU.", "It may be a build for the CPU:", reinstall)

    def diagnose(self, evidence: Evidence) -> Iterator[Fault]:
        probe, requirement = evidence.probe(self.name), self.for_cpu or self.for_cuda[max(self.for_cuda)]
        if version := evidence.system.nvidia_driver:
            driver, architecture = int(version.split(".")[0]), oldest_nvidia_architecture()
            if fault := self._why_no_build(evidence, driver, architecture):
                # A build from elsewhere may have got round the limit. If it fails, the failure is explained.
                if not any(device.type == "gpu" for device in probe.devices):
                    yield fault
            else:
                wanted = max(
                    major
                    for major in self.for_cuda
                    if driver >= OLDEST_DRIVER[major]
                    and (not architecture or architecture >= OLDEST_ARCHITECTURE[major])
                )
                requirement = self.for_cuda[wanted]
                if probe.installed:
                    yield from self._wrong_build(probe, wanted)
        if not probe.installed:
            yield Fault(self.name, f"{self.title} isn't installed.", "Install it:", (pip("install", requirement),))


TORCH = Builds(
    "torch",
    "PyTorch",
    for_cpu="torch",
    # From 2.11 on, the build that pip installs on Linux is for CUDA 13.
    for_cuda={12: "torch<2.11", 13: "torch>=2.11"},
    reports_cuda=lambda probe, major: any(f"+cu{major}" in note for note in probe.notes),
    windows_limit="On Windows, the PyTorch that pip installs has neither CUDA nor Triton, which torch.compile needs.",
    # Triton's.
    oldest_architecture=70,
)
JAX = Builds(
    "jax",
    "JAX",
    for_cpu="jax",
    for_cuda={major: f"jax[cuda{major}]" for major in OLDEST_DRIVER},
    own_packages={major: (f"jax-cuda{major}-plugin", f"jax-cuda{major}-pjrt") for major in OLDEST_DRIVER},
    windows_limit="JAX has no build for GPUs on Windows.",
)
CUPY = Builds(
    "cupy",
    "CuPy",
    for_cpu=None,
    for_cuda={major: f"cupy-cuda{major}x" for major in OLDEST_DRIVER},
    own_packages={major: (f"cupy-cuda{major}x",) for major in OLDEST_DRIVER},
)
