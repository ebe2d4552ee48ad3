"""The binomial benchmark."""

from __future__ import annotations

from finbench.benchmarks import options
from finbench.benchmarks.built_in import text_and_numba
from finbench.spec import CPU_VECTOR_WIDTH, Array, Benchmark, Columns, Problem, Scratch, Shape, single_step
from finbench.spec.late import np
from finbench.spec.parameters import Choice, Count, Params

# Times the option's scale: the error of setting the tree up, and the error that each step can add.
TOLERANCE = {"fp32": (1e-6, 1e-7), "fp64": (1e-14, 5e-16)}


def _steps(problem: Problem) -> int:
    return int(problem.params["steps"])


def _is_american(params: Params) -> bool:
    return params["exercise"] == "american"


def _reference(problem: Problem, indices: Array, inputs: Columns) -> Columns:
    from finbench.reference.binomial import price

    return {"price": price(**options.terms(inputs), steps=_steps(problem), american=_is_american(problem.params))}


def _tolerances(problem: Problem, inputs: Columns, expected: Columns) -> Columns:
    once, each_step = TOLERANCE[problem.precision]
    return {"price": (once + each_step * _steps(problem)) * options.scale(inputs)}


BINOMIAL = Benchmark(
    name="binomial",
    summary="American and European options on a tree",
    items="options",
    default_size=1024,
    default_precision="fp32",
    parameters=(
        options.DATASET,
        Count("steps", 2048, 1, 50_000, "time steps in the tree"),
        Choice("exercise", ("american", "european"), "at any step, or only at expiry"),
    ),
    inputs=options.COLUMNS,
    outputs=(options.PRICE,),
    generate=options.generate,
    rules=options.RULES,
    reference=_reference,
    probes=tuple({"steps": steps} for steps in (1, 2, 9, 32, 131)),
    tolerances=_tolerances,
    reference_s_per_item=lambda params: 2e-9 * (int(params["steps"]) + 20) ** 2,
    tolerance_text={name: f"({once:g} + {step:g} × steps) × scale" for name, (once, step) in TOLERANCE.items()},
    implementations=text_and_numba(
        "binomial",
        gpu_shape=Shape(work_group_size=32, items_per_thread=1, shared_items=1),
        cpu_shape=Shape(work_group_size=1, items_per_thread=1, vector_width=CPU_VECTOR_WIDTH, shared_items=1),
        steps=lambda launch: single_step(launch, np.uint32(_steps(launch.problem)), scratch=["rows"]),
        # The text uses a third of this. Numba uses all, as may a kernel file that someone has saved.
        scratch=lambda launch: {"rows": Scratch(3 * (_steps(launch.problem) + 32) * launch.tiles * launch.tile)},
        variant=lambda params: {"AMERICAN": int(_is_american(params))},
        # Each item is already a long job for a whole work-group.
        gpu_tunable={"items_per_thread": (1,), "vector_width": (1,)},
        cpu_tunable={"items_per_thread": (1,)},
    ),
)
