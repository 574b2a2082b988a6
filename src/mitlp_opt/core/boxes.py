"""A k-d tree of boxes that kernels can walk, in which each box has a reach of its own.

Node 1 is the root, node i has 2i and 2i + 1 below it, and the second half of the nodes are leaves.
Leaf after leaf holds the next `LEAF` points. SciPy's tree cannot be walked from a kernel, and
takes one radius for all its points.
"""

from typing import NamedTuple

import numpy as np
from numba import int64

from mitlp_opt.core.arrays import Floats, Indices, Mask
from mitlp_opt.core.jit import inner

LEAF = 16  # points

Box = tuple[float, float, float, float, float, float]  # the lowest corner, then the highest


def tree_order(place: Floats) -> Indices:
    """The order of the leaves for points in space, (n, 3). Each split halves the longest side."""
    order, axes = np.arange(len(place), dtype=np.int32), np.array(place.T, np.float32, order="C")
    size = LEAF * _leaves(len(place))
    while size > LEAF:
        whole, moved = len(place) // size * size, np.arange(len(place))
        for begin, end, length in ((0, whole, size), (whole, len(place), len(place) - whole)):
            if end > begin and length > size // 2:
                runs = axes[:, begin:end].reshape(3, -1, length)
                along = runs[np.ptp(runs, axis=2).argmax(axis=0), np.arange(runs.shape[1])]
                first = np.arange(begin, end, length)[:, None]
                moved[begin:end] = (first + np.argpartition(along, size // 2)).ravel()
        order, axes, size = order[moved], axes.take(moved, 1), size // 2
    return order


def _leaves(points: int) -> int:
    return 1 << max(0, -(-points // LEAF) - 1).bit_length()


def by_node(join: np.ufunc, values: Floats, empty: float) -> Floats:
    """For each node, the `values` of its points joined. They are in the order of the leaves."""
    leaves, first = _leaves(len(values)), np.arange(0, len(values), LEAF)
    nodes = np.full((2 * leaves, *values.shape[1:]), empty)
    nodes[leaves : leaves + len(first)] = join.reduceat(values, first)
    for size in (leaves >> level for level in range(leaves.bit_length() - 1)):
        below = nodes[size : 2 * size]
        nodes[size // 2 : size] = join(below[::2], below[1::2])
    return nodes


class Points(NamedTuple):
    """Points in the order of the leaves, and the boxes round them."""

    place: Floats  # (n, 3)
    corners: Floats  # by node, a `Box`

    @classmethod
    def of(cls, place: Floats) -> "Points":
        low, high = by_node(np.minimum, place, np.inf), by_node(np.maximum, place, -np.inf)
        return cls(place, np.hstack([low, high]))


@inner
def box_of(points: Points, node: int) -> Box:
    at = points.corners
    return at[node, 0], at[node, 1], at[node, 2], at[node, 3], at[node, 4], at[node, 5]


@inner
def box_at(place: Floats, point: int) -> Box:
    x, y, z = place[point, 0], place[point, 1], place[point, 2]
    return x, y, z, x, y, z


@inner
def apart(one: Box, other: Box) -> float:
    """The square of the least distance between two boxes."""
    x = max(0.0, one[0] - other[3], other[0] - one[3])
    y = max(0.0, one[1] - other[4], other[1] - one[4])
    z = max(0.0, one[2] - other[5], other[2] - one[5])
    return x * x + y * y + z * z


@inner
def leaf_of(points: Points, point: int) -> int:
    return len(points.corners) // 2 + point // LEAF


@inner
def held(points: Points, leaf: int) -> range:
    """The leaf's points."""
    first = (leaf - len(points.corners) // 2) * LEAF
    return range(first, min(first + LEAF, len(points.place)))


@inner
def next_leaf(points: Points, reach: Floats, box: Box, more: float, passed: int) -> int:
    """The next leaf that is within its `reach`, and `more`, of the box.

    A walk begins with `passed` at 0, and ends when 0 is returned. A negative reach hides a node.
    """
    node = after(passed) if passed else 1
    while node:
        if reach[node] < 0 or apart(box_of(points, node), box) > (reach[node] + more) ** 2:
            node = after(node)
        elif 2 * node >= len(reach):
            break
        else:
            node *= 2
    return node


@inner
def after(node: int) -> int:
    """The node that follows all those below this one, or 0."""
    while node & 1:
        node >>= 1
    return node + 1 if node else 0


@inner
def set_leaf(greatest: Floats, leaf: int, value: float) -> None:
    """Change a leaf of values that `by_node` joined by their maximum."""
    greatest[leaf] = value
    while leaf > 1:
        leaf >>= 1
        greatest[leaf] = max(greatest[2 * leaf], greatest[2 * leaf + 1])


@inner
def list_near(
    points: Points, is_wanted: Mask, has_wanted: Floats, box: Box, radius: float, listed: Indices
) -> int:
    """List the wanted points within `radius` of the box, and return their number.

    `has_wanted` is by node: 0, or -1 if it has none.
    """
    size, leaf = 0, next_leaf(points, has_wanted, box, radius, int64(0))
    while leaf:
        for point in held(points, leaf):
            if is_wanted[point] and apart(box_at(points.place, point), box) <= radius * radius:
                listed[size] = point
                size += 1
        leaf = next_leaf(points, has_wanted, box, radius, leaf)
    return size
