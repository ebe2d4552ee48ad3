import importlib.util
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import finbench
from finbench.kernels.arrays.options import positive_part
from support import cli, missing, saved_details, saved_rows

SETTINGS = "--set steps=9 --set trades=30 --set dates=6 --set factors=37 --set desks=5"
ALL_FIVE = f"black-scholes greeks monte-carlo cva value-at-risk {SETTINGS}"
SIMULATED_CUPY = {"PYTHONPATH": str(Path(__file__).with_name("simulated_cupy"))}


def needs(library):
    if not importlib.util.find_spec(library):
        missing(f"no {library}: install the {library} extra")


def check_all_five(library, details):
    assert [each["status"] for each in details] == ["passed"] * 10
    for each in details:
        draws = each["benchmark"] in ("monte-carlo", "cva", "value-at-risk")
        assert each.get("own_draws", False) == draws == ("statistically" in (each["reason"] or ""))
        assert (each["backend"], each["kernel_source"]) == (library, "builtin")
        assert each["driver"].split()[0] in each["compiler"]


def test_a_positive_part_is_exactly_zero_even_if_a_compiler_rounds_its_argument_in_two_ways():
    rounded_apart = SimpleNamespace(abs=lambda x: np.nextafter(np.abs(x), 0))
    assert positive_part(rounded_apart, np.array([-3.0, 2.0])).tolist() == [0, pytest.approx(2)]


@pytest.mark.toolchain
@pytest.mark.parametrize("library", ["torch", "jax"])
def test_a_library_passes_on_its_best_device_with_compiling_timed_apart(library):
    needs(library)
    result = cli(f"run {ALL_FIVE} --backend {library} --precision fp32,fp64 --size 3001", timeout=1200)
    assert result.returncode == 0, result.words
    check_all_five(library, saved_details())
    assert all(each["compile_s"] > 3 * each["kernel_median_s"] for each in saved_details())
    assert cli("report results --out report").returncode == 0


@pytest.mark.toolchain
@pytest.mark.parametrize("library", ["torch", "jax"])
def test_a_library_is_listed_only_when_named_and_never_falls_back(library):
    needs(library)
    assert library not in {device.backend for device in finbench.devices()}
    assert f"{library}:cpu" in {device.id for device in finbench.devices(library)}
    assert cli(f"run greeks --backend {library} --device {library}:99").returncode == 3


@pytest.mark.toolchain
def test_jax_prices_a_book_with_no_time_or_no_volatility_left():
    needs("jax")
    terms = {"type": ["call", "put", "call"], "spot": 42, "strike": 40, "rate": 0.04}
    terms |= {"expiry": [0, 0.5, 0.5], "volatility": [0.2, 0.2, 0]}
    got, expected = (finbench.price("greeks", **terms, backend=backend) for backend in ("jax", "numpy"))
    assert {name: pytest.approx(values, abs=1e-12) for name, values in expected.items()} == got


@pytest.mark.slow
def test_a_simulated_cupy_is_timed_by_events_from_a_cold_cache():
    result = cli(f"run {ALL_FIVE} --backend cupy --precision fp32,fp64 --size 3001", env=SIMULATED_CUPY)
    assert result.returncode == 0, result.words
    assert "stat.: It draws its own random numbers" in result.words
    check_all_five("cupy", saved_details())
    assert all(each["timer"] == "device events" and each["evicted_bytes"] > 0 for each in saved_details())


@pytest.mark.parametrize("payoff", ["asian", "geometric-asian"])
@pytest.mark.slow
def test_a_simulation_too_large_for_a_simulated_cupy_is_cut_into_chunks_with_draws_of_their_own(payoff):
    result = cli(
        f"run monte-carlo --backend cupy --size 200k --set steps=100 --set payoff={payoff}", env=SIMULATED_CUPY
    )
    (details,) = saved_details()
    assert (details["status"], details["chunks"] > 1) == ("passed", True), result.words


def test_a_benchmark_that_no_library_has_is_a_skipped_row():
    assert cli("run bonds greeks --backend cupy --size 100", env=SIMULATED_CUPY).returncode == 0
    assert [(row["benchmark"], row["status"]) for row in saved_rows()] == [("bonds", "skipped"), ("greeks", "passed")]


@pytest.mark.parametrize(("library", "title"), [("torch", "PyTorch"), ("jax", "JAX"), ("cupy", "CuPy")])
def test_a_missing_library_is_exit_3_with_the_install_command(library, title):
    Path("sitecustomize.py").write_text(f"import sys\nsys.modules[{library!r}] = None\n")
    result = cli(f"run greeks --backend {library}", env={"PYTHONPATH": str(Path.cwd())})
    assert result.returncode == 3
    assert f"{title} isn't installed" in result.words
    assert library in result.words.partition("pip install")[2]
