"""Turning the options that `jobs/options.py` declares into a command's flags, and the flags that aren't among them."""

import dataclasses
import functools
import inspect
import sys
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Annotated, Any

import typer

from finbench.backends import BACKENDS, SLOW_TO_ASK
from finbench.cli import console
from finbench.errors import InputError
from finbench.jobs.options import Flag, Options
from finbench.names import fold
from finbench.tables.files import as_path

if TYPE_CHECKING:
    from finbench.benchmarks.registry import Registry

_FIELDS = {each.name: each for each in dataclasses.fields(Options)}
Command = Callable[..., None]


def option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text)


MoreBackends = Annotated[
    list[str] | None,
    option("NAME", f"Ask one of {', '.join(SLOW_TO_ASK)} too. May be repeated.", "--backend", "--library"),
]
Only = Annotated[
    list[str] | None, option("LIST", "Keep these benchmarks, precisions, backends, devices, sizes or labels.")
]
Threshold = Annotated[str, option("PERCENT", "The slowdown that counts as a regression.")]
Format = Annotated[str, option("FORMAT", "table, markdown, csv or json.")]
Records = Annotated[list[str], typer.Argument(metavar="RECORD_OR_DIR", help="Records, or folders of them.")]
ForceFolder = Annotated[bool, typer.Option("--force", help="Replace files in DIR even if finbench didn't write them.")]
Compiler = Annotated[str | None, option("COMMAND", _FIELDS["compiler"].metadata[Flag].help)]
ONE_THREAD_COUNT = Flag("N", "Threads on a CPU. Default: all cores.", again="refused")


def _spelling(name: str, flag: Flag) -> str:
    return flag.names[0] if flag.names else f"--{name.replace('_', '-')}"


def _is_mapping(flag: Flag) -> bool:
    return "=" in (flag.metavar or "")


def _parameter(name: str, flag: Flag) -> inspect.Parameter:
    """Typer reads a command's flags from its signature. Every value stays text, for `read_request` to check."""
    kind: Any
    default, names = _FIELDS[name].default, flag.names
    if not flag.metavar:
        # Typer gives a switch with no name a --no- form too, which only one that is on by default needs.
        kind, names = bool, () if default else (_spelling(name, flag),)
    elif flag.again == "adds" or _is_mapping(flag):
        kind = list[str] | None
    else:
        kind, default = str | None, flag.default_text or default
    text = flag.help.format(backends=", ".join(BACKENDS))
    annotation = Annotated[kind, typer.Option(*names, metavar=flag.metavar, help=text)]
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


def _mapping(words: list[str], spelling: str, flag: Flag) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for word in words:
        name, equals, value = word.partition("=")
        if not equals:
            raise InputError(f"{spelling} takes NAME=VALUE, such as {flag.example}, not {word!r}.")
        if fold(name) in pairs:
            advice = f" To try several values, list them: {name}=A,B." if flag.metavar == "NAME=LIST" else ""
            raise InputError(f"{spelling} gives {name} twice.{advice}")
        pairs[fold(name)] = value
    return pairs


def _options(flags: Mapping[str, Flag], values: Mapping[str, Any], advice: str) -> Options:
    typed = [fold(word.partition("=")[0]) for word in sys.argv[1:]]
    given: dict[str, Any] = {}
    for name, flag in flags.items():
        spelling, value = _spelling(name, flag), values[name]
        # A second --size adds to the first, so a second --device that silently replaced one would mislead.
        if flag.again == "refused" and typed.count(spelling) > 1:
            raise InputError(f"{spelling} takes one value. {advice}".strip())
        if value not in (None, []):
            given[name] = _mapping(value, spelling, flag) if _is_mapping(flag) else value
    return Options(**given)


def taking(*names: str, advice: str = "", **changed: Flag) -> Callable[[Command], Command]:
    """Give a command these options' flags, in place of its parameter `options`, which gets them as one object.

    `changed` has more options, with this command's own flags for them. `advice` is for a flag that is given twice.
    """
    declared = {name: _FIELDS[name].metadata[Flag] for name in names} | changed
    # The help lists them as they are declared, with the rarer ones, which Options inherits, at the end.
    flags = {name: declared[name] for name in (*Options.__annotations__, *_FIELDS) if name in declared}

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def with_flags(**values: Any) -> None:
            own = {name: value for name, value in values.items() if name not in flags}
            command(options=_options(flags, values, advice), **own)

        parameters = []
        for each in inspect.signature(command).parameters.values():
            keyword = each.replace(kind=each.KEYWORD_ONLY)
            parameters += [_parameter(*item) for item in flags.items()] if each.name == "options" else [keyword]
        with_flags.__annotations__ = {each.name: each.annotation for each in parameters}
        vars(with_flags)["__signature__"] = inspect.Signature(parameters)
        return with_flags

    return decorate


def registry_for(plugins: Any) -> "Registry":
    """The benchmarks, for a command that reads no request. It warns of any plugin that failed to load."""
    from finbench.benchmarks.registry import registry

    known = registry(path for name in plugins or () if (path := as_path(name, "A plugin")))
    console.announce(known.warnings, (), console.err)
    return known
