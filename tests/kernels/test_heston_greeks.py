import tracemalloc
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import finbench
from finbench.benchmarks import certificates, heston_greeks, heston_steps
from finbench.benchmarks.heston_scenarios import plan_of
from finbench.engine import memory
from finbench.engine.references import References
from finbench.engine.validation import validate
from finbench.engine.workspace import layout
from finbench.jobs.case import Case
from finbench.jobs.run.measure import measure
from finbench.reference.certificate import walk_back
from finbench.spec import Launch
from oracles import quantlib_heston
from support import cli, estimates, gpu, launch, present, problem, saved_details, validate_chunk, verdict_of

CONSTANT = {"vol_of_vol": 0.0001, "leverage": 0, "long_variance": 0.04, "correlation": 0}
CONSTANT |= {"rate": 0.05, "dividend": 0.1, "expiry": 3, "steps": 9}
PUT = {"assets": 1, "type": "put", "spot": 10, "strike": 10, "expiry": 0.25, "rate": 0.1, "dividend": 0, "steps": 50}
PUT |= {"variance": 0.0625, "reversion": 5, "long_variance": 0.16, "vol_of_vol": 0.9, "leverage": 0.1}
CASE_I = {"assets": 1, "exercise": "european", "expiry": 10, "rate": 0, "dividend": 0, "long_variance": 0.04}
CASE_I |= {"reversion": 0.5, "vol_of_vol": 1, "leverage": -0.9, "steps": 80}


def case(precision="fp64", size=700, seed=0, **params):
    return problem("heston-greeks", precision, size, seed, **params)


# A range runs from what this basis gave in a separate NumPy program, up to the published value.
@pytest.mark.slow
@pytest.mark.parametrize(
    ("params", "size", "low", "high"),
    [
        pytest.param({}, 25_000, 15.56, 15.60, id="the default"),
        pytest.param({**CONSTANT, "assets": 2}, 200_000, 13.87, 13.902, id="Andersen and Broadie, 2004"),
        pytest.param(CONSTANT, 200_000, 26.05, 26.164, id="Broadie and Cao, 2008"),
        pytest.param(PUT, 100_000, 0.517, 0.5200, id="Fang and Oosterlee, 2011"),
        pytest.param(CASE_I, 100_000, 13.08467, 13.08467, id="Andersen, 2008"),
    ],
)
def test_the_published_values(device, precision, params, size, low, high):
    price = estimates(device, case(precision, size, greeks="none", **params))["price"]
    assert low - 3 * price.standard_error < price.value < high + 3 * price.standard_error
    assert price.standard_error < 0.005 * low


@pytest.mark.parametrize("side", ["call", "put"])
def test_a_european_options_greeks_agree_with_quantlib(device, side):
    own = case(size=40_000, assets=1, exercise="european", steps=24, expiry=300 / 360, type=side)
    names = ("spot", "strike", "rate", "dividend", "variance", "reversion", "long_variance", "vol_of_vol", "leverage")
    terms = {"days": 300, **{name: own.params[name] for name in names}}

    def moved(name, change):
        return quantlib_heston(side == "put", **{**terms, name: terms[name] + change})

    def slope(name, step):
        return (moved(name, step) - moved(name, -step)) / (2 * step)

    expected = {"price": moved("spot", 0), "theta": -360 * slope("days", 3), "rho": slope("rate", 0.001)}
    expected |= {
        "delta_1": slope("spot", 2),
        "gamma_1": (moved("spot", 2) - 2 * expected["price"] + moved("spot", -2)) / 4,
    }
    expected |= {f"vega_{name}_1": slope(name, 0.02 * terms[name]) for name in names[4:8]}
    found = estimates(device, own)
    assert list(found) == list(expected)
    for name, value in expected.items():
        assert abs(found[name].value - value) < 3.5 * found[name].standard_error < 0.15 * abs(value), name


@pytest.mark.parametrize(("steps", "vol_of_vol", "size"), [(12, 0.001, 100_000), (252, 0.0001, 20_000)])
def test_a_variance_that_reverts_with_hardly_any_noise_is_priced_rightly(device, precision, steps, vol_of_vol, size):
    terms = {"assets": 1, "exercise": "european", "greeks": "none", "dividend": 0, "variance": 0.09, "reversion": 5}
    own = case(precision, size, steps=steps, long_variance=0.04, vol_of_vol=vol_of_vol, **terms)
    found = estimates(device, own)
    assert abs(found["price"].value - 10.321) < 3 * found["price"].standard_error < 0.35
    assert own.benchmark.why_misleading(own, found) is None


def test_a_call_with_no_dividend_is_never_exercised_early(device):
    terms = {"assets": 2, "greeks": "none", "dividend": 0, "steps": 10, "expiry": 5}
    early, late = (launch(device, case(exercise=style, **terms))[1]["payoff"] for style in ("bermudan", "european"))
    np.testing.assert_allclose(early, late, rtol=1e-12)


