"""The roads' column `street`: which street a place is in, and where a map writes the names."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from mitlp_opt.city.city import StreetLabels
from mitlp_opt.city.network import build_network, pair_keys
from mitlp_opt.city.snapping import nearest_roads
from mitlp_opt.core.arrays import Floats, Indices, Texts
from mitlp_opt.core.names import real_name
from mitlp_opt.instance.data import Sites
from mitlp_opt.tables.ids import read_labels
from mitlp_opt.tables.table import Table, header_key

_NEAR = 150.0  # metres; a place that is farther from every named road has no street
_MOST_STREETS = 1500
_LABEL_SPACING = 200.0  # metres
_MOST_PLACES_A_STREET = 16


class NamedRoads(NamedTuple):
    names: Texts
    street: Indices  # by road that has a name, like the next three
    low: Indices
    high: Indices
    importance: Floats
    xy: Floats  # by node

    def with_streets(self, sites: Sites) -> Sites:
        """Each gets the nearest, unless the user's table has a column `street` of its own."""
        if sites.xy is None or "street" in map(header_key, sites.others):
            return sites
        arcs = build_network(len(self.xy), self.low, self.high, np.ones(len(self.low))).forward
        is_inside = (sites.xy >= self.xy.min(0) - _NEAR) & (sites.xy <= self.xy.max(0) + _NEAR)
        inside = np.flatnonzero(is_inside.all(1))
        if not len(inside):
            return sites
        (one, other, _), distance = nearest_roads(self.xy, arcs, sites.xy[inside])
        # A place at a node has that node at both ends, and takes the first of its streets.
        lows, highs = (self.low, self.low, self.high), (self.high, self.low, self.high)
        keys, street = (
            pair_keys(np.concatenate(lows), np.concatenate(highs)),
            np.tile(self.street, 3),
        )
        order, near = np.lexsort((street, keys)), distance <= _NEAR
        asked = pair_keys(np.minimum(one, other), np.maximum(one, other))[near]
        names = np.full(len(sites.ids), None, object)
        names[inside[near]] = self.names[street[order[np.searchsorted(keys[order], asked)]]]
        column = pa.chunked_array([names], pa.large_string())
        return replace(sites, others={"street": column, **sites.others})

    def labels(self) -> StreetLabels:
        """A street is the more main the longer and the faster it is."""
        main = np.argsort(-np.bincount(self.street, self.importance), kind="stable")
        rank = np.argsort(main)[self.street]
        step = self.xy[self.high] - self.xy[self.low]
        middle = self.xy[self.low] + step / 2
        # The longest road of each street in each square of the map is its straightest part there.
        roads = np.lexsort((-np.hypot(*step.T), rank))
        roads = roads[rank[roads] < _MOST_STREETS]
        squares = np.column_stack([rank, middle // _LABEL_SPACING])[roads]
        roads = roads[np.sort(np.unique(squares, axis=0, return_index=True)[1])]
        turn = np.arange(len(roads)) - np.searchsorted(rank[roads], rank[roads])
        roads = roads[turn < _MOST_PLACES_A_STREET]
        degrees = (np.degrees(np.arctan2(step[roads, 1], step[roads, 0])) + 90) % 180 - 90
        names = self.names[main[:_MOST_STREETS]]
        return StreetLabels(names, rank[roads].astype(np.int32), middle[roads], degrees)


def read_named_roads(
    roads: Table, tail: Indices, head: Indices, xy: Floats, speed: Floats
) -> NamedRoads | None:
    """None if no road has a name."""
    if "street" not in roads:
        return None
    label, given = read_labels(roads, "street")
    is_real = np.array([bool(real_name(it)) for it in given], np.bool_)
    if not (is_named := is_real[label] & (tail != head)).any():
        return None
    street, names = read_labels(roads.select(is_named), "street")
    low, high = np.minimum(tail, head)[is_named], np.maximum(tail, head)[is_named]
    importance = np.hypot(*(xy[low] - xy[high]).T) * speed[is_named]
    return NamedRoads(np.array(names, object), street, low, high, importance, xy)
