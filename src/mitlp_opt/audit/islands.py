"""The pieces of a road network, and the sites and trips off the main one."""

import numpy as np

from mitlp_opt.api.tabulated import Sheet
from mitlp_opt.arrays import Counts
from mitlp_opt.city.city import Arcs, City
from mitlp_opt.instance.data import InstanceData


def island_sheets(data: InstanceData) -> dict[str, Sheet]:
    """Within a piece, roads lead from every node to every other. The main one is number 0."""
    city, sites = data.content, data.sites
    if not isinstance(city, City):
        return {
            "islands": Sheet(["island", "nodes", "sites", "trips"], []),
            "island_sites": Sheet(["site", "island"], []),
            "island_trips": Sheet(["customer", "depart", "from_island", "to_island"], []),
        }
    piece, trips = _pieces(city.network.forward), city.trips
    _, first_node, nodes = np.unique(piece, return_index=True, return_counts=True)
    site_piece = piece[city.site_node]
    # A trip that starts and ends in one piece never leaves it, so its ends tell all.
    start, end = piece[trips.node[trips.start[:-1]]], piece[trips.node[trips.start[1:] - 1]]
    strays = np.flatnonzero(start + end)
    touched = np.append(start, end[end != start])
    assert sites.plane is not None
    position = sites.plane.as_given(city.xy[first_node[1:]]).T
    seconds = np.rint(60 * trips.depart[strays]).astype(np.int64).tolist()
    return {
        "islands": Sheet.of(
            island=np.arange(1, len(nodes)),
            nodes=nodes[1:],
            sites=np.bincount(site_piece, minlength=len(nodes))[1:],
            trips=np.bincount(touched, minlength=len(nodes))[1:],
            **dict(zip(sites.position, position, strict=True)),
        ),
        "island_sites": Sheet.of(site=sites.ids[site_piece > 0], island=site_piece[site_piece > 0]),
        "island_trips": Sheet.of(
            customer=data.customers.ids[trips.customer[strays]],
            depart=[f"{s // 3600 % 24:02}:{s // 60 % 60:02}:{s % 60:02}" for s in seconds],
            from_island=start[strays],
            to_island=end[strays],
        ),
    }


def _pieces(roads: Arcs) -> Counts:
    """Each node's strongly connected piece, numbered from the one with the most nodes."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components

    size = len(roads.start) - 1
    # Not the lengths: a road of length 0 would be read as no road.
    graph = csr_array((np.ones(len(roads.head)), roads.head, roads.start), (size, size))
    _, label = connected_components(graph, connection="strong")
    rank: Counts = np.argsort(np.argsort(-np.bincount(label), kind="stable"))[label]
    return rank
