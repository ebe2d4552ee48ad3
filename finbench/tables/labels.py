"""What NumPy would drop from a user's arrays: the labels of pandas and xarray, and the masks inside a list."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from finbench.errors import InputError


def _is_nested(values: Any) -> bool:
    """Whether it is a list that holds arrays or lists."""
    kinds = set(map(type, values)) if isinstance(values, list | tuple) else ()
    return any(hasattr(kind, "__len__") and not issubclass(kind, str | bytes) for kind in kinds)


def without_masks(values: Any) -> Any:
    """The values, with None for each masked one."""
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        return np.where(values.mask, None, values.data.astype(object))[()]  # type: ignore[call-overload]
    return list(map(without_masks, values)) if _is_nested(values) else values


def _axes(values: Any) -> Iterator[tuple[int, str, Any]]:
    """Each axis's `name` and `labels`, where it has them. Axes are counted from the last, as in broadcasting."""
    if _is_nested(values):
        for item in values:
            yield from _axes(item)
    elif hasattr(values, "iloc"):
        yield from ((axis, "labels", index) for axis, index in enumerate(reversed(values.axes)))
    elif hasattr(values, "dims") and hasattr(values, "indexes"):
        for axis, name in enumerate(reversed(values.dims)):
            yield axis, "name", name
            if name in values.indexes:
                yield axis, "labels", values.indexes[name]


def refuse_different_labels(columns: Mapping[str, Any]) -> None:
    """Inputs are paired by position. Aligning them by label would reorder the results, which have no labels."""
    seen: dict[tuple[int, str], tuple[str, Any]] = {}
    for name, values in columns.items():
        for axis, kind, own in _axes(values):
            other, theirs = seen.setdefault((axis, kind), (name, own))
            if not (own == theirs if kind == "name" else own.equals(theirs)):
                differ = f"dimensions, {theirs!r} and {own!r}" if kind == "name" else "labels, or another order of them"
                raise InputError(
                    f"{other} and {name} have different {differ}, and finbench pairs values by position. Align them "
                    "first, as with reindex_like or xarray.broadcast, or drop the labels with to_numpy()."
                )
