"""Declaring the columns that a user's table may have beside the inputs."""

from typing import Any

from finbench.spec import DATE, Column, Entry


def term(name: str, meaning: str, headers: str = "", **entry: Any) -> Column:
    """`headers` are its other names, with spaces between them. One whose name ends in `date` holds dates."""
    integer = DATE if name.endswith("date") else None
    return Column(name, meaning, integer=integer, entry=Entry(tuple(headers.split()), **{"high": 1e15, **entry}))
