"""What tells one run of a case from another, as text: its columns, and how its kernel was built."""

import re
from collections.abc import Callable

from finbench.records.result import CaseResult


def _words(case: CaseResult, field: str) -> str | None:
    words = case.details.get(field)
    return " ".join(map(str, words)) or "none" if isinstance(words, list | tuple) else None


def _launch_shape(case: CaseResult) -> str | None:
    if not isinstance(shape := case.details.get("launch_shape"), dict):
        return None
    return "×".join(str(shape.get(name)) for name in ("work_group_size", "items_per_thread", "vector_width"))


def _chip(case: CaseResult) -> str:
    """An AMD GPU's instruction set, which is all that older records call it; or any other device's name."""
    instruction_set = re.search(r"\bgfx[0-9a-f]+\b", case.device_name)
    return instruction_set[0] if instruction_set else case.device_name


_DERIVED: dict[str, Callable[[CaseResult], str | None]] = {
    "chip": _chip,
    "launch_shape": _launch_shape,
    "compiler_settings": lambda case: _words(case, "compiler_settings"),
}


def trait(case: CaseResult, name: str) -> str | None:
    """A column, a detail or one of the above. None if the run lacks it, as one that never compiled lacks a compiler."""
    if name in _DERIVED:
        return _DERIVED[name](case)
    value = getattr(case, name, case.details.get(name))
    return None if value is None else str(value)
