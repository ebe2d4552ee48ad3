"""Records get published, so paths in them are cut to their base names."""

import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

from finbench.names import fold
from finbench.records.result import COLUMNS, CaseResult

_PATH_FLAGS = ("--results", "--csv", "--input", "--output", "--kernel", "--plugin")
_FOLDERS = re.compile(r"""(?<![\w.)\]/*-])(?:-I)?(?:[A-Za-z]:|~)?[\\/](?:[^\\/\s"'<>:]+[\\/])+""")


def without_paths(text: str) -> str:
    """For messages from drivers, which name their caches and temporary files."""
    home = str(Path("~").expanduser())
    return _FOLDERS.sub("", text.replace(home, "~") if len(home) > 1 else text)


def _base_name(path: str) -> str:
    if path != "-" and Path(path).absolute() == Path("~").expanduser():
        return "~"
    return PureWindowsPath(path).name or path


def public_command(words: Sequence[str]) -> list[str]:
    public = []
    for before, word in zip(["", *words], words, strict=False):
        flag, equals, value = word.partition("=")
        if fold(before) in _PATH_FLAGS:
            public.append(_base_name(word))
        else:
            public.append(f"{flag}={_base_name(value)}" if equals and fold(flag) in _PATH_FLAGS else word)
    return public


def public_row(case: CaseResult) -> dict[str, Any]:
    row = {name: getattr(case, name) for name in COLUMNS}
    return row | {"reason": case.reason and without_paths(case.reason)}
