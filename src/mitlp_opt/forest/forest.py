"""A finished forest."""

from dataclasses import dataclass

import numpy as np

from mitlp_opt.arrays import Counts, Floats, Indices, Mask, Texts
from mitlp_opt.model.switches import Switches

NO_CHILD = -1


def method_name(exact: bool) -> str:
    return "forest-exact" if exact else "forest"


@dataclass(frozen=True, eq=False)
class Forest:
    """Arrays by node. Nodes are in order of falling score, then rising label, then rising depth."""

    site_ids: Texts  # of all the problem's sites
    exact: bool  # whether it belongs to `forest-exact`, which decides a query's defaults
    switches: Switches  # those of building, all set
    label: Indices
    left: Indices  # the child with the lower label, or NO_CHILD
    right: Indices
    depth: Indices  # 0 for a root
    served: Counts
    capacity: Counts
    value: Floats
    popularity: Floats

    @property
    def is_leaf(self) -> Mask:
        return np.asarray(self.left == NO_CHILD)

    @property
    def level_sizes(self) -> Counts:
        """From the roots down. A leaf also counts on every level below its own."""
        added = np.bincount(self.depth)
        added[1:] //= 2  # two children stand in for one parent
        return np.cumsum(added, dtype=np.int64)
