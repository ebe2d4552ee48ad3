import numpy as np
import pytest
from scipy.stats import qmc

from finbench.reference import quasi_monte_carlo, sobol


@pytest.mark.parametrize("first", [0, 70_001])
def test_the_points_are_scipys_in_every_dimension(first):
    engine = qmc.Sobol(1024, scramble=False, bits=32)
    expected = (engine.fast_forward(first) if first else engine).random(64)
    assert np.array_equal(sobol.points(first + np.arange(64), 1024) / 2**32, expected)


def test_the_last_directions_are_scipys_too():
    assert np.array_equal(sobol.directions(1024), qmc.Sobol(1024, scramble=False, bits=32)._sv.T)


@pytest.mark.parametrize("steps", [1, 2, 3, 7, 100, 256])
def test_the_bridge_has_brownian_motions_covariance(steps):
    weights, times = quasi_monte_carlo.bridge(np.eye(steps)), np.arange(1, steps + 1) / steps
    np.testing.assert_allclose(weights @ weights.T, np.minimum.outer(times, times), atol=1e-14)
    np.testing.assert_allclose(weights[:, 0], times)


def test_each_replicate_and_seed_has_shifts_of_its_own():
    shifts = np.array([quasi_monte_carlo.shifts(seed, 8) for seed in (0, 1, 2**32)])
    assert len(np.unique(shifts)) == 3 * 16 * 8
