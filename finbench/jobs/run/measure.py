"""Running one case in this process: compile, then for each chunk make inputs, time and verify."""

import contextlib
import dataclasses
import statistics
from collections.abc import Callable, Iterable
from typing import Any

from msgspec import structs

from finbench.backends import open_device
from finbench.counts import ceil_div
from finbench.engine import audit, memory, sizing, stream_checks
from finbench.engine.chunk import Chunk
from finbench.engine.communicator import ALONE, Communicator
from finbench.engine.limits import limits_of
from finbench.engine.measurements.compile_time import CompileTime
from finbench.engine.measurements.end_to_end import EndToEnd
from finbench.engine.measurements.kernel_time import KernelTime
from finbench.engine.measurements.latency import Latency
from finbench.engine.measurements.sustained import sustain
from finbench.engine.validation import Verdict
from finbench.errors import DeviceError, InputError
from finbench.isolation.serve import ask_parent, report_progress
from finbench.jobs.case import Case, Outcome
from finbench.jobs.run.findings import untimed_outcome
from finbench.jobs.run.item_file import ItemFile
from finbench.records.info import AuditTimes, DeviceLimits


class _Attempt:
    """One measurement of a case, from compiling it to its outcome."""

    def __init__(self, case: Case, fewest_audit_rounds: int) -> None:
        self._case, self._fewest_audit_rounds = case, fewest_audit_rounds
        self._first, self._count = case.item_range or (0, case.problem.size)
        self._ranks = Communicator(ask_parent) if case.item_range else ALONE
        self._executor = case.executor()
        if case.output and self._executor.implementation.estimates_only:
            raise InputError(f"{case.implementation_name} gives only estimates, so it has nothing for --output.")
        self._compile_time = CompileTime(self._executor)
        self._kernel_time = KernelTime(self._executor.context.sensors, self._ranks)
        self._end_to_end = EndToEnd(self._ranks)
        self._verdict = Verdict()
        self._compile_s, self._scratch_share = 0.0, 1.0
        # A device's stopwatch compiles and allocates when it is first used, so that comes before sizing and warm-up.
        stopwatch = self._executor.context.stopwatch
        # The fields of the record's CaseInfo that are learnt along the way.
        self._info: dict[str, Any] = {"timer": stopwatch.timer, "evicted_bytes": stopwatch.evicted_bytes, "chunks": 0}
        # The columns of the measurements that were asked for.
        self._columns: dict[str, float] = {}

    def _chunk_ranges(self) -> Iterable[tuple[int, int]]:
        """Each chunk's first item and count. Ranks sample together, so all take as many chunks as the neediest."""
        most = sizing.most_items(self._executor, self._count)
        if not self._case.item_range:
            return sizing.cut(self._count, most, self._executor.program.tile)
        needed, counts = zip(*self._ranks.exchange((ceil_div(self._count, most), self._count)), strict=True)
        return sizing.even_parts(self._first, self._count, min(max(needed), *counts))

    def _report(self, stage: str, first: int, count: int, share_of_chunk: float) -> None:
        report_progress(stage, (first - self._first + share_of_chunk * count) / self._count)

    def _time(self, chunk: Chunk) -> None:
        kernel_time = self._kernel_time
        kernel_time.warm_up(chunk)
        if kernel_time.is_slow and not self._executor.context.copies_data:
            self._end_to_end.add_with(kernel_time, chunk)
        else:
            self._end_to_end.add(chunk, kernel_time.share)
            kernel_time.add(chunk)
        if chunk.launch.first == self._first:
            clocks = self._executor.context.sensors.clocks_mhz()
            self._info |= {"chunk_items": chunk.count, "slices": chunk.slice_count, "clocks_mhz": clocks}

    def _passes(self, verdict: Verdict) -> bool:
        """Add a further check's verdict to the case's."""
        self._verdict += verdict
        return not self._verdict.failure

    def _progress(self, stage: str, chunk: Chunk) -> Callable[[float], None]:
        return lambda share: self._report(stage, chunk.launch.first, chunk.count, 0.5 + share / 2)

    def _sustain(self, chunk: Chunk, seconds: float) -> None:
        """The first chunk stands for the whole case."""
        sensors, scale = self._executor.context.sensors, self._count / chunk.count
        self._ranks.barrier()
        launch_s = max(self._kernel_time.last_chunk_median_s, 1e-9)
        measured, verdict = sustain(chunk, seconds, launch_s, self._progress("sustaining", chunk))
        if not self._passes(verdict):
            return
        self._columns["sustained_s"] = scale * measured.launch_s
        self._info |= {"sustained": measured.record(scale), "energy": (energy := measured.energy())}
        if self._case.measuring.energy and not energy:
            self._info["no_energy"] = sensors.why_no_energy() or sensors.why_no_reading()

    def _time_requests(self, chunk: Chunk) -> None:
        if chunk.count < self._count:
            self._info["no_latency"] = f"A request is one launch, which here takes {chunk.count:,} items at most."
            return
        latency = Latency(self._progress("timing requests", chunk))
        latency.measure(chunk, self._case.measuring.validate)
        if self._passes(latency.verdict):
            self._columns |= latency.columns
            self._info["requests"] = latency.record

    def _measure_chunk(self, chunk: Chunk, writer: ItemFile | None) -> None:
        case, executor, first = self._case, self._executor, chunk.launch.first
        is_first, is_last = first == self._first, first + chunk.count == self._first + self._count
        is_extended = is_first and (case.measuring.sustain or case.measuring.latency)
        self._info["chunks"] += 1
        self._scratch_share = min(self._scratch_share, memory.scratch_share(executor.implementation, chunk.launch))
        chunk.upload()
        if is_first and executor.program.hands_over_stream and not self._passes(stream_checks.on_stream(chunk)):
            return
        self._report("timing", first, chunk.count, 0.1)
        self._time(chunk)
        self._report("validating", first, chunk.count, 0.3 if is_extended else 0.6)
        if executor.is_built_in and not case.problem.benchmark.splittable and not case.measuring.sustain:
            chunk.free_scratch()
        self._verdict = chunk.verify(self._verdict, is_last, self._ranks)
        if self._verdict.failure:
            return
        if writer:
            self._report("writing", first, chunk.count, 0.5 if is_extended else 0.8)
            writer.write({**chunk.inputs, **chunk.outputs})
        if is_first and case.measuring.sustain:
            self._sustain(chunk, float(case.measuring.sustain))
        if is_first and case.measuring.latency and not self._verdict.failure:
            self._time_requests(chunk)

    def run(self, writer: ItemFile | None) -> Outcome:
        with contextlib.ExitStack() as loaded:
            chunk = None
            for first, count in self._chunk_ranges():
                self._report("making inputs", first, count, 0)
                if chunk and chunk.count == count:
                    chunk.refill(first)
                else:
                    loaded.close()
                    chunk = loaded.enter_context(self._executor.load(first, count))
                self._measure_chunk(chunk, writer)
                if self._verdict.failure:
                    break
            self._compile_s = self._compile_time.seconds
            if chunk and not self._verdict.failure and not self._executor.is_built_in:
                self._audit(chunk)
        return self._outcome()

    def _audit(self, last: Chunk) -> None:
        report_progress("checking on new inputs", 1)
        rounds = audit.Rounds(self._kernel_time.last_chunk_median_s, self._fewest_audit_rounds)
        if not self._passes(audit.on_new_inputs(last, rounds, self._case.measuring.validate)):
            return
        last.close()
        if self._passes(audit.on_probes(self._executor, self._case.measuring.validate)):
            in_doubt = any(self._ranks.exchange(rounds.is_in_doubt))
            self._info["audit"] = AuditTimes(rounds.reported_s, tuple(rounds.seen_s), tuple(rounds.new_s), in_doubt)

    def _outcome(self) -> Outcome:
        outcome, kernel_time = untimed_outcome(self._case, self._executor, self._verdict), self._kernel_time
        info = structs.replace(outcome.info, **self._info)
        columns = {**outcome.columns, "scratch_share": self._scratch_share}
        if outcome.status == "failed":
            return dataclasses.replace(outcome, columns=columns, info=info)
        if (least_s := min(kernel_time.samples_s)) <= 0:
            raise DeviceError(f"The answers are right, but the {info.timer} timed a launch at {least_s} s.")
        info = structs.replace(
            info,
            throttled=tuple(sorted(kernel_time.throttles)),
            busy=kernel_time.load.is_busy,
            other_load=round(kernel_time.load.share, 3),
            end_to_end_samples_s=tuple(self._end_to_end.samples_s["end_to_end_s"]),
        )
        joules_per_item = info.energy.launch_j / info.chunk_items if info.energy else None
        columns |= {"compile_s": self._compile_s, "energy_j_per_item": joules_per_item, **self._end_to_end.medians_s}
        columns |= self._columns
        return dataclasses.replace(outcome, columns=columns, samples_s=tuple(kernel_time.samples_s), info=info)


