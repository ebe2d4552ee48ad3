"""Comparing a launch's outputs with the reference, element by element."""

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from finbench.engine.blocks import extremes, map_blocks, with_heartbeat
from finbench.engine.estimates import Reductions
from finbench.engine.references import EDGE_ITEMS, References
from finbench.engine.workspace import POISON
from finbench.errors import InputError
from finbench.hardware.host import usable_cores
from finbench.spec import DATE, Array, Certificate, Check, Column, Columns, Estimate, Problem
from finbench.spec.arrays import read_only

_SCAN_ITEMS = 2**20
NEVER_WRITTEN = "(never written)"


@dataclass(frozen=True)
class ErrorSums:
    """Sums of one output's signed errors, over the values that were checked."""

    count: int = 0
    total: float = 0.0
    squares: float = 0.0

    def __add__(self, other: "ErrorSums") -> "ErrorSums":
        return ErrorSums(self.count + other.count, self.total + other.total, self.squares + other.squares)

    @staticmethod
    def of(got: Array, want: Array) -> "ErrorSums":
        """A value that rightly is NaN has no error to count."""
        with np.errstate(all="ignore"):
            errors = np.subtract(got, want, dtype=np.float64)[~np.isnan(want)]
            return ErrorSums(len(errors), float(errors.sum()), float(np.square(errors).sum()))

    @property
    def mean(self) -> float | None:
        return self.total / self.count if self.count else None

    @property
    def rms(self) -> float | None:
        return math.sqrt(self.squares / self.count) if self.count else None


@dataclass(frozen=True)
class Verdict:
    """What the checks have found so far. Verdicts on a problem's chunks add up."""

    checked: int = 0
    wrong: int = 0
    max_abs_error: float = 0.0
    error_ratio: float = 0.0
    # The worst wrong item's index, and its inputs and error in words.
    worst_item: int = 0
    worst: str = ""
    # Anything wrong other than an item's outputs.
    fault: str = ""
    # The fault in words that quote no input or output, if `fault` does quote any.
    fault_without_values: str = ""
    # The worst of each check on a single figure, and why any comparison with a closed form was left out.
    checks: Mapping[str, Check] = field(default_factory=dict)
    left_out: str | None = None
    # What a certificate looked at, if not everything.
    sample: str = ""
    reductions: tuple[Reductions, ...] = ()
    # A fingerprint of each launch, if the code draws its own random numbers.
    fingerprints: tuple[Array, ...] = ()
    estimates: Mapping[str, Estimate] = field(default_factory=dict)
    # Why there are none, if they would mislead.
    no_estimate: str | None = None
    # The share of the benchmark's nominal work that the items took.
    work_share: float = 1.0
    # Of the first real output.
    errors: ErrorSums = ErrorSums()

    def __add__(self, other: "Verdict") -> "Verdict":
        worse = other if other.error_ratio > self.error_ratio else self
        checks = sorted([*self.checks.values(), *other.checks.values()], key=lambda check: check.error_ratio)
        faulty = self if self.fault else other
        return dataclasses.replace(
            worse,
            checked=self.checked + other.checked,
            wrong=self.wrong + other.wrong,
            max_abs_error=max(self.max_abs_error, other.max_abs_error),
            fault=faulty.fault,
            fault_without_values=faulty.fault_without_values,
            checks={**self.checks, **other.checks} | {check.name: check for check in checks},
            left_out=self.left_out or other.left_out,
            sample=self.sample or other.sample,
            reductions=self.reductions + other.reductions,
            fingerprints=self.fingerprints + other.fingerprints,
            estimates={**self.estimates, **other.estimates},
            no_estimate=self.no_estimate or other.no_estimate,
            work_share=min(self.work_share, other.work_share),
            errors=self.errors + other.errors,
        )

    @staticmethod
    def of(check: Check) -> "Verdict":
        checks = {check.name: check}
        if check.error_ratio <= 1:
            return Verdict(checks=checks)
        summary = f"The {check.name} is wrong."
        return Verdict(error_ratio=check.error_ratio, fault=str(check), fault_without_values=summary, checks=checks)

    def as_fault(self, where: str) -> "Verdict":
        """The failure of another launch than the case's own, which `where` describes. Its items aren't counted."""
        return Verdict(
            max_abs_error=self.max_abs_error,
            error_ratio=self.error_ratio,
            fault=f"{where}: {self.failure}",
            fault_without_values=f"{where}: {self.failure_without_values}",
        )

    def failure_at(self, place: Callable[[int], str]) -> str | None:
        """The failure in words, if there is one. `place` names an item, given its index."""
        if not self.wrong:
            return self.fault or None
        count = f"{self.wrong:,} of {self.checked:,} checked {'is' if self.wrong == 1 else 'are'} wrong"
        return f"{count}. The worst is {place(self.worst_item)}{self.worst}"

    @property
    def failure(self) -> str | None:
        return self.failure_at("item {:,}".format)

    @property
    def failure_without_values(self) -> str | None:
        """The failure with an item's number but none of its inputs or outputs, which may be a user's positions."""
        return dataclasses.replace(self, worst=".", fault=self.fault_without_values or self.fault).failure


