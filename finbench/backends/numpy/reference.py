"""The implementation that the numpy backend has for any benchmark."""

from dataclasses import dataclass

from finbench.spec import Implementation


@dataclass(frozen=True, kw_only=True, eq=False)
class Reference(Implementation):
    """The benchmark's own float64 reference, timed as a kernel is."""

    languages: tuple[str, ...] = ("numpy",)
