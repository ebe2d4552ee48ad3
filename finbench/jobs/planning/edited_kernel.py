"""Reading an edited copy of `finbench source`'s text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from finbench.backends import BACKENDS, TEXT_BACKENDS
from finbench.backends.features import without_comments
from finbench.backends.source import kernel_text, stated_shape, text_implementation
from finbench.errors import InputError
from finbench.spec import Benchmark, KernelText

MOST_BYTES = 4 * 2**20
MOST_TILE = 2**20
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp1252")
_START_AGAIN = "Start from what `finbench source` prints."


@dataclass(frozen=True)
class EditedKernel:
    text: str
    backend: str
    precision: str
    implementation: str
    # Without its folder.
    file_name: str


def _decode(data: bytes) -> str:
    """Windows PowerShell's `>` writes UTF-16, and may double each line's carriage return."""
    import chardet

    found = chardet.detect(data, max_bytes=MOST_BYTES, include_encodings=_ENCODINGS, compat_names=False)
    if not found["encoding"]:
        raise InputError(f"It isn't text. {_START_AGAIN}")
    return re.sub(r"\r+\n|\r", "\n", data.decode(found["encoding"], "replace"))


def _parameter_count(code: str, kernel: str) -> int | None:
    signature = re.search(rf"\b{kernel}\s*\(([^;{{]{{0,4000}})\{{", code)
    return signature[1].count(",") + 1 if signature else None


def _kernel_faults(code: str, original: str) -> Iterator[str]:
    """A kernel with more parameters than its step gives it would read garbage, or crash the driver."""
    for kernel in re.findall(r"^KERNEL(?:_IN\([^()]*\))?\s+(\w+)", original, re.MULTILINE):
        if (taken := _parameter_count(code, kernel)) is None:
            yield f"It has no kernel named {kernel}."
        elif taken != (needed := _parameter_count(original, kernel)):
            yield (
                f"{kernel} takes {taken} arguments, and must keep the {needed} that it has in `finbench source`. "
                "If the file is from an earlier release, make your edits again in this one's text."
            )


def _shape_faults(text: str, implementation: KernelText, backend: str | None) -> Iterator[str]:
    try:
        shape = stated_shape(text, implementation)
    except InputError as error:
        yield str(error)
        return
    widths = (1, 2, 4, 8, 16) if not backend or BACKENDS[backend].has_vectors else (1,)
    if shape.vector_width not in widths:
        where = f"In {backend}, " if backend else ""
        yield f"{where}VECTOR_WIDTH can be {', '.join(map(str, widths))}, not {shape.vector_width}."
    if shape.work_group_size.bit_count() != 1:
        yield f"WORK_GROUP_SIZE must be a power of two, not {shape.work_group_size}."
    if not 1 <= shape.tile <= MOST_TILE:
        yield f"A work-group must handle from 1 to {MOST_TILE:,} items, not {shape.tile:,}."


def parse_edited_kernel(text: str, file_name: str, benchmark: Benchmark, name: str | None) -> EditedKernel:
    """A refusal lists all that is wrong with the text."""
    code = without_comments(text)
    marked = [BACKENDS[name] for name in TEXT_BACKENDS if str(BACKENDS[name].text_marker) in code]
    backends = [each.name for each in marked if each.name not in (other.extends for other in marked)]
    backend = backends[0] if len(backends) == 1 else None
    implementation = text_implementation(benchmark, BACKENDS[backend].language if backend else None, name)
    original = without_comments(kernel_text(benchmark, implementation, implementation.languages[0], "fp32"))
    faults = list(_kernel_faults(code, original))
    if re.search(r'^[ \t]*#[ \t]*include[ \t]*"', code, re.MULTILINE):
        faults.append("It includes another file, which the record's hash would miss. Paste that file in.")
    if not (fp64 := re.search(r"^[ \t]*#[ \t]*define[ \t]+FP64[ \t]+([01])\b", code, re.MULTILINE)):
        faults.append("It needs its line `#define FP64 0` or 1, which gives the precision.")
    if not backend:
        markers = ", ".join(f"{BACKENDS[each].title}'s {BACKENDS[each].text_marker}" for each in TEXT_BACKENDS)
        faults.append(f"It must have just one of {markers}.")
    faults += _shape_faults(text, implementation, backend)
    if faults or not (backend and fp64):
        raise InputError(("\n- " if faults[1:] else " ").join(["", *faults]).lstrip(" ") + f"\n{_START_AGAIN}")
    return EditedKernel(text, backend, "fp64" if fp64[1] == "1" else "fp32", implementation.name, file_name)


def name_of(path: str | PathLike[str]) -> str:
    return Path(path).name.encode(errors="backslashreplace").decode()


def read_edited_kernel(
    path: str | PathLike[str], benchmark: Benchmark, implementation: str | None = None
) -> EditedKernel:
    try:
        with Path(path).open("rb") as file:
            data = file.read(MOST_BYTES + 1)
        if len(data) > MOST_BYTES:
            raise InputError(f"It is over the limit of {MOST_BYTES // 2**20} MiB.")
        return parse_edited_kernel(_decode(data), name_of(path), benchmark, implementation)
    except OSError as error:
        raise InputError(f"Can't read the kernel file {path}: {error.strerror}.") from error
    except InputError as error:
        raise InputError(f"Can't use the kernel file {path}. {error}".replace(" \n", "\n")) from None
