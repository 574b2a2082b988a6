"""The shortest road of every commute."""

import numpy as np
from scipy.sparse import csr_array

from mitlp_opt.arrays import Counts, Floats, Indices
from mitlp_opt.city.hierarchy import build_hierarchy
from mitlp_opt.city.network import build_network
from mitlp_opt.city.routing import shortest_paths
from mitlp_opt.generator.people import Commutes
from mitlp_opt.generator.streets import Streets
from mitlp_opt.runtime.control import Control, spans

_TRIPS_A_CHUNK = 8192


def route_commutes(
    streets: Streets, commutes: Commutes, control: Control
) -> tuple[Counts, Indices, Floats]:
    """Where each path starts, the nodes of all paths, and the paths' lengths."""
    nodes, back = len(streets.xy), ~streets.oneway
    roads = build_network(
        nodes,
        np.concatenate([streets.tail, streets.head[back]]),
        np.concatenate([streets.head, streets.tail[back]]),
        np.concatenate([streets.length, streets.length[back]]),
    ).forward
    control.report("routing trips")
    hierarchy = build_hierarchy(roads)
    start, node = shortest_paths(hierarchy, commutes.origin, commutes.destination, control)
    road_length = csr_array((roads.length, roads.head, roads.start), (nodes, nodes))

    def measure(trips: slice) -> Floats:
        steps = node[start[trips.start] : start[trips.stop]]
        first = start[trips] - start[trips.start]
        leading_here = road_length[np.roll(steps, 1), steps]
        leading_here[first] = 0
        return np.asarray(np.add.reduceat(leading_here, first))

    lengths = control.map(measure, spans(len(start) - 1, _TRIPS_A_CHUNK))
    return start, node, np.concatenate(list(lengths))