def _is_suspect(column: Column, values: Array) -> Array:
    """Values that are wrong whatever the inputs, unless the reference gives NaN as well."""
    if column.labels:
        return values >= len(column.labels)
    return ~np.isfinite(values) | (values < 0) if column.nonnegative else ~np.isfinite(values)


def _by_item(mask: Array) -> Array:
    return mask if mask.ndim == 1 else np.asarray(mask.reshape(len(mask), -1).any(1))


def _show(column: Column, value: np.generic) -> str:
    if column.labels and (code := int(value.item())) < len(column.labels):
        return column.labels[code]
    return str(np.datetime64(int(value.item()), "D") if column.integer == DATE else value)


def _if_unwritten(value: np.generic) -> str:
    return f" {NEVER_WRITTEN}" if set(value.tobytes()) == {POISON} else ""


def per_value(tolerance: Array | float, values: Array) -> Array:
    """A tolerance with fewer axes is for the leading ones, so that one for each item serves all its values."""
    given = np.asarray(tolerance)
    return np.broadcast_to(given.reshape(given.shape + (1,) * (values.ndim - given.ndim)), values.shape)


def _judge(column: Column, got: Array, want: Array, allowed: Array | float | None) -> tuple[Array, Verdict]:
    """Which of the first axis's entries are wrong, and a verdict whose `worst_item` is a position along that axis."""
    if np.shape(want) != got.shape:
        raise InputError(f"The reference gives {column.name} the shape {np.shape(want)}, where it has {got.shape}.")
    if allowed is None and got.dtype.kind == "f":
        raise InputError(f"The benchmark gives no tolerance for {column.name}.")
    tolerance = per_value(0 if allowed is None or column.labels else allowed, got)
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        is_suspect = _is_suspect(column, got)
        has_no_distance = (is_suspect if column.labels else ~np.isfinite(got)) | np.isnan(want)
        errors = np.where(has_no_distance, np.inf, np.abs(got.astype(np.float64) - want))
        if got.dtype.kind != "f":
            # As float64, large integers that differ may be equal.
            errors[(errors == 0) & (got != want)] = 1
        elif (both := np.isnan(got) & np.isnan(want)).any():
            is_poison = got.view(f"i{got.itemsize}") == -1
            errors[both & ~is_poison] = 0
        ratios = np.where(errors == 0, 0, errors / tolerance)
        ratios[~(ratios >= 0)] = np.inf
        # A negative price is outside any benchmark's tolerance, however near it is.
        ratios[is_suspect & ~has_no_distance & (ratios <= 1)] = math.nextafter(1, 2)
    at = np.unravel_index(ratios.argmax(), ratios.shape)
    worst = ""
    if ratios[at] > 1:
        worst = (
            f"{column.name}{list(map(int, at[1:])) or ''} is {_show(column, got[at])}{_if_unwritten(got[at])}, "
            f"expected {_show(column, want[at])} within {tolerance[at]:.2g}"
            f"{' and never negative' if column.nonnegative and got[at] < 0 else ''}."
        )
    return _by_item(ratios > 1), Verdict(0, 0, float(errors.max()), float(ratios[at]), int(at[0]), worst)


def widened(inputs: Columns) -> Columns:
    """The inputs as the reference takes them: real numbers in float64, and all of them read-only."""
    return read_only({n: v.astype(np.float64, copy=False) if v.dtype.kind == "f" else v for n, v in inputs.items()})


