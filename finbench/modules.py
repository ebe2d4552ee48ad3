"""Importing a user's Python file, which may import the modules beside it, as a script does."""

import contextlib
import hashlib
import importlib
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType


def file_stamp(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()[:16]


def _stamp_or_nothing(path: Path) -> str:
    return file_stamp(path) if path.is_file() else ""


@dataclass(frozen=True)
class _Imported:
    module: ModuleType
    # Of its file, and of the modules beside it, as they were when it ran.
    stamps: Mapping[Path, str]


@dataclass(frozen=True)
class _Neighbour:
    """A module that was imported from the folder of a user's file."""

    folder: Path
    file: Path
    stamp: str


_imported: dict[Path, _Imported] = {}
_neighbours: dict[str, _Neighbour] = {}


def _places(name: str, folder: Path) -> tuple[Path, Path]:
    """Where a module of this name would be in the folder, as a file or inside a package."""
    top = name.partition(".")[0]
    return folder / f"{top}.py", folder / top


def _forget_neighbours(folder: Path) -> None:
    """Drop the folder's modules if any was edited, and other folders' modules that have the name of one here."""
    is_edited = any(_stamp_or_nothing(n.file) != n.stamp for n in _neighbours.values() if n.folder == folder)
    for name, neighbour in list(_neighbours.items()):
        if is_edited if neighbour.folder == folder else any(place.exists() for place in _places(name, folder)):
            del _neighbours[name]
            sys.modules.pop(name, None)


@contextlib.contextmanager
def _importing_from(folder: Path) -> Iterator[None]:
    """The folder comes first on the path inside the block. It then stays last, for imports inside functions."""
    _forget_neighbours(folder)
    importlib.invalidate_caches()
    known, writes_no_bytecode = set(sys.modules), sys.dont_write_bytecode
    sys.path.insert(0, str(folder))
    # A .pyc is judged by the second and the size, so it can hide a quick edit.
    sys.dont_write_bytecode = True
    try:
        yield
    finally:
        sys.dont_write_bytecode = writes_no_bytecode
        with contextlib.suppress(ValueError):
            sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
        for name in set(sys.modules) - known:
            file, package = Path(getattr(sys.modules[name], "__file__", None) or ""), name.partition(".")[0]
            is_new = package not in known or package in _neighbours
            if is_new and any(map(file.is_relative_to, _places(name, folder))):
                _neighbours[name] = _Neighbour(folder, file, _stamp_or_nothing(file))


def source_stamp(path: Path) -> str:
    """A stamp that changes when the file is edited, or a module beside it that it may have imported."""
    others = [file for file in _imported[path].stamps if file != path] if path in _imported else []
    return " ".join([file_stamp(path), *map(_stamp_or_nothing, others)])


def import_file(path: Path) -> ModuleType:
    """The file runs again after an edit to it or to its neighbours, so a worker that outlives an edit sees the edit."""
    earlier = _imported.get(path)
    if earlier and all(_stamp_or_nothing(file) == stamp for file, stamp in earlier.stamps.items()):
        return earlier.module
    stamp, folder = file_stamp(path), path.absolute().parent
    name = f"finbench_plugin_{path.stem}_{hashlib.sha256(f'{path} {stamp}'.encode()).hexdigest()[:12]}"
    sys.modules[name] = module = ModuleType(name)
    module.__file__ = str(path)
    try:
        code = compile(path.read_bytes(), path, "exec", dont_inherit=True)
        with _importing_from(folder):
            exec(code, vars(module))
    except BaseException:
        del sys.modules[name]
        raise
    beside = {each.file: each.stamp for each in _neighbours.values() if each.folder == folder}
    _imported[path] = _Imported(module, {**beside, path: stamp})
    return module
