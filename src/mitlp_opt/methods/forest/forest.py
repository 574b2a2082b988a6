"""A finished forest, also as text, statistics and a table."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from mitlp_opt.core.arrays import UNLIMITED, Counts, Floats, Indices, Mask, Texts
from mitlp_opt.problem.switches import Switches

if TYPE_CHECKING:
    import pandas as pd


NO_CHILD = -1


def method_name(exact: bool) -> str:
    return "forest-exact" if exact else "forest"


@dataclass(frozen=True, eq=False)
class ForestStructure:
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


def tree_text(forest: ForestStructure) -> list[str]:
    """One string a tree, such as `b(a, b)`, the best root first."""
    names, left, right = forest.site_ids[forest.label], forest.left.tolist(), forest.right.tolist()
    trees = []
    for root in np.flatnonzero(forest.depth == 0).tolist():
        # A tree can be as high as it has leaves, which rules out recursion.
        pending: list[int | str] = [root]
        words = []
        while pending:
            item = pending.pop()
            words.append(item if isinstance(item, str) else names[item])
            if isinstance(item, int) and left[item] != NO_CHILD:
                pending += [")", right[item], ", ", left[item], "("]
        trees.append("".join(words))
    return trees


def forest_statistics(forest: ForestStructure) -> dict[str, int | list[int]]:
    """`height` counts levels, and `level_sizes` runs from the roots down."""
    full, leaf, root = forest.served == forest.capacity, forest.is_leaf, forest.depth == 0
    sizes = forest.level_sizes
    return {
        "height": len(sizes),
        "leaves": int(leaf.sum()),
        "non_full_leaves": int((leaf & ~full).sum()),
        "full_leaves": int((leaf & full).sum()),
        "roots": int(root.sum()),
        "non_full_roots": int((root & ~full).sum()),
        "full_roots": int((root & full).sum()),
        "level_sizes": sizes.tolist(),
    }


def forest_nodes(forest: ForestStructure) -> "pd.DataFrame":
    """One row a node, the best first. A root has no `parent`, an unlimited site no `capacity`."""
    import pandas as pd

    def with_blanks(numbers: Counts, blank: int) -> pd.arrays.IntegerArray:
        return pd.arrays.IntegerArray(numbers.copy(), numbers == blank)

    parent = np.full(len(forest.label), -1, np.int64)
    parents = np.flatnonzero(~forest.is_leaf)
    parent[forest.left[parents]] = parent[forest.right[parents]] = parents
    return pd.DataFrame(
        {
            "node": np.arange(len(parent)),
            "parent": with_blanks(parent, -1),
            "site": forest.site_ids[forest.label],
            "depth": forest.depth,
            "leaf": forest.is_leaf,
            "served": forest.served,
            "capacity": with_blanks(forest.capacity, UNLIMITED),
            "full": forest.served == forest.capacity,
            "value": forest.value,
            "popularity": forest.popularity,
        }
    )
