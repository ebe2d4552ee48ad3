"""How far autocallable's steps and table move a price: `python tools/autocallable_study.py DEVICE SURFACES`.

Under local volatility, one asset's put and digital must be worth what the surface says. This prices both on random
surfaces and schedules, and prints the errors of those that get an estimate, and of those that don't.
"""

import sys
from collections.abc import Iterator

import numpy as np

import finbench
from finbench.benchmarks import AUTOCALLABLE
from finbench.benchmarks.autocallable_doubts import why_too_coarse
from finbench.engine.estimates import estimates_from
from finbench.hardware.device import Device
from finbench.jobs.case import Case
from finbench.jobs.planning.earned_features import with_features
from finbench.reference import black_scholes
from finbench.reference.autocallable import Market, Schedule
from finbench.reference.ssvi import Surface
from finbench.spec import Params, Problem

PATHS = 2**19


def settings(generator: np.random.Generator) -> Iterator[Params]:
    def spread(low: float, high: float) -> float:
        return float(low * (high / low) ** generator.uniform())

    while True:
        observations = int(spread(1, 13))
        params = {**AUTOCALLABLE.defaults, "assets": 1, "rate": 0.0, "dividend": 0.0, "call_barrier": 100.0}
        params |= {"expiry": spread(0.1, 10), "observations": observations, "steps": observations * int(spread(2, 64))}
        params |= {"volatility": spread(0.05, 1), "skew": generator.uniform(-0.95, 0.95), "smile": spread(0.1, 3)}
        try:
            AUTOCALLABLE.check_params(params)
        except finbench.InputError:
            continue
        yield params


def errors(device: Device, params: Params, moneyness: float) -> tuple[float, float]:
    """Those of a put and of a digital at this log of the strike, each on a notional of 1."""
    expiry, variance = float(params["expiry"]), float(params["volatility"]) ** 2 * float(params["expiry"])

    def put(k: float) -> float:
        total = Surface(float(params["skew"]), float(params["smile"])).total_variance(np.array(k), np.array(variance))
        return float(black_scholes.price(True, 1, np.exp(k), expiry, 0, 0, np.sqrt(total / expiry)))

    # The note then pays the lesser of 1 and the spot over the strike, so the payoff is under 1 below the strike.
    changes = {"coupon": 0.0, "knock_in": 100.0, "dividend": moneyness / expiry}
    problem = Problem(AUTOCALLABLE, "fp32", PATHS, {**params, **changes}, 0)
    with Case(problem, device).executor().load(0, PATHS) as chunk:
        chunk.round_trip()
        price, below = (
            estimates_from(problem, [chunk.reductions()])["price"].value,
            (chunk.outputs["payoff"] < 1).mean(),
        )
    strike, step = np.exp(moneyness), 1e-5
    digital = (put(moneyness + step) - put(moneyness - step)) / (2 * step * strike)
    return abs(price - 1 + put(moneyness) / strike), abs(float(below) - digital)


def main() -> None:
    device = with_features(next(each for each in finbench.devices() if each.id == sys.argv[1]))
    generator = np.random.default_rng(0)
    found: dict[str, list[tuple[float, float]]] = {"given": [], "withheld": []}
    for _, params in zip(range(int(sys.argv[2])), settings(generator), strict=False):
        market = Market(1, *(float(params[name]) for name in Market._fields[1:]))
        schedule = Schedule(float(params["expiry"]), int(params["observations"]), int(params["steps"]))
        moneyness = generator.uniform(-1.5, 0.5) * market.volatility * np.sqrt(schedule.expiry)
        found["withheld" if why_too_coarse(market, schedule) else "given"].append(errors(device, params, moneyness))
    for name, own in found.items():
        for title, values in zip(("put", "digital"), np.transpose(own), strict=True):
            print(f"{len(own)} {name}, {title}: median {np.median(values):.4f}, worst {values.max():.4f}")


if __name__ == "__main__":
    main()
