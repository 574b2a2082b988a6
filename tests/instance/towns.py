"""Small instances as rows, and ways to read the arrays back."""

import dataclasses
import itertools

import networkx as nx
import numpy as np

from mitlp_opt.city.projection import Plane
from mitlp_opt.instance.instance import Instance


def street(**changes):
    """Nodes a to e, 100 m apart on a straight two-way street, and one trip along it."""
    tables = {
        "crs": "planar",
        "nodes": [{"id": name, "x": 100 * i, "y": 0} for i, name in enumerate("abcde")],
        "roads": [{"from": a, "to": b} for a, b in itertools.pairwise("abcde")],
        "trips": [trip("u", "a b c d e")],
    }
    return Instance(**tables | changes)


def trip(customer, path, depart="07:00", **more):
    return {"customer": customer, "path": path, "depart": depart, **more}


def journey(customer, source, target, depart="07:00"):
    return {"customer": customer, "from": source, "to": target, "depart": depart}


def steps_of(instance, field, trip=0):
    trips = instance.data.content.trips
    return getattr(trips, field)[trips.start[trip] : trips.start[trip + 1]].tolist()


def path_of(instance, trip=0):
    """The sites that a trip passes: all its nodes, where there is no `sites` table."""
    data = instance.data
    names = dict(zip(data.content.site_node.tolist(), data.sites.ids, strict=True))
    return [names[node] for node in steps_of(instance, "node", trip) if node in names]


def random_town(seed, size=None):
    """`nodes` and `roads` with one-way, parallel, winding and zero-length roads, and their graph.

    Every node can be reached from every other.
    """
    rng = np.random.default_rng(seed)
    size = size or int(rng.choice([4, 12, 40, 150]))
    xy = rng.uniform(0, 100 * size**0.5, (size, 2))
    near = np.argsort(np.hypot(*(xy[:, None] - xy).T), axis=1)[:, :4]
    ring = [(i, (i + 1) % size, True) for i in range(size)]
    local = [(i, rng.choice(near[i]), rng.random() < 0.3) for i in [*range(size)] * 2]
    graph, roads = nx.DiGraph(), []
    for a, b, oneway in ring + local:
        length = np.hypot(*(xy[a] - xy[b])) * rng.choice([0, 1, 1.05, 3], p=[0.05, 0.5, 0.35, 0.1])
        roads.append({"from": f"n{a}", "to": f"n{b}", "length": length, "oneway": bool(oneway)})
        for tail, head in [(f"n{a}", f"n{b}"), (f"n{b}", f"n{a}")][: 1 if oneway else 2]:
            if a != b and length < graph.get_edge_data(tail, head, {"weight": np.inf})["weight"]:
                graph.add_edge(tail, head, weight=length)
    nodes = [{"id": f"n{i}", "x": x, "y": y} for i, (x, y) in enumerate(xy.tolist())]
    return {"crs": "planar", "nodes": nodes, "roads": roads}, graph


def random_path(graph, rng):
    """Shortest roads to a few errands, with stray steps and waits."""
    names = sorted(graph)
    path = [str(rng.choice(names))]
    for move in rng.choice(["errand", "step", "wait"], rng.integers(0, 7)):
        if move == "errand":
            path += nx.dijkstra_path(graph, path[-1], str(rng.choice(names)))[1:]
        else:
            path.append(path[-1] if move == "wait" else str(rng.choice(sorted(graph[path[-1]]))))
    return path


def flatten(value):
    """Any part of an instance as plain lists, so that two can be compared with `==`."""
    if dataclasses.is_dataclass(value) or isinstance(value, Plane):
        value = vars(value)
    if isinstance(value, dict):
        return {
            key: flatten(item) for key, item in value.items() if key not in ("warnings", "memo")
        }
    if isinstance(value, tuple):
        return [flatten(item) for item in value]
    return repr(value.tolist()) if isinstance(value, np.ndarray) else value
