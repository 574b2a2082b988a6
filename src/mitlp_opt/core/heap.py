"""A binary min-heap in two arrays, for kernels. The caller keeps its size."""

from mitlp_opt.core.arrays import Floats, Indices
from mitlp_opt.core.jit import inner


@inner
def heap_push(keys: Floats, items: Indices, size: int, key: float, item: int) -> int:
    """Returns the new size."""
    hole = size
    while hole > 0 and keys[(hole - 1) >> 1] > key:
        parent = (hole - 1) >> 1
        keys[hole], items[hole] = keys[parent], items[parent]
        hole = parent
    keys[hole], items[hole] = key, item
    return size + 1


@inner
def heap_pop(keys: Floats, items: Indices, size: int) -> int:
    """Removes the top, which is at index 0, and returns the new size."""
    size -= 1
    key, item = keys[size], items[size]
    hole = 0
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        if child + 1 < size and keys[child + 1] < keys[child]:
            child += 1
        if keys[child] >= key:
            break
        keys[hole], items[hole] = keys[child], items[child]
        hole = child
    keys[hole], items[hole] = key, item
    return size