def test_the_bump_of_a_spot_shrinks_with_the_expiry_so_that_gamma_stays_right(device):
    found = estimates(device, case(size=100_000, assets=1, exercise="european", steps=1, expiry=1e-4))["gamma_1"]
    exact = 1 / (100 * 0.2 * 0.01 * np.sqrt(2 * np.pi))
    assert abs(found.value - exact) < 3.5 * found.standard_error < 0.05 * exact


def test_five_assets_have_52_greeks_from_115_scenarios_and_the_table_shows_the_leading_ones():
    result = cli("run heston-greeks --backend numpy --size 50 --set steps=2")
    assert "with 47 more in the record: price" in result.words
    assert result.words.count("standard error") == 6
    names = list(saved_details()[0]["estimates"])
    assert (len(names), len(plan_of(case()).scenarios)) == (53, 115)
    assert {"cross_gamma_4_5", "vega_vol_of_vol_5", "correlation_vega_1_2"} < set(names)


def test_no_seed_fails_falsely(device, precision):
    sizes = np.random.default_rng(0).integers(1, 800, 30).tolist()
    cases = (case(precision, size, seed, steps=8, assets=2, greeks="none") for seed, size in enumerate(sizes))
    assert [verdict_of(device, each).failure for each in cases] == [None] * len(sizes)


@pytest.mark.parametrize(
    "params",
    [
        CONSTANT,
        CASE_I | {"steps": 10},
        {"type": "put", "leverage": -1, "correlation": -0.9},
        {"vol_of_vol": 5, "variance": 0.0001, "reversion": 0.01},
        {"reversion": 50, "vol_of_vol": 0.0001, "variance": 4, "leverage": 0},
        {"spot": 20},
        {"expiry": 0.0001, "correlation": 0.98},
        {"steps": 1},
    ],
    ids=str,
)
def test_far_parameters_pass_in_every_scenario(device, precision, params):
    assert verdict_of(device, case(precision, **{"steps": 6, "assets": 2, **params})).failure is None


def test_a_cpus_stored_paths_are_freed_before_the_certificate_makes_its_own():
    own, held = case(size=4000, steps=50, greeks="none"), []

    def certify(*arguments):
        held.append(tracemalloc.get_traced_memory())
        return own.benchmark.certify(*arguments)

    numba = next(device for device in present() if device.backend == "numba")
    launch(numba, own)
    tracemalloc.start()
    try:
        watched = replace(own, benchmark=replace(own.benchmark, certify=certify))
        assert measure(Case(watched, numba)).status == "passed"
    finally:
        tracemalloc.stop()
    ((now, peak),) = held
    assert peak - now > 4 * 5 * 4000 * 50 * 8


def test_each_buffer_is_freed_once_though_the_stored_paths_go_early(device, monkeypatch):
    made, freed = [], []

    def watched(*arguments):
        made.append(buffer := allocate(*arguments))
        close = buffer.close
        buffer.close = lambda: (freed.append(buffer), close())
        return buffer

    executor = Case(case(size=500, steps=5, greeks="none"), device).executor()
    allocate = executor.context.allocate
    monkeypatch.setattr(executor.context, "allocate", watched)
    with executor.load(0, 500) as chunk:
        chunk.round_trip()
        chunk.free_scratch()
        assert 0 < len(freed) < len(made)
        assert chunk.verify().failure is None
    assert sorted(map(id, freed)) == sorted(map(id, made))


def test_batches_change_no_bit(device, monkeypatch):
    own = case("fp32", 1300, steps=5)
    _, whole = launch(device, own)
    for room_bytes in (0, 2 * 10**6):
        monkeypatch.setattr(memory, "room_for_scratch", lambda *_, room_bytes=room_bytes: room_bytes)
        _, batched = launch(device, own)
        assert all(np.array_equal(whole[name], batched[name]) for name in whole)


@pytest.mark.parametrize("params", [{"steps": 17}, {"steps": 22}, {"steps": 22, "exercise": "european"}])
def test_segments_change_no_bit(device, params, monkeypatch):
    own = case("fp32", 1300, **params)
    _, whole = launch(device, own)
    monkeypatch.setattr(heston_steps, "_WHOLE_BYTES", 0)
    for room_bytes in (0, 4 * 10**6):
        monkeypatch.setattr(memory, "room_for_scratch", lambda *_, room_bytes=room_bytes: room_bytes)
        assert len(heston_steps._storage(Case(own, device).executor().launch_of(0, 1300)).backward) > 3
        _, in_segments = launch(device, own)
        assert all(np.array_equal(whole[name], in_segments[name]) for name in whole)


