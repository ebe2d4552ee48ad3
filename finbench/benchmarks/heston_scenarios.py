"""heston-greeks's scenarios: the bumps behind each Greek, the tracks that they need, and batches that fit."""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from finbench.benchmarks.early_exercise import side_of, window
from finbench.errors import InputError
from finbench.spec import Array, Params, Problem

if TYPE_CHECKING:
    from finbench.reference.heston import Market
    from finbench.reference.heston_formula import Variance

VARIANCE_TERMS = ("variance", "reversion", "long_variance", "vol_of_vol")
# The first two are relative, and the others absolute.
EXPIRY_BUMP, ASSET_BUMP, RATE_BUMP, CORRELATION_BUMP = 0.01, 0.02, 0.001, 0.01
_BUMP_PER_DEVIATION = 0.125
# A parameter, the assets that it is changed for, and what is added to it.
Bump = tuple[str, tuple[int, ...], float]
Scenario = tuple[Bump, ...]
# Each estimate's name, and its weight on each scenario's payoff.
Differences = Mapping[str, Mapping[Scenario, float]]
BASE: Scenario = ()


def _slope(name: str, assets: tuple[int, ...], step: float, sign: int = 1) -> dict[Scenario, float]:
    return {((name, assets, way * step),): sign * way / (2 * step) for way in (1, -1)}


def variance_of(params: Params) -> Variance:
    from finbench.reference.heston_formula import Variance

    return Variance(*(float(params[name]) for name in (*VARIANCE_TERMS, "leverage")))


def spot_bump(params: Params) -> float:
    """The relative bump of a spot. A difference is near the derivative only if it is short beside the spot's spread."""
    deviation = math.sqrt(variance_of(params).total(float(params["expiry"])))
    return min(ASSET_BUMP, _BUMP_PER_DEVIATION * deviation)


def greek_groups(params: Params) -> Iterator[Differences]:
    """Greeks that share a scenario other than the base case are one group."""
    if params["greeks"] == "none":
        return
    assets, step = range(int(params["assets"])), spot_bump(params) * float(params["spot"])
    yield {"theta": _slope("expiry", (), EXPIRY_BUMP * float(params["expiry"]), -1)}
    yield {"rho": _slope("rate", (), RATE_BUMP)}
    for j in assets:
        delta = _slope("spot", (j,), step)
        yield {f"delta_{j + 1}": delta, f"gamma_{j + 1}": {**dict.fromkeys(delta, step**-2), BASE: -2 * step**-2}}
    for i, j in itertools.combinations(assets, 2):
        corners = itertools.product((1, -1), repeat=2)
        weights = {(("spot", (i,), a * step), ("spot", (j,), b * step)): a * b / (4 * step**2) for a, b in corners}
        yield {f"cross_gamma_{i + 1}_{j + 1}": weights}  # type: ignore[dict-item]
    for name, j in itertools.product(VARIANCE_TERMS, assets):
        yield {f"vega_{name}_{j + 1}": _slope(name, (j,), ASSET_BUMP * float(params[name]))}
    for i, j in itertools.combinations(assets, 2):
        yield {f"correlation_vega_{i + 1}_{j + 1}": _slope("correlation", (i, j), CORRELATION_BUMP)}


def market_of(params: Params, scenario: Scenario) -> Market:
    from finbench.reference.heston import Market

    assets, rho = int(params["assets"]), float(params["correlation"])
    terms = {name: np.full((assets, 1), float(params[name])) for name in Market._fields[2:-1]}
    terms["correlation"] = rho + (1 - rho) * np.eye(assets)
    np.fill_diagonal(terms["correlation"], 1)
    times = {name: float(params[name]) for name in ("expiry", "rate")}
    for name, which, change in scenario:
        if name in times:
            times[name] += change
        else:
            terms[name][(which, which[::-1]) if name == "correlation" else which] += change
    return Market(**times, **terms)  # type: ignore[arg-type]


def check_correlation(params: Params) -> None:
    """All pairs are alike, so one stands for all."""
    assets, is_bumped = int(params["assets"]), params["greeks"] == "all"
    for way in (0, 1, -1) if assets > 1 and is_bumped else (0,):
        bump = (("correlation", (0, 1), way * CORRELATION_BUMP),) if way else BASE
        if np.linalg.eigvalsh(market_of(params, bump).correlation).min() < 1e-9:
            when = f", once a pair's is moved by {way * CORRELATION_BUMP:+} for its Greek" if way else ""
            raise InputError(
                f"With {assets} assets and correlation {params['correlation']}, the correlation matrix isn't positive "
                f"definite{when}. It must be well inside {-1 / (assets - 1):.3g} to 1."
            )


class Batch(NamedTuple):
    scenarios: range
    # The tracks that are simulated for it, and how many of the base case's it keeps.
    variance_tracks: range
    spot_tracks: range
    kept: int

    @property
    def shifts(self) -> tuple[int, ...]:
        """For each pool: what to take from the number of one of the batch's own tracks, to give its plane."""
        return tuple(max(tracks.start - self.kept, 0) for tracks in (self.variance_tracks, self.spot_tracks))


