"""One problem on one device, and what measuring it gives."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from finbench.benchmarks.base import Problem, Shape
from finbench.hardware.device import Device
from finbench.harness.chunks import NO_CROWD, Crowd


@dataclass(frozen=True)
class Case:
    problem: Problem
    device: Device
    validate: str = "auto"
    threads: int | None = None
    # A kernel text to run in place of the built-in one.
    edited_text: str | None = None
    energy: bool = False
    repeat: int = 1
    # A tuned launch shape.
    shape: Shape | None = None
    # The first item and the number of them that this process measures, if MPI ranks share the problem.
    span: tuple[int, int] | None = None
    crowd: Crowd = NO_CROWD
    # Where the worker writes each item's inputs and outputs, and the suffix that names the format.
    output: tuple[Path, str] | None = None


@dataclass(frozen=True)
class Outcome:
    """A case's row, less what was known before it ran. Only a case that passed has samples."""

    status: str
    reason: str | None = None
    # Values for the record's columns, by name.
    columns: Mapping[str, Any] = field(default_factory=dict)
    samples_s: tuple[float, ...] = ()
    details: Mapping[str, Any] = field(default_factory=dict)
    # Why the case's output file is incomplete, if it is.
    output_error: OSError | None = None
