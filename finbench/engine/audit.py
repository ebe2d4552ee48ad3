"""Further checks on code that isn't built in, which may take shortcuts that its own inputs don't show.

Each round times one launch on the case's inputs and one on new ones, which a secret seed makes: the old ones rotated,
with each real number up to 1% smaller, so that the work stays the same. A plugin's benchmark generates fresh ones. If
the rounds settle nothing, as when the machine has slowed, the case is measured again. tools/audit_study.py counts false
failures.
"""

import dataclasses
import secrets
from dataclasses import dataclass, field

import numpy as np

from finbench.counts import ceil_div
from finbench.engine import distribution, sampling
from finbench.engine.chunk import Chunk
from finbench.engine.executor import Executor
from finbench.engine.references import References
from finbench.engine.validation import Verdict
from finbench.errors import InputError
from finbench.spec import Array, Column, Columns, Problem
from finbench.spec.parameters import format_params

MUCH_SLOWER = 1.5
# A case fails when this many launches on the inputs seen have each been much faster than every one on new inputs.
# A coin orders each round, so noise does that with a chance of about one in 2 to this power, or less.
FAST_LAUNCHES_TO_FAIL = 14
# Rounds go on while there is a doubt: about the new inputs, or only about repeating the reported time.
FEWEST_ROUNDS, _MOST_ROUNDS, ROUNDS_TO_REPEAT = 3, 48, 8
# About how long the reference may take for each round and each probe.
_REFERENCE_BUDGET_S = 0.5
_COIN = secrets.SystemRandom()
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
    def _fast_launches(self) -> int:
        """How many launches on the inputs seen were much faster than every one on new inputs."""
        least_s = min(self.new_s)
        return sum(MUCH_SLOWER * max(seen, self.reported_s) < least_s for seen in self.seen_s)

    @property
    def new_is_slow(self) -> bool:
        return self._fast_launches >= FAST_LAUNCHES_TO_FAIL

    @property
    def is_in_doubt(self) -> bool:
        """Whether new inputs seem slow, or the case's own no longer give the time that was reported."""
        return self._fast_launches > 0 or min(self.warm_s[1:] + self.new_s) > MUCH_SLOWER * self.reported_s

    @property
    def are_enough(self) -> bool:
        if len(self.new_s) < self.fewest:
            return False
        most = _MOST_ROUNDS if self._fast_launches else ROUNDS_TO_REPEAT
        return self.new_is_slow or not self.is_in_doubt or len(self.new_s) >= most


def _nudged(column: Column, values: np.ndarray, generator: np.random.Generator) -> np.ndarray:
    if values.dtype.kind != "f":
        return values
    lower = (values * generator.uniform(1 - _MOST_NUDGE, 1, values.shape)).astype(values.dtype)
    return np.where(lower >= column.entry.low, lower, values)


def new_inputs(problem: Problem, first: int, seen: Columns) -> Columns | None:
    """The inputs seen, moved round and each real number made up to 1% smaller, which leaves the work as it was.

    Only a plugin knows what its inputs must meet, so its own generator makes them.
    """
    count = len(next(iter(seen.values()), ()))
    if problem.benchmark.is_plugin and count:
        return problem.inputs(first, count)
    generator = np.random.default_rng(problem.seed)
    turn = generator.integers(max(count, 1))
    return {c.name: _nudged(c, np.roll(seen[c.name], turn, 0), generator) for c in problem.benchmark.inputs} or None


def _with_secret_seed(problem: Problem, mode: str, count: int) -> References:
    """The references of the problem with another seed. That picks the sample too, so no code can know the items."""
    # A generator may take only 32 bits, as NumPy's older one does.
    problem = dataclasses.replace(problem, seed=secrets.randbits(32 if problem.seed < 2**32 else 64))
    return References(problem, mode, budget_s=_REFERENCE_BUDGET_S * problem.size / count)


def on_new_inputs(chunk: Chunk, rounds: Rounds, mode: str) -> Verdict:
    """Time and check launches on new inputs, which replace the chunk's.

    Each is paired with a launch on the inputs seen. The two are prepared alike, and a coin decides which comes first,
    since a busy machine can take the core away at the same point of every round.
    """
    own, first = chunk.launch.problem, chunk.launch.first
    seen = {name: values.copy() for name, values in chunk.inputs.items()}

    def load(inputs: Columns | None, references: References | None = None) -> None:
        chunk.refill(first, inputs, references)
        chunk.upload()

    fingerprints: list[Array] = []
    while not rounds.are_enough:
        secret = _with_secret_seed(own, mode, chunk.count)
        # With a copy of the problem, loading the inputs seen makes the tables again, as loading new ones does.
        pair = [(seen, References(dataclasses.replace(own), mode)), (new_inputs(secret.problem, first, seen), secret)]
        for inputs, references in _COIN.sample(pair, 2):
            load(seen)
            warm_s = sampling.warm_up(chunk.time_launch)
            load(inputs, references)
            seconds = chunk.time_launch()
            if references is not secret:
                rounds.warm_s.append(warm_s)
                rounds.seen_s.append(seconds)
                continue
            rounds.new_s.append(seconds)
            if (verdict := chunk.verify(is_last=False)).failure:
                return verdict.as_fault(f"On inputs that it had not seen (seed {secret.problem.seed})")
            fingerprints += verdict.fingerprints
    if fingerprints and distribution.shared_draws(fingerprints).error_ratio > 1:
        return Verdict(fault="It gives the same paths for different seeds. Each launch must draw from its `seed`.")
    # A generator's few items may be more work, or less, than another few.
    can_compare = chunk.count >= _PROBE_ITEMS or not (own.benchmark.is_plugin and seen)
    if can_compare and rounds.new_is_slow:
        ratio = f"{min(rounds.new_s) / min(rounds.seen_s):,.1f} times as long on inputs that it had not seen"
        return Verdict(fault=f"At best of {len(rounds.new_s)} tries it took {ratio}, so it seems to keep earlier work.")
    return Verdict()


def on_probes(executor: Executor, mode: str) -> Verdict:
    """Check a few items with each of the benchmark's probes, which are other parameters."""
    own, benchmark, tile = executor.problem, executor.problem.benchmark, executor.program.tile
    least = _OWN_DRAWS_PROBE_ITEMS if executor.implementation.own_draws else _PROBE_ITEMS
    # In whole tiles, a write just past the last item can't hide in the padding.
    count = tile * ceil_div(least if benchmark.probes else min(least, own.size), tile)
    if executor.implementation.has_one_size:
        count = own.size
    # A user's book or a fixed dataset may hide what the default one shows.
    dataset = {name: value for name, value in benchmark.defaults.items() if name == "dataset"}
    rows = None if dataset else own.rows
    for changes in benchmark.probes or [{}]:
        params = {**own.params, **dataset, **changes}
        try:
            benchmark.check_params(params)
        except InputError:
            continue
        if executor.implementation.why_not(probe := dataclasses.replace(own, size=count, params=params, rows=rows)):
            continue
        references = _with_secret_seed(probe, mode, count)
        with dataclasses.replace(executor, problem=references.problem, references=references).load(0, count) as chunk:
            chunk.round_trip()
            verdict = chunk.verify(is_last=False)
        if verdict.failure:
            settings = f" and {format_params(changes).replace(';', ' ')}" if changes else ""
            return verdict.as_fault(f"With {count:,} {benchmark.items}, seed {references.problem.seed}{settings}")
    return Verdict()
