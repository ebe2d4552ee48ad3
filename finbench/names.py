"""Matching the names that people type."""

import difflib
from collections.abc import Iterable

from finbench.errors import InputError


def fold(name: str) -> str:
    """The form in which names are compared: any letter case, with `-` or `_`."""
    return name.strip().casefold().replace("_", "-")


def suggestion(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or nothing if none is near."""
    folded = {fold(choice): choice for choice in choices}
    near = difflib.get_close_matches(fold(name), folded, n=1, cutoff=0.7)
    near = near or [choice for choice in folded if len(fold(name)) > 2 and choice.startswith(fold(name))]
    return f" Did you mean {folded[near[0]]}?" if near else ""


def choose(name: object, choices: Iterable[str], kind: str) -> str:
    """The choice that `name` means."""
    choices = list(choices)
    for choice in choices:
        if fold(choice) == fold(str(name)):
            return choice
    raise InputError(f"Unknown {kind} {name!r}.{suggestion(str(name), choices)} Choose from: {', '.join(choices)}.")
