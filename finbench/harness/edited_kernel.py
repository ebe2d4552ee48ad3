"""Reading an edited copy of `finbench source`'s text."""

import codecs
import re
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from finbench.backends.source import kernel_text, stated_shape
from finbench.benchmarks.base import Benchmark
from finbench.errors import InputError

MOST_BYTES = 4 * 2**20
MOST_TILE = 2**20
_START_AGAIN = "Start from what `finbench source` prints."


@dataclass(frozen=True)
class EditedKernel:
    text: str
    language: str
    precision: str


def _decode(data: bytes) -> str:
    """Windows PowerShell's `>` writes UTF-16. Only comments can be other than ASCII, so a wrong guess there is safe."""
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    return re.sub(r"\r+\n|\r", "\n", data.decode("utf-16" if utf16 else "utf-8-sig", errors="replace"))


def _without_comments(text: str) -> str:
    return re.sub(r"//[^\n]*|/\*.*?(?:\*/|\Z)", " ", text, flags=re.DOTALL)


def _parameter_count(code: str, benchmark: Benchmark) -> int | None:
    signature = re.search(rf"\b{benchmark.kernel_name}\s*\(([^;{{]{{0,4000}})\{{", code)
    return signature[1].count(",") + 1 if signature else None


def _check_shape(text: str, language: str) -> None:
    shape = stated_shape(text)
    widths = (1,) if language == "cuda" else (1, 2, 4, 8, 16)
    if shape.vector_width not in widths:
        raise InputError(f"In {language}, VECTOR_WIDTH can be {', '.join(map(str, widths))}, not {shape.vector_width}.")
    if shape.work_group_size.bit_count() != 1:
        raise InputError(f"WORK_GROUP_SIZE must be a power of two, not {shape.work_group_size}.")
    if not 1 <= shape.tile <= MOST_TILE:
        raise InputError(f"A work-group must handle from 1 to {MOST_TILE:,} items, not {shape.tile:,}.")


def _parse(text: str, benchmark: Benchmark) -> EditedKernel:
    if "\0" in text:
        raise InputError(f"It isn't text. {_START_AGAIN}")
    code = _without_comments(text)
    if (taken := _parameter_count(code, benchmark)) is None:
        raise InputError(f"It has no kernel named {benchmark.kernel_name}. {_START_AGAIN}")
    # A kernel with more parameters than the launch gives it would read garbage, or crash the driver.
    if taken != (needed := _parameter_count(_without_comments(kernel_text(benchmark, "cuda", "fp32")), benchmark)):
        raise InputError(f"{benchmark.kernel_name} takes {taken} arguments, and must keep the {needed} that it had.")
    if re.search(r'^[ \t]*#[ \t]*include[ \t]*"', code, re.MULTILINE):
        raise InputError("It includes another file, which the record's hash would miss. Paste that file in.")
    fp64 = re.search(r"^[ \t]*#[ \t]*define[ \t]+FP64[ \t]+([01])\b", code, re.MULTILINE)
    languages = [name for name, word in (("cuda", "__global__"), ("opencl", "__kernel")) if word in code]
    if not fp64:
        raise InputError(f"It needs its line `#define FP64 0` or 1, which gives the precision. {_START_AGAIN}")
    if len(languages) != 1:
        raise InputError(f"It must have either CUDA's __global__ or OpenCL's __kernel. {_START_AGAIN}")
    _check_shape(text, languages[0])
    return EditedKernel(text, languages[0], "fp64" if fp64[1] == "1" else "fp32")


def read_edited_kernel(path: str | PathLike[str], benchmark: Benchmark) -> EditedKernel:
    try:
        with Path(path).open("rb") as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise InputError(f"It is over the limit of {MOST_BYTES // 2**20} MiB.")
        return _parse(_decode(data), benchmark)
    except OSError as error:
        raise InputError(f"Can't read the kernel file {path}: {error.strerror}.") from error
    except InputError as error:
        raise InputError(f"Can't use the kernel file {path}. {error}") from None
