"""Finding the user's C++ compiler, and choosing its flags."""

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path

from finbench.backends.cpp.model import Model
from finbench.errors import InputError, NoDeviceError
from finbench.hardware.device import Compiler

# How a record's compiler settings hold the flags that `--compiler` gave.
FLAGS_SETTING = "--compiler="
# In the order in which to try them, since hipcc names two compilers. Each pattern finds the version in `--version`.
_FAMILIES = {
    "Intel": r"Intel\(R\) oneAPI DPC\+\+/C\+\+ Compiler ([\d.]+)",
    "nvcc": r"Cuda compilation tools, release [\d.]+, V([\d.]+)",
    "AMD Clang": r"AMD clang version ([\d.]+)",
    "Clang": r"clang version ([\d.]+)",
    "GCC": r"\) ([\d.]+).*\n.*Free Software Foundation",
}
# A word that sets a macro or reads a file, by itself or passed on as in -Wp,-DX.
_ADDS_CODE = re.compile(r"(^|[,=])(-[DU]|--?(un)?define-macro|--?(pre-)?include(?!-)|-imacros|@)")
# GCC's, Clang's, Intel's and nvcc's flags that allow other results than IEEE 754's.
_RELAXES_MATH = re.compile(
    r"(?<!no-)(fast|unsafe|finite|associative|reciprocal)[-_]math|^--?O?fast$|fp-model.(fast|aggressive)|^-mrecip"
    r"|(?<!no-)approx-|imf-(precision=(low|medium)|max-error|accuracy)|prec-(div|sqrt)=false|no-prec-|^--?(mdaz-)?ftz(=true)?$"
    r"|no-honor-|no-signed-zeros|single-precision-constant|flush-denormals"
)
_VERSION_TIMEOUT_S = 60


def changes_the_code(flags: str) -> bool:
    """Whether flags set macros or relax arithmetic. Like `--build-options`, those can change what is computed."""
    words = re.sub(r"(fp-model|prec-div|prec-sqrt|ftz) +(?!-)", r"\1=", flags).split()
    return any(_ADDS_CODE.search(word.strip("'")) or _RELAXES_MATH.search(word) for word in words)


def split_command(text: object, flag: str) -> tuple[str, ...]:
    """The words of a command or of some options, as a shell would find them. A backslash is no escape."""
    if not isinstance(text, str | None):
        raise InputError(f"{flag} must be text, not {text!r}.")
    try:
        words = tuple(shlex.split((text or "").replace("\\", "\\\\")))
    except ValueError as error:
        raise InputError(f"Can't read {flag}: {error}.") from None
    if not " ".join(words).isprintable():
        raise InputError(f"{flag} has a character that isn't printable: {text!r}.")
    return words


def compiler_environment() -> dict[str, str]:
    """Messages are in English, so that they can be recognised. hipcc would call nvcc wherever it found that."""
    return {"HIP_PLATFORM": "amd", **os.environ, "LC_ALL": "C"}


def _identify(path: str) -> tuple[str, str]:
    try:
        done = subprocess.run(
            [path, "--version"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            env=compiler_environment(),
            timeout=_VERSION_TIMEOUT_S,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise NoDeviceError(f"The compiler {path} doesn't run: {error}.") from error
    for family, pattern in _FAMILIES.items():
        if found := re.search(pattern, done.stdout):
            return family, found[1]
    number = re.search(r"\d+(\.\d+)+", done.stdout)
    return Path(path).name, number[0] if number else ""


def find_compiler(model: Model, command: str | None) -> Compiler:
    """The compiler that `--compiler` names, or else the first usual one. Raises NoDeviceError if it isn't there."""
    words = split_command(command, "--compiler")
    names = words[:1] or model.usual_compilers()
    # pathlib would drop the ./ that says where a program is.
    if not (path := next(filter(None, map(shutil.which, map(os.path.expanduser, names))), None)):
        if words:
            raise NoDeviceError(f"--compiler names {words[0]}, which isn't a program here.")
        raise NoDeviceError(f"{model.title} needs a C++ compiler, and there is no {' or '.join(names)} here.")
    # A link's own name can tell a compiler which language to take, so it isn't followed.
    path = str(Path(path).absolute())
    return Compiler(path, words[1:], *_identify(path), command)


def compile_flags(model: Model, compiler: Compiler, architecture: str | None) -> list[str]:
    """Every flag that bears on the code. The user's are last, so they win."""
    # Kernels read a number's bits through a pointer, and a square root that sets errno can't be a vector's.
    arithmetic = [] if compiler.family == "nvcc" else ["-fno-strict-aliasing", "-fno-math-errno"]
    if compiler.family == "Intel":
        # By default it reorders sums, which undoes the kernels' care over rounding.
        arithmetic.append("-fp-model=precise")
    return ["-O3", "-std=c++17", *arithmetic, *model.flags(compiler, architecture), *compiler.flags]


def _library_folders(compiler: Compiler) -> list[Path]:
    """The folders of a toolkit's own libraries. The system's are searched anyway."""
    prefix = Path(compiler.path).resolve().parent.parent
    return [folder for name in ("lib", "lib64") if (folder := prefix / name).is_dir() and prefix != Path("/usr")]


def own_cpp_library(compiler: Compiler) -> str | None:
    """A toolkit's own C++ library. Its code may need one that is newer than the system's, which NumPy would load."""
    return next((str(file) for folder in _library_folders(compiler) for file in folder.glob("libstdc++.so.6")), None)


def link_flags(model: Model, compiler: Compiler) -> Sequence[str]:
    """What makes a shared library. It finds a toolkit's libraries, whether or not the toolkit was activated."""
    folders = _library_folders(compiler)
    if compiler.family == "nvcc":
        flags = ["-Xcompiler=-fPIC,-fvisibility=hidden", *(f"-Xlinker=-rpath={folder}" for folder in folders)]
    else:
        # gcc and clang compile C++ too, but don't link its library unasked.
        flags = ["-fPIC", "-fvisibility=hidden", "-lstdc++", *(f"-Wl,-rpath,{folder}" for folder in folders)]
    return ["-shared", *flags, *(f"-L{folder}" for folder in folders), *model.libraries(compiler)]
