"""A launch's steps as lines of C++, with a loop wherever they repeat."""

import dataclasses
import re
import textwrap
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from finbench.backends.features import without_comments
from finbench.errors import InputError
from finbench.spec import Implementation, Launch

_LONGEST_PERIOD, _FEWEST_TURNS = 4, 3
_WIDTH = 120
# An unsigned number may differ from one turn of a loop to the next. Any other argument is its C++ already.
Argument = str | int


class _Call(NamedTuple):
    kernel: str
    groups: int
    arguments: tuple[Argument, ...]


def _argument(value: str | np.generic, with_other_seed: str | np.generic, launch: Launch) -> Argument:
    if isinstance(value, str):
        return f'buffers.at("{value}")'
    if value.tobytes() != np.asarray(with_other_seed).tobytes():
        if isinstance(value, np.uint64) and value == launch.problem.seed:
            return "seed"
        raise InputError(f"{launch.problem.benchmark.name} can't be exported: its steps work on the seed in Python.")
    if isinstance(value, np.floating):
        suffix = "f" if isinstance(value, np.float32) else ""
        return f"{value!s}{suffix}" if np.isfinite(value) else str(value).upper().replace("INF", "INFINITY")
    return int(value) if isinstance(value, np.unsignedinteger) else str(value)


def _calls(implementation: Implementation, launch: Launch) -> list[_Call]:
    """The steps for two seeds show which arguments are the seed."""
    reseeded = dataclasses.replace(launch, problem=dataclasses.replace(launch.problem, seed=launch.problem.seed ^ 1))
    return [
        _Call(
            step.kernel,
            step.groups or launch.tiles,
            tuple(_argument(*pair, launch) for pair in zip(step.arguments, other.arguments, strict=True)),
        )
        for step, other in zip(implementation.steps(launch), implementation.steps(reseeded), strict=True)
    ]


def _strides(call: _Call, later: _Call) -> tuple[int, ...] | None:
    """How much each argument grows from one call to a later one, if they differ in nothing else."""
    if (call.kernel, call.groups, len(call.arguments)) != (later.kernel, later.groups, len(later.arguments)):
        return None
    pairs = list(zip(call.arguments, later.arguments, strict=True))
    if any(a != b and (isinstance(a, str) or isinstance(b, str)) for a, b in pairs):
        return None
    return tuple(b - a if isinstance(a, int) and isinstance(b, int) else 0 for a, b in pairs)


def _turns(calls: Sequence[_Call], start: int, period: int) -> int:
    """How many times the calls from `start` repeat with this period, and with the same strides each time."""

    def strides(turn: int) -> list[tuple[int, ...] | None]:
        at = start + turn * period
        return list(map(_strides, calls[at : at + period], calls[at + period : at + 2 * period]))

    first, turns = strides(0), 1
    while len(first) == period and None not in first and strides(turns - 1) == first:
        turns += 1
    return turns


def _parameter_names(code: str, kernel: str) -> list[str]:
    signature = re.search(rf"^KERNEL(?:_IN\([^()]*\))?\s+{kernel}\(([^{{]*)\)\s*{{", code, re.MULTILINE)
    return re.findall(r"(\w+)\s*(?:,|$)", signature[1]) if signature else []


def _lines(call: _Call, strides: Sequence[int] | None, code: str, indent: str) -> list[str]:
    """A call, with each number after the name of the parameter that takes it."""
    names, words = _parameter_names(code, call.kernel), []
    for n, value in enumerate(call.arguments):
        word = value if isinstance(value, str) else f"{value}u"
        if strides and (stride := strides[n]):
            word += f" {'+' if stride > 0 else '-'} {f'{abs(stride)} * ' if abs(stride) > 1 else ''}turn"
        is_named = len(names) == len(call.arguments) and not word.startswith(("buffers", "seed"))
        words.append(f"/* {names[n]} */ {word}" if is_named else word)
    # An argument stays on one line.
    whole = [word.replace(" ", "\0") for word in ("queue", f"/* work-groups */ {call.groups}", *words)]
    text = f"launch<{call.kernel}>({', '.join(whole)});"
    wrapper = textwrap.TextWrapper(_WIDTH, indent, indent + " " * 8, break_long_words=False, break_on_hyphens=False)
    return [line.replace("\0", " ") for line in wrapper.wrap(text)]


def step_lines(implementation: Implementation, launch: Launch, text: str) -> Iterator[str]:
    """The body of `run_steps`. `text` holds the kernels."""
    calls, code, at = _calls(implementation, launch), without_comments(text), 0
    while at < len(calls):
        loops = ((_turns(calls, at, period), period) for period in range(1, _LONGEST_PERIOD + 1))
        turns, period = next((loop for loop in loops if loop[0] >= _FEWEST_TURNS), (1, 1))
        if turns == 1:
            yield from _lines(calls[at], None, code, " " * 4)
        else:
            yield f"    for (unsigned turn = 0; turn < {turns}; turn++) {{"
            for n in range(at, at + period):
                yield from _lines(calls[n], _strides(calls[n], calls[n + period]), code, " " * 8)
            yield "    }"
        at += turns * period
