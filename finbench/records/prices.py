"""What `finbench.price` returns."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from numpy.typing import NDArray


class Prices(dict[str, "NDArray[Any]"]):
    """An array for each output, by name, and how the table was read."""

    def __init__(
        self,
        arrays: Mapping[str, "NDArray[Any]"],
        headers: Mapping[str, str] | None = None,
        left: Sequence[str] = (),
        notes: Sequence[str] = (),
    ) -> None:
        super().__init__(arrays)
        # The header that each input was read from, and those of the columns that weren't read.
        self.headers, self.left = dict(headers or {}), list(left)
        # All that the command would say about the table.
        self.notes = list(notes)
