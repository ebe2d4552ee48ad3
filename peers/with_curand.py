"""A plugin: a hand-written CUDA kernel over cuRAND's Philox, which CuPy compiles and launches."""

import functools
from typing import Any

import numpy as np

from finbench.counts import ceil_div
from finbench.spec import ArrayFunction, ArrayLibrary, OnArrays, Problem
from peers.european import model_of

BLOCK = 256
SOURCE = r"""
#include <curand_kernel.h>

#if FP64
typedef double real;
struct Four { double x, y, z, w; };
__device__ Four four_draws(curandStatePhilox4_32_10_t *state) {
    double2 a = curand_normal2_double(state), b = curand_normal2_double(state);
    return {a.x, a.y, b.x, b.y};
}
#else
typedef float real;
#define four_draws curand_normal4
#endif

extern "C" __global__ void paths(unsigned long long seed, int count, int steps, real side, real spot, real strike,
                                 real drift, real diffusion, real discount, real *payoff, real *moments) {
    int path = blockIdx.x * blockDim.x + threadIdx.x;
    curandStatePhilox4_32_10_t state;
    curand_init(seed, path, 0, &state);
    real draws = 0;
    for (int step = 0; step + 4 <= steps; step += 4) {
        auto z = four_draws(&state);
        draws += (z.x + z.y) + (z.z + z.w);
    }
    if (int rest = steps % 4) {
        auto z = four_draws(&state);
        draws += z.x + (rest > 1 ? z.y : 0) + (rest > 2 ? z.z : 0);
    }
    real value = discount * max(side * (spot * exp(drift + diffusion * draws) - strike), real(0));
    if (path < count) payoff[path] = value;

    // The block's moments, about its first value.
    __shared__ real centre, partial[2][32];
    if (threadIdx.x == 0) centre = value;
    __syncthreads();
    real away = path < count ? value - centre : 0, square = away * away;
    for (int lane = 16; lane > 0; lane /= 2) {
        away += __shfl_down_sync(~0u, away, lane);
        square += __shfl_down_sync(~0u, square, lane);
    }
    if (threadIdx.x % 32 == 0) partial[0][threadIdx.x / 32] = away, partial[1][threadIdx.x / 32] = square;
    __syncthreads();
    if (threadIdx.x == 0) {
        for (int warp = 1; warp < blockDim.x / 32; warp++) away += partial[0][warp], square += partial[1][warp];
        real *own = moments + 4 * blockIdx.x;
        own[0] = min(count - path, (int)blockDim.x), own[1] = centre, own[2] = away, own[3] = sqrt(square);
    }
}
"""


def _payoffs(options: tuple[str, ...], library: ArrayLibrary, problem: Problem, count: int) -> OnArrays:
    cupy, real, blocks = library.xp, problem.real, ceil_div(count, BLOCK)
    kernel = cupy.RawKernel(SOURCE, "paths", (f"-DFP64={int(real is np.float64)}", *options))
    scalars = (np.int32(count), np.int32(problem.params["steps"]), *map(real, model_of(problem)))

    def launch() -> dict[str, Any]:
        payoff, moments = cupy.empty(count, real), cupy.empty(4 * blocks, real)
        kernel((blocks,), (BLOCK,), (np.uint64(library.seed), *scalars, payoff, moments))
        return {"payoff": payoff, "payoff_moments": moments}

    return launch


CURAND, WITH_FAST_MATH = (
    ArrayFunction(
        of="monte-carlo",
        name=name,
        languages=("cupy",),
        make=functools.partial(_payoffs, options),
        compiled=False,
        tile=BLOCK,
        own_draws=True,
    )
    for name, options in (("curand", ()), ("curand-fast-math", ("--use_fast_math",)))
)
