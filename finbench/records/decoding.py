"""From a record's JSON to typed values, with errors that name the bad field and show its value."""

import functools
import re
import reprlib
from collections.abc import Callable
from typing import Any, TypeVar

import msgspec

Typed = TypeVar("Typed")


def bad_field(place: str, value: object, expected: str) -> ValueError:
    return ValueError(f"{place} is {'missing' if value is None else reprlib.repr(value)}{expected}")


def _bad_key(mapping: dict[str, Any], convert: Callable[[], object], error: Exception) -> str:
    """msgspec's path shows any key as `[...]`, so each is tried alone. The mapping is left with only the bad one."""
    for key, value in list(mapping.items()):
        mapping.clear()
        mapping[key] = value
        try:
            convert()
        except msgspec.ValidationError as found:
            if found.args == error.args:
                break
    return key


def decode(content: object, kind: type[Typed], place: str) -> Typed:
    """`content` as a `kind`, or else a ValueError. `place` is its path in the file, such as `benchmarks[3].stats`."""
    convert: Callable[[], Typed] = functools.partial(msgspec.convert, content, kind)
    try:
        return convert()
    except msgspec.ValidationError as error:
        value: Any = content
        reason, _, path = str(error).partition(" - at `$")
        for step in re.findall(r"\w+|\[\.\.\.\]", path):
            key = _bad_key(value, convert, error) if step == "[...]" else step
            if isinstance(value, list):
                place, value = f"{place}[{key}]", value[int(key)]
            else:
                place, value = f"{place}.{key}".removeprefix("."), value[key]
        if missing := re.search(r"missing required field `(\w+)`", reason):
            raise bad_field(f"{place}.{missing[1]}", None, "") from error
        raise bad_field(place, value, f". {reason}") from error
