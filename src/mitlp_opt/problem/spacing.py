"""A least distance between open sites. Clashes are found in a k-d tree when they are asked for."""

from typing import Any, NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Floats, Indices, Mask
from mitlp_opt.core.sphere import arc, chord

_ROUNDING = 1e-9  # sites exactly `least` apart may both open


def point_tree(xy: Floats, leafsize: int = 16) -> Any:
    from scipy.spatial import cKDTree  # slow to import, and most runs have no spacing

    return cKDTree(xy, leafsize)


class Spacing(NamedTuple):
    """With a `least` of 0 there is none, and `xy` is never read."""

    applies: Mask  # by site
    least: float = 0.0
    xy: Floats = np.empty((0, 2))  # on a sphere it has three columns
    radius: float = 0.0  # of that sphere

    @property
    def too_close(self) -> float:
        """Two sites clash if they are no farther apart than this in `xy`."""
        return float(chord(self.least * (1 - _ROUNDING), self.radius))

    def apart(self, sites: Indices, site: int) -> Floats:
        """In metres over the surface."""
        return arc(np.linalg.norm(self.xy[sites] - self.xy[site], axis=1), self.radius)

    def among(self, sites: Indices) -> "Spacing":
        return self._replace(
            applies=self.applies[sites], xy=self.xy[sites] if self.least else self.xy
        )

    def count_clashes(self, sites: Indices) -> int:
        if not self.least or len(sites := sites[self.applies[sites]]) < 2:
            return 0
        tree = point_tree(self.xy[sites])
        return int(tree.count_neighbors(tree, self.too_close) - len(sites)) // 2

    def clashes(self, sites: Indices) -> Indices:
        """Each pair that is too close, as a row of two places in `sites`, in rising order."""
        if not self.least or len(spaced := np.flatnonzero(self.applies[sites])) < 2:
            return np.empty((0, 2), np.int32)
        tree = point_tree(self.xy[sites[spaced]])
        pairs = spaced[tree.query_pairs(self.too_close, output_type="ndarray")]
        return np.asarray(pairs[np.lexsort(pairs.T[::-1])], np.int32)

    def in_the_way(self, opened: Indices, sites: Indices, most: int = 1) -> Indices:
        """For each of `sites`, the places in `opened` of the `most` nearest that clash, or -1."""
        places = np.full((len(sites), most), -1, np.int32)
        if not self.least or not len(spaced := np.flatnonzero(self.applies[opened])):
            return places
        xy, reach, east = self.xy[opened[spaced]], self.least, self.xy[:, 0][sites]
        is_near = (east >= xy[:, 0].min() - reach) & (east <= xy[:, 0].max() + reach)
        near = np.flatnonzero(is_near)
        near = near[self.applies[sites[near]]]
        distance, place = point_tree(xy).query(
            self.xy[sites[near]], list(range(1, most + 1)), distance_upper_bound=reach
        )
        places[near] = np.where(distance <= self.too_close, np.append(spaced, -1)[place], -1)
        return places

    def most_that_fit(self, sites: Indices) -> int:
        """An upper bound: a cell whose diagonal is under the spacing holds one site at most."""
        if not self.least or not len(xy := self.xy[sites[self.applies[sites]]]):
            return len(sites)
        side = self.too_close * (0.5773 if self.radius else 0.7071)
        if np.ptp(xy, axis=0).max() > 1e9 * side:  # too fine a grid to number
            return len(sites)
        cells = np.floor((xy - xy.min(axis=0)) / side)
        changes = np.diff(cells[np.lexsort(cells.T)], axis=0).any(axis=1)
        return 1 + int(changes.sum()) + len(sites) - len(xy)
