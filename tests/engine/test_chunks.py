import dataclasses
import math
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from finbench.engine import memory, sizing
from finbench.errors import NoDeviceError
from finbench.jobs.case import Case
from finbench.jobs.run.measure import measure
from finbench.spec import Launch
from support import BENCHMARKS, gpu, problem, small


@given(size=st.integers(1, 10**5), tiles=st.integers(1, 2000), tile=st.sampled_from([1, 7, 256]))
def test_chunks_cover_every_item_once_in_whole_tiles(size, tiles, tile):
    spans = list(sizing.cut(size, tiles * tile, tile))
    assert [start for start, _ in spans] == [0, *np.cumsum([count for _, count in spans])[:-1]]
    assert sum(count for _, count in spans) == size
    assert all(start % tile == 0 and 0 < count <= tiles * tile for start, count in spans)
    assert len(spans) == math.ceil(size / (tiles * tile))


def fitting(monkeypatch, name="black-scholes", free=2**50, host=2**50, **fields):
    monkeypatch.setattr(memory, "available_memory_bytes", lambda: host)
    backend = SimpleNamespace(device=gpu("opencl:0:0", **fields), free_memory_bytes=lambda: free)
    case = problem(name, size=10**12)
    return memory.items_that_fit(backend, case.benchmark.implementations[0], Launch(case, 0, case.size, 256))


def test_each_limit_bounds_the_chunk(monkeypatch):
    assert fitting(monkeypatch, max_buffer_bytes=2**20) == 2**18
    assert 0.7 * 2**30 < 29 * fitting(monkeypatch, free=2**30) < 2**30
    assert 0.3 * 2**30 < 29 * fitting(monkeypatch, host=2**30) < 0.5 * 2**30
    assert 29 * fitting(monkeypatch, type="cpu") < 2**29
    assert fitting(monkeypatch, "monte-carlo") < 2**31


def test_what_cannot_fit_is_refused_with_the_figures(monkeypatch):
    with pytest.raises(NoDeviceError, match=r"needs 1,024 bytes.*largest buffer is 1,000"):
        fitting(monkeypatch, max_buffer_bytes=1000)


@pytest.mark.parametrize("per_second", [1e4, 3e6, 1e8, 1e12])
def test_no_launch_outlasts_a_watchdog(per_second):
    launches = []

    def time_launch(count):
        launches.append(1e-5 + count / per_second)
        return launches[-1]

    count = sizing.items_that_finish(10**9, 1024, time_launch)
    assert max(time_launch(count), *launches) <= 0.5
    assert count == 10**9 or time_launch(count) > 0.24


@pytest.mark.parametrize("name", [name for name, benchmark in BENCHMARKS.items() if benchmark.splittable])
@pytest.mark.slow
def test_every_answer_is_the_same_however_the_case_is_cut(device, name, tmp_path, monkeypatch):
    # A surface takes the reference milliseconds.
    size, most = (1251, 256) if name == "heston-calibration" else (20_011, 4096)
    case = Case(problem(name, size=size, seed=3, **small(name)), device)
    whole = measure(dataclasses.replace(case, output=(tmp_path / "whole", ".parquet")))
    monkeypatch.setattr(memory, "MOST_ITEMS", most)
    cut = measure(dataclasses.replace(case, output=(tmp_path / "cut", ".parquet")))
    assert cut.status == whole.status == "passed"
    assert cut.info.chunks == 5 > whole.info.chunks
    assert parquet.read_table("cut") == parquet.read_table("whole")
    assert (cut.columns["checked"], cut.columns["input_hash"]) == (size, whole.columns["input_hash"])
    # Each launch rounds its own sums of the replicates.
    rounding = {"abs": 1e-6} if name == "quasi-monte-carlo" else {"rel": 1e-13}
    for column in ("estimate", "standard_error"):
        assert (cut.columns[column] or 0) == pytest.approx(whole.columns[column] or 0, **rounding)
