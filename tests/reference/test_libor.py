import numpy as np
import pytest

from finbench.reference import libor

VOLATILITIES = np.full(libor.RATES, 0.2)


def value_and_deltas(draws, volatilities=VOLATILITIES):
    history = libor.evolve(np.full((libor.RATES, draws.shape[1]), 0.05), volatilities, draws)
    rates, value = history[-1], libor.value(history[-1])
    slopes = libor.swap_slopes(rates, libor.swaps(rates)[2] > 0) + libor.discount_slopes(rates, value)
    return value, libor.back(history, volatilities, slopes)


def test_the_path_on_which_every_draw_is_0_3():
    value, deltas = value_and_deltas(np.full((libor.RESETS, 1), 0.3))
    assert value == pytest.approx(224.32331204, abs=5e-9)
    assert deltas[[0, 40, 79], 0] == pytest.approx([-55.38847, 338.10699, 21.34814], abs=5e-6)


@pytest.mark.parametrize("seed", range(3))
def test_every_adjoint_delta_is_the_complex_steps(seed):
    generator = np.random.default_rng(seed)
    draws, volatilities = generator.normal(0.1, 1, (libor.RESETS, 1)), generator.uniform(0.05, 0.3, libor.RATES)
    stepped = libor.evolve(0.05 + 1e-30j * np.eye(libor.RATES), volatilities, draws)[-1]
    value, deltas = value_and_deltas(draws, volatilities)
    assert value > 0
    np.testing.assert_allclose(deltas[:, 0], libor.value(stepped).imag / 1e-30, rtol=1e-11)
