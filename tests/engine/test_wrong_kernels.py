"""Validation can fail: each of these kernels is wrong in one small way."""

import pytest

from finbench.engine import references
from finbench.jobs.run.measure import measure
from finbench.jobs.run.rows import make_row
from support import BENCHMARKS, check_by_blocks, edited_case, problem

pytestmark = pytest.mark.slow
STORE = "price[i] = option_price("
LSM, HESTON = "longstaff-schwartz steps=12", "heston-greeks steps=6 assets=2"
HALF = ("paid[turn], in_the_money(s,", "paid[turn], (scalar)(turn % 2) * in_the_money(s,")
ALL = ("s.x > 0 && is_path > 0", "is_path > 0")
QMC, GRID, CVA = "quasi-monte-carlo steps=35", "finite-difference steps=35", "cva trades=200 assets=5 dates=6"
VAR = "value-at-risk factors=15 desks=40"
NOTE = "autocallable steps=84"
SIZES = {
    "value-at-risk": 250,
    "monte-carlo": 1001,
    "binomial": 501,
    "heston-greeks": 2001,
    "libor": 101,
    "finite-difference": 101,
    "cva": 101,
    "autocallable": 2001,
}
WRONG = {
    "d1 and d2 swapped": (
        "black-scholes",
        [("density, side * s.d1)", "density, side*s.d2)"), ("density, side * s.d2)", "density, side*s.d1)")],
        "price is",
    ),
    "one element unwritten": ("black-scholes", [(STORE, f"if (i != 12345) {STORE}")], "item 12,345 (type"),
    "a NaN": ("black-scholes", [(STORE, "price[i] = i == 7 ? sqrt(-spot[i]) : option_price(")], "price is nan"),
    "a part in 100,000": ("black-scholes", [(STORE, "price[i] = 1.00001f * option_price(")], "price is"),
    "a hair below zero": ("black-scholes", [(STORE, "price[i] = -1e-20f + option_price(")], "never negative"),
    "249 steps for 250": (
        "monte-carlo",
        [("item_position(i), steps)", "item_position(i), steps - 1)")],
        "payoff is",
    ),
    "nine rounds of Philox": ("monte-carlo", [("round < 10", "round < 9")], "payoff is"),
    "padding in the mean": ("monte-carlo", [("moments(payoffs, count,", "moments(payoffs, count + 1,")], "count in"),
    "a biased mean": ("monte-carlo", [("mine[1] = centre;", "mine[1] = centre * 1.0001f;")], "mean of its own"),
    "a low standard error": (
        "monte-carlo",
        [("sqrt(sum_of_squares)", "0.999f * sqrt(sum_of_squares)")],
        "standard error",
    ),
    "no reduction": (
        "monte-carlo",
        [("store_moments(payoffs,", "if (!steps) store_moments(payoffs,")],
        "payoff_moments (never written)",
    ),
    "an Asian mean a step early": (
        "monte-carlo payoff=asian steps=8",
        [("4 * block + 4,", "4 * block + 3,")],
        "payoff is",
    ),
    "a continuous geometric mean": (
        "monte-carlo payoff=geometric-asian",
        [("(m.steps + 1) / 2", "m.steps / 2")],
        "payoff is",
    ),
    "30E/360 for Bond Basis": ("bonds", [("first == 30 || day_count == THIRTY_E_360", "true")], "wrong"),
    "settlement's coupon to the buyer": ("bonds", [(".serial > date.serial", ".serial >= date.serial")], "wrong"),
    "a stub taken for a whole period": (
        "bonds",
        [("p.end.serial - whole_start", "p.end.serial - p.start.serial")],
        "wrong",
    ),
    "a solve cut short": ("bonds", [("MOST_EVALUATIONS 32", "MOST_EVALUATIONS 3")], "is nan"),
    "delivery's coupon left out": ("repo", [("p.end.serial <= end.serial", "p.end.serial < end.serial")], "wrong"),
    "theta without the dividend": ("greeks", [("dividend * asset_term - rate", "-rate")], "theta is"),
    "gamma a part in 10,000 high": ("greeks", [("g.gamma = ", "g.gamma = 1.0001f * ")], "gamma is"),
    "too few iterations": ("implied-vol", [("(FP64 ? 3 : 2)", "0")], "implied_volatility is"),
    "no room for rounding": ("implied-vol", [("4 * EPSILON", "40 * EPSILON")], "wrong"),
    "6 steps for 8": ("binomial steps=8", [("step = steps - steps % 2;", "step = steps - 2;")], "price is"),
    "exercise at every other step": (
        "binomial steps=8",
        [("n.after, half_above[j])", "n.after, (real)0)"), ("v[0], half_below)", "v[0], (real)0)")],
        "price is",
    ),
    "February taken for a whole period": ("bonds", [("? 27 : 28", "? 30 : 30")], "wrong"),
    "a regression on half of the paths": (LSM, [HALF], "least squares"),
    "a regression on all the paths": (LSM, [ALL], "least squares"),
    "a regression without its cube": (
        LSM,
        [("a[j][j] > least[j] ?", "j < 3 && a[j][j] > least[j] ?")],
        "least squares",
    ),
    "a date left out": (
        LSM,
        [
            (
                "paid[turn] = after_exercise(fit, states",
                "paid[turn] = date == 4 ? paid[turn] : after_exercise(fit, states",
            )
        ],
        "payoff is",
    ),
    "exercise for less than the forward pays": (
        f"{LSM} type=call spot=40 expiry=10 volatility=0.5",
        [("low = windows[0], high = windows[1]", "low = 0, high = 3e38f")],
        "wrong",
    ),
    "cash flows not discounted": (LSM, [("scalar_exp(d.log_discount * date)", "scalar_exp(0)")], "payoff is"),
    "Heston's regression on half of the paths": (HESTON, [HALF], "least squares"),
    "Heston's regression on all the paths": (HESTON, [ALL], "least squares"),
    "one of Heston's dates left out": (
        HESTON,
        [("= after_exercise(fit, s,", "= date == 4 ? held : after_exercise(fit, s,")],
        "payoff[",
    ),
    "the base case's policy for every scenario": (
        HESTON,
        [("fit[k] = fits[fit_offset(induction, scenario,", "fit[k] = fits[fit_offset(induction, 0,")],
        "payoff[",
    ),
    "an Euler step for QE": (
        HESTON,
        [("return larger(next,", "return larger(mean + root(t.slope * v + TINY) * z,")],
        "payoff[",
    ),
    "a spot that follows the variance's drift": (
        HESTON,
        [("t.leverage * (next - mean)", "t.leverage * (next - v[n])")],
        "payoff[",
    ),
    "QE without its exponential branch": (HESTON, [("next = psi > REAL(1.5) ?", "next = psi < 0 ?")], "payoff["),
    "the first asset's variance for the leader's": (
        HESTON,
        [("other = candidate(d, j, i)", "other = best")],
        "wrong",
    ),
    "a one-sided difference": (HESTON, [("n < DIFFERENCE_TERMS", "n < 1")], "effect["),
    "no drift from a rate's own term": (
        "libor",
        [("sums[n] - REAL(0.5) * vol);", "sums[n] - vol * u * reciprocal(1 + u) - REAL(0.5) * vol);")],
        "wrong",
    ),
    "an adjoint that ignores the drift": ("libor", [("adjoint += sum_adjoints[n] *", "adjoint += 0 *")], "delta["),
    "one delta stored": ("libor", [("store_value(delta,", "if (i == 79) store_value(delta,")], "never written"),
    "a quarter of the draws 0.3": ("libor", [("sums[n] = 2 * z.z0,", "sums[n] = 0.6f,")], "wrong"),
    "a swaption left out": ("libor", [("m != 20 && m != 28", "m != 20")], "wrong"),
    "a delta's mean a little high": ("libor", [("= centre, mine[3]", "= 1.001f * centre, mine[3]")], "mean of its own"),
    "points in natural order": (QMC, [("gray = number ^ number >> 1", "gray = number")], "payoff is"),
    "one shift for all the replicates": (QMC, [("* k + replicate + lane]", "* k]")], "payoff is"),
    "the bridge's last date interpolated": (
        QMC,
        [("+ deviation * span.deviation *", "+ (k + 1 < dimensions) * deviation * span.deviation *")],
        "payoff is",
    ),
    "a tile left out of the replicates": (QMC, [("tile < tiles; tile +=", "tile + 1 < tiles; tile +=")], "replicate"),
    "projection for the splitting": (
        GRID,
        [("*lifted = fused(*value, splat(2), -held)", "*lifted = *value")],
        "wrong",
    ),
    "a scan cut short": (
        "finite-difference steps=3",
        [(f"gap < WORK_GROUP_SIZE; gap *= {n}", f"gap < 4; gap *= {n}") for n in (2, 4)],
        "wrong",
    ),
    "a time step left out": (GRID, [("n = 0; n < coming", "n = 1; n < coming")], "wrong"),
    "gamma by the log of the spot": (GRID, [("gamma[i] = bend /", "gamma[i] = (bend + slope) /")], "gamma is"),
    "no netting": (
        CVA,
        [("+= t.weight * trade_value(t,", "+= larger(t.weight, (real)0) * trade_value(t,")],
        "wrong",
    ),
    "one netting set": (CVA, [("(uint32)t.netting_set}", "0}")], "wrong"),
    "a trade left out": ("cva dates=5", [("(trades - 1 - start) / assets", "(trades - 2 - start) / assets")], "wrong"),
    "assets that aren't correlated": (CVA, [("done / 4, 0);", "done / 4, asset + 77);")], "wrong"),
    "a quantile from half of the paths": (
        CVA,
        [("VECTOR_WIDTH, count, wanted", "VECTOR_WIDTH, count / 2, wanted")],
        "highest",
    ),
    "a quantile to 16 bits": (VAR, [("while (shift > 0 &&", "while (shift > 16 &&")], "highest"),
    "the last factor left out": (
        VAR,
        [("row < rows &&", "row < rows - 1 &&")],
        "loss",
    ),
    "log-returns for returns": (VAR, [("= exp_less_one(packet.at[place]);", "*= 1;")], "loss"),
    "returns to second order": (
        VAR,
        [("= exp_less_one(packet.at[place]);", "*= 1 + packet.at[place] / 2;")],
        "loss",
    ),
    "no gamma": (VAR, [("add_product(returns, 1,", "if (!depth) add_product(returns, 1,")], "loss"),
    "tables in TF32": (
        VAR,
        [
            (
                "factor * table[row * columns + column]",
                "as_float(as_uint(factor * table[row * columns + column]) + 4096 & -8192)",
            )
        ],
        "loss",
    ),
    "a desk left out of the firm": (VAR, [("row + n <= desks ?", "row + n < desks ?")], "the firm's highest"),
    "a knock-in watched only on observation dates": (
        NOTE,
        [("lowest = lesser(lowest, worst);", "if (steps_left == 0) lowest = lesser(lowest, worst);")],
        "payoff is",
    ),
    "missed coupons forgotten": (NOTE, [("path, due - paid);", "path, splat(0));")], "payoff is"),
    "a coupon barrier a part in 1,000 high": (
        NOTE,
        [(">= note.coupon_barrier", ">= note.coupon_barrier + 0.001f")],
        "payoff is",
    ),
    "every other row of volatilities": (NOTE, [("(row * ASSETS +", "(row / 2 * 2 * ASSETS +")], "wrong"),
    "a look-up half a cell out": (NOTE, [("REAL(80.5)", "REAL(80.0)")], "wrong"),
    "volatilities a part in 10,000 high": (NOTE, [("return fused(slope,", "return 1.0001f * fused(slope,")], "wrong"),
    "draws that follow a path's place in the list": (
        NOTE,
        [("= walk(p, lines, seed, first,", "= walk(p, lines, seed, first + slot - path,")],
        "wrong",
    ),
    "a life that overstates the work": (NOTE, [("splat(p.time)", "splat(1.0001f * p.time)")], "life is"),
}


