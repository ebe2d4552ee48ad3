"""Scratch for an implementation that works in batches, on made-up GPUs."""

import dataclasses
from types import SimpleNamespace

import pytest

from finbench.engine import memory, sizing
from finbench.jobs.case import Case
from finbench.jobs.run.measure import measure
from finbench.jobs.run.rows import make_row
from finbench.records.reading import read_records
from finbench.reporting.caveats import record_caveats
from finbench.reporting.run_table import result_lines
from finbench.spec import Launch
from made_up import CPU, row, saved
from support import TESTS, gpu, problem, saved_rows

GIB = 2**30
DEFAULT = problem("heston-greeks", "fp64", 25_000)
TEXT = DEFAULT.benchmark.implementations[0]
SMALL = problem("heston-greeks", "fp64", 200, steps=3, assets=2)


def offered(monkeypatch, host, free, sharing=memory.UNSHARED, **fields):
    """A context, and the default case's launch on it."""
    monkeypatch.setattr(memory, "available_memory_bytes", lambda: host)
    context = SimpleNamespace(device=gpu("opencl:0:0", **fields), free_memory_bytes=lambda: free)
    shape = TEXT.gpu_shape
    return context, Launch(DEFAULT, 0, DEFAULT.size, shape.tile, shape, memory.room_for_scratch(context, sharing))


@pytest.mark.parametrize(("host", "ranks"), [(110 * GIB, 1), (480 * GIB, 4)], ids=["GB10", "four MI300A"])
def test_a_large_gpu_that_shares_the_hosts_memory_needs_no_batches(monkeypatch, host, ranks):
    _, launch = offered(monkeypatch, host, 110 * GIB, memory.Sharing(ranks, 1), integrated=True)
    assert memory.scratch_share(TEXT, launch) == 1


@pytest.mark.parametrize("host", [5 * GIB, 12 * GIB])
def test_a_laptops_gpu_leaves_two_thirds_of_the_available_memory(monkeypatch, host):
    context, launch = offered(monkeypatch, host, 16 * GIB, integrated=True)
    assert memory.items_that_fit(context, TEXT, launch) == DEFAULT.size
    assert memory.scratch_bytes(TEXT, launch) == pytest.approx(host / 3, rel=0.05)
    assert memory.scratch_share(TEXT, launch) < 1


def test_the_drivers_limit_and_other_ranks_bound_an_integrated_gpus_scratch(monkeypatch):
    assert offered(monkeypatch, 90 * GIB, 10 * GIB, integrated=True)[1].room_bytes == 7 * GIB
    assert offered(monkeypatch, 90 * GIB, None, memory.Sharing(3, 1), integrated=True)[1].room_bytes == 10 * GIB
    assert offered(monkeypatch, 90 * GIB, 0, integrated=True)[1].room_bytes == 0


def test_a_cpu_takes_no_more_scratch_on_a_larger_host(monkeypatch):
    _, launch = offered(monkeypatch, 1000 * GIB, 1000 * GIB, type="cpu")
    assert launch.room_bytes == GIB
    assert memory.scratch_bytes(TEXT, launch) < 1.4e9


@pytest.mark.parametrize(("whole_s", "is_batched"), [(0.001, False), (0.8, True)])
def test_an_integrated_gpus_batches_grow_only_while_its_kernels_end_in_time(pocl, monkeypatch, whole_s, is_batched):
    """The simulated GPU's longest kernel takes time in proportion to the scratch."""
    executor, step_times = Case(SMALL, pocl).executor(), []
    wanted = memory.scratch_bytes(TEXT, executor.launch_of(0, SMALL.size))

    def longest_step_s(executor, count):
        step_times.append(whole_s * memory.scratch_bytes(TEXT, executor.launch_of(0, count)) / wanted)
        return step_times[-1]

    monkeypatch.setattr(sizing, "_longest_step_s", longest_step_s)
    monkeypatch.setattr(memory, "SMALL_BATCH_BYTES", wanted // 8)
    monkeypatch.setattr(executor.context, "device", dataclasses.replace(pocl, integrated=True))
    with executor.load(0, sizing.most_items(executor, SMALL.size)) as chunk:
        share = memory.scratch_share(TEXT, chunk.launch)
        assert max(whole_s * share, *step_times) <= sizing.LONGEST_STEP_S
        assert (share < 1) == is_batched
        chunk.round_trip()
        assert chunk.verify().failure is None


def test_the_record_has_the_share_of_its_scratch_that_a_case_got(pocl, monkeypatch):
    cases = [Case(SMALL, pocl), Case(problem("black-scholes"), pocl)]
    rows = [make_row("run", "", cases[0], measure(cases[0]))]
    monkeypatch.setattr(memory, "SMALL_BATCH_BYTES", 0)
    rows += [make_row("run", "", case, measure(case)) for case in cases]
    saved("results", *rows)
    whole, batched, without_scratch = (float(each["scratch_share"]) for each in saved_rows())
    assert 0 < batched < whole == without_scratch == 1


def test_batches_on_a_gpu_are_pointed_out():
    limited = {"name": "heston-greeks", "fields": {"scratch_share": 0.25}}
    on_gpu, on_cpu, whole = row(**limited), row(device=CPU, **limited), row(fields={"scratch_share": 1.0})
    remarks = [line for line in result_lines([on_gpu, on_cpu, whole], 120) if "batches" in line]
    assert remarks == ["In batches on cuda:0 fp32 1k: it had 25% of the scratch that it can use"]
    (sentence,) = record_caveats(read_records([saved("runs", on_gpu, on_cpu, whole)]))
    assert "1 of 3 timed cases, which ran in batches: heston-greeks on Big GPU." in sentence


def test_an_older_record_says_nothing_of_its_scratch():
    records = read_records([str(TESTS / "released/records"), str(TESTS / "records/schema-1")])
    assert {case.scratch_share for record in records for case in record.cases} == {None}
