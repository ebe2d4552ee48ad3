"""The hash by which records tell whether two cases had the same inputs."""

import hashlib

from finbench.spec import Problem
from finbench.spec.parameters import format_params

_HASHED_ITEMS = 1024


def input_hash(problem: Problem) -> str:
    """Of the user's file; or of all that the inputs depend on, and the first items, which show a changed dataset."""
    if problem.rows:
        return str(problem.rows.record["sha256"])[:16]
    benchmark = problem.benchmark
    recipe = (benchmark.name, problem.precision, problem.size, format_params(problem.params), problem.seed)
    digest = hashlib.sha256(repr(recipe).encode())
    made = benchmark.generate(problem, 0, min(problem.size, _HASHED_ITEMS))
    for column in benchmark.inputs:
        digest.update(made[column.name].astype(column.dtype(problem.precision).newbyteorder("<")).tobytes())
    return digest.hexdigest()[:16]
