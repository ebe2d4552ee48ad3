"""heston-greeks's scenarios: the bumps behind each Greek, the tracks that they need, and batches that fit memory.

A track is one asset's simulated variance or spot, on every path. It fills one plane of a buffer.
"""

from __future__ import annotations

import functools
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeVar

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
# The most scenarios that an estimate combines, as in kernels/heston_greeks.h.
_DIFFERENCE_TERMS = 4
# A bump is a parameter's name, the assets that it changes for, and the amount added.
Bump = tuple[str, tuple[int, ...], float]
Scenario = tuple[Bump, ...]
# Each estimate's name, and its weight on each scenario's payoff.
Differences = Mapping[str, Mapping[Scenario, float]]
BASE: Scenario = ()


def step_count(params: Params) -> int:
    return int(params["steps"])


def first_date(params: Params) -> int:
    """The first date that allows exercise."""
    return step_count(params) if params["exercise"] == "european" else 1


def date_count(params: Params) -> int:
    """The number of dates that allow exercise."""
    return step_count(params) + 1 - first_date(params)


def reference_s(params: Params, paths: int) -> float:
    """About how many seconds of one core the reference takes for so many paths of one scenario."""
    return step_count(params) * (1e-3 + paths * (int(params["assets"]) + 1) * 250e-9)


def _central_difference(name: str, assets: tuple[int, ...], step: float, sign: int = 1) -> dict[Scenario, float]:
    return {((name, assets, way * step),): sign * way / (2 * step) for way in (1, -1)}


def variance_of(params: Params) -> Variance:
    from finbench.reference.heston_formula import Variance

    return Variance(*(float(params[name]) for name in (*VARIANCE_TERMS, "leverage")))


def spot_bump(params: Params) -> float:
    """The relative bump of a spot. A difference is near the derivative only if it is short beside the spot's spread."""
    deviation = math.sqrt(variance_of(params).total(float(params["expiry"])))
    return min(ASSET_BUMP, _BUMP_PER_DEVIATION * deviation)


def greek_groups(params: Params) -> Iterator[Differences]:
    """The Greeks' differences, in groups that share no scenario but the base case, and so can go to different ranks."""
    if params["greeks"] == "none":
        return
    assets, step = range(int(params["assets"])), spot_bump(params) * float(params["spot"])
    yield {"theta": _central_difference("expiry", (), EXPIRY_BUMP * float(params["expiry"]), -1)}
    yield {"rho": _central_difference("rate", (), RATE_BUMP)}
    for j in assets:
        delta = _central_difference("spot", (j,), step)
        yield {f"delta_{j + 1}": delta, f"gamma_{j + 1}": {**dict.fromkeys(delta, step**-2), BASE: -2 * step**-2}}
    for i, j in itertools.combinations(assets, 2):
        corners = itertools.product((1, -1), repeat=2)
        weights = {(("spot", (i,), a * step), ("spot", (j,), b * step)): a * b / (4 * step**2) for a, b in corners}
        yield {f"cross_gamma_{i + 1}_{j + 1}": weights}  # type: ignore[dict-item]
    for name, j in itertools.product(VARIANCE_TERMS, assets):
        yield {f"vega_{name}_{j + 1}": _central_difference(name, (j,), ASSET_BUMP * float(params[name]))}
    for i, j in itertools.combinations(assets, 2):
        yield {f"correlation_vega_{i + 1}_{j + 1}": _central_difference("correlation", (i, j), CORRELATION_BUMP)}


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
    """Refuse a correlation matrix that isn't positive definite, bumped or not. One pair's bump stands for all."""
    assets, is_bumped = int(params["assets"]), params["greeks"] == "all"
    for way in (0, 1, -1) if assets > 1 and is_bumped else (0,):
        bump = (("correlation", (0, 1), way * CORRELATION_BUMP),) if way else BASE
        if np.linalg.eigvalsh(market_of(params, bump).correlation).min() < 1e-9:
            when = f", once a pair's is moved by {way * CORRELATION_BUMP:+} for its Greek" if way else ""
            raise InputError(
                f"With {assets} assets and correlation {params['correlation']}, the correlation matrix isn't positive "
                f"definite{when}. It must be well inside {-1 / (assets - 1):.3g} to 1."
            )


class ScenarioBatch(NamedTuple):
    """Scenarios whose tracks are in memory at the same time."""

    scenarios: range
    # The tracks to simulate for these scenarios, and how many of the base case's tracks stay in their planes.
    variance_tracks: range
    spot_tracks: range
    kept: int

    @property
    def shifts(self) -> tuple[int, ...]:
        """For the variances and the spots, what to subtract from the number of a batch's track to get its plane."""
        return tuple(max(tracks.start - self.kept, 0) for tracks in (self.variance_tracks, self.spot_tracks))


