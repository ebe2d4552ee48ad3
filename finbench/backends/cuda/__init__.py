"""CUDA, through cuda-core. NVRTC compiles straight to machine code, so no toolkit is needed."""

from collections.abc import Iterator

from finbench.backends.base import Backend
from finbench.backends.cuda.probe import probe_cuda
from finbench.hardware.device import Device, Fault
from finbench.hardware.host import package_version
from finbench.hardware.install import OLDEST_DRIVER, install_cuda
from finbench.hardware.system import Evidence
from finbench.isolation.child import call_once


def _diagnose(evidence: Evidence) -> Iterator[Fault]:
    if evidence.probe("cuda").installed or not (version := evidence.system.nvidia_driver):
        return
    problem = f"NVIDIA driver {version} is loaded, but finbench's CUDA packages aren't installed."
    if majors := [major for major, oldest in OLDEST_DRIVER.items() if int(version.split(".")[0]) >= oldest]:
        advice, major = f"Add those of the cuda{max(majors)} extra:", max(majors)
    else:
        advice, major = f"They need driver {min(OLDEST_DRIVER.values())} or later. Update it, then:", min(OLDEST_DRIVER)
    yield Fault("cuda", problem, advice, (install_cuda(major),), "nvidia")


def _guess_why_no_gpu(evidence: Evidence, maker: str) -> Iterator[Fault]:
    if maker != "nvidia":
        return
    if evidence.system.nvidia_driver is None:
        commands = ("sudo ubuntu-drivers install", "sudo apt install nvidia-driver")
        yield Fault("cuda", "NVIDIA's driver isn't loaded.", "Install it (Ubuntu; Debian), and reboot:", commands)
    elif evidence.was_asked("cuda") and (probe := evidence.probe("cuda")).installed and not probe.faults:
        advice = "After a driver update, reboot. In a container, pass --gpus all. This shows the driver's view:"
        yield Fault("cuda", f"For CUDA, {probe.notes[-1]}.", advice, ("nvidia-smi",))


def _explain(device: Device, message: str) -> Fault | None:
    if "UNSUPPORTED_PTX_VERSION" not in message:
        return None
    problem = "NVRTC doesn't know this GPU, and its PTX is too new for the driver."
    return Fault("cuda", problem, "Update the driver, or use --backend opencl.")


BACKEND = Backend(
    name="cuda",
    title="CUDA",
    language="cuda",
    is_installed=lambda: package_version("cuda-core"),
    probe=lambda: call_once(probe_cuda),
    module="finbench.backends.cuda.context",
    id_suffix=r":\d+",
    reaches_gpus=True,
    runs_kernels=True,
    only_maker="nvidia",
    needs="an NVIDIA GPU, its driver, and finbench's cuda13 or cuda12 extra",
    text_marker="__global__",
    variables=("CUDA_*", "NVIDIA_VISIBLE_DEVICES"),
    recorded_variables=(
        *("CUDA_VISIBLE_DEVICES", "NVIDIA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER", "CUDA_DEVICE_MAX_CONNECTIONS"),
        *("CUDA_LAUNCH_BLOCKING", "CUDA_MODULE_LOADING", "CUDA_FORCE_PTX_JIT", "CUDA_CACHE_DISABLE"),
        "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE",
    ),
    hiding_variables={"CUDA_VISIBLE_DEVICES": "nvidia"},
    guess_why_no_gpu=_guess_why_no_gpu,
    findings=lambda evidence: [f"NVIDIA kernel driver: {evidence.system.nvidia_driver or 'none'}"],
    diagnose=_diagnose,
    explain=_explain,
)