def _compare(
    problem: Problem,
    first: int,
    inputs: Columns,
    outputs: Columns,
    indices: Array,
    reference: Callable[..., Columns],
    certificate: Certificate | None = None,
) -> Verdict:
    """The verdict on the items with these indices, of a launch that starts at `first`."""
    benchmark, positions = problem.benchmark, indices - first
    is_run = positions[-1] - positions[0] == len(positions) - 1
    rows = slice(positions[0], positions[-1] + 1) if is_run else positions
    given = {name: values[rows] for name, values in inputs.items()}
    exact = widened(given)
    aggregates = () if benchmark.splittable else benchmark.aggregates
    answers = {c.name: outputs[c.name][rows] for c in problem.outputs} | {c.name: outputs[c.name] for c in aggregates}
    if certificate:
        expected, tolerances = certificate.expected, certificate.tolerances
    else:
        expected = benchmark.reconcile(problem, exact, reference(indices, exact), answers)
        tolerances = benchmark.tolerances(problem, exact, expected)
    needed = problem.outputs if benchmark.checks or certificate else problem.outputs + aggregates
    if not isinstance(expected, Mapping) or not isinstance(tolerances, Mapping):
        raise InputError(f"The reference and the tolerances of {benchmark.name} must each return a dict, by output.")
    if lacking := [column.name for column in needed if column.name not in expected]:
        raise InputError(f"The reference of {benchmark.name} doesn't give {' or '.join(lacking)}.")

    wrong, verdict = np.zeros(len(positions), dtype=bool), Verdict()
    for column in problem.outputs:
        mask, own = _judge(column, answers[column.name], expected[column.name], tolerances.get(column.name))
        wrong |= mask
        terms = own.worst and ", ".join(
            f"{c.name} {_show(c, given[c.name][own.worst_item])}" for c in benchmark.inputs if not c.shape
        )
        worst = own.worst and f"{f' ({terms})' if terms else ''}: {own.worst}"
        verdict += dataclasses.replace(own, worst_item=int(indices[own.worst_item]), worst=worst)
    for column in (column for column in aggregates if column.name in expected):
        allowed = tolerances.get(column.name)
        want, allowed = np.asarray(expected[column.name])[None], None if allowed is None else np.asarray(allowed)[None]
        _, own = _judge(column, answers[column.name][None], want, allowed)
        # Wrong items make a better message.
        if not wrong.any():
            verdict += own
            if own.worst:
                summary = f"The aggregate {column.name} is wrong."
                verdict += Verdict(fault=f"The aggregate {own.worst}", fault_without_values=summary)
    reals = (column.name for column in problem.outputs if answers[column.name].dtype.kind == "f")
    sums = ErrorSums.of(answers[name], expected[name]) if (name := next(reals, None)) else ErrorSums()
    return verdict + Verdict(len(positions), int(wrong.sum()), errors=sums)


def validate(
    problem: Problem, first: int, inputs: Columns, outputs: Columns, references: References, factor: float = 1
) -> Verdict:
    """Compare a launch's items, from number `first` on. Those outside a sample are still scanned for NaN.

    It stops early once an error is over `factor` times its tolerance.
    """
    benchmark, sample = problem.benchmark, references.sample
    count = len(outputs[problem.outputs[0].name])
    compare = functools.partial(_compare, problem, first, inputs, outputs)

    def of_block(numbers: slice) -> Verdict:
        return compare(sample.indices(numbers.start, numbers.stop), functools.partial(references.outputs, numbers))

    def by_certificate(certify: Callable[..., Certificate]) -> Verdict:
        found = with_heartbeat(lambda: certify(problem, widened(inputs), outputs, references.in_full, usable_cores()))
        verdict = compare(np.arange(count), benchmark.reference, found)
        checked = max(int(count * found.share), verdict.wrong, 1)
        return sum(map(Verdict.of, found.checks), dataclasses.replace(verdict, checked=checked, sample=found.sample))

    if benchmark.certify:
        return references.verdict_on({**inputs, **outputs}, functools.partial(by_certificate, benchmark.certify))
    if not benchmark.splittable:
        return with_heartbeat(lambda: of_block(slice(0, count)))
    start, stop = sample.count_below(first), sample.count_below(first + count)
    total = sum(map_blocks(of_block, stop, references.block, start, references.processes), Verdict())
    if stop - start == count or total.error_ratio > factor:
        return total

    doubted = [column for column in problem.outputs if _is_suspect(column, extremes(outputs[column.name])).any()]

    def more_to_check(block: slice) -> Array:
        """The chunk's ends, and any value that can't be right."""
        masks = [_by_item(_is_suspect(column, outputs[column.name][block])) for column in doubted]
        edge = np.arange(min(EDGE_ITEMS, max(1, (stop - start) // 4)))
        ends = np.concatenate([edge, count - 1 - edge])
        ends = ends[(block.start <= ends) & (ends < block.stop)]
        indices = first + np.union1d(block.start + np.flatnonzero(np.logical_or.reduce(masks)), ends)
        if not len(indices):
            return np.asarray(indices)
        return np.setdiff1d(indices, sample.indices(*map(sample.count_below, (indices[0], indices[-1] + 1))), True)

    for indices in map_blocks(more_to_check, count, _SCAN_ITEMS):
        for verdict in map_blocks(
            lambda block, some=indices: compare(some[block], functools.partial(benchmark.reference, problem)),  # type: ignore[misc]
            len(indices),
            references.block,
        ):
            total += verdict
            if total.error_ratio > factor:
                return total
    return total


def scan(problem: Problem, first: int, outputs: Columns) -> Verdict:
    """Look for values that are wrong whatever the draws were."""
    for column in problem.outputs:
        values = outputs[column.name]
        if (suspect := _is_suspect(column, values)).any():
            at = np.unravel_index(suspect.argmax(), suspect.shape)
            value = f"{_show(column, values[at])}{_if_unwritten(values[at])}"
            return Verdict(error_ratio=math.inf, fault=f"The {column.name} of item {first + at[0]:,} is {value}.")
    return Verdict()
