"""Assembling a kernel's whole text from the files in finbench.kernels."""

import dataclasses
import hashlib
import re
from collections.abc import Mapping
from importlib import resources

from finbench.benchmarks.base import Benchmark, Shape
from finbench.errors import InputError

LANGUAGES = ("opencl", "cuda")
_INCLUDE = re.compile(r'^#include "(.+)"\n', re.MULTILINE)


def _expand(name: str, seen: set[str]) -> str:
    """A file with its includes written in, each once."""
    if name in seen:
        return ""
    seen.add(name)
    text = resources.files("finbench.kernels").joinpath(name).read_text(encoding="utf-8")
    included = "".join(_expand(match, seen) for match in _INCLUDE.findall(text))
    return f"{included}\n// ---- {name} ----\n{_INCLUDE.sub('', text)}"


def _macros(shape: Shape, variant: Mapping[str, int] | None) -> dict[str, int]:
    return {name.upper(): value for name, value in dataclasses.asdict(shape).items()} | dict(variant or {})


def build_options(shape: Shape, variant: Mapping[str, int] | None) -> tuple[str, ...]:
    return tuple(f"-D{name}={value}" for name, value in _macros(shape, variant).items())


def assemble(body: str, language: str, precision: str, shape: Shape, variant: Mapping[str, int] | None = None) -> str:
    """`body` after the settings and the dialect. Build options override the shape and the variant given here."""
    macros = _macros(shape, variant)
    settings = "".join(f"#ifndef {name}\n#define {name} {value}\n#endif\n" for name, value in macros.items())
    dialect = _expand(f"dialect/{language}.h", set())
    return f"#define FP64 {int(precision == 'fp64')}\n{settings}{dialect}{body}"


def expand(*names: str) -> str:
    """These files of finbench.kernels, and all that they include."""
    seen: set[str] = set()
    return "".join(_expand(name, seen) for name in names)


def kernel_text(benchmark: Benchmark, language: str, precision: str) -> str:
    """What `finbench source` prints, and what every device compiles."""
    title = f"// {benchmark.name}, for {language} in {precision}. `finbench run --kernel` runs an edited copy.\n"
    body = expand(f"{benchmark.kernel_name}.h")
    return title + assemble(body, language, precision, benchmark.gpu_shape, benchmark.variant(benchmark.defaults))


def stated_shape(text: str) -> Shape:
    """The shape that a kernel text's own #define lines give."""
    values = {}
    for field in dataclasses.fields(Shape):
        macro = field.name.upper()
        line = re.search(rf"^[ \t]*#[ \t]*define[ \t]+{macro}[ \t]+(\d{{1,9}})[ \t]*(?:/[/*].*)?$", text, re.MULTILINE)
        if not line:
            raise InputError(f"It needs its line `#define {macro} <number>`, which sizes the launch.")
        values[field.name] = int(line[1])
    return Shape(**values)


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
