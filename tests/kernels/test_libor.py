import numpy as np
import pytest

import finbench
from support import estimates, launch, problem, validate_chunk, verdict_of

# Each with its standard error.
EXPECTED = {"value": (47.66, 0.07), "delta_0": (-11.85, 0.05), "delta_40": (135.0, 0.4), "delta_79": (15.41, 0.05)}


def test_the_default_problems_value_and_deltas(device, precision):
    found = estimates(device, problem("libor", precision, 96_000))
    assert list(found) == ["value", *(f"delta_{i}" for i in range(80))]
    for name, (value, error) in EXPECTED.items():
        assert found[name].value == pytest.approx(value, abs=3 * np.hypot(error, found[name].standard_error))
        assert found[name].standard_error < 0.01 * abs(value)


@pytest.mark.parametrize(
    "params",
    [{}, {"forward": 0.2, "volatility": 0.35}, {"forward": 1e-4}, {"forward": 0.03, "volatility": 0.3}],
    ids=str,
)
def test_every_path_passes_at_awkward_sizes(device, precision, params):
    assert [verdict_of(device, problem("libor", precision, size, 5, **params)).failure for size in (1, 301)] == [
        None
    ] * 2


def test_with_no_greeks_the_value_is_the_same_and_stands_alone(device, precision):
    whole, alone = (launch(device, problem("libor", precision, 200, greeks=which))[1] for which in ("all", "none"))
    np.testing.assert_allclose(alone["value"], whole["value"], atol=1e5 * np.finfo(whole["value"].dtype).eps)
    assert "delta" not in alone
    (case,) = finbench.run("libor", device=device.id, precision=precision, size=200, params={"greeks": "none"}).cases
    assert (case.status, list(case.estimates)) == ("passed", ["value"])


def test_swaptions_at_their_strike_may_count_either_way_but_no_more(device, precision):
    # With no volatility every swap's rate is the forward, which is the middle strike.
    def outputs_at(forward):
        case = problem("libor", precision, 3, forward=forward, volatility=0)
        return case, launch(device, case)[1]

    case, outputs = outputs_at(0.05)
    assert validate_chunk(case, 0, {}, outputs, "full").failure is None
    low, high = (case.benchmark.reference(case, np.arange(3), {})[bound] for bound in ("low", "high"))
    np.testing.assert_allclose(low[:, 40], outputs_at(0.04999)[1]["delta"][:, 40], rtol=1e-3)
    np.testing.assert_allclose(high[:, 40], outputs_at(0.05001)[1]["delta"][:, 40], rtol=1e-3)
    outputs["delta"][:, 40] = 1.001 * high[:, 40]
    assert "delta[40]" in validate_chunk(case, 0, {}, outputs, "full").failure
