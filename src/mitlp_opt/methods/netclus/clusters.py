"""Clusters of road nodes, and coverage with detours estimated through their centres."""

import math
from typing import NamedTuple

import numpy as np

from mitlp_opt.city.city import City, Network, Visits
from mitlp_opt.core.arrays import Columns, Floats, Indices, Mask, where
from mitlp_opt.core.control import Control, spans
from mitlp_opt.core.heap import heap_pop, heap_push
from mitlp_opt.core.jit import kernel
from mitlp_opt.demand.geometry import SAME_DETOUR, SAME_LENGTH, Dijkstra, clear_search, search_roads
from mitlp_opt.methods.netclus.coverage import visits_of

_BASE_RADIUS = 25.0
_GROWTH = 1.75
_NODES_A_CHUNK = 16_384


class Clusters(NamedTuple):
    """By node."""

    centre: Indices
    round_trip: Floats  # to the centre and back


def radius_for(threshold: float) -> float:
    """The coarsest resolution whose radius is at most a quarter of the threshold."""
    level = math.floor(math.log(threshold / (4 * _BASE_RADIUS), _GROWTH) + 1e-9)
    return _BASE_RADIUS * _GROWTH**level


def cluster_nodes(network: Network, radius: float, control: Control) -> Clusters:
    """Each centre in turn is the free node with the most free nodes within two radii, there and
    back; among equals, the lowest. Those nodes are its cluster.
    """
    size = len(network.forward.start) - 1
    nodes = np.arange(size, dtype=np.int32)
    near = round_trips(network, nodes, np.ones(size, np.bool_), 2 * radius, control)
    clusters = Clusters(np.full(size, -1, np.int32), np.zeros(size))
    _dominate(near, np.empty(size), np.empty(size, np.int32), clusters)
    return clusters


def round_trips(
    network: Network, nodes: Indices, targets: Mask, limit: float, control: Control
) -> Columns:
    """For each node, the targets that are at most `limit` there and back, with that distance."""

    def search(span: slice) -> Columns:
        searches = Dijkstra.empty(network.backward), Dijkstra.empty(network.forward)
        target, length = np.empty(2 * len(targets), np.int32), np.empty(2 * len(targets))
        parts, waiting = [], nodes[span]
        while len(waiting):
            sizes = np.empty(len(waiting), np.int32)
            done = _round_trips(
                network, waiting, targets, limit + SAME_LENGTH, *searches, sizes, target, length
            )
            end = sizes[:done].sum()
            parts.append(Columns.packed(sizes[:done], target[:end].copy(), length[:end].copy()))
            waiting = waiting[done:]
        return Columns.joined(parts)

    chunks = spans(len(nodes), _NODES_A_CHUNK)
    return Columns.joined(list(control.map(search, chunks, "clustering roads")))


@kernel
def _round_trips(
    network: Network,
    nodes: Indices,
    targets: Mask,
    limit: float,
    inward: Dijkstra,
    outward: Dijkstra,
    sizes: Indices,
    target: Indices,
    length: Floats,
) -> int:
    """Write the lists of as many of `nodes` as surely fit, and return how many."""
    end = 0
    for i in range(len(nodes)):
        if end + len(targets) > len(target):
            return i
        before = search_roads(network.backward, nodes[i : i + 1], limit, inward)
        after = search_roads(network.forward, nodes[i : i + 1], limit, outward)
        first = end
        for node in outward.nodes[:after]:
            both_ways = outward.distance[node] + inward.distance[node]
            if targets[node] and both_ways <= limit:
                target[end], length[end] = node, both_ways
                end += 1
        sizes[i] = end - first
        clear_search(inward, before)
        clear_search(outward, after)
    return len(nodes)


