"""Reading `--build-options`, and the flags in `--compiler`."""

import re
from collections.abc import Sequence

from finbench.backends import FEATURES_VARIABLE
from finbench.backends.cpp.compiler import split_command
from finbench.backends.features import NAMES
from finbench.backends.source import as_text
from finbench.errors import InputError
from finbench.spec import Benchmark

_MACRO = re.compile(r"(?:^|\s)(?:-[DU]|--(?:un)?define-macro[= ])\s*(\w+)")


def read_build_options(text: object, benchmarks: Sequence[Benchmark], flag: str = "--build-options") -> tuple[str, ...]:
    """The options' words. They can't set the macros by which the host sizes each launch."""
    words = split_command(text, flag)
    for macro in _MACRO.findall(" ".join(words)):
        if macro in (f"HAS_{name.upper()}" for name in NAMES):
            raise InputError(
                f"{flag} can't set {macro}: a device earns its features by trials. To go without some, use "
                f"--portable, or list the others in {FEATURES_VARIABLE}."
            )
        for benchmark in benchmarks:
            for each in benchmark.implementations:
                shape = found.gpu_shape.values if (found := as_text(each)) else {}
                if macro in ("FP64", *map(str.upper, shape), *each.variant(benchmark.defaults)):
                    raise InputError(
                        f"{flag} can't set {macro}, which finbench sets. Use --precision or --set, or for "
                        "a launch shape `finbench tune` or --kernel."
                    )
    return words