@dataclass(frozen=True)
class ScenarioPlan:
    """The scenarios, the estimates' names, and the tables that kernels/heston_greeks.h reads."""

    scenarios: Sequence[Scenario]
    estimates: Sequence[str]
    tables: Mapping[str, Array]
    assets: int
    # Before each scenario, and after the last: the number of variance tracks so far, and of spot tracks.
    track_counts: Sequence[tuple[int, int]]

    def planes(self, room: int, most_in_a_buffer: int) -> tuple[int, int]:
        """Share `room` planes between the variances and the spots, giving each at least what one scenario needs."""
        (variances, spots), assets = self.track_counts[-1], self.assets
        for_variances = min(variances, max(assets + 1, min(room * variances // (variances + spots), most_in_a_buffer)))
        return for_variances, min(spots, max(2 * assets - 1, assets + 1, min(room - for_variances, most_in_a_buffer)))

    def batches(self, planes: tuple[int, int]) -> Iterator[ScenarioBatch]:
        """Cut the scenarios into runs whose tracks fit in that many planes of variances and of spots."""
        first, kept = 0, self.assets

        def ending_before(stop: int) -> ScenarioBatch:
            tracks = map(range, self.track_counts[first], self.track_counts[stop])
            return ScenarioBatch(range(first, stop), *tracks, kept)  # type: ignore[call-arg, arg-type]

        for number, scenario in enumerate(self.scenarios):
            buffers = zip(self.track_counts[first], self.track_counts[number + 1], planes, strict=True)
            if any(stop - max(start, kept) > size - kept for start, stop, size in buffers):
                yield ending_before(number)
                # The expiry's bumps come last and share nothing, so they may take the base case's planes.
                first, kept = number, 0 if _changes_expiry(scenario) else kept
        yield ending_before(len(self.scenarios))


def _changes_expiry(scenario: Scenario) -> bool:
    return any(name == "expiry" for name, *_ in scenario)


class _VarianceTrack(NamedTuple):
    """A row of `variance_assets`, and one of `variance_tracks`."""

    asset: int
    constants: tuple[float, ...]


class _SpotTrack(NamedTuple):
    """A row of `spot_sources`, and one of `spot_tracks`."""

    asset: int
    variance_track: int
    constants: tuple[float, ...]


_Track = TypeVar("_Track", _VarianceTrack, _SpotTrack)


def _step_constants(market: Market, steps: int) -> Iterator[tuple[tuple[float, ...], tuple[float, ...]]]:
    """Each asset's VarianceTrack and SpotTrack, which kernels/heston_greeks.h describes."""
    dt, cholesky = market.expiry / steps, np.linalg.cholesky(market.correlation)
    for j, (q, first, kappa, theta, sigma, rho) in enumerate(np.hstack(market[3:-1]).tolist()):
        reversion = -math.expm1(-kappa * dt)
        spread = sigma**2 * reversion / kappa
        leverage = rho / sigma * math.sqrt(2 * kappa * dt / (reversion * (2 - reversion)))
        # The variance's integral over a step is `weight` times the sum of its two ends, plus `rest`.
        weight = math.tanh(kappa * dt / 2) / kappa
        rest = theta * max(dt - 2 * weight, 0)
        variance = (spread * (1 - reversion), spread * theta * reversion / 2)
        spot = (-q * dt - rest / 2, leverage, -weight / 2, (1 - rho**2) * weight, (1 - rho**2) * rest, *cholesky[j])
        yield (first, theta, reversion, *variance), (first, theta, reversion, *spot)


def _number_of(track: _Track, tracks: list[_Track]) -> int:
    """The number of the base case's track for that asset, if it is the same. Otherwise the track is added."""
    if track.asset < len(tracks) and tracks[track.asset] == track:
        return track.asset
    tracks.append(track)
    return len(tracks) - 1


def _difference_tables(differences: Differences, scenarios: Sequence[Scenario]) -> dict[str, Array]:
    shape = (len(differences), _DIFFERENCE_TERMS)
    numbers, weights = np.zeros(shape, np.uint32), np.zeros(shape)
    for k, terms in enumerate(differences.values()):
        numbers[k, : len(terms)] = [scenarios.index(scenario) for scenario in terms]
        weights[k, : len(terms)] = list(terms.values())
    return {"difference_scenarios": numbers, "difference_weights": weights}


@functools.lru_cache(4)
def _plan(settings: tuple[tuple[str, object], ...], share: tuple[int, int]) -> ScenarioPlan:
    params: Params = dict(settings)  # type: ignore[arg-type]
    steps, assets, (rank, ranks) = int(params["steps"]), int(params["assets"]), share
    greeks = {name: weights for group in list(greek_groups(params))[rank::ranks] for name, weights in group.items()}
    differences: Differences = {"price": {BASE: 1.0}, **greeks}
    scenarios = sorted(dict.fromkeys(each for weights in differences.values() for each in weights), key=_changes_expiry)
    variances: list[_VarianceTrack] = []
    spots: list[_SpotTrack] = []
    rows, tracks, windows, counts = [], [], [], [(0, 0)]
    for scenario in scenarios:
        market = market_of(params, scenario)
        for j, (variance, spot) in enumerate(_step_constants(market, steps)):
            variance_track = _number_of(_VarianceTrack(j, variance), variances)
            tracks.append((_number_of(_SpotTrack(j, variance_track, spot), spots), variance_track))
        rows.append([market.rate * market.expiry / steps, *market.spot[:, 0] / float(params["strike"])])
        windows.append(window(side_of(params), market.rate, float(params["dividend"]), market.expiry / steps))
        counts.append((len(variances), len(spots)))
    tables = {
        "scenarios": np.array(rows),
        "scenario_tracks": np.array(tracks, np.uint32).reshape(-1, assets, 2),
        "windows": np.array(windows, float),
        "variance_tracks": np.array([track.constants for track in variances]),
        "variance_assets": np.array([track.asset for track in variances], np.uint32),
        "spot_tracks": np.array([track.constants for track in spots]),
        "spot_sources": np.array([(track.asset, track.variance_track) for track in spots], np.uint32),
        **_difference_tables(differences, scenarios),
    }
    return ScenarioPlan(scenarios, list(differences), tables, assets, counts)


def plan_of(problem: Problem) -> ScenarioPlan:
    """The plan for the base case and for this rank's share of the Greeks."""
    return _plan(tuple(problem.params.items()), problem.share)
