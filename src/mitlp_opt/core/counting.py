"""Passes over tens of millions of small whole numbers, for which NumPy would copy them first."""

import numpy as np
from numba import uint32, uint64
from numpy.typing import NDArray

from mitlp_opt.core.arrays import Counts, Indices
from mitlp_opt.core.jit import kernel


@kernel
def tally(items: Indices, counts: Counts) -> None:
    """Add one to `counts` at each of the items."""
    for item in items:
        counts[uint32(item)] += 1


@kernel
def translate(items: NDArray[np.integer], table: Indices, least: int, out: Indices) -> None:
    """`out = table[items - least]`, where any item outside the table gets its last entry."""
    last = uint64(len(table) - 1)
    for place in range(len(items)):
        out[place] = table[min(uint64(items[place] - least), last)]
