"""Temporary folders in which a sweep's cases leave each problem's reference outputs for the cases that follow."""

import contextlib
import dataclasses
import shutil
from collections import Counter
from collections.abc import Generator, Hashable, Sequence
from pathlib import Path

from finbench.isolation.temporary import temporary_folder
from finbench.jobs.case import Case

# While the folders hold this much, no further problem gets one.
_MOST_BYTES = 2**31


def _key(case: Case) -> Hashable:
    """Every field of the problem, and the mode that picks which of its items are checked."""
    fields = {field.name: getattr(case.problem, field.name) for field in dataclasses.fields(case.problem)}
    hashable = {"params": tuple(case.problem.params.items()), "rows": id(case.problem.rows)}
    return *(fields | hashable).values(), case.measuring.validate


def with_reference_folders(cases: Sequence[Case]) -> Generator[Case, None, None]:
    """The cases. Each problem that comes up again has a folder, which is removed after its last case.

    A user's book gets none, since a killed run would leave its prices there.
    """
    left = Counter(map(_key, cases))
    folders: dict[Hashable, Path] = {}
    sizes: dict[Hashable, int] = {}
    with contextlib.ExitStack() as stack:
        for case in cases:
            left[key := _key(case)] -= 1
            if key not in folders and left[key] and not case.problem.rows and sum(sizes.values()) < _MOST_BYTES:
                with contextlib.suppress(OSError):
                    folders[key] = stack.enter_context(temporary_folder())
            if key not in folders:
                yield case
                continue
            yield dataclasses.replace(case, reference_folder=folders[key])
            sizes[key] = sum(file.stat().st_size for file in folders[key].glob("*"))
            if not left[key]:
                shutil.rmtree(folders.pop(key), ignore_errors=True)
                del sizes[key]
