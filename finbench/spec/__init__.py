"""What a benchmark and an implementation declare. This is the API for plugins: see docs/adding-a-benchmark.md."""

from finbench.spec.array_function import ArrayFunction, ArrayLibrary, OnArrays
from finbench.spec.arrays import DATE, PRECISIONS, Aggregate, Array, Column, Columns, Table
from finbench.spec.benchmark import Benchmark, Problem
from finbench.spec.draws import uniforms
from finbench.spec.entries import Conversion, Entry, Rule, Within
from finbench.spec.estimates import Certificate, Check, ClosedForm, Estimate, Mean
from finbench.spec.implementation import (
    CPU_VECTOR_WIDTH,
    Implementation,
    KernelText,
    Launch,
    NumbaKernels,
    Scratch,
    Shape,
    Step,
    single_step,
)
from finbench.spec.launcher import Launcher
from finbench.spec.parameters import Choice, Count, Number, Params
from finbench.spec.refinement import Refinement, Shortfall

__all__ = [
    "CPU_VECTOR_WIDTH",
    "DATE",
    "PRECISIONS",
    "Aggregate",
    "Array",
    "ArrayFunction",
    "ArrayLibrary",
    "Benchmark",
    "Certificate",
    "Check",
    "Choice",
    "ClosedForm",
    "Column",
    "Columns",
    "Conversion",
    "Count",
    "Entry",
    "Estimate",
    "Implementation",
    "KernelText",
    "Launch",
    "Launcher",
    "Mean",
    "NumbaKernels",
    "Number",
    "OnArrays",
    "Params",
    "Problem",
    "Refinement",
    "Rule",
    "Scratch",
    "Shape",
    "Shortfall",
    "Step",
    "Table",
    "Within",
    "single_step",
    "uniforms",
]
