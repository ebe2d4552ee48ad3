import numpy as np
import pytest

from finbench.backends import open_backend
from finbench.harness import overlap
from finbench.harness.case import Case
from finbench.harness.measure import measure
from finbench.harness.workspace import Workspace
from support import launch, problem


@pytest.fixture
def backend(text_device, monkeypatch):
    """A CPU has one lane, so it is given a GPU's three. Every tile is a slice."""
    backend = open_backend(text_device)
    if len(backend.lanes) == 1:
        lane = backend.lanes[0]
        monkeypatch.setattr(backend, "lanes", [lane, *(type(lane)(lane.queue.context) for _ in range(2))])
    monkeypatch.setattr(overlap, "LEAST_COPY_BYTES", 1)
    monkeypatch.setattr(overlap, "MOST_SLICES", 7)
    return backend


@pytest.mark.parametrize(
    "case",
    [problem("black-scholes", size=30_011), problem("monte-carlo", size=3001), problem("binomial", size=101, steps=9)],
    ids=lambda case: case.benchmark.name,
)
def test_an_overlapped_trip_gives_one_launchs_outputs(backend, case):
    _, expected = launch(backend.device, case, start=5)
    with Workspace(backend, backend.compile(case, None), case, case.size) as workspace:
        workspace.load(5)
        workspace.poison_host()
        workspace.round_trip(poisoned=True)
        assert workspace.slices > len(backend.lanes)
        np.testing.assert_equal(dict(workspace.outputs), expected)


def test_a_lane_that_loses_its_downloads_fails_the_case(backend, monkeypatch):
    case = Case(problem("black-scholes", size=30_011), backend.device)
    assert measure(case, backend).status == "passed"
    monkeypatch.setattr(backend.lanes[2], "download", lambda *_: None)
    assert "overlapped, the outputs differ" in measure(case, backend).reason
