"""What tells one run of a case from another, as text: its columns, and how its kernel was built."""

import re
from collections.abc import Callable

from finbench.records.result import CaseResult

OPTIONS_SETTING = "--build-options="


def build_options_of(case: CaseResult) -> str:
    """As they were given to `--build-options`."""
    settings = case.details.get("compiler_settings") or ()
    return "".join(each.removeprefix(OPTIONS_SETTING) for each in settings if each.startswith(OPTIONS_SETTING))


def has_users_options(case: CaseResult) -> bool:
    """Whether the compiler was given any, by that flag or by a driver's variable."""
    names = (each.partition("=")[0] for each in case.details.get("compiler_settings") or ())
    return any(re.search(r"build.(options|flags)|OPTIONS_APPEND", name, re.IGNORECASE) for name in names)


def _settings(case: CaseResult, with_options: bool = True) -> str | None:
    if (words := case.details.get("compiler_settings")) is None:
        return None
    return " ".join(word for word in words if with_options or not word.startswith(OPTIONS_SETTING)) or "none"


def _launch_shape(case: CaseResult) -> str | None:
    if not isinstance(shape := case.details.get("launch_shape"), dict):
        return None
    return "×".join(str(shape.get(name)) for name in ("work_group_size", "items_per_thread", "vector_width"))


def features_of(case: CaseResult) -> list[str]:
    """The maker's and extensions' features that it used, and then the standard native functions."""
    own = case.features.split(";") if case.features else []
    return [*own, *(f"native {name}" for name in case.details.get("native_functions") or ())]


def _features(case: CaseResult) -> str | None:
    return ", ".join(features_of(case)) or "none" if "native_functions" in case.details else None


def _chip(case: CaseResult) -> str:
    """An AMD GPU's instruction set, which is all that older records call it; or any other device's name."""
    instruction_set = re.search(r"\bgfx[0-9a-f]+\b", case.device_name)
    return instruction_set[0] if instruction_set else case.device_name


_DERIVED: dict[str, Callable[[CaseResult], str | None]] = {
    "chip": _chip,
    "features": _features,
    "portable": lambda case: "yes" if case.details.get("portable") else "no",
    "launch_shape": _launch_shape,
    "compiler_settings": _settings,
    "compiler_variables": lambda case: _settings(case, with_options=False),
}


def trait(case: CaseResult, name: str) -> str | None:
    """A column, a detail or one of the above. None if the run lacks it, as one that never compiled lacks a compiler."""
    if name in _DERIVED:
        return _DERIVED[name](case)
    value = getattr(case, name, case.details.get(name))
    return None if value is None else str(value)