@dataclass(frozen=True)
class Plan:
    """The tables that kernels/heston_greeks.h and kernels/lib/best_asset.h describe."""

    scenarios: Sequence[Scenario]
    estimates: Sequence[str]
    tables: Mapping[str, Array]
    assets: int
    # Before each scenario, and after the last: the number of variance tracks so far, and of spot tracks.
    track_counts: Sequence[tuple[int, int]]

    def planes(self, room: int, most_in_a_buffer: int) -> tuple[int, int]:
        """How many planes the two pools get out of `room`. They never get fewer than one scenario needs."""
        (variances, spots), assets = self.track_counts[-1], self.assets
        for_variances = min(variances, max(assets + 1, min(room * variances // (variances + spots), most_in_a_buffer)))
        return for_variances, min(spots, max(2 * assets - 1, assets + 1, min(room - for_variances, most_in_a_buffer)))

    def batches(self, planes: tuple[int, int]) -> Iterator[Batch]:
        first, kept = 0, self.assets

        def ending_before(stop: int) -> Batch:
            tracks = map(range, self.track_counts[first], self.track_counts[stop])
            return Batch(range(first, stop), *tracks, kept)  # type: ignore[call-arg, arg-type]

        for number, scenario in enumerate(self.scenarios):
            pools = zip(self.track_counts[first], self.track_counts[number + 1], planes, strict=True)
            if any(stop - max(start, kept) > size - kept for start, stop, size in pools):
                yield ending_before(number)
                # The expiry's bumps come last and share nothing, so they may take the base case's planes.
                first, kept = number, 0 if _changes_expiry(scenario) else kept
        yield ending_before(len(self.scenarios))


def _changes_expiry(scenario: Scenario) -> bool:
    return any(name == "expiry" for name, *_ in scenario)


def _tracks(market: Market, steps: int) -> Iterator[tuple[tuple[float, ...], tuple[float, ...]]]:
    """For each asset: its row of `variance_tracks`, and its row of `spot_tracks` less the first two numbers."""
    dt, cholesky = market.expiry / steps, np.linalg.cholesky(market.correlation)
    for j, (q, first, kappa, theta, sigma, rho) in enumerate(np.hstack(market[3:-1]).tolist()):
        rise = -math.expm1(-kappa * dt)
        spread = sigma**2 * rise / kappa
        lever = rho / sigma * math.sqrt(2 * kappa * dt / (rise * (2 - rise)))
        # The variance's integral over a step is this weight times the sum of its ends, plus the rest.
        weight = math.tanh(kappa * dt / 2) / kappa
        rest = theta * max(dt - 2 * weight, 0)
        step = (-q * dt - rest / 2, lever, -weight / 2, (1 - rho**2) * weight, (1 - rho**2) * rest)
        variance = (j, first, theta, rise, spread * (1 - rise), spread * theta * rise / 2)
        yield variance, (first, theta, rise, *step, *cholesky[j])


@functools.lru_cache(4)
def _plan(settings: tuple[tuple[str, object], ...], share: tuple[int, int]) -> Plan:
    params: Params = dict(settings)  # type: ignore[arg-type]
    steps, assets, (rank, ranks) = int(params["steps"]), int(params["assets"]), share
    own = {name: weights for group in list(greek_groups(params))[rank::ranks] for name, weights in group.items()}
    differences: Differences = {"price": {BASE: 1.0}, **own}
    scenarios = sorted(dict.fromkeys(each for weights in differences.values() for each in weights), key=_changes_expiry)
    variances: list[tuple[float, ...]] = []
    spots: list[tuple[float, ...]] = []
    rows, windows, counts = [], [], [(0, 0)]

    def number_of(track: tuple[float, ...], tracks: list[tuple[float, ...]], j: int) -> int:
        """Asset j's base track if it is the same, or else a new one."""
        if tracks[j : j + 1] != [track]:
            tracks.append(track)
            return len(tracks) - 1
        return j

    for scenario in scenarios:
        market = market_of(params, scenario)
        row = [market.rate * market.expiry / steps]
        for j, (variance, spot) in enumerate(_tracks(market, steps)):
            its_variance = number_of(variance, variances, j)
            row += [
                market.spot[j, 0] / float(params["strike"]),
                number_of((j, its_variance, *spot), spots, j),
                its_variance,
            ]
        rows.append(row)
        windows.append(window(side_of(params), market.rate, float(params["dividend"]), market.expiry / steps))
        counts.append((len(variances), len(spots)))
    pairs = ([(scenarios.index(each), weight) for each, weight in weights.items()] for weights in differences.values())
    tables = {
        "scenarios": np.array(rows),
        "windows": np.array(windows, float),
        "variance_tracks": np.array(variances),
        "spot_tracks": np.array(spots),
        "differences": np.array([own + [(0, 0.0)] * (4 - len(own)) for own in pairs]).reshape(-1, 8),
    }
    return Plan(scenarios, list(differences), tables, assets, counts)


def plan_of(problem: Problem) -> Plan:
    """For the base case and this rank's share of the Greeks."""
    return _plan(tuple(problem.params.items()), problem.share)
