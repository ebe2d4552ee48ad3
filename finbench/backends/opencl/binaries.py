"""Building a program, and keeping its binary between runs where the driver doesn't.

Only recent releases of ROCm cache their builds. pyopencl's cache has a lock that a killed process leaves behind, and
workers are killed. This one needs none, since each file appears whole.
"""

import contextlib
import hashlib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, cast

import platformdirs
import pyopencl as cl

from finbench.backends.opencl import BACKEND
from finbench.hardware.device import Device
from finbench.isolation.temporary import rename_onto, temporary_file

MOST_KEPT = 1000
_DIGEST_BYTES = hashlib.sha256().digest_size


def _cache_file(device: Device, version: str, source: str, options: Sequence[str]) -> Path | None:
    """Where to keep a build, or None. One that includes a file isn't kept, since that could change unseen."""
    if device.runtime != "rocm" or os.environ.get("PYOPENCL_NO_CACHE"):
        return None
    settings = BACKEND.compiler_settings(device.runtime, os.environ)
    if re.search(r"#\s*include|-include|-imacros", " ".join([source, *options, *settings])):
        return None
    key = repr((source, list(options), settings, device.name, device.driver, device.library, version))
    return Path(platformdirs.user_cache_dir("finbench"), "opencl-binaries", hashlib.sha256(key.encode()).hexdigest())


def _load(context: cl.Context, file: Path, options: list[str]) -> cl.Program | None:
    """Read a cached binary and check its digest, since a damaged one could crash the driver."""
    with contextlib.suppress(OSError, cl.Error):
        kept = file.read_bytes()
        if hashlib.sha256(binary := kept[_DIGEST_BYTES:]).digest() == kept[:_DIGEST_BYTES]:
            return cast(cl.Program, cl.Program(context, context.devices, [binary]).build(options))
    return None


def _keep(program: Any, file: Path) -> None:
    """Add a binary to the cache, and remove the oldest files if it is full."""
    with contextlib.suppress(OSError, cl.Error):
        (binary,) = program.binaries
        file.parent.mkdir(parents=True, exist_ok=True)
        with temporary_file(file.parent) as draft:
            draft.write_bytes(hashlib.sha256(binary).digest() + binary)
            rename_onto(draft, file)
        for old in sorted(file.parent.glob("[0-9a-f]*"), key=lambda each: each.stat().st_mtime_ns)[:-MOST_KEPT]:
            old.unlink()


def build_program(context: cl.Context, device: Device, source: str, options: list[str]) -> cl.Program:
    """Raises pyopencl's error if the source doesn't compile."""
    file = _cache_file(device, context.devices[0].platform.version, source, options)
    if file and (kept := _load(context, file, options)) is not None:
        return kept
    program: cl.Program = cl.Program(context, source).build(options, cache_dir=False)  # type: ignore[arg-type]
    if file:
        _keep(program, file)
    return program
