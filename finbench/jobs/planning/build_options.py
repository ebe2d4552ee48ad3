"""Reading `--build-options`."""

import re
import shlex
from collections.abc import Sequence

from finbench.backends import FEATURES_VARIABLE
from finbench.backends.features import NAMES
from finbench.backends.source import as_text
from finbench.errors import InputError
from finbench.spec import Benchmark

_MACRO = re.compile(r"(?:^|\s)(?:-[DU]|--(?:un)?define-macro[= ])\s*(\w+)")


def read_build_options(text: object, benchmarks: Sequence[Benchmark]) -> tuple[str, ...]:
    """The options' words. They can't set the macros by which the host sizes each launch."""
    if not isinstance(text, str | None):
        raise InputError(f"build_options must be text, such as '-cl-fast-relaxed-math', not {text!r}.")
    try:
        words = tuple(shlex.split((text or "").replace("\\", "\\\\")))
    except ValueError as error:
        raise InputError(f"Can't read --build-options: {error}.") from None
    if not " ".join(words).isprintable():
        raise InputError(f"--build-options has a character that isn't printable: {text!r}.")
    for macro in _MACRO.findall(" ".join(words)):
        if macro in (f"HAS_{name.upper()}" for name in NAMES):
            raise InputError(
                f"--build-options can't set {macro}: a device earns its features by trials. To go without some, use "
                f"--portable, or list the others in {FEATURES_VARIABLE}."
            )
        for benchmark in benchmarks:
            for each in benchmark.implementations:
                shape = found.gpu_shape.values if (found := as_text(each)) else {}
                if macro in ("FP64", *map(str.upper, shape), *each.variant(benchmark.defaults)):
                    raise InputError(
                        f"--build-options can't set {macro}, which finbench sets. Use --precision or --set, or for "
                        "a launch shape `finbench tune` or --kernel."
                    )
    return words
