"""Install commands that work as pasted. finbench isn't on PyPI, so they name its dependencies, not its extras."""

import os
import shlex
import subprocess
import sys

# The oldest driver for each major version of CUDA, and the oldest architecture that its NVRTC compiles for.
OLDEST_DRIVER = {12: 525, 13: 580}
OLDEST_ARCHITECTURE = {12: 50, 13: 75}


def pip(*arguments: str) -> str:
    command = [sys.executable, "-m", "pip", *arguments]
    return subprocess.list2cmdline(command) if os.name == "nt" else shlex.join(command)


def install_cuda(major: int) -> str:
    return pip("install", f"cuda-core[cu{major}]>=1.2", "nvidia-ml-py")
