"""The search: one field of the shape at a time, and then the winner against the default, turn about."""

import dataclasses
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from finbench.errors import DeviceError
from finbench.isolation.child import OnStage
from finbench.jobs.case import Case
from finbench.jobs.tune.trial import Trial, try_shape
from finbench.spec import Shape

# The fastest of many noisy times is too fast, so a winner must show this gain again, in every one of several rounds.
LEAST_GAIN = 0.01
FINAL_ROUNDS = 4
_MOST_PASSES = 2


@dataclass(frozen=True)
class Findings:
    default: Trial
    # The default, unless another is surely faster. It has no time if no shape passed.
    winner: Trial
    trials: Sequence[Trial]


def _is_faster(trial: Trial, other: Trial) -> bool:
    return trial.seconds is not None and (other.seconds is None or trial.seconds < other.seconds * (1 - LEAST_GAIN))


def _pooled(trials: Sequence[Trial]) -> Trial:
    times = [trial.seconds for trial in trials if trial.seconds is not None]
    failed = next((trial for trial in trials if trial.seconds is None), None)
    return failed or Trial(trials[0].shape, statistics.median(times))


def search(start: Shape, axes: Mapping[str, Sequence[int]], attempt: Callable[[Shape], Trial]) -> Findings:
    default = best = attempt(start)
    trials = {start: default, default.shape: default}
    for _ in range(_MOST_PASSES):
        for name, values in axes.items():
            for shape in [best.shape.with_values(**{name: value}) for value in values]:
                if shape not in trials:
                    trials[shape] = attempt(shape)
                    best = trials[shape] if _is_faster(trials[shape], best) else best
    if best.shape != default.shape and default.seconds is not None:
        rounds = [(attempt(default.shape), attempt(best.shape)) for _ in range(FINAL_ROUNDS)]
        default, challenger = map(_pooled, zip(*rounds, strict=True))
        trials |= {default.shape: default, challenger.shape: challenger}
        best = challenger if all(_is_faster(new, old) for old, new in rounds) else default
    return Findings(default, best, list({trial.shape: trial for trial in trials.values()}.values()))


def attempt_on_device(case: Case, shape: Shape, timeout_s: float | None, on_progress: OnStage) -> Trial:
    """A shape that crashes the driver or won't build is a trial like any other, and the next gets a fresh process."""
    try:
        with case.worker(for_timing=True) as child:
            trial = child.call(
                try_shape, dataclasses.replace(case, shape=shape), timeout_s=timeout_s, on_progress=on_progress
            )
            if trial.is_wrong:
                child.close()
            return trial
    except DeviceError as error:
        return Trial(shape, failure=str(error))
