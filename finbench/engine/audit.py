"""Further checks on code that isn't built in, which may take shortcuts that its own inputs don't show."""

import dataclasses
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from finbench.counts import ceil_div
from finbench.engine import sampling
from finbench.engine.executor import Executor
from finbench.engine.references import References
from finbench.engine.validation import Verdict
from finbench.errors import InputError
from finbench.spec import Column, Columns, Problem
from finbench.spec.parameters import format_params

MUCH_SLOWER = 1.5
# A case fails when this many launches on the inputs seen have each been much faster than every one on new inputs.
# Whatever the noise, if it treats the two alike, that has a chance of under one in 2 to this power.
PROOF = 14
# Rounds go on while there is a doubt: about the new inputs, or only about repeating the reported time.
FEWEST_ROUNDS, _MOST_ROUNDS, ROUNDS_TO_REPEAT = 3, 48, 8
# About how long the reference may take for each round and each probe.
_REFERENCE_BUDGET_S = 0.5
_MOST_NUDGE = 0.01
_PROBE_ITEMS = 64
# A few items show nothing of a distribution.
_OWN_DRAWS_PROBE_ITEMS = 16_384


@dataclass
class Rounds:
    """Each round's seconds: on the case's inputs when warm; on them just after loading; and on new ones just after."""

    reported_s: float
    fewest: int = FEWEST_ROUNDS
    warm_s: list[float] = field(default_factory=list)
    seen_s: list[float] = field(default_factory=list)
    new_s: list[float] = field(default_factory=list)

    @property
    def _evidence(self) -> int:
        """The launches on the inputs seen that were much faster than every one on new inputs."""
        least_s = min(self.new_s)
        return sum(MUCH_SLOWER * max(seen, self.reported_s) < least_s for seen in self.seen_s)

    @property
    def new_is_slow(self) -> bool:
        return self._evidence >= PROOF

    @property
    def is_in_doubt(self) -> bool:
        """Also if the case's own inputs, since the first new ones, no longer give the time that was reported."""
        return self._evidence > 0 or min(self.warm_s[1:] + self.new_s) > MUCH_SLOWER * self.reported_s

    @property
    def are_enough(self) -> bool:
        if len(self.new_s) < self.fewest:
            return False
        most = _MOST_ROUNDS if self._evidence else ROUNDS_TO_REPEAT
        return self.new_is_slow or not self.is_in_doubt or len(self.new_s) >= most


@dataclass(frozen=True)
class Audit:
    verdict: Verdict
    rounds: Rounds

    @property
    def record(self) -> dict[str, object]:
        return {name: getattr(self.rounds, name) for name in ("reported_s", "seen_s", "new_s")}


def _nudged(column: Column, values: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    if values.dtype.kind != "f":
        return values
    lower = (values * generator.uniform(1 - _MOST_NUDGE, 1, values.shape)).astype(values.dtype)
    return np.where(lower >= column.entry.low, lower, values)


def _new_inputs(problem: Problem, first: int, seen: Columns) -> Columns | None:
    """The inputs seen, moved round and each real number made up to 1% smaller, which leaves the work as it was.

    Only a plugin knows what its inputs must meet, so its own generator makes them.
    """
    count = len(next(iter(seen.values()), ()))
    if problem.benchmark.is_plugin and count:
        return problem.inputs(first, count)
    generator = np.random.default_rng(problem.seed)
    turn = generator.integers(max(count, 1))
    return {c.name: _nudged(c, np.roll(seen[c.name], turn, 0), generator) for c in problem.benchmark.inputs} or None


def _with_secret_seed(problem: Problem, mode: str, count: int) -> tuple[Problem, References]:
    """The seed also picks the sample, so there is no telling which items will be checked."""
    # A generator may take only 32 bits, as NumPy's older one does.
    problem = dataclasses.replace(problem, seed=secrets.randbits(32 if problem.seed < 2**32 else 64))
    return problem, References(problem, mode, budget_s=_REFERENCE_BUDGET_S * problem.size / count)


def _on_new_inputs(executor: Executor, rounds: Rounds, mode: str) -> Verdict:
    """Each new launch follows a like one on the inputs seen, so that the two meet the same machine."""
    own, first, count = executor.problem, executor.launch.first, executor.launch.count
    seen, references = {name: values.copy() for name, values in executor.inputs.items()}, executor.references
    # A generator's few items may be more work, or less, than another few.
    can_compare = count >= _PROBE_ITEMS or not (own.benchmark.is_plugin and seen)
    while not rounds.are_enough:
        problem, new_references = _with_secret_seed(own, mode, count)
        new = _new_inputs(problem, first, seen)
        for times, (some, its_references, inputs) in (
            (rounds.warm_s, (own, references, seen)),
            (rounds.seen_s, (own, references, seen)),
            (rounds.new_s, (problem, new_references, new)),
        ):
            executor.switch(some, its_references)
            executor.load(first, count, inputs)
            times.append(sampling.warm_up(executor.run) if times is rounds.warm_s else executor.run())
        if (verdict := executor.verify(is_last=False)).failure:
            return verdict.as_fault(f"On inputs that it had not seen (seed {problem.seed})")
    if can_compare and rounds.new_is_slow:
        ratio = f"{min(rounds.new_s) / min(rounds.seen_s):,.1f} times as long on inputs that it had not seen"
        return Verdict(fault=f"At best of {len(rounds.new_s)} tries it took {ratio}, so it seems to keep earlier work.")
    return Verdict()


def _probes(executor: Executor, own: Problem, mode: str) -> Iterator[Verdict]:
    """In whole tiles, so that a write just past the last item can't hide in the padding."""
    benchmark, tile = own.benchmark, executor.program.tile
    least = _OWN_DRAWS_PROBE_ITEMS if executor.implementation.own_draws else _PROBE_ITEMS
    count = tile * ceil_div(least if benchmark.probes else min(least, own.size), tile)
    # A user's book or a fixed dataset may hide what the default one shows.
    dataset = {name: value for name, value in benchmark.defaults.items() if name == "dataset"}
    rows = None if dataset else own.rows
    for changes in benchmark.probes or [{}]:
        params = {**own.params, **dataset, **changes}
        try:
            benchmark.check_params(params)
        except InputError:
            continue
        executor.release()
        executor.switch(*_with_secret_seed(dataclasses.replace(own, size=count, params=params, rows=rows), mode, count))
        executor.load(0, count)
        executor.round_trip(poisoned=True)
        if (verdict := executor.verify(is_last=False)).failure:
            settings = f" and {format_params(changes).replace(';', ' ')}" if changes else ""
            yield verdict.as_fault(f"With {count:,} {benchmark.items}, seed {executor.problem.seed}{settings}")


def audit(executor: Executor, reported_s: float, mode: str, fewest_rounds: int) -> Audit:
    """Follows the timing of the loaded items, whose median was `reported_s`. This spoils what is loaded."""
    own, references, rounds = executor.problem, executor.references, Rounds(reported_s, fewest_rounds)
    verdict = _on_new_inputs(executor, rounds, mode)
    if not verdict.failure:
        verdict = next(_probes(executor, own, mode), verdict)
    executor.release()
    executor.switch(own, references)
    return Audit(verdict, rounds)
