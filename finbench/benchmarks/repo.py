"""The repo benchmark."""

import functools
import operator
from dataclasses import replace

import numpy as np

from finbench.benchmarks import bond_books, bonds
from finbench.benchmarks.bond_books import as_bonds, as_dates, early_date, whole
from finbench.benchmarks.built_in import text_and_numba
from finbench.books.vendors import bond_inputs as vendors
from finbench.books.vendors.bond_terms import ex_dividend_rules
from finbench.reference.bonds import accrued
from finbench.reference.repo import value
from finbench.spec import DATE, Array, Benchmark, Column, Columns, Problem, Rule
from finbench.spec.draws import to_step, uniforms

FINANCEBENCH_STRIKE = 91.5745
_NEED_A_YIELD = ("dirty_forward", "clean_forward", "npv", "implied_repo")
_RULES = (
    *bond_books.RULES,
    Rule(("delivery", "settlement"), operator.le, "isn't after settlement, {settlement}"),
    Rule(("delivery", "maturity"), operator.ge, "isn't before maturity, {maturity}"),
    *ex_dividend_rules("delivery"),
    Rule(
        ("repo_rate", "settlement", "delivery"),
        lambda rate, settlement, delivery: rate * (delivery - settlement) / 360 < -0.5,
        "would lose over half of the cash by delivery, {delivery}",
    ),
)


def _generate(problem: Problem, start: int, count: int) -> Columns:
    book = bond_books.generate(problem, start, count)
    streams = ("maturity", "settlement", "delivery", "repo_rate", "strike")
    u = {name: uniforms(problem.seed, name, start, count) for name in streams}
    if problem.params["dataset"] == "financebench":
        return {
            **book,
            "maturity": early_date(u["maturity"], "2001-01", 12),
            "settlement": early_date(u["settlement"], "2000-01", 3),
            "delivery": early_date(u["delivery"], "2000-09", 3),
            "repo_rate": 0.1 * u["repo_rate"],
            "strike": np.full(count, FINANCEBENCH_STRIKE),
        }
    days = 1 + whole(u["delivery"] * u["delivery"], np.minimum(365, book["maturity"] - book["settlement"] - 1))
    delivery, rate = book["settlement"] + days, to_step(-0.005 + 0.065 * u["repo_rate"], 10_000)
    # Struck at about the forward price, for a rate within 1% of the market's.
    carry = (book["clean_price"] * (rate + 0.02 * (u["strike"] - 0.5)) - 100 * book["coupon"]) * days / 360
    strike = to_step(book["clean_price"] + carry + accrued(as_bonds(book), as_dates(delivery)), 10_000)
    return {**book, "delivery": delivery, "repo_rate": rate, "strike": strike}


def _reference(problem: Problem, indices: Array, inputs: Columns) -> Columns:
    settlement, delivery = as_dates(inputs["settlement"]), as_dates(inputs["delivery"])
    terms = (inputs["clean_price"], delivery, inputs["repo_rate"], inputs["strike"])
    return value(as_bonds(inputs), settlement, *terms, bond_books.is_simple(problem.params))


def _tolerances(problem: Problem, inputs: Columns, expected: Columns) -> Columns:
    """Each coupon that is added to the income can cost half a machine epsilon. `market_repo` is a rounded ratio over
    the term. If the error in the sum that is funded reaches that sum, any finite `implied_repo` passes.
    """
    rounding, _ = bonds.TOLERANCE[problem.precision]
    of_bond = bonds.tolerances(problem, inputs, expected)
    term = (inputs["delivery"] - inputs["settlement"]) / 360
    growth, coupons = 1 + inputs["repo_rate"] * term, inputs["frequency"] * term
    # The sum that is funded is the dirty price less the income, and the two can cancel.
    in_income = (rounding + float(np.finfo(problem.real).eps) / 2 * coupons) * expected["income"]
    in_funded = of_bond["dirty_price"] + in_income
    in_accrued = of_bond["accrued"] + rounding * expected["accrued_at_delivery"]
    funded = np.abs(expected["dirty_price"] - expected["income"])
    with np.errstate(divide="ignore"):
        in_ratio = inputs["strike"] / funded * in_funded / np.maximum(funded - in_funded, 0)
    return {
        **of_bond,
        "accrued_at_delivery": in_accrued,
        "income": in_funded,
        "income_at_delivery": in_funded * growth,
        "dirty_forward": in_funded * growth,
        "clean_forward": in_funded * growth + rounding * expected["accrued_at_delivery"],
        "npv": in_funded + rounding * inputs["strike"] / growth,
        "implied_repo": in_ratio / term + rounding * np.abs(expected["implied_repo"]),
        "market_repo": rounding * np.maximum(1, growth) / term,
    }


REPO = Benchmark(
    name="repo",
    summary="Bond forwards and their repo rates",
    items="repos",
    default_size=1_000_000,
    default_precision="fp64",
    parameters=(bond_books.DATASET, bond_books.FINAL_PERIOD),
    inputs=(
        *bond_books.COLUMNS,
        Column("delivery", "date, after settlement and before maturity", integer=DATE, entry=vendors.DELIVERY),
        Column("repo_rate", "simple, Act/360; 0.05 is 5%", entry=replace(vendors.REPO_RATE, low=-1, high=2)),
        Column("strike", "a dirty price, per 100", entry=replace(vendors.REPO_STRIKE, low=0.01, high=10_000)),
    ),
    outputs=(
        *bonds.OUTPUTS,
        Column("accrued_at_delivery", "per 100, as are all amounts"),
        Column("income", "coupons after settlement and up to delivery, discounted"),
        Column("income_at_delivery", "income, grown to delivery"),
        Column("dirty_forward", "dirty_price less income, grown to delivery"),
        Column("clean_forward", "dirty_forward less accrued_at_delivery"),
        Column("npv", "dirty_forward less strike, discounted"),
        Column("implied_repo", "the rate that grows dirty_price less income to strike"),
        Column("market_repo", "the rate that the discount factor implies"),
    ),
    generate=_generate,
    rules=_RULES,
    reference=_reference,
    reconcile=functools.partial(bonds.reconcile, need_a_yield=_NEED_A_YIELD),
    tolerances=_tolerances,
    reference_s_per_item=bonds.reference_s_per_item,
    tolerance_text=bonds.BONDS.tolerance_text,
    flops_per_item=lambda problem: 1.1 * bonds.flops_of(problem),
    implementations=text_and_numba("repo", bonds.GPU_SHAPE, bonds.CPU_SHAPE, variant=bond_books.variant),
)