def _measure_once(case: Case, fewest_audit_rounds: int) -> Outcome:
    attempt = _Attempt(case, fewest_audit_rounds)
    if not case.output:
        return attempt.run(None)
    with contextlib.closing(ItemFile(*case.output, case.problem)) as writer:
        outcome = attempt.run(writer)
    return dataclasses.replace(outcome, output_error=writer.error)


def _timed_on_new_inputs(outcome: Outcome, times: AuditTimes) -> Outcome:
    """The outcome with the audit's times as its samples, scaled from the last chunk to the whole case."""
    scale = statistics.median(outcome.samples_s) / times.reported_s
    samples = tuple(scale * seconds for seconds in times.new_s[: audit.ROUNDS_TO_REPEAT])
    # No round trip can be shorter than its kernels.
    trips = tuple(max(trip_s, statistics.median(samples)) for trip_s in outcome.info.end_to_end_samples_s)
    # The further measurements were made on inputs that the code had seen.
    further = ("sustained", "energy", "latency")
    kept = {name: value for name, value in outcome.columns.items() if not name.startswith(further)}
    why = "Its times on inputs that it had seen could not be had again."
    columns = kept | {"end_to_end_s": statistics.median(trips)}
    info = structs.replace(
        outcome.info,
        end_to_end_samples_s=trips,
        sustained=None,
        energy=None,
        requests=None,
        no_energy=outcome.info.no_energy or (why if outcome.info.energy else None),
        no_latency=why if outcome.info.requests else outcome.info.no_latency,
    )
    return dataclasses.replace(outcome, samples_s=samples, columns=columns, info=info)


def measure(case: Case) -> Outcome:
    """Time and verify a case. A wrong answer is an outcome, and any other trouble is an exception."""
    # Measure again if the audit can't reproduce the median, whether the machine has slowed or the code has.
    for fewest_audit_rounds in (audit.FEWEST_ROUNDS, audit.ROUNDS_TO_REPEAT):
        outcome = _measure_once(case, fewest_audit_rounds)
        if not (times := outcome.info.audit) or not times.in_doubt:
            return outcome
    assert times
    return _timed_on_new_inputs(outcome, times)


def measure_limits(case: Case) -> DeviceLimits:
    return DeviceLimits(**limits_of(open_device(case.device, case.threads)))
