"""The files that `--kernel` names: one to run, or several to rank beside the built-in kernel."""

import dataclasses
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from finbench.errors import InputError
from finbench.jobs.planning.edited_kernel import EditedKernel, name_of
from finbench.reporting.series import natural_key
from finbench.reporting.text import first_few

# The files of a folder that are taken for kernels.
SUFFIXES = (".cl", ".cu", ".hip", ".cpp", ".cc", ".cxx")


@dataclass(frozen=True)
class KernelFiles:
    usable: Sequence[EditedKernel] = ()
    # Whether several files were named, or a folder. The built-in kernel then runs too, and a bad file is only a row.
    are_ranked: bool = False
    # Why each of the others can't be used, by its name.
    refused: Mapping[str, str] = field(default_factory=dict)
    warnings: Sequence[str] = ()


def _files(paths: Sequence[Path], warnings: list[str]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        try:
            visible = [each for each in path.iterdir() if not each.name.startswith(".")]
        except OSError as error:
            raise InputError(f"Can't read the folder {path}: {error.strerror}.") from error
        if not (found := [each for each in visible if each.suffix.lower() in SUFFIXES]):
            raise InputError(f"{path} has no file that ends in {', '.join(SUFFIXES)}.")
        if others := sorted(each.name for each in visible if each not in found):
            warnings.append(f"Not taken for kernels in {path}, by their names' endings: {first_few(others, 3)}.")
        yield from sorted(found, key=lambda each: natural_key(each.name))


def read_kernel_files(paths: Sequence[Path], read: Callable[[Path], EditedKernel]) -> KernelFiles:
    if len(paths) < 2 and not any(path.is_dir() for path in paths):
        return KernelFiles(list(map(read, paths)))
    usable, refused, warnings, seen = [], {}, list[str](), Counter[str]()
    for path in {each.resolve(): each for each in _files(paths, warnings)}.values():
        # A record holds no folders, so files of one name are numbered.
        seen[name := name_of(path)] += 1
        if seen[name] > 1:
            name = f"{name} ({seen[name]})"
            warnings.append(f"{path} is called {name} in the results.")
        try:
            usable.append(dataclasses.replace(read(path), file_name=name))
        except InputError as error:
            # The reason is stored, and a record holds no folders.
            refused[name] = str(error).replace(str(path), name)
    if not usable:
        raise InputError("\n".join(["None of the kernel files can be used.", *refused.values()]))
    return KernelFiles(usable, True, refused, warnings)
