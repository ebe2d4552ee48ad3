"""Print the extras that suit this machine, for `pip install ".[...]"`. It needs only the standard library."""

import subprocess
import sys


def cuda_extra(report: str) -> "str | None":
    """From nvidia-smi's lines of "driver version, compute capability". CUDA 13 needs driver 580 and sm_75."""
    try:
        gpus = [(int(line.split(".")[0]), float(line.split(",")[1])) for line in report.strip().splitlines()]
    except (ValueError, IndexError):
        return None
    if not gpus or gpus[0][0] < 525:
        return None
    return "cuda13" if all(driver >= 580 and capability >= 7.5 for driver, capability in gpus) else "cuda12"


def nvidia_report() -> str:
    command = ["nvidia-smi", "--query-gpu=driver_version,compute_cap", "--format=csv,noheader"]
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return ""


if __name__ == "__main__":
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("finbench needs Python 3.11 or later. Name one: make run PYTHON=python3.12")
    # The pocl extra installs nothing where PoCL has no wheel.
    print(",".join(filter(None, ["pocl", cuda_extra(nvidia_report())])))
