"""Records get published, so paths, the names of hosts and users, and values from a user's book are kept out of them.

All of this is applied when a record is written and again when one is read, since earlier releases stored more. Applying
it twice changes nothing further.
"""

import contextlib
import dataclasses
import getpass
import itertools
import os
import platform
import re
import shlex
from collections.abc import Sequence
from pathlib import PureWindowsPath
from typing import Any

from msgspec import Struct, structs

from finbench.backends import driver_settings, is_recorded
from finbench.backends.cpp.compiler import FLAGS_SETTING
from finbench.names import fold
from finbench.records.info import InputFile, MachineInfo
from finbench.records.result import CaseResult
from finbench.records.traits import OPTIONS_SETTING

# This stands for whatever is left out, wherever a reader might otherwise take the rest for the whole.
CUT = "..."

_WORD = r"""[^\\/\s"'<>:=,;]+"""
# A name may have spaces in it only if a slash shows where it ends.
_FOLDER = rf"{_WORD}(?:,? (?!-){_WORD}){{0,3}}(?=[\\/])"
_HOME = re.compile(rf"(?<![\w.])(?:(?:/home|/Users|[A-Za-z]:[\\/]+Users)[\\/]+(?:{_FOLDER}|{_WORD})|~[\w.-]+(?=/))")
_ABSOLUTE_FOLDERS = rf"(?:(?<![\w.)\]/\\*-])|(?<=-[IL]))(?:[A-Za-z]:|~|\.+)?[\\/]+(?:{_FOLDER}[\\/]+)+"
# In code, a/b is a division. So a relative path is known by an extension, or by how it starts.
_RELATIVE_FOLDERS = r"(?<![\w./\\-])(?:(?:[\w.][\w.-]*[\\/])+(?=[\w-]+\.[A-Za-z])|(?:\.+|~)[\\/]+)"
_FOLDERS = re.compile(f"{_ABSOLUTE_FOLDERS}|{_RELATIVE_FOLDERS}")
_ADDRESS = re.compile(r"""\b[a-z]{2,10}://[^\s"'<>]+|(?<![\w.])(?:\d{1,3}\.){3}\d{1,3}(?!\.?\w)""")
# These names identify nobody, and are ordinary words too.
_COMMON_NAMES = ("root", "user", "admin", "localhost")

_PATH_OPTIONS = ("-I", "-L", "-include", "-isystem", "--include-path", "--pre-include")
# The flags whose value is no path, those whose value is a compiler's words, and those whose value is from the book.
_PLAIN_FLAGS = ("--label", "--set", "--unit", "--device", "--platform", "--backend")
_COMMAND_FLAGS = ("--build-options", "--compiler")
_BOOK_FLAGS = ("--value", "--column", "--sheet", "--valuation-date")

# A worker has a book only as numbers, so those are what its messages can give away. An item's number is no secret.
_BOOK_NUMBER = re.compile(
    r"(?P<kept>\b(?:item|ranks?|node|seed) [\d,]+|[\d,]+ of [\d,]+ checked|[A-Za-z_]\w*(?::\d+)*)"
    r"|-?\.?\d(?:[\d,.:-]*\d)?(?:e[+-]?\d+)?"
)
_WORST_ITEM = re.compile(r"(The worst is item [\d,]*\d).*", re.DOTALL)


def _private_names() -> list[str]:
    """The names of this user, this host, and any host in a driver's variable, longest first."""
    hosts = [value for name, value in driver_settings() if name.endswith(("_ADDRESS", "_ADDR", "_HOST"))]
    names = [name for host in (platform.node(), *hosts) for name in (host.partition(":")[0], host.partition(".")[0])]
    with contextlib.suppress(OSError, KeyError, ImportError):
        names.append(getpass.getuser())
    private = {name for name in names if name[1:] and not name.isdigit() and name.lower() not in _COMMON_NAMES}
    return sorted(private, key=len, reverse=True)


def _with_home_cut(text: str) -> str:
    home = os.path.expanduser("~")  # noqa: PTH111 (pathlib's raises if there is none)
    return _HOME.sub("~", re.sub(rf"(?<![\w.]){re.escape(home)}(?![\w.-])", "~", text) if home[1:] else text)


def without_names(text: str) -> str:
    """The text with no home folder, network address, host name or user name."""
    text = _ADDRESS.sub(CUT, _with_home_cut(text))
    for name in _private_names():
        text = re.sub(rf"(?<![A-Za-z0-9]){re.escape(name)}(?![A-Za-z0-9])", CUT, text)
    return text


def without_paths(text: str, mark: str = "") -> str:
    """The text with each path cut to its base name, and `mark` in place of its folders."""
    return _FOLDERS.sub(mark, _with_home_cut(text)) if "/" in text or "\\" in text else text


def public_text(text: str, mark: str = "") -> str:
    """Remove paths and names from text that could hold anything, such as a driver's message."""
    return without_names(without_paths(_ADDRESS.sub(CUT, text), mark))


def base_name(path: str) -> str:
    return without_names(PureWindowsPath(_with_home_cut(path)).name or path)


def _public_option(before: str, word: str) -> str:
    """Remove paths and names from a compiler option's value. Its name stays, as a host may be called `arch`."""
    flag = "" if before in _PATH_OPTIONS else next((each for each in _PATH_OPTIONS if word.startswith(each)), None)
    if flag is not None and (path := word.removeprefix(flag)):
        folders = f"{CUT}/" if re.search(r"[\\/]", path) else ""
        return f"{flag}{'=' if path.startswith('=') else ''}{folders}{base_name(path.removeprefix('='))}"
    name = found[0] if (found := re.match(r"-[\w-]*=?", word)) else ""
    return name + public_text(word.removeprefix(name), f"{CUT}/")


