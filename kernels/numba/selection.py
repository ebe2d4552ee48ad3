"""The highest of many numbers, exactly."""

from typing import Any

from finbench.kernels.numba.primitives import compiled


@compiled
def keep_highest(values: Any, filler: Any, heap: Any) -> None:
    """Fill `heap` with the highest of the values, and then with `filler`, which is no higher than any of them.

    It is a min-heap, so the lowest comes first.
    """
    for place in range(heap.size):
        heap[place] = filler
    for value in values:
        if value <= heap[0]:
            continue
        place, child = 0, 1
        while child < heap.size:
            child += child + 1 < heap.size and heap[child + 1] < heap[child]
            if heap[child] >= value:
                break
            heap[place], place, child = heap[child], child, 2 * child + 1
        heap[place] = value
