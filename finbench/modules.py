"""Importing a user's Python file."""

import hashlib
import sys
from pathlib import Path
from types import ModuleType


def file_stamp(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def import_file(path: Path) -> ModuleType:
    """The file runs once for each text that it has had, so a worker that outlives an edit sees the edit."""
    name = f"finbench_plugin_{path.stem}_{hashlib.sha256(f'{path} {file_stamp(path)}'.encode()).hexdigest()[:12]}"
    if name not in sys.modules:
        sys.modules[name] = module = ModuleType(name)
        module.__file__ = str(path)
        try:
            # Python's own loader could take a stale .pyc, since that is judged by the second and the size.
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]