def _public_options(words: Sequence[str]) -> tuple[str, ...]:
    return tuple(map(_public_option, ["", *words], words))


def _public_option_text(text: str) -> str:
    """Remove paths and names from a string of compiler options. If it has none, it stays as it was typed."""
    try:
        words = shlex.split(text.replace("\\", "\\\\"))
    except ValueError:
        words = text.split()
    return text if (public := _public_options(words)) == tuple(words) else shlex.join(public)


def _public_compiler(command: str) -> str:
    """A compiler's command, with only the program's own name."""
    (program,) = re.findall(r"""\A\s*(?:"[^"]*"|'[^']*'|\S)*""", command)
    flags, program = command.removeprefix(program), program.strip()
    return " ".join(filter(None, (base_name(re.sub("[\"']", "", program)), _public_option_text(flags).strip())))


def public_value(name: str, value: str) -> str:
    """A variable keeps its value only if it is known to change the code or the device."""
    return _public_option_text(value) if is_recorded(name, value) else CUT


def _public_setting(setting: str) -> str:
    """Remove what is private from a compiler setting: a variable, the user's options, or one of finbench's own."""
    name, _, value = setting.partition("=")
    if setting.startswith((OPTIONS_SETTING, FLAGS_SETTING)):
        return f"{name}={_public_option_text(value)}"
    return setting if name.islower() else f"{name}={public_value(name, value)}"


def _public_argument(flag: str, value: str) -> str:
    if flag in _PLAIN_FLAGS:
        return value
    if flag == "--build-options":
        return _public_option_text(value)
    if flag == "--compiler":
        return _public_compiler(value)
    if flag in _BOOK_FLAGS:
        name, equals, given = value.partition("=")
        return f"{name}={CUT if given else ''}" if equals and flag in ("--value", "--column") else CUT
    return base_name(value)


def public_command(words: Sequence[str]) -> list[str]:
    """A command line as a record may hold it. Any argument is taken for a path, unless its flag says otherwise."""
    public, flag = list(words[:2]), ""
    for word in words[2:]:
        name, equals, value = word.partition("=")
        if not word.startswith("--") or flag in (*_PLAIN_FLAGS, *_BOOK_FLAGS, *_COMMAND_FLAGS):
            public.append(_public_argument(flag, word))
            flag = ""
        else:
            public.append(f"{name}={_public_argument(fold(name), value)}" if equals else word)
            flag = "" if equals else fold(name)
    return public


def book_flags(command: Sequence[str]) -> list[str]:
    """The flags of a record's command that said how to read its book."""
    reading = (*_BOOK_FLAGS, "--unit", "--encoding", "--date-order", "--decimal", "--skip-invalid")
    found = []
    for word, following in itertools.pairwise([*command, ""]):
        if (flag := fold(word.partition("=")[0])) in reading:
            found.append(word if "=" in word or flag == "--skip-invalid" else f"{word} {following}")
    return found


def _without_any_paths(value: Any) -> Any:
    """A struct, dict or tuple with every path in its text cut to a base name."""
    if isinstance(value, Struct):
        return type(value)(**_without_any_paths(structs.asdict(value)))
    if isinstance(value, dict):
        return {key: _without_any_paths(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_without_any_paths, value))
    return without_paths(value) if isinstance(value, str) else value


def public_machine(machine: MachineInfo) -> MachineInfo:
    """The machine's description as a record may hold it."""
    return structs.replace(
        machine,
        node="",
        command=machine.command and tuple(public_command(machine.command)),
        environment={name: public_value(name, value) for name, value in machine.environment.items()},
        devices=_without_any_paths(machine.devices),
        kernel_texts={base_name(name): text for name, text in machine.kernel_texts.items()},
    )


def _without_book_values(case: CaseResult, book: InputFile) -> CaseResult:
    """Remove the estimates, which are the book's value, and a wrong answer's error, which may be a row's price."""
    reason = case.public_reason or case.reason
    if case.status in ("failed", "error") and reason and not case.public_reason:
        reason = _BOOK_NUMBER.sub(lambda found: found["kept"] or "#", _WORST_ITEM.sub(r"\1.", reason))
    if case.status != "passed":
        case = dataclasses.replace(case, max_abs_error=None, rms_error=None, mean_error=None)
    book = structs.replace(book, name=base_name(book.name))
    info = structs.replace(case.info, input=book, estimates={}, estimate_checks=None, no_estimate=None)
    return dataclasses.replace(case, reason=reason, estimate=None, standard_error=None, info=info)


def public_case(case: CaseResult) -> CaseResult:
    """The case as a record may hold it."""
    if case.info.input:
        case = _without_book_values(case, case.info.input)
    info = case.info
    public = structs.replace(
        _without_any_paths(info),
        build_options=_public_options(info.build_options),
        compiler_settings=info.compiler_settings and tuple(map(_public_setting, info.compiler_settings)),
        kernel_file=info.kernel_file and base_name(info.kernel_file),
        compiler_command=info.compiler_command and _public_compiler(info.compiler_command),
        port_file=info.port_file and base_name(info.port_file),
        limits_error=info.limits_error and public_text(info.limits_error),
    )
    return dataclasses.replace(case, reason=case.reason and public_text(case.reason), info=public)
