"""The bonds benchmark."""

from finbench.benchmarks import bond_books
from finbench.benchmarks.built_in import text_and_numba
from finbench.spec import Array, Benchmark, Column, Columns, Problem, Shape
from finbench.spec.late import np
from finbench.spec.parameters import Params

OUTCOMES = ("ok", "no-yield", "not-converged")
OUTPUTS = (
    Column("yield", "a year, compounded at the coupon's frequency"),
    Column("accrued", "interest at settlement, per 100"),
    Column("dirty_price", "repriced from the yield"),
    Column("model_clean_price", "dirty_price less accrued"),
    Column("outcome", ", ".join(OUTCOMES), labels=OUTCOMES),
)
GPU_SHAPE, CPU_SHAPE = Shape(work_group_size=128, items_per_thread=1), Shape(work_group_size=1, items_per_thread=256)
FP64_TOLERANCE, FP32_RATE_TOLERANCE, FP32_MONEY_TOLERANCE = 1e-10, 1e-6, 2e-6


def _reference(problem: Problem, indices: Array, inputs: Columns) -> Columns:
    from finbench.reference.bonds import solve

    return solve(bond_books.as_bonds(inputs), bond_books.as_dates(inputs["settlement"]), inputs["clean_price"])[0]


def reference_s_per_item(params: Params) -> float:
    return 4e-6 if params["dataset"] == "financebench" else 25e-6


def tolerances(problem: Problem, inputs: Columns, expected: Columns, years: Columns | None = None) -> Columns:
    """Outputs are money, bar the yield and those in `years`, which gives the time that each rate is earned over."""
    if problem.precision == "fp64":
        return {name: FP64_TOLERANCE * np.maximum(1, np.abs(values)) for name, values in expected.items()}
    money = FP32_MONEY_TOLERANCE * (inputs["clean_price"] + expected["accrued"] + inputs.get("strike", 0))
    with np.errstate(divide="ignore", over="ignore"):
        times = {"yield": expected["modified_duration"], **(years or {})}
        rates = {name: FP32_RATE_TOLERANCE * np.maximum(1, 1 / time) for name, time in times.items()}
    return dict.fromkeys(expected, money) | rates


BONDS = Benchmark(
    name="bonds",
    summary="Bond yields from prices and dates",
    items="bonds",
    default_size=1_000_000,
    default_precision="fp64",
    parameters=(bond_books.DATASET,),
    inputs=bond_books.COLUMNS,
    outputs=OUTPUTS,
    generate=bond_books.generate,
    rules=bond_books.RULES,
    reference=_reference,
    tolerances=tolerances,
    reference_s_per_item=reference_s_per_item,
    tolerance_text={
        "fp32": f"{FP32_RATE_TOLERANCE:g} on rates (more under a year) and {FP32_MONEY_TOLERANCE:g} × price on money",
        "fp64": f"{FP64_TOLERANCE:g}, relative above 1",
    },
    implementations=text_and_numba("bonds", GPU_SHAPE, CPU_SHAPE),
)
