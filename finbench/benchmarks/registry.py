"""Every benchmark that a command can name: the built-in ones, those of installed packages, and those of named files."""

import contextlib
import dataclasses
import functools
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from types import ModuleType

from finbench.backends import BACKENDS
from finbench.benchmarks import BUILT_IN
from finbench.errors import InputError, describe
from finbench.modules import import_file, source_stamp
from finbench.names import choose, suggestion
from finbench.spec import Benchmark, Implementation

ENTRY_POINT_GROUP = "finbench.benchmarks"
# Each plugin file, with a stamp that changes when it or a module beside it is edited.
PluginFiles = tuple[tuple[Path, str], ...]


@dataclass(frozen=True)
class Registry:
    benchmarks: Mapping[str, Benchmark]
    # For each plugin that failed to load.
    warnings: tuple[str, ...]

    def choose(self, name: object, *others: str) -> str:
        """The benchmark's name, or one of `others`. A plugin that failed to load may be why it is neither."""
        try:
            return choose(name, [*self.benchmarks, *others], "benchmark")
        except InputError as error:
            raise InputError("\n".join([str(error), *self.warnings])) from None

    def find(self, name: object) -> Benchmark:
        return self.benchmarks[self.choose(name)]


def _offered(plugin: object) -> list[Benchmark | Implementation]:
    """A module offers the benchmarks among its global names, and the implementations that say whose they are."""
    if isinstance(plugin, ModuleType):
        plugin = vars(plugin).values()
    values = plugin if isinstance(plugin, Iterable) else [plugin]
    offered = [
        value
        for value in values
        if (isinstance(value, Benchmark) and value not in BUILT_IN) or (isinstance(value, Implementation) and value.of)
    ]
    if not offered:
        raise InputError("It offers no Benchmark, and no implementation whose `of` names one.")
    return sorted(dict.fromkeys(offered), key=lambda each: isinstance(each, Implementation))


def _is_imported(benchmark: Benchmark, plugin: object) -> bool:
    others = (module for module in list(sys.modules.values()) if module is not plugin)
    held = (value for module in others for value in list(getattr(module, "__dict__", {}).values()))
    return isinstance(plugin, ModuleType) and any(value is benchmark for value in held)


def _added(benchmarks: Mapping[str, Benchmark], plugin: object) -> dict[str, Benchmark]:
    """A plugin never replaces anything, so a built-in name always means the built-in code."""
    added = dict(benchmarks)
    for each in _offered(plugin):
        if isinstance(each, Benchmark):
            if each.name in added:
                # One plugin may import another's benchmark, to build on it.
                if _is_imported(each, plugin):
                    continue
                raise InputError(f"There is already a benchmark called {each.name}.")
            name, new = each.name, each.implementations
            added[name] = dataclasses.replace(each, implementations=(), is_plugin=True)
        else:
            name, new = str(each.of), (each,)
            if name not in added:
                raise InputError(f"There is no benchmark called {name}.{suggestion(name, added)}")
            if each.name == Implementation.name:
                raise InputError(f"Its implementation of {name} needs a `name` of its own.")
        languages = [backend.language for backend in BACKENDS.values()]
        if unrun := [one.languages for one in new if not set(one.languages) & set(languages)]:
            raise InputError(f"No backend runs the languages {unrun[0]!r}. They are {', '.join(languages)}.")
        implementations = (*added[name].implementations, *new)
        labels = [(one.name, language) for one in implementations for language in one.languages]
        if len(set(labels)) < len(labels):
            raise InputError(f"{name} would have two implementations with one name in one language.")
        added[name] = dataclasses.replace(added[name], implementations=implementations)
    return added


def _plugins(files: PluginFiles) -> Iterator[tuple[str, Callable[[], object]]]:
    for point in sorted(metadata.entry_points(group=ENTRY_POINT_GROUP), key=lambda point: point.name):
        yield f"{point.name} ({point.value})", point.load
    for path, _ in files:
        yield str(path), functools.partial(import_file, path)


def _find_again(name: str, files: PluginFiles) -> Benchmark:
    return _load(files).find(name)


@functools.cache
def _load(files: PluginFiles) -> Registry:
    benchmarks = {each.name: each for each in BUILT_IN}
    warnings = []
    for title, load in _plugins(files):
        try:
            # Standard output may be carrying a CSV.
            with contextlib.redirect_stdout(sys.stderr):
                benchmarks = _added(benchmarks, load())
        except (Exception, SystemExit) as error:
            warnings.append(f"The plugin {title} failed to load, and is left out. {describe(error)}")
    located = {
        name: dataclasses.replace(each, locator=(_find_again, (name, files))) for name, each in benchmarks.items()
    }
    return Registry(located, tuple(warnings))


def registry(files: Iterable[Path] = ()) -> Registry:
    try:
        return _load(tuple((path, source_stamp(path)) for path in dict.fromkeys(file.resolve() for file in files)))
    except OSError as error:
        raise InputError(f"Can't read the plugin {error.filename}: {error.strerror}.") from error
