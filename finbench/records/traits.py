"""What tells one run of a case from another, as text: its columns, and how its kernel was built."""

import re
from collections.abc import Callable

from finbench.backends.cpp.compiler import FLAGS_SETTING, changes_the_code
from finbench.records.info import LAUNCH_AXES
from finbench.records.result import CaseResult

OPTIONS_SETTING = "--build-options="
_OPTIONS_NAME = re.compile(r"(build|compile|link).(options|flags)|(OPTIONS|FLAGS)_APPEND|PEND_FLAGS", re.IGNORECASE)


def build_options_of(case: CaseResult) -> str:
    """The text that was given to `--build-options`."""
    settings = case.info.compiler_settings or ()
    return "".join(each.removeprefix(OPTIONS_SETTING) for each in settings if each.startswith(OPTIONS_SETTING))


def has_users_options(case: CaseResult) -> bool:
    """Whether the compiler got build options, by a flag or a variable, or macros or fast math by `--compiler`."""
    for setting in case.info.compiler_settings or ():
        name, _, value = setting.partition("=")
        if changes_the_code(value) if setting.startswith(FLAGS_SETTING) else _OPTIONS_NAME.search(name):
            return True
    return False


def _compiler_settings(case: CaseResult, with_options: bool = True) -> str | None:
    if (words := case.info.compiler_settings) is None:
        return None
    return " ".join(word for word in words if with_options or not word.startswith(OPTIONS_SETTING)) or "none"


def launch_shape_of(case: CaseResult) -> str | None:
    """The launch shape as text, such as `256×4×1`."""
    if not (shape := case.info.launch_shape):
        return None
    return "×".join(str(shape.get(name)) for name in LAUNCH_AXES)


def features_of(case: CaseResult) -> list[str]:
    """The maker's and extensions' features that the case used, and then the standard native functions."""
    own = case.features.split(";") if case.features else []
    return [*own, *(f"native {name}" for name in case.info.native_functions or ())]


def _features(case: CaseResult) -> str | None:
    return None if case.info.native_functions is None else ", ".join(features_of(case)) or "none"


def _chip(case: CaseResult) -> str:
    """An AMD GPU's instruction set, which is all that older records call it; or any other device's name."""
    instruction_set = re.search(r"\bgfx[0-9a-f]+\b", case.device_name)
    return instruction_set[0] if instruction_set else case.device_name


_DERIVED: dict[str, Callable[[CaseResult], str | None]] = {
    "chip": _chip,
    "features": _features,
    "portable": lambda case: "yes" if case.info.portable else "no",
    "shared": lambda case: str(case.info.shared),
    "launch_shape": launch_shape_of,
    "compiler": lambda case: case.info.compiler,
    "blas": lambda case: case.info.blas,
    "compiler_command": lambda case: case.info.compiler_command,
    "compiler_settings": _compiler_settings,
    "compiler_variables": lambda case: _compiler_settings(case, with_options=False),
}


def trait(case: CaseResult, name: str) -> str | None:
    """A column or a derived trait, as text. None if it is unknown, as the compiler is for code that never compiled."""
    if name in _DERIVED:
        return _DERIVED[name](case)
    value = getattr(case, name)
    return None if value is None else str(value)
