"""Coverage by one site of each cluster, with detours estimated through the clusters' centres."""

import numpy as np

from mitlp_opt.arrays import Columns, Indices, Mask, where
from mitlp_opt.city.city import City, Visits
from mitlp_opt.model.city_columns.detours import SAME_DETOUR
from mitlp_opt.runtime.control import Control
from mitlp_opt.runtime.jit import kernel
from mitlp_opt.solvers.netclus.clusters import Clusters, cluster_nodes, radius_for, round_trips
from mitlp_opt.solvers.netclus.plain import visits_of


class ClusterCoverage:
    """The estimate adds three round trips: from a node of the trip to its centre, from there to
    the site's centre, and from there to the site. It is never below the shortest such errand.
    """

    def __init__(self, city: City, candidates: Indices, threshold: float, control: Control) -> None:
        clusters = cluster_nodes(city.network, radius_for(threshold), control)
        self.representatives = _representatives(city, clusters, candidates)
        self._stops = _stops(city, clusters, self.representatives, threshold, control)
        self._all_visits = self._visits = city.visits
        self._is_listed = np.zeros(len(city.trips.customer), np.bool_)
        self._listed = np.empty(len(city.trips.customer), np.int32)

    def focus(self, wanted: Mask) -> None:
        self._visits = visits_of(self._all_visits, wanted)

    def trips(self, sites: Indices) -> Indices:
        found = _list_trips(self._stops, sites, self._visits, self._is_listed, self._listed)
        return self._listed[:found].copy()


def _representatives(city: City, clusters: Clusters, candidates: Indices) -> Indices:
    """Of each cluster's candidates the nearest to its centre; among equals, the lowest."""
    node = city.site_node[candidates]
    order = np.lexsort((candidates, clusters.round_trip[node], clusters.centre[node]))
    return candidates[order[np.diff(clusters.centre[node[order]], prepend=-1) > 0]]


def _stops(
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
    busy = where(sizes > 0)
    neighbours = round_trips(city.network, busy, site_at >= 0, threshold, control)
    site = site_at[neighbours.customer]
    order = np.argsort(site, kind="stable")
    site, origin = site[order], np.repeat(busy, neighbours.lengths)[order]
    spare = threshold + SAME_DETOUR - neighbours.value[order] - round_trip[city.site_node[site]]

    stops = members.take(origin)
    within = stops.value <= np.repeat(spare, stops.lengths)
    lengths = np.bincount(np.repeat(site, stops.lengths)[within], minlength=len(city.site_node))
    return Columns.packed(lengths, stops.customer[within], stops.value[within])


@kernel
def _list_trips(
    stops: Columns, sites: Indices, visits: Visits, is_listed: Mask, listed: Indices
) -> int:
    found = 0
    for site in sites:
        for node in stops.customer[stops.start[site] : stops.end[site]]:
            for trip in visits.trip[visits.start[node] : visits.start[node + 1]]:
                if not is_listed[trip]:
                    is_listed[trip], listed[found] = True, trip
                    found += 1
    for trip in listed[:found]:
        is_listed[trip] = False
    return found
