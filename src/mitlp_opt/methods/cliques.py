"""Cliques of sites that are all too close to one another, of which at most one may open."""

from collections.abc import Iterator

import numpy as np

from mitlp_opt.core.arrays import Floats, Indices, Mask
from mitlp_opt.core.jit import kernel
from mitlp_opt.problem.spacing import Spacing, point_tree

_LEAST_EXCESS = 0.02


def overused_cliques(spacing: Spacing, sites: Indices, share: Floats) -> Iterator[Indices]:
    """Places in `sites` that all clash, and whose shares sum to more than one.

    Each site seeds one greedy clique, unless an earlier one has it.
    """
    order = np.argsort(-share, kind="stable").astype(np.int32)
    xy, share = spacing.xy[sites[order]], share[order]
    tree, covered = point_tree(xy), np.zeros(len(xy), np.bool_)
    for seed in range(len(xy)):
        if covered[seed]:
            continue
        near = np.array(tree.query_ball_point(xy[seed], spacing.too_close, return_sorted=True))
        if share[near].sum() > 1 + _LEAST_EXCESS:
            near = np.append(seed, near[near != seed])
            members = near[greedy_clique(xy[near], spacing.too_close)]
            if share[members].sum() > 1 + _LEAST_EXCESS:
                covered[members] = True
                yield order[members]


def greedy_clique(xy: Floats, diameter: float) -> Mask:
    """Take each point in turn if it is within `diameter` of all that were taken before."""
    taken = np.empty(len(xy), np.bool_)
    _take_points(xy, diameter, np.empty_like(xy), taken)
    return taken


@kernel
def _take_points(xy: Floats, diameter: float, outer: Floats, taken: Mask) -> None:
    """A point with members in all four quadrants is inside their hull, and constrains no other.

    On a sphere, where points have three coordinates, none is inside the hull of others.
    """
    size, is_flat = 0, xy.shape[1] == 2
    for i in range(len(xy)):
        quadrants, taken[i] = 0, True
        for j in range(size):
            dx, dy = outer[j, 0] - xy[i, 0], outer[j, 1] - xy[i, 1]
            dz = 0.0 if is_flat else outer[j, 2] - xy[i, 2]
            if dx * dx + dy * dy + dz * dz > diameter * diameter:
                taken[i] = False
                break
            if is_flat:
                quadrants |= 15 if dx == 0 and dy == 0 else 1 << (2 * (dx > 0) + (dy > 0))
            if quadrants == 15:
                break
        if taken[i] and quadrants != 15:
            for axis in range(xy.shape[1]):
                outer[size, axis] = xy[i, axis]
            size += 1