def test_the_default_fits_a_4_gb_gpu_whose_buffers_are_a_quarter_of_that(monkeypatch):
    monkeypatch.setattr(memory, "available_memory_bytes", lambda: 2 * 10**9)
    context = SimpleNamespace(device=gpu("opencl:0:0", max_buffer_bytes=10**9), free_memory_bytes=lambda: 35 * 10**8)
    own = case(size=25_000)
    text = own.benchmark.implementations[0]
    whole = Launch(
        own, 0, 25_000, text.gpu_shape.tile, text.gpu_shape, memory.room_for_scratch(context, memory.UNSHARED), 10**9
    )
    assert memory.items_that_fit(context, text, whole) == 25_000
    assert sum(slot.size_bytes for slot in layout(text, whole).values()) < 3 * 10**9


def test_the_base_cases_policy_fails_in_a_bumped_scenario_even_if_it_is_reported(device):
    own = case(size=3000, steps=6, assets=2)
    _, outputs = launch(device, own)
    simulate, *terms = heston_greeks._model(own, 0, 3)
    outputs["fits"][3] = outputs["fits"][0]
    outputs["payoff"][:, 3] = walk_back(*simulate(slice(0, 3000)), *terms, outputs["fits"][0], 0).payoffs
    outputs["effect"] = heston_greeks._effects(own, outputs["payoff"])[0]
    assert "least squares of the fit in scenario 3" in validate_chunk(own, 0, {}, outputs, "full").failure


def test_the_certificate_is_the_same_from_several_processes(monkeypatch):
    monkeypatch.setattr(certificates, "_PROCESS_S", 1e-9)
    own = case(size=9000, steps=3, assets=2, greeks="none")
    outputs = own.benchmark.reference(own, np.arange(9000), {})
    alone, shared = (heston_greeks._certify(own, {}, outputs, True, threads) for threads in (1, 3))
    np.testing.assert_allclose(shared.tolerances["payoff"], alone.tolerances["payoff"], rtol=1e-6)
    assert (shared.tolerances["payoff"] > 0).all()
    assert max(check.error_ratio for check in shared.checks) < 1


def test_a_sweep_certifies_the_same_answers_once_and_any_others_anew(tmp_path):
    certified = []

    def certify(*arguments):
        certified.append(arguments)
        return heston_greeks._certify(*arguments)

    own = case(size=50, steps=2, assets=2)
    own = replace(own, benchmark=replace(own.benchmark, certify=certify))
    outputs = own.benchmark.reference(own, np.arange(50), {})
    failures = [validate(own, 0, {}, outputs, References(own, "full", tmp_path)).failure for _ in range(2)]
    assert (failures, len(certified)) == ([None, None], 1)
    outputs["payoff"][7, 3] += 1
    assert "item 7" in validate(own, 0, {}, outputs, References(own, "full", tmp_path)).failure


def test_auto_certifies_the_base_case_and_a_sample_and_says_so(monkeypatch):
    monkeypatch.setattr(certificates, "_CERTIFYING_S", 0)
    own = case(size=50, steps=2, assets=2)
    outputs = own.benchmark.reference(own, np.arange(50), {})
    verdicts = [validate_chunk(own, 0, {}, outputs, mode) for mode in ("auto", "full")]
    assert [(each.sample, each.checked) for each in verdicts] == [("2 of 31 scenarios", 3), ("", 50)]


def test_a_kernel_cannot_know_which_scenarios_will_be_certified(monkeypatch):
    monkeypatch.setattr(certificates, "_CERTIFYING_S", 0)
    own, picked, model = case(size=20, steps=1, assets=2), set(), heston_greeks._model
    outputs = own.benchmark.reference(own, np.arange(20), {})
    monkeypatch.setattr(heston_greeks, "_model", lambda *given: picked.add(given[2]) or model(*given))
    for _ in range(8):
        outputs["payoff"][0, -1] += 1
        validate_chunk(own, 0, {}, outputs, "auto")
    assert len(picked) > 4


@pytest.mark.parametrize(
    ("params", "cause"),
    [
        ({"correlation": -0.3}, "isn't positive definite. It must be well inside -0.25 to 1"),
        ({"correlation": -0.2495}, "once a pair's is moved by -0.01"),
        ({"correlation": 0.995}, "once a pair's is moved by"),
        ({"assets": 11}, "assets"),
    ],
)
def test_parameters_that_make_no_sense_are_refused(params, cause):
    with pytest.raises(finbench.InputError, match=cause):
        finbench.run("heston-greeks", params=params)


def test_what_cannot_fit_is_refused_with_the_figures():
    result = cli("run heston-greeks --backend numba --size 1e8")
    assert (result.returncode, "one launch of 100,000,000 paths needs" in result.words) == (3, True)
