import sys

import pytest

import finbench
from support import ROOT, rows_of

pytestmark = pytest.mark.slow


@pytest.fixture
def peers(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from peers import __main__ as script

    monkeypatch.setattr(script, "WORKS", {"cpu": [script.Work("monte-carlo", "fp64", 20_000)]})
    monkeypatch.setattr(sys, "argv", ["peers", "--on", "cpu", "--csv", "peers.csv"])
    return script


@pytest.mark.parametrize(
    ("name", "right", "wrong"),
    [
        ("black-scholes", "side * (asset", "1.1 * side * (asset"),
        ("monte-carlo", "discount * np", "1.1 * discount * np"),
    ],
)
def test_a_peer_with_a_wrong_answer_gets_no_time(name, right, wrong, tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.syspath_prepend(ROOT)
    honest, edited = ROOT / "peers/with_numpy.py", tmp_path / "edited.py"
    edited.write_text(honest.read_text().replace(right, wrong))
    good, bad = (
        finbench.run(name, backend="numpy", size=100_000, plugins=[file], implementation="plain").cases[0]
        for file in (honest, edited)
    )
    assert (good.status, good.throughput > 0) == ("passed", True)
    assert (bad.status, bad.throughput) == ("failed", None)


def test_a_missing_peer_is_skipped_by_name_and_the_rest_are_timed(peers, tmp_path, monkeypatch):
    (plain,) = (each for each in peers.CONTENDERS["cpu"] if each.name == "plain NumPy")
    monkeypatch.setattr(peers, "CONTENDERS", {"cpu": (peers.Contender("Absent", "numpy", "absent_library"), plain)})
    assert peers.main() == 0
    skipped, timed = rows_of((tmp_path / "peers.csv").read_text())
    assert [skipped[name] for name in ("contender", "status", "reason")] == [
        *("Absent", "skipped", "absent_library isn't installed")
    ]
    assert (timed["contender"], timed["status"]) == ("plain NumPy", "passed")
    assert float(timed["throughput"]) == pytest.approx(20_000 * 250 / float(timed["seconds"]))


@pytest.mark.parametrize(
    ("old", "new", "status"), [("", "", "passed"), ("if is_american else", "if False else", "failed")]
)
def test_quantlibs_own_grid_passes_but_not_without_early_exercise(old, new, status, tmp_path, monkeypatch):
    pytest.importorskip("QuantLib")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.syspath_prepend(ROOT)
    (file := tmp_path / "edited.py").write_text((ROOT / "peers/with_quantlib.py").read_text().replace(old, new))
    (case,) = finbench.run(
        "finite-difference", backend="numpy", size=20, plugins=[file], implementation="quantlib"
    ).cases
    assert (case.status, case.details["own_grid"]) == (status, True), case.reason


@pytest.mark.parametrize(("old", "new", "status"), [("", "", "passed"), ("vega**-2 for", "vega**-1.9 for", "failed")])
def test_quantlibs_calibration_passes_but_not_with_other_weights(old, new, status, tmp_path, monkeypatch):
    pytest.importorskip("QuantLib")
    monkeypatch.setenv("PYTHONPATH", str(ROOT))
    monkeypatch.syspath_prepend(ROOT)
    (file := tmp_path / "edited.py").write_text((ROOT / "peers/with_quantlib.py").read_text().replace(old, new))
    (case,) = finbench.run(
        "heston-calibration", backend="numpy", size=1, plugins=[file], implementation="quantlib"
    ).cases
    assert case.status == status, case.reason
