"""Building C++ into a shared library, which is kept for the next run."""

import contextlib
import ctypes
import os
import re
import shlex
import subprocess
import textwrap
from collections.abc import Sequence
from pathlib import Path

from finbench.backends import backend_named, binary_cache
from finbench.backends.cpp.compiler import compile_flags, compiler_environment, link_flags
from finbench.backends.cpp.model import Model
from finbench.backends.source import expand, text_hash
from finbench.errors import DeviceError
from finbench.hardware.device import Compiler
from finbench.hardware.host import cpu_identity
from finbench.isolation.serve import still_working
from finbench.isolation.temporary import temporary_folder
from finbench.kernels import KERNELS

_HEARTBEAT_S = 2
_MOST_LOG_LINES = 60
# TRIAL is the macro by which kernels/trials.h declares a kernel. A line within a macro declares none.
_KERNEL_START = re.compile(r"(?<!\\\n)^[ \t]*(?:KERNEL(?:_IN\([^()]*\))?\s+|TRIAL\()(\w+)", re.MULTILINE)
_SEARCH_PATHS = ("CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")


def runtime_source(model: Model) -> str:
    """The model's host code, as functions for Python to call."""
    return expand(f'#include "host/{model.name}.h"\n#include "host/runtime.h"\n')


def kernels_source(text: str, options: Sequence[str]) -> str:
    """A whole kernel text, with a function for Python to call for each kernel that #if leaves in."""

    def noted(start: re.Match[str]) -> str:
        line = text.count("\n", 0, start.start()) + 1
        return f"#define HAS_KERNEL_{start[1]}\n#line {line}\n{start[0]}"

    before = f"#define BUILD_NAME build_{text_hash(repr((text, options)))}\n"
    before += f"#include <utility>\n{expand(KERNELS / 'host/c_function.h')}"
    names = dict.fromkeys(_KERNEL_START.findall(text))
    after = expand(KERNELS / "host/entries.h") + "".join(f"#ifdef HAS_KERNEL_{n}\nENTRY({n})\n#endif\n" for n in names)
    return f'{before}#line 1 "kernel"\n{_KERNEL_START.sub(noted, text)}\n#line 1 "entries"\n{after}'


def _run(command: Sequence[str | Path]) -> tuple[int, str]:
    """A compiler's exit code and log. It may take minutes, which is no hang."""
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, errors="replace", env=compiler_environment()
    ) as process:
        while True:
            with contextlib.suppress(subprocess.TimeoutExpired):
                log = process.communicate(timeout=_HEARTBEAT_S)[0]
                return process.returncode, log
            still_working()


def _failure(what: str, compiler: Compiler, flags: Sequence[str], log: str) -> DeviceError:
    lines = log.strip().splitlines()
    rest = [f"({len(lines) - _MOST_LOG_LINES:,} more lines)"] if lines[_MOST_LOG_LINES:] else []
    shown = textwrap.indent("\n".join([*lines[:_MOST_LOG_LINES], *rest]), "  ")
    return DeviceError(f"{what} did not compile with {compiler}.\nOptions: {shlex.join(flags)}\nBuild log:\n{shown}")


def _named_files(words: Sequence[str]) -> list[str]:
    """A stamp of each file that a flag names, such as a header or a profile, or whose folder it names."""
    paths = [Path(name) for word in words if (name := re.sub(r"^(-[IL]|@|-[^=]*=|-.*)", "", word))]
    files = [file for path in paths for file in (sorted(path.iterdir()) if os.path.isdir(path) else [path])]  # noqa: PTH112
    return [f"{(found := file.stat()).st_size} {found.st_mtime_ns}" for file in files if os.path.isfile(file)]  # noqa: PTH113


def build(
    model: Model,
    compiler: Compiler,
    source: str,
    what: str,
    architecture: str | None = None,
    options: Sequence[str] = (),
) -> ctypes.CDLL:
    """Load the library, from the cache if it is there. `what` names the source in an error."""
    flags, linking = [*compile_flags(model, compiler, architecture), *options], link_flags(model, compiler)
    settings = [*backend_named(model.name).compiler_settings(None, os.environ), *map(os.environ.get, _SEARCH_PATHS)]
    named = _named_files([compiler.path, *compiler.flags, *options])
    # With -march=native, the same flags give other code on another of a cluster's nodes.
    key = (source, compiler.path, str(compiler), flags, linking, named, settings, cpu_identity())
    kept = binary_cache.file_for("cpp-libraries", key)
    with temporary_folder() as folder:
        library = folder / "kernel.so"
        if binary := binary_cache.read(kept):
            library.write_bytes(binary)
        else:
            (file := folder / "kernel.cpp").write_text(source, encoding="utf-8")
            code, log = _run([compiler.path, *flags, file, "-o", library, *linking])
            if code or not library.is_file():
                raise _failure(what, compiler, flags, log.replace(f"{folder}{os.sep}", "") or "It made no library.")
            binary_cache.keep(kept, library.read_bytes())
        try:
            return ctypes.CDLL(str(library))
        except OSError as error:
            raise DeviceError(f"{what}, built by {compiler}, did not load: {error}") from error
