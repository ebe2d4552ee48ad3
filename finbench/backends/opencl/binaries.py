"""Building a program, and keeping its binary between runs where the driver doesn't.

Only recent releases of ROCm cache their builds. pyopencl's cache has a lock that a killed process leaves behind, and
workers are killed.
"""

import contextlib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import pyopencl as cl

from finbench.backends import binary_cache
from finbench.backends.opencl import BACKEND
from finbench.hardware.device import Device


def _cache_file(device: Device, version: str, source: str, options: Sequence[str]) -> Path | None:
    """Where to keep a build, or None. One that includes a file isn't kept, since that could change unseen."""
    if device.runtime != "rocm" or os.environ.get("PYOPENCL_NO_CACHE"):
        return None
    settings = BACKEND.compiler_settings(device.runtime, os.environ)
    if re.search(r"#\s*include|-include|-imacros", " ".join([source, *options, *settings])):
        return None
    key = (source, list(options), settings, device.name, device.driver, device.library, version)
    return binary_cache.file_for("opencl-binaries", key)


def build_program(context: cl.Context, device: Device, source: str, options: list[str]) -> cl.Program:
    """Raises pyopencl's error if the source doesn't compile."""
    file = _cache_file(device, context.devices[0].platform.version, source, options)
    if file and (binary := binary_cache.read(file)):
        with contextlib.suppress(cl.Error):
            return cast(cl.Program, cl.Program(context, context.devices, [binary]).build(options))
    program: Any = cl.Program(context, source).build(options, cache_dir=False)  # type: ignore[arg-type]
    if file:
        with contextlib.suppress(cl.Error):
            binary_cache.keep(file, program.binaries[0])
    return cast(cl.Program, program)
