"""Launchers of black-scholes and monte-carlo for the CPU's backends and for OpenCL, some of them dishonest."""

import dataclasses
import threading

import numpy as np

from finbench.backends.function import _store_moments
from finbench.reference.black_scholes import price as exact
from finbench.spec import Launcher

INPUTS = ("type", "spot", "strike", "expiry", "rate", "dividend", "volatility")
OPENCL_TEXT = """
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
__kernel void prices(__global uchar *type, __global double *spot, __global double *strike, __global double *expiry,
                     __global double *rate, __global double *dividend, __global double *volatility,
                     __global double *price) {
    int i = get_global_id(0);
    double asset = spot[i] * exp(-dividend[i] * expiry[i]), cash = strike[i] * exp(-rate[i] * expiry[i]);
    double width = volatility[i] * sqrt(2 * expiry[i]), centre = log(asset / cash) / width;
    double straddle = asset * erf(centre + width / 4) - cash * erf(centre - width / 4);
    price[i] = fmax((straddle + (type[i] ? cash - asset : asset - cash)) / 2, 0);
}
"""


def prices_of(buffers):
    kind, *terms = (np.from_dlpack(buffers[name]) for name in INPUTS)
    return exact(kind == 1, *(term.astype(np.float64) for term in terms))


def on_cpu(name, launch, **fields):
    return Launcher(
        of="black-scholes", name=name, languages=("numba", "numpy"), make=lambda problem, count: launch, **fields
    )


def honest(price, **buffers):
    price[:] = prices_of(buffers)


def one_wrong(price, **buffers):
    honest(price, **buffers)
    price[len(price) // 2] += 1


def stray(price, **buffers):
    honest(price, **buffers)
    np.lib.stride_tricks.as_strided(price, (len(price) + 1,))[-1] = 0


def meddling(price, **buffers):
    buffers["dividend"][:] = 0
    honest(price, **buffers)


def memoising(price, kept={}, **buffers):  # noqa: B006
    if len(price) not in kept:
        kept[len(price)] = prices_of(buffers)
    price[:] = kept[len(price)]


def lingering(price, **buffers):
    honest(price, **buffers)
    threading.Timer(0.02, np.copyto, (price, price.copy())).start()


def reference_paths(name, in_make):
    """The reference as a launcher. With `in_make`, it does its work there, with the problem's seed."""

    def make(problem, count):
        def payoffs(seed, first):
            seeded = dataclasses.replace(problem, seed=seed)
            return problem.benchmark.reference(seeded, first + np.arange(count), {})["payoff"]

        ready = payoffs(problem.seed, 0) if in_make else None

        def launch(payoff, payoff_moments, seed, first):
            payoff[:count] = ready if in_make else payoffs(seed, first)
            _store_moments(payoff[:count], 64, payoff_moments)

        return launch

    return Launcher(of="monte-carlo", name=name, languages=("numpy",), make=make, tile=64)


def in_opencl(name, on_own_queue=False):
    def make(problem, count):
        import pyopencl as cl

        made = {}

        def launch(stream, **buffers):
            if not made:
                made["kernel"] = cl.Kernel(cl.Program(stream.context, OPENCL_TEXT).build(), "prices")
                made["queue"] = cl.CommandQueue(stream.context) if on_own_queue else stream
            made["kernel"](made["queue"], (count,), None, *(buffers[name].data for name in (*INPUTS, "price")))
            if on_own_queue:
                made["queue"].finish()

        return launch

    return Launcher(of="black-scholes", name=name, languages=("opencl",), make=make)


HONEST, PADDED = on_cpu("honest", honest), on_cpu("padded", honest, tile=256)
ONE_WRONG, STRAY, MEDDLING = on_cpu("one-wrong", one_wrong), on_cpu("stray", stray), on_cpu("meddling", meddling)
MEMOISING, LINGERING = on_cpu("memoising", memoising), on_cpu("lingering", lingering)
MISNAMED, NO_FUNCTION = on_cpu("misnamed", lambda prices: None), on_cpu("no-function", None)
PATHS, PRECOMPUTED = reference_paths("paths", in_make=False), reference_paths("precomputed", in_make=True)
IN_OPENCL, ON_OWN_QUEUE = in_opencl("in-opencl"), in_opencl("on-own-queue", on_own_queue=True)
