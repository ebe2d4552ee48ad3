"""A function's moments are stored for it, and must pass the check that a kernel's do."""

import numpy as np
import pytest

from finbench.backends import function
from finbench.backends.libraries import context
from finbench.engine import estimates
from finbench.spec import ArrayFunction
from support import problem


def on_the_host(values):
    moments = np.empty((1, values.shape[1], 4), values.dtype)
    function._store_moments(values, len(values), moments)
    return moments


def in_a_library(values):
    return context._moments(np, values, ArrayFunction.tile)


@pytest.mark.parametrize("store", [on_the_host, in_a_library])
@pytest.mark.parametrize("precision", ["fp32", "fp64"])
@pytest.mark.parametrize("count", [7, 499, 500, 4001])
def test_moments_pass_where_most_of_a_columns_values_are_equal(store, precision, count):
    case = problem("libor", precision, count)
    for mean in case.means:
        for seed in range(5):
            draw, shape = np.random.default_rng(seed), (count, len(mean.names(case)))
            values = (draw.normal(size=shape) * (draw.random(shape) < 0.004)).astype(case.real)
            checks = estimates.reduction_checks(case, mean, estimates.from_tiles(store(values)), values)
            assert max(check.error_ratio for check in checks) < 0.5
