"""PyTorch, through torch.compile."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import torch

from peers import formulas
from peers.work import Attempt, Model, Work

NAME = "torch.compile"


def _erf_cdf(x: Any) -> Any:
    return 0.5 * (1 + torch.erf(x * math.sqrt(0.5)))


def _wait(_: object) -> None:
    torch.cuda.synchronize()


def entries(work: Work) -> Iterator[Attempt]:
    torch.compiler.reset()
    torch.cuda.empty_cache()
    compiled = functools.partial(torch.compile, fullgraph=True, dynamic=False)
    dtype = torch.float32 if work.precision == "fp32" else torch.float64
    if work.benchmark == "black-scholes":
        columns = [torch.from_numpy(values).cuda() for values in work.inputs.values()]

        def price(is_put: Any, *terms: Any) -> Any:
            return formulas.black_scholes(torch, _erf_cdf, 1 - 2 * is_put.to(dtype), *terms)

        yield Attempt(
            NAME, functools.partial(compiled(price), *columns), lambda out: {"price": out.cpu().numpy()}, _wait
        )
        return
    model = Model.of(work)

    def simulate(axis: int) -> Any:
        """The compiler fuses the draws into the sum, so they are never stored."""
        shape = (work.size, model.steps) if axis else (model.steps, work.size)
        return formulas.estimate(torch, model, torch.randn(shape, device="cuda", dtype=dtype).sum(axis))

    def eager_draws() -> Any:
        return finish(torch.randn((model.steps, work.size), device="cuda", dtype=dtype))

    finish = compiled(lambda draws: formulas.estimate(torch, model, draws.sum(0)))
    for axis, variant in enumerate(("fused, steps first", "fused, paths first")):
        yield Attempt(NAME, functools.partial(compiled(simulate), axis), formulas.estimate_answers, _wait, variant)
    yield Attempt(NAME, eager_draws, formulas.estimate_answers, _wait, "draws stored by torch.randn")
