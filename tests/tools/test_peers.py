import dataclasses
import sys

import pytest

from support import ROOT


@pytest.fixture(autouse=True)
def _from_the_clone(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    monkeypatch.setattr("peers.race._REST_S", 0)
    monkeypatch.setattr("peers.race._BATCH_S", 1e-9)


@pytest.mark.parametrize(
    ("name", "output"), [("black-scholes", "price"), ("monte-carlo", "mean"), ("monte-carlo", "standard_error")]
)
def test_a_peer_with_a_wrong_answer_gets_no_time(name, output):
    from peers import with_numpy
    from peers.race import race
    from peers.work import Work

    def wrong(work):
        for entry in with_numpy.entries(work):
            answers = entry.answers(entry.launch())
            yield dataclasses.replace(entry, answers=lambda _, right=answers: right | {output: 1.1 * right[output]})

    good, bad = race(Work(name, "fp64", 10_000), {"right": with_numpy.entries, "wrong": wrong}, rounds=1)
    assert (good.status, good.throughput > 0) == ("passed", True)
    assert (bad.status, bad.throughput) == ("failed", None)


def test_a_missing_peer_is_skipped_by_name(monkeypatch):
    from peers.__main__ import _load_peers

    monkeypatch.setitem(sys.modules, "QuantLib", None)
    contenders, _, (skipped,) = _load_peers("cpu")
    assert list(contenders) == ["plain NumPy", "plain Numba"]
    assert (skipped.contender, skipped.status) == ("QuantLib", "skipped")
