"""Curved lines as straight roads, with only the shape points that matter."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.arrays import Counts, Floats, Indices, Mask
from mitlp_opt.importing.streets import Roads

TOLERANCE = 5.0  # metres between a straight road and the line that it stands for
SPACING = 100.0  # metres between nodes, where the line has points that close


class Ways(NamedTuple):
    """The points of way w are `point[start[w]:start[w + 1]]`, and there are two at least."""

    start: Counts
    point: Indices
    oneway: Mask
    length: Floats  # NaN where it is to be measured

    def way_of_steps(self) -> Counts:
        return np.repeat(np.arange(len(self.oneway)), np.diff(self.start))


def roads_along(ways: Ways, xy: Floats, roadside: Mask | None = None) -> Roads:
    """Roads between the points that are kept. Each is as long as its part of the line."""
    line, way = xy[ways.point], ways.way_of_steps()
    first, last = ways.start[:-1], ways.start[1:] - 1
    along = np.append(0.0, np.cumsum(np.hypot(*np.diff(line, axis=0).T) * (way[1:] == way[:-1])))
    kept = np.bincount(ways.point)[ways.point] > 1
    kept[first] = kept[last] = True
    _keep_bends(line, along, kept)

    steps = np.flatnonzero(kept)
    inside = way[steps[:-1]] == way[steps[1:]]
    before, after = steps[:-1][inside], steps[1:][inside]
    owner, length = way[before], along[after] - along[before]
    measured, stated = (along[last] - along[first])[owner], ways.length[owner]
    share = np.divide(length, measured, out=np.ones(len(length)), where=measured > 0)
    length = np.where(np.isnan(stated), length, stated * share)
    tail, head = ways.point[before], ways.point[after]
    proper = tail != head
    stops = np.ones(len(owner), np.bool_) if roadside is None else roadside[owner]
    return Roads(*(it[proper] for it in (tail, head, length, ways.oneway[owner], stops)))


def _keep_bends(line: Floats, along: Floats, kept: Mask) -> None:
    """Douglas and Peucker's rule on all stretches at once, and then halving of the long ones."""
    free = np.flatnonzero(~kept)
    while len(free):
        steps = np.flatnonzero(kept)
        stretch = np.searchsorted(steps, free)
        before, after = steps[stretch - 1], steps[stretch]
        chord, offset = line[after] - line[before], line[free] - line[before]
        foot = (offset * chord).sum(1) / np.maximum((chord**2).sum(1), 1e-12)
        away = np.hypot(*(offset - foot.clip(0, 1)[:, None] * chord).T)
        middle = np.minimum(along[free] - along[before], along[after] - along[free])
        is_long = along[after] - along[before] > SPACING
        # A bend comes before any halving, and a node just beside another would halve nothing.
        halving = np.where(is_long & (middle > SPACING / 10), -1 / (1 + middle), -np.inf)
        merit = np.where(away > TOLERANCE, away, halving)
        firsts = np.flatnonzero(np.diff(stretch, prepend=-1))
        best = np.lexsort((-merit, stretch))[firsts]
        splits = np.isfinite(merit[best])
        kept[free[best[splits]]] = True
        free = free[np.repeat(splits, np.diff(firsts, append=len(free))) & ~kept[free]]
