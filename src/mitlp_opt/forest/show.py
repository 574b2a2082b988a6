"""A forest as text, statistics and a table."""

from typing import TYPE_CHECKING

import numpy as np

from mitlp_opt.arrays import UNLIMITED, Counts
from mitlp_opt.forest.forest import NO_CHILD, Forest

if TYPE_CHECKING:
    import pandas as pd


def tree_text(forest: Forest) -> list[str]:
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


def forest_statistics(forest: Forest) -> dict[str, int | list[int]]:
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


def forest_nodes(forest: Forest) -> "pd.DataFrame":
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