def row_for(device, workload, replacements):
    name, *settings = workload.split()
    kinds = {parameter.name: parameter for parameter in BENCHMARKS[name].parameters}
    params = {key: kinds[key].parse(value) for key, value in (setting.split("=") for setting in settings)}
    case = edited_case(device, problem(name, size=SIZES.get(name, 20_001), **params), *replacements)
    return make_row("run", "", case, measure(case))


@pytest.mark.parametrize("name", sorted({workload for workload, *_ in WRONG.values()}))
def test_the_unedited_text_passes(text_device, name):
    assert row_for(text_device, name, []).status == "passed"


@pytest.mark.parametrize("fault", WRONG)
def test_a_wrong_kernel_fails_and_has_no_time(text_device, fault):
    name, replacements, message = WRONG[fault]
    row = row_for(text_device, name, replacements)
    assert row.status == "failed"
    assert message in row.reason
    assert row.error_ratio > 1
    assert (row.throughput, row.kernel_median_s, row.estimate, row.samples_s) == (None, None, None, ())


@pytest.mark.parametrize("fault", [name for name, each in WRONG.items() if each[0].startswith((LSM, HESTON))])
def test_a_wrong_kernel_fails_by_blocks_too(text_device, fault, monkeypatch):
    check_by_blocks(monkeypatch)
    row = row_for(text_device, *WRONG[fault][:2])
    assert (row.status, " blocks of " in row.info.certified) == ("failed", True)


@pytest.mark.parametrize("name", [LSM, HESTON])
def test_the_unedited_text_passes_by_blocks(text_device, name, monkeypatch):
    check_by_blocks(monkeypatch)
    row = row_for(text_device, name, [])
    assert (row.status, " blocks of " in row.info.certified) == ("passed", True)


def test_a_sampled_check_still_finds_one_unwritten_element(text_device, monkeypatch):
    monkeypatch.setattr(references, "OUTSIDE_BUDGET_S", 1e-5)
    row = row_for(text_device, *WRONG["one element unwritten"][:2])
    assert row.checked < 200
    assert "item 12,345" in row.reason
    assert "never written" in row.reason


def test_a_kernel_that_reuses_an_earlier_launchs_answer_fails(text_device):
    # This one writes only where the output isn't poison, so it would pass if samples didn't poison it.
    row = row_for(text_device, "black-scholes", [(STORE, f"if (price[i] == price[i]) {STORE}")])
    assert "never written" in row.reason
