"""The black-scholes benchmark."""

from finbench.benchmarks import options
from finbench.benchmarks.built_in import by_precision, text_and_numba
from finbench.kernels.arrays.options import black_scholes
from finbench.spec import CPU_VECTOR_WIDTH, Array, ArrayFunction, Benchmark, Columns, Problem, Shape

TOLERANCE = {"fp32": 1e-6, "fp64": 1e-14}


def _reference(problem: Problem, indices: Array, inputs: Columns) -> Columns:
    from finbench.reference.black_scholes import price

    return {"price": price(**options.terms(inputs))}


def _tolerances(problem: Problem, inputs: Columns, expected: Columns) -> Columns:
    return {"price": TOLERANCE[problem.precision] * options.scale(inputs)}


BLACK_SCHOLES = Benchmark(
    name="black-scholes",
    summary="European option prices in closed form",
    items="options",
    default_size=5_000_000,
    default_precision="fp32",
    parameters=(options.DATASET,),
    inputs=options.COLUMNS,
    outputs=(options.PRICE,),
    generate=options.generate,
    rules=options.RULES,
    reference=_reference,
    tolerances=_tolerances,
    tolerance_text={name: f"{tolerance:g} × scale" for name, tolerance in TOLERANCE.items()},
    memory_bound=True,
    reference_s_per_item=lambda params: 150e-9,
    flops_per_item=lambda problem: by_precision(problem, 150, 260),
    implementations=text_and_numba(
        "black_scholes",
        gpu_shape=Shape(work_group_size=128, items_per_thread=2),
        cpu_shape=Shape(work_group_size=1, items_per_thread=256, vector_width=CPU_VECTOR_WIDTH),
        on_arrays=ArrayFunction(make=black_scholes),
    ),
)
