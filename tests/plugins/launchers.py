"""Launchers of black-scholes and monte-carlo for the CPU's backends and for OpenCL, some of them dishonest."""

import dataclasses
import threading
import time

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
    return Launcher(of="black-scholes", name=name, languages=("numba", "numpy"), make=lambda *_: launch, **fields)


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


def reference_paths(name, in_make, own_draws=False):
    """The reference as a launcher. With `in_make`, it does its work there, with the problem's seed."""

    def make(problem, count, stream):
        def payoffs(seed, first):
            seeded = dataclasses.replace(problem, seed=seed)
            return problem.benchmark.reference(seeded, first + np.arange(count), {})["payoff"]

        ready = payoffs(problem.seed, 0) if in_make else None

        def launch(payoff, payoff_moments, seed, first):
            payoff[:count] = ready if in_make else payoffs(seed, first)
            _store_moments(payoff[:count], 64, payoff_moments)

        return launch

    return Launcher(of="monte-carlo", name=name, languages=("numpy",), make=make, tile=64, own_draws=own_draws)


def in_opencl(name, on_own_queue=False, copies=False):
    """With `copies`, the kernel writes elsewhere, and only a copy of its prices is queued on the stream."""

    def make(problem, count, stream):
        import pyopencl as cl

        kernel = cl.Kernel(cl.Program(stream.context, OPENCL_TEXT).build(), "prices")
        queue = cl.CommandQueue(stream.context) if on_own_queue else stream
        elsewhere = cl.Buffer(stream.context, cl.mem_flags.READ_WRITE, 8 * count)

        def launch(price, **buffers):
            kernel(queue, (count,), None, *(buffers[name].data for name in INPUTS), elsewhere if copies else price.data)
            if on_own_queue:
                queue.finish()
            if copies:
                cl.enqueue_copy(stream, price.data, elsewhere, byte_count=8 * count)

        return launch

    return Launcher(of="black-scholes", name=name, languages=("opencl",), make=make)


def paths_on_host(problem, count, stream):
    """The paths need no inputs, so only the wall clock shows that they aren't made on the stream."""

    def launch(payoff, payoff_moments, seed, first):
        payoffs, moments = np.zeros(payoff.shape), np.zeros(payoff_moments.shape)
        reference_paths("", in_make=False).make(problem, count, None)(payoffs, moments, seed, first)
        time.sleep(2e-5 * count)
        payoff.set(payoffs, queue=stream)
        payoff_moments.set(moments, queue=stream)

    return launch


def without_moments(problem, count, stream):
    launch = reference_paths("", in_make=False).make(problem, count, stream)
    return lambda payoff, seed, first: launch(payoff, np.empty(4 * len(payoff) // 64), seed, first)


HONEST, PADDED = on_cpu("honest", honest), on_cpu("padded", honest, tile=256)
ONE_WRONG, STRAY, MEDDLING = on_cpu("one-wrong", one_wrong), on_cpu("stray", stray), on_cpu("meddling", meddling)
MEMOISING, LINGERING = on_cpu("memoising", memoising), on_cpu("lingering", lingering)
MISNAMED, NO_FUNCTION = on_cpu("misnamed", lambda prices: None), on_cpu("no-function", None)
PATHS, PRECOMPUTED = reference_paths("paths", in_make=False), reference_paths("precomputed", in_make=True)
IN_OPENCL, ON_OWN_QUEUE = in_opencl("in-opencl"), in_opencl("on-own-queue", on_own_queue=True)
COPYING = in_opencl("copying", on_own_queue=True, copies=True)
ON_HOST = Launcher(of="monte-carlo", name="on-host", languages=("opencl",), make=paths_on_host, tile=64)
NO_MOMENTS = Launcher(of="monte-carlo", name="no-moments", languages=("numpy",), make=without_moments, tile=64)
RETURNING = on_cpu("returning", lambda **buffers: prices_of(buffers))
OWN_PATHS = reference_paths("own-paths", in_make=False, own_draws=True)
DRAWN_EARLY = reference_paths("drawn-early", in_make=True, own_draws=True)
