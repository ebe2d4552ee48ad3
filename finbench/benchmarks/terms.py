"""Declaring the columns that a user's table may have beside the inputs."""

from collections.abc import Callable
from typing import Any

from finbench.spec import DATE, Array, Column, Entry, Rule
from finbench.spec.entries import UnreadRule


def term(name: str, meaning: str, headers: str = "", **entry: Any) -> Column:
    """`headers` are its other names, with spaces between them. One whose name ends in `date` holds dates."""
    integer = DATE if name.endswith("date") else None
    return Column(name, meaning, integer=integer, entry=Entry(tuple(headers.split()), **{"high": 1e15, **entry}))


def asking(columns: tuple[str | Column, ...], could_be: Callable[..., Array], harmless_headers: str) -> Rule:
    """A rule that stops to ask about an unread column whose cells could be the first of `columns`."""
    name = columns[0] if isinstance(columns[0], str) else columns[0].name
    reason = f"The column {{header}} could be {name}, and would change the results. Say which with {{flags}}"
    flags = (("column", name, "{header}"), ("column", name, ""))
    return UnreadRule(columns, could_be, reason, is_doubt=True, share=0, flags=flags, harmless_headers=harmless_headers)
