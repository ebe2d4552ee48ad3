"""JAX, through jax.jit."""

import functools
import math
import os
from collections.abc import Iterator
from typing import Any

# JAX would otherwise take three quarters of the GPU's memory from the other contenders.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

import jax
import jax.numpy as jnp
import numpy as np

from peers import formulas
from peers.work import Attempt, Model, Work

NAME = "jax.jit"


def _erf_cdf(x: Any) -> Any:
    return 0.5 * (1 + jax.lax.erf(x * math.sqrt(0.5)))


def entries(work: Work) -> Iterator[Attempt]:
    jax.config.update("jax_enable_x64", work.precision == "fp64")
    gpu, dtype = jax.devices("gpu")[0], work.problem.real
    if work.benchmark == "black-scholes":
        columns = [jax.device_put(values, gpu) for values in work.inputs.values()]

        def price(cdf: Any, is_put: Any, *terms: Any) -> Any:
            return formulas.black_scholes(jnp, cdf, 1 - 2 * is_put.astype(dtype), *terms)

        for variant, cdf in (("ndtr", jax.scipy.special.ndtr), ("erf", _erf_cdf)):
            launch = functools.partial(jax.jit(functools.partial(price, cdf)), *columns)
            yield Attempt(NAME, launch, lambda out: {"price": np.asarray(out)}, jax.block_until_ready, variant)
        return
    model = Model.of(work)

    def simulate(key: Any) -> Any:
        return formulas.estimate(jnp, model, jax.random.normal(key, (model.steps, work.size), dtype).sum(0))

    for generator in ("threefry2x32", "rbg"):
        launch = functools.partial(jax.jit(simulate), jax.random.key(0, impl=generator))
        yield Attempt(NAME, launch, formulas.estimate_answers, jax.block_until_ready, generator)
