"""What a map shows beside the roads: named places and water. It affects no answer."""

from typing import NamedTuple

import numpy as np

from mitlp_opt.core.arrays import Counts, Floats, Indices, Texts, offsets

# As OpenStreetMap calls them, the most important first.
PLACE_KINDS = ("city", "town", "suburb", "village", "quarter", "hamlet")
# In the order in which they are drawn. The first two are areas, and the others lines.
WATER_KINDS = ("lake", "island", "river", "stream")
_FINEST_GRID = 2**17  # squares across all the outlines


class PlaceLabels(NamedTuple):
    """The most important come first."""

    names: Texts
    xy: Floats
    is_town: Indices  # 1 for a town or a city


class Outlines(NamedTuple):
    """Lines or rings. The points of the n-th are `xy[start[n]:start[n + 1]]`."""

    xy: Floats
    start: Counts
    owner: Indices  # by line: what it is part of

    @classmethod
    def none(cls) -> "Outlines":
        return cls(np.empty((0, 2)), np.zeros(1, np.int64), np.empty(0, np.int32))

    def thinned(self, most: int) -> "Outlines":
        """With at most so many points. They move to a grid, so a shared border stays shared."""
        xy, line = self.xy, np.repeat(np.arange(len(self.owner)), np.diff(self.start))
        side = float(np.ptp(xy, axis=0).max()) / _FINEST_GRID if len(xy) else 0.0
        while len(xy) > most:
            xy = np.rint(xy / side) * side
            moves = np.append(True, np.diff(xy, axis=0).any(1) | (np.diff(line) != 0))
            moves &= np.bincount(line, moves)[line] > 1
            xy, line, side = xy[moves], line[moves], 2 * side
        lines, sizes = np.unique(line, return_counts=True)
        return Outlines(xy, offsets(sizes), self.owner[lines])


class Basemap(NamedTuple):
    places: PlaceLabels
    water: Outlines  # each owner indexes WATER_KINDS
