"""The time of one request at a time, from the host's arrays to the host's results, by the wall clock."""

import dataclasses
import gc
import itertools
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np

from finbench.backends.context import Call
from finbench.backends.program import Work
from finbench.backends.routes import Route
from finbench.counts import ceil_div
from finbench.engine.audit import new_inputs
from finbench.engine.checks import compare_items
from finbench.engine.chunk import Chunk
from finbench.engine.references import References
from finbench.engine.validation import Verdict
from finbench.engine.workspace import POISON, WRITTEN
from finbench.records.info import Requests
from finbench.spec import Columns, Shape

MOST_REQUESTS, MOST_SECONDS = 20_000, 20.0
# For each column: how many requests in a thousand are no slower, and the fewest that leave ten beyond it.
_PERCENTILES = {"latency_p50_s": (500, 20), "latency_p99_s": (990, 1_000), "latency_p999_s": (999, 10_000)}
_FEWEST_REQUESTS = _PERCENTILES["latency_p50_s"][1]
# A route's trial, which warms it up too.
_TRIAL_REQUESTS, _TRIAL_S = 500, 0.5
# The distinct requests, the most that they may take, and about how long the reference may take for each.
_MOST_DISTINCT, _MOST_BYTES, _REFERENCE_BUDGET_S = 64, 2**28, 0.05


@dataclass
class _Request:
    inputs: Columns
    references: References
    # The last response that was validated.
    known: Columns | None = None


def _distinct_requests(chunk: Chunk, mode: str) -> list[_Request]:
    """Variations on the chunk's inputs, as the audit makes them."""
    own, seen = chunk.launch.problem, {name: values.copy() for name, values in chunk.inputs.items()}
    requests = []
    for number in range(max(2, min(_MOST_DISTINCT, _MOST_BYTES // (own.size * own.bytes_per_item)))):
        problem = dataclasses.replace(own, seed=(own.seed + 1 + number) % 2**32)
        references = References(problem, mode, use_processes=False, budget_s=_REFERENCE_BUDGET_S)
        made = new_inputs(problem, 0, seen) or {}
        requests.append(_Request({name: made[name].astype(seen[name].dtype) for name in seen}, references))
    return requests


def _timed(serve: Callable[[], None]) -> float:
    start = time.perf_counter()
    serve()
    return time.perf_counter() - start


class _Server:
    """A chunk's program, on buffers that suit one route. It shares the chunk's tables and scratch."""

    def __init__(self, chunk: Chunk, route: Route, releases: ExitStack) -> None:
        self.route, self._launch, self._executor = route, chunk.launch, chunk.executor
        slots = chunk.workspace.slots
        given, written = (
            route.allocate({name: slot[1:] for name, slot in slots.items() if slot.role in roles}, releases)
            for roles in (("input",), WRITTEN)
        )
        self._inputs = {name: buffer.host for name, buffer in given.by_name.items()}
        self._outputs = {c.name: written.by_name[c.name].host[: chunk.count] for c in chunk.launch.problem.outputs}
        for name, padded in chunk.workspace.arrays("input").items():
            self._inputs[name][...] = padded
        buffers = {**given.by_name, **written.by_name}
        buffers |= {name: buffer for name, buffer in chunk.workspace.by_name.items() if name not in buffers}
        work = chunk.executor.program.bind(chunk.launch, buffers, route.stream)
        self._serve = route.server(given.copied, work, written.copied)

    def answer(self, request: _Request) -> tuple[float, Verdict | None]:
        """The request's seconds, and the verdict if its response was wrong. Only serving it is timed."""
        for name, values in request.inputs.items():
            self._inputs[name][: len(values)] = values
        for values in self._outputs.values():
            values.view(np.uint8).fill(POISON)
        seconds = _timed(self._serve)
        known = request.known
        if known and all(values.tobytes() == known[name].tobytes() for name, values in self._outputs.items()):
            return seconds, None
        response = {name: values.copy() for name, values in self._outputs.items()}
        code, allowance = self._executor.implementation, self._executor.allowance
        verdict = compare_items(self._launch, code, request.inputs, response, request.references, allowance)
        if verdict.failure:
            return seconds, verdict
        request.known = response
        return seconds, None


def _empty_request_s(route: Route, releases: ExitStack) -> float | None:
    """The median time to launch a kernel that does nothing, and wait for it."""
    if not (idle := route.context.compile_tool("timing", "spin", "fp32", Shape(1, 1))):
        return None
    sink = route.context.allocate(np.dtype(np.uint32), (1,))
    releases.callback(sink.close)
    span = route.stream.prepare(idle, [Call("spin", 1, [np.uint32(0), np.uint32(0), sink])])
    serve = route.server((), Work([span]), ())
    return statistics.median(_timed(serve) for _ in range(_TRIAL_REQUESTS))


@dataclass
class Latency:
    """Requests by the fastest of a backend's routes. Every response is checked."""

    progress: Callable[[float], None]
    verdict: Verdict = field(default_factory=Verdict)
    columns: dict[str, float] = field(default_factory=dict)
    record: Requests | None = None

    def _times(
        self, server: _Server, requests: Iterator[_Request], most: int, most_s: float, is_trial: bool = True
    ) -> list[float]:
        times, start = list[float](), time.perf_counter()
        while not self.verdict.failure:
            done = max(len(times) / most, (time.perf_counter() - start) / most_s)
            if done >= 1 and len(times) >= min(most, _FEWEST_REQUESTS):
                break
            self.progress(0 if is_trial else min(done, 1))
            seconds, wrong = server.answer(next(requests))
            times.append(seconds)
            if wrong:
                self.verdict = wrong.as_fault(f"In a request, by {server.route.name}")
        return times

    def measure(self, chunk: Chunk, mode: str) -> None:
        """The chunk must hold all of its problem."""
        distinct = _distinct_requests(chunk, mode)
        requests = itertools.cycle(distinct)
        with ExitStack() as releases:
            # A collection would be counted against whichever request it fell in.
            releases.callback(gc.enable if gc.isenabled() else gc.disable)
            gc.disable()
            routes = chunk.executor.context.routes(chunk.executor.program)
            servers = [_Server(chunk, route, releases) for route in routes]
            tried: dict[_Server, float] = {}
            for server in servers:
                # The first response to each request waits for the reference.
                self._times(server, requests, len(distinct), MOST_SECONDS)
                tried[server] = statistics.median(self._times(server, requests, _TRIAL_REQUESTS, _TRIAL_S) or [0])
                if self.verdict.failure and server.route.may_not_work and len(tried) > 1:
                    self.verdict = Verdict()
                    del tried[server]
                elif self.verdict.failure:
                    return
            fastest = min(tried, key=tried.__getitem__)
            times = sorted(self._times(fastest, requests, MOST_REQUESTS, MOST_SECONDS, is_trial=False))
            if self.verdict.failure:
                return
            empty_s = _empty_request_s(fastest.route, releases)
        for name, (thousandths, fewest) in _PERCENTILES.items():
            if len(times) >= fewest:
                self.columns[name] = times[ceil_div(len(times) * thousandths, 1000) - 1]
        by_route = {server.route.name: seconds for server, seconds in tried.items()}
        self.record = Requests(len(times), fastest.route.name, times[-1], empty_s, by_route)