@kernel
def _dominate(near: Columns, keys: Floats, items: Indices, clusters: Clusters) -> None:
    centre, round_trip = clusters
    start, end, member, distance = near
    size, queued = len(centre), 0
    for node in range(size):
        # One exact number orders by falling count, and then by node.
        key = float(node - size * (end[node] - start[node]))
        queued = heap_push(keys, items, queued, key, node)
    while queued:
        queued_key, best = keys[0], items[0]
        queued = heap_pop(keys, items, queued)
        if centre[best] >= 0:
            continue
        free = 0
        for pair in range(start[best], end[best]):
            free += centre[member[pair]] < 0
        key = float(best - size * free)
        if key > queued_key:
            queued = heap_push(keys, items, queued, key, best)
            continue
        for pair in range(start[best], end[best]):
            if centre[member[pair]] < 0:
                centre[member[pair]], round_trip[member[pair]] = best, distance[pair]


class ClusterCoverage:
    """The estimate adds three round trips: from a node of the trip to its centre, from there to
    the site's centre, and from there to the site. It is never below the shortest such round trip.
    """

    def __init__(self, city: City, candidates: Indices, threshold: float, control: Control) -> None:
        clusters = cluster_nodes(city.network, radius_for(threshold), control)
        self.representatives = _representatives(city, clusters, candidates)
        self._covering_nodes = _covering_nodes(
            city, clusters, self.representatives, threshold, control
        )
        self._all_visits = self._visits = city.visits
        self._is_listed = np.zeros(len(city.trips.customer), np.bool_)
        self._listed = np.empty(len(city.trips.customer), np.int32)

    def focus(self, wanted: Mask) -> None:
        self._visits = visits_of(self._all_visits, wanted)

    def trips(self, sites: Indices) -> Indices:
        found = _list_trips(
            self._covering_nodes, sites, self._visits, self._is_listed, self._listed
        )
        return self._listed[:found].copy()


def _representatives(city: City, clusters: Clusters, candidates: Indices) -> Indices:
    """Of each cluster's candidates the nearest to its centre; among equals, the lowest."""
    node = city.site_node[candidates]
    order = np.lexsort((candidates, clusters.round_trip[node], clusters.centre[node]))
    return candidates[order[np.diff(clusters.centre[node[order]], prepend=-1) > 0]]


def _covering_nodes(
    city: City, clusters: Clusters, sites: Indices, threshold: float, control: Control
) -> Columns:
    """By site, the visited nodes from which the estimate is within the threshold."""
    centre, round_trip = clusters
    visited = where(np.diff(city.visits.start) > 0)
    visited = visited[np.argsort(centre[visited], kind="stable")]
    sizes = np.bincount(centre[visited], minlength=len(centre))
    members = Columns.packed(sizes, visited, round_trip[visited])

    site_at = np.full(len(centre), -1, np.int32)
    site_at[centre[city.site_node[sites]]] = sites
    # Round trips are symmetric, and the visited clusters are the fewer.
    occupied = where(sizes > 0)
    neighbours = round_trips(city.network, occupied, site_at >= 0, threshold, control)
    site = site_at[neighbours.customer]
    order = np.argsort(site, kind="stable")
    site, origin = site[order], np.repeat(occupied, neighbours.lengths)[order]
    spare = threshold + SAME_DETOUR - neighbours.value[order] - round_trip[city.site_node[site]]

    covering = members.take(origin)
    within = covering.value <= np.repeat(spare, covering.lengths)
    lengths = np.bincount(np.repeat(site, covering.lengths)[within], minlength=len(city.site_node))
    return Columns.packed(lengths, covering.customer[within], covering.value[within])


@kernel
def _list_trips(
    covering: Columns, sites: Indices, visits: Visits, is_listed: Mask, listed: Indices
) -> int:
    found = 0
    for site in sites:
        for node in covering.customer[covering.start[site] : covering.end[site]]:
            for trip in visits.trip[visits.start[node] : visits.start[node + 1]]:
                if not is_listed[trip]:
                    is_listed[trip], listed[found] = True, trip
                    found += 1
    for trip in listed[:found]:
        is_listed[trip] = False
    return found
