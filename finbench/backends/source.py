"""Assembling a kernel's whole text from its files."""

import hashlib
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from finbench.backends import BACKENDS
from finbench.backends.features import macros, offered_by, registers, used
from finbench.errors import InputError
from finbench.hardware.device import USUAL_WAVE_SIZE, Device, Feature
from finbench.kernels import KERNELS
from finbench.spec import PRECISIONS, Benchmark, Implementation, KernelText, Shape
from finbench.spec.parameters import Params

_INCLUDE = re.compile(r'^#include "(.+)".*\n', re.MULTILINE)
# Every compiler is quick with vectors of this size, on nearly every x86 CPU.
_USUAL_VECTOR_BYTES = 32
Macros = Mapping[str, int | str]


def _expand(name: str, text: str, folder: Path, seen: set[Path]) -> str:
    """A text after the files that it includes, each once. They are looked for in `folder`, then among finbench's."""
    included = ""
    for other in _INCLUDE.findall(text):
        path = folder / other if (folder / other).is_file() else KERNELS / other
        if path not in seen:
            seen.add(path)
            included += _expand(other, _read(path), folder, seen)
    return f"{included}\n// ---- {name} ----\n{_INCLUDE.sub('', text)}"


def _read(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(
            f"Can't read the kernel text {path}: {getattr(error, 'strerror', 'it is not UTF-8')}."
        ) from error


def expand(source: Path | str) -> str:
    """A file or a text, with all that it includes."""
    if isinstance(source, str):
        if re.fullmatch(r"\S+\.(h|cl|cu)", source):
            raise InputError(f"A `source` that is a str is the text itself. For a file, give Path({source!r}).")
        return _expand("the kernels", source, KERNELS, set())
    name = source.relative_to(KERNELS).as_posix() if source.is_relative_to(KERNELS) else source.name
    return _expand(name, _read(source), source.parent, {source})


def _macros(shape: Shape, others: Macros | None) -> dict[str, int | str]:
    return {**{name.upper(): value for name, value in shape.values.items()}, **(others or {})}


def build_options(shape: Shape, others: Macros | None) -> tuple[str, ...]:
    return tuple(f"-D{name}={value}" for name, value in _macros(shape, others).items())


def option_settings(options: Sequence[str]) -> tuple[str, ...]:
    """A user's options, as they stand among a record's compiler settings."""
    return (f"--build-options={shlex.join(options)}",) if options else ()


def assemble(body: str, language: str, precision: str, shape: Shape, others: Macros | None = None) -> str:
    """`body` after the settings and the dialect. Build options override the shape and the other macros given here."""
    settings = "".join(f"#ifndef {n}\n#define {n} {value}\n#endif\n" for n, value in _macros(shape, others).items())
    dialect = expand(KERNELS / f"dialect/{language}.h")
    return f"#define FP64 {int(precision == 'fp64')}\n{settings}{dialect}{BACKENDS[language].rewrite(body)}"


def text_implementation(benchmark: Benchmark, language: str | None, name: str | None = None) -> KernelText:
    """The benchmark's first kernel text, of those in this language and with this name, where they are given."""
    for each in benchmark.implementations:
        if isinstance(each, KernelText) and language in (None, *each.languages) and name in (None, each.name):
            return each
    named, in_language = f" named {name}" if name else "", f" for {language}" if language else ""
    raise InputError(f"{benchmark.name} has no kernel text{named}{in_language}.")


def as_text(implementation: Implementation | None) -> KernelText | None:
    """The implementation if it is a kernel text, which alone has a launch shape to tune and a text to edit."""
    return implementation if isinstance(implementation, KernelText) else None


def _gpu_shape(implementation: KernelText, precision: str, features: Iterable[Feature]) -> Shape:
    shape_for = implementation.gpu_shape_for
    return shape_for(precision, registers(features)) if shape_for else implementation.gpu_shape


def within_vector_limit(shape: Shape, precision: str, max_vector_bytes: int | None) -> Shape:
    if not max_vector_bytes:
        return shape
    most = max_vector_bytes // np.dtype(PRECISIONS[precision]).itemsize
    return shape.with_values(vector_width=min(shape.vector_width, most))


def default_shape(implementation: KernelText, precision: str, device: Device) -> Shape:
    """A kernel text's launch shape on a device, untuned. A work-group fills at least one wavefront."""
    is_cpu = device.type == "cpu"
    shape = implementation.cpu_shape if is_cpu else _gpu_shape(implementation, precision, device.features)
    shape = within_vector_limit(shape, precision, device.max_vector_bytes)
    return shape.with_values(work_group_size=max(shape.work_group_size, device.wavefront_size or 1))


def _usual_cpu_shape(implementation: KernelText, precision: str) -> Shape:
    return within_vector_limit(implementation.cpu_shape, precision, _USUAL_VECTOR_BYTES).with_values(work_group_size=1)


def kernel_text(
    benchmark: Benchmark,
    implementation: KernelText,
    language: str,
    precision: str,
    shape: Shape | None = None,
    device: Device | None = None,
    params: Params | None = None,
) -> str:
    """What `finbench source` prints. With no shape or device it is what every device compiles, with its own options.

    It then has no features, unless its language is for one maker's GPUs alone.
    """
    title = f"// {benchmark.name}, for {language} in {precision}. `finbench run --kernel` runs an edited copy.\n"
    maker = next((each.only_maker for each in BACKENDS.values() if each.language == language), None)
    offered = device.features if device else tuple(offered_by(maker or ""))
    is_for_gpus = BACKENDS[language].reaches_gpus
    usual = (
        _gpu_shape(implementation, precision, offered) if is_for_gpus else _usual_cpu_shape(implementation, precision)
    )
    body, shape = expand(implementation.source), shape or usual
    wave_size = device.wave_size if device else USUAL_WAVE_SIZE
    features = used(body, (each for each in offered if each.precision == precision), shape, wave_size)
    settings: Macros = {**macros(body, features), **implementation.variant(params or benchmark.defaults)}
    return title + assemble(body, language, precision, shape, settings)


def stated_shape(text: str, implementation: KernelText) -> Shape:
    """The shape that an edited text's own #define lines give."""
    values, lacking = {}, []
    for name in implementation.gpu_shape.values:
        macro = name.upper()
        line = re.search(rf"^[ \t]*#[ \t]*define[ \t]+{macro}[ \t]+(\d{{1,9}})[ \t]*(?:/[/*].*)?$", text, re.MULTILINE)
        if line:
            values[name] = int(line[1])
        else:
            lacking.append(f"`#define {macro} N`")
    if lacking:
        raise InputError(f"To size the launch, it needs {', '.join(lacking)}, where N is a number.")
    return implementation.gpu_shape.with_values(**values)


def text_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
