"""Desks' losses in scenarios, by two matrix products. The arrays are by factor or desk, and then by scenario."""

from typing import Any

import numpy as np

from finbench.spec import ArrayLibrary, Launch, OnArrays, Problem

# It is lower than any loss, and makes up the tails of a chunk that has too few scenarios.
FILLER = -(2.0**100)


def temporary_bytes(launch: Launch) -> int:
    """The memory for the draws, the returns and their squares; and for the losses, as they are added up and sorted."""
    params = launch.problem.params
    return (4 * int(params["factors"]) + 8 * int(params["desks"])) * launch.count * launch.problem.real().itemsize


def losses(library: ArrayLibrary, problem: Problem, count: int) -> OnArrays:
    xp, precision = library.xp, problem.precision
    rows, tail = problem.benchmark.aggregates[0].shape_for(problem, count)
    fillers = library.constant(np.full((rows, max(tail - count, 1)), FILLER, problem.real))

    def simulate(loadings: Any, delta: Any, gamma: Any) -> dict[str, Any]:
        returns = xp.expm1(loadings.T @ library.normal((len(loadings), count), precision))
        loss = (-delta).T @ returns + (-0.5 * gamma).T @ (returns * returns)
        with_firm = xp.concatenate([library.sum_rows(loss)[None], loss])
        padded = xp.concatenate([with_firm, fillers], 1) if tail > count else with_firm
        return {"loss": loss.T, "tails": library.highest(padded, tail)}

    return simulate
