"""Array types shared by every stage.

Kernels are compiled once for each combination of types, so these widths are kept throughout.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int32]
Counts = NDArray[np.int64]
Mask = NDArray[np.bool_]
Texts = NDArray[np.object_]

# The capacity of a site that has none: above any total of counts, and exact as a float.
UNLIMITED = 2**52


def offsets(lengths: NDArray[np.integer]) -> Counts:
    """Where each of several runs starts when laid end to end, and where the last ends."""
    starts = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=starts[1:])
    return starts


def runs(first: Counts, lengths: Counts) -> Counts:
    """The indices of several runs, end to end."""
    start = offsets(lengths)
    return np.repeat(first - start[:-1], lengths) + np.arange(start[-1])


def where(mask: Mask) -> Indices:
    """The indices at which `mask` holds."""
    return np.flatnonzero(mask).astype(np.int32)


def box_round(xy: Floats) -> Floats:
    """The lowest corner and the highest. NumPy takes ten times as long over both axes at once."""
    return np.array([(axis.min(), axis.max()) for axis in xy.T]).T


class Columns(NamedTuple):
    """Sparse columns. Column i is `customer[start[i]:end[i]]` with its values, in any order."""

    start: Counts
    end: Counts
    customer: Indices
    value: Floats

    @classmethod
    def packed(cls, lengths: NDArray[np.integer], customer: Indices, value: Floats) -> "Columns":
        """Columns that lie end to end."""
        starts = offsets(lengths)
        return cls(starts[:-1], starts[1:], customer, value)

    @classmethod
    def joined(cls, parts: Sequence["Columns"]) -> "Columns":
        """Several sets of packed columns as one."""
        if len(parts) == 1:
            return parts[0]
        return cls.packed(
            np.concatenate([np.empty(0, np.int64), *(part.lengths for part in parts)]),
            np.concatenate([np.empty(0, np.int32), *(part.customer for part in parts)]),
            np.concatenate([np.empty(0), *(part.value for part in parts)]),
        )

    @property
    def lengths(self) -> Counts:
        return self.end - self.start

    def column(self, i: int) -> tuple[Indices, Floats]:
        span = slice(self.start[i], self.end[i])
        return self.customer[span], self.value[span]

    def view(self, chosen: Indices) -> "Columns":
        """The chosen columns, without a copy of their pairs."""
        return Columns(self.start[chosen], self.end[chosen], self.customer, self.value)

    def take(self, chosen: Indices) -> "Columns":
        """A packed copy of the chosen columns."""
        lengths = self.end[chosen] - self.start[chosen]
        pairs = runs(self.start[chosen], lengths)
        return Columns.packed(lengths, self.customer[pairs], self.value[pairs])

    def only(self, kept: Mask) -> "Columns":
        """A copy of packed columns with just the pairs that are `kept`."""
        before = offsets(kept.view(np.int8))
        lengths = before[self.end] - before[self.start]
        return Columns.packed(lengths, self.customer[kept], self.value[kept])
