"""A hand-written CUDA kernel over cuRAND's Philox, which CuPy compiles and launches."""

import functools
import math
from collections.abc import Iterator
from typing import Any

import cupy
import numpy as np

from finbench.counts import ceil_div
from peers.with_cupy import wait
from peers.work import Attempt, Model, Work

_BLOCK = 256
_SOURCE = r"""
#include <curand_kernel.h>

#if FP64
typedef double real;
__device__ double2 two_and_two(curandStatePhilox4_32_10_t *state) {
    double2 a = curand_normal2_double(state), b = curand_normal2_double(state);
    return make_double2(a.x + a.y, b.x + b.y);
}
#else
typedef float real;
__device__ float2 two_and_two(curandStatePhilox4_32_10_t *state) {
    float4 z = curand_normal4(state);
    return make_float2(z.x + z.y, z.z + z.w);
}
#endif

extern "C" __global__ void paths(int count, int steps, real spot, real strike, real drift, real diffusion,
                                 real discount, real *payoff, double *sums) {
    int path = blockIdx.x * blockDim.x + threadIdx.x;
    curandStatePhilox4_32_10_t state;
    curand_init(0, path, 0, &state);
    real draws = 0;
    for (int step = 0; step + 4 <= steps; step += 4) {
        auto z = two_and_two(&state);
        draws += z.x + z.y;
    }
    if (steps % 4) draws += two_and_two(&state).x;
    real value = path < count ? discount * max(strike - spot * exp(drift + diffusion * draws), real(0)) : 0;
    if (path < count) payoff[path] = value;

    __shared__ real partial[2][32];
    real square = value * value;
    for (int lane = 16; lane > 0; lane /= 2) {
        value += __shfl_down_sync(~0u, value, lane);
        square += __shfl_down_sync(~0u, square, lane);
    }
    if (threadIdx.x % 32 == 0) partial[0][threadIdx.x / 32] = value, partial[1][threadIdx.x / 32] = square;
    __syncthreads();
    if (threadIdx.x < 2) {
        double total = 0;
        for (int warp = 0; warp < blockDim.x / 32; warp++) total += partial[threadIdx.x][warp];
        atomicAdd(sums + threadIdx.x, total);
    }
}
"""


def entries(work: Work) -> Iterator[Attempt]:
    if work.benchmark != "monte-carlo":
        return
    model, real = Model.of(work), work.problem.real
    assert model.steps % 2 == 0, "The kernel takes its draws in pairs."
    payoff, sums = cupy.empty(work.size, real), cupy.zeros(2)
    terms = map(real, (model.spot, model.strike, model.drift, model.diffusion, model.discount))
    arguments = (np.int32(work.size), np.int32(model.steps), *terms, payoff, sums)

    def launch(kernel: Any) -> None:
        sums.fill(0)
        kernel((ceil_div(work.size, _BLOCK),), (_BLOCK,), arguments)

    def answers(_: object) -> dict[str, float]:
        mean, square = (sums.get() / work.size).tolist()
        return {"mean": mean, "standard_error": math.sqrt((square - mean**2) / (work.size - 1))}

    for options in ((), ("--use_fast_math",)):
        kernel = cupy.RawKernel(_SOURCE, "paths", (f"-DFP64={int(real is np.float64)}", *options))
        yield Attempt("cuRAND Philox kernel", functools.partial(launch, kernel), answers, wait, " ".join(options))
