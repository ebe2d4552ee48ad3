"""Temporary folders in which a sweep's cases leave each problem's reference outputs for the cases that follow."""

import contextlib
import dataclasses
import tempfile
from collections import Counter
from collections.abc import Generator, Hashable, Sequence
from pathlib import Path

from finbench.jobs.case import Case

# While the folders hold this much, no further problem gets one.
_MOST_BYTES = 2**31


def _key(case: Case) -> Hashable:
    problem = case.problem
    return problem.benchmark.name, problem.precision, problem.size, tuple(problem.params.items())


def with_reference_folders(cases: Sequence[Case]) -> Generator[Case, None, None]:
    """The cases. Each problem that comes up again has a folder, which is removed after its last case."""
    left = Counter(map(_key, cases))
    folders: dict[Hashable, tempfile.TemporaryDirectory[str]] = {}
    sizes: dict[Hashable, int] = {}
    with contextlib.ExitStack() as stack:
        for case in cases:
            left[key := _key(case)] -= 1
            if key not in folders and left[key] and sum(sizes.values()) < _MOST_BYTES:
                with contextlib.suppress(OSError):
                    folders[key] = tempfile.TemporaryDirectory(prefix="finbench-", ignore_cleanup_errors=True)
                    stack.enter_context(folders[key])
            if key not in folders:
                yield case
                continue
            folder = Path(folders[key].name)
            yield dataclasses.replace(case, reference_folder=folder)
            sizes[key] = sum(file.stat().st_size for file in folder.glob("*"))
            if not left[key]:
                folders.pop(key).cleanup()
                del sizes[key]
