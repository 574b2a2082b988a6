"""Routing, legs, splitting and the indexes, held against plain references."""

import itertools
import sys

import networkx as nx
import numpy as np
import pytest

from mitlp_opt.city import distances, routing
from mitlp_opt.city.hierarchy import build_hierarchy
from mitlp_opt.city.network import build_network, index_friends, tails
from mitlp_opt.core.control import Control
from mitlp_opt.instance.instance import Instance
from tests.instance.towns import journey, path_of, random_path, random_town, steps_of, trip


def along_of(graph, path):
    hops = [graph[a][b]["weight"] if a != b else 0 for a, b in itertools.pairwise(path)]
    return np.cumsum([0, *hops]).tolist()


def plain_leg_starts(graph, path, slack):
    along, starts = along_of(graph, path), [0]
    while True:
        first = end = starts[-1]
        shortest = nx.single_source_dijkstra_path_length(graph, path[first])
        for step in range(first + 1, len(path)):
            roads = sum(a != b for a, b in itertools.pairwise(path[first : step + 1]))
            if roads > 1 and along[step] - along[first] - shortest[path[step]] > slack:
                break
            end = step
        if end == len(path) - 1:
            return starts
        starts.append(end)


def graph_of(arcs):
    graph = nx.DiGraph()
    graph.add_weighted_edges_from(zip(tails(arcs), arcs.head, arcs.length, strict=True))
    return graph


@pytest.mark.parametrize("seed", range(25))
def test_routed_trips_are_shortest_roads_and_one_leg(seed):
    tables, graph = random_town(seed)
    ends = np.random.default_rng(seed).choice(sorted(graph), (30, 2)).tolist()
    trips = [journey(f"u{i:02}", *pair) for i, pair in enumerate(ends)]
    instance = Instance(**tables, trips=trips)
    for i, (source, target) in enumerate(ends):
        path, along = path_of(instance, i), steps_of(instance, "along", i)
        assert (path[0], path[-1]) == (source, target)
        assert along == along_of(graph, path)
        assert along[-1] == pytest.approx(nx.dijkstra_path_length(graph, source, target), abs=1e-5)
        assert np.flatnonzero(steps_of(instance, "leg_start", i)).tolist() == [0]


@pytest.mark.parametrize("scale", [1e-3, 1, 4e7])
@pytest.mark.parametrize("seed", range(6))
def test_routing_in_a_broken_network_at_any_scale(seed, scale, monkeypatch):
    monkeypatch.setattr(routing, "_STEPS_A_CALL", 10)
    monkeypatch.setattr(routing, "_TRIPS_A_CHUNK", 50)
    rng = np.random.default_rng(seed)
    tail, head = rng.integers(0, 60, (2, 110), np.int32)
    roads = build_network(60, tail, head, rng.uniform(0.1, 1, 110) * scale).forward
    graph = graph_of(roads)
    graph.add_nodes_from(range(60))
    source, target = rng.integers(0, 60, (2, 200), np.int32)
    with Control(threads=2) as control:
        start, node = routing.shortest_paths(build_hierarchy(roads), source, target, control)
    for i, (a, b) in enumerate(zip(source, target, strict=True)):
        expected = nx.dijkstra_path(graph, a, b) if nx.has_path(graph, a, b) else []
        assert node[start[i] : start[i + 1]].tolist() == expected


def test_routes_are_the_same_without_pymetis_even_among_ties(monkeypatch):
    pytest.importorskip("pymetis")
    grid = nx.disjoint_union(nx.grid_2d_graph(25, 25), nx.complete_graph(7)).to_directed()
    tail, head = np.array(grid.edges, np.int32).T
    roads = build_network(len(grid) + 1, tail, head, np.full(len(tail), 100.0)).forward
    ends = np.random.default_rng(0).integers(0, len(grid) + 1, (2, 500), np.int32)
    usual = build_hierarchy(roads)
    monkeypatch.setitem(sys.modules, "pymetis", None)
    other = build_hierarchy(roads)
    assert not np.array_equal(usual.rank, other.rank)
    assert len(other.halves) < 1.5 * len(usual.halves)
    np.testing.assert_equal(
        *(routing.shortest_paths(it, *ends, Control()) for it in (usual, other))
    )


@pytest.mark.parametrize("seed", range(40))
def test_legs_match_the_definition(seed, monkeypatch):
    monkeypatch.setattr(distances, "_MOST_ENTRIES", [0, 60, 10**6][seed % 3])
    tables, graph = random_town(seed)
    rng = np.random.default_rng(seed)
    slack = float(rng.choice([0.5, 10, 150]))
    paths = [random_path(graph, rng) for _ in range(15)]
    trips = [trip(f"u{i:02}", path) for i, path in enumerate(paths)]
    instance = Instance(**tables, trips=trips, model={"min_detour": slack})
    for i, path in enumerate(paths):
        assert path_of(instance, i) == path
        assert steps_of(instance, "along", i) == along_of(graph, path)
        starts = np.flatnonzero(steps_of(instance, "leg_start", i)).tolist()
        assert starts == plain_leg_starts(graph, path, slack)


def plain_nearest_road(graph, xy, point):
    options = []
    for a, b in {tuple(sorted(edge)) for edge in graph.edges}:
        way = xy[b] - xy[a]
        share = np.clip((point - xy[a]) @ way / (way @ way), 0, 1)
        options.append((np.hypot(*(xy[a] + share * way - point)), a, b, share))
    return min(options)[1:]


@pytest.mark.parametrize("seed", range(20))
def test_a_site_splits_its_nearest_road_and_joins_every_path(seed):
    tables, graph = random_town(seed, size=[5, 25][seed % 2])
    rng = np.random.default_rng(seed)
    xy = {row["id"]: np.array([row["x"], row["y"]]) for row in tables["nodes"]}
    points = rng.uniform(-20, 100 * len(xy) ** 0.5, (20, 2))
    points[-1] = points[0]
    sites = [{"id": f"s{i:02}", "x": x, "y": y} for i, (x, y) in enumerate(points)]
    sites += [{"id": name, "node": name} for name in xy]
    paths = [random_path(graph, rng) for _ in range(8)]
    trips = [trip(f"u{i}", path) for i, path in enumerate(paths)]
    instance, whole = Instance(**tables, trips=trips, sites=sites), Instance(**tables, trips=trips)
    city = instance.data.content
    node = dict(zip(instance.data.sites.ids, city.site_node.tolist(), strict=True))

    cuts = {edge: {} for edge in graph.edges}
    for i, point in enumerate(points):
        a, b, share = plain_nearest_road(graph, xy, point)
        if share in (0, 1):
            assert node[f"s{i:02}"] == node[b if share else a]
        else:
            cuts.get((a, b), {})[share] = cuts.get((b, a), {})[1 - share] = node[f"s{i:02}"]
    stops = {(a, b): [*sorted(cuts[a, b].items()), (1, node[b])] for a, b in graph.edges}
    expected = {
        (tail, head): pytest.approx((after - before) * graph[a][b]["weight"], abs=1e-7)
        for (a, b), on_road in stops.items()
        for (before, tail), (after, head) in itertools.pairwise([(0, node[a]), *on_road])
    }
    split = graph_of(city.network.forward)
    assert nx.get_edge_attributes(split, "weight") == expected
    assert nx.get_edge_attributes(graph_of(city.network.backward).reverse(), "weight") == expected
    assert instance.data.sites.xy[-20:].tolist() == points.tolist()
    for i, path in enumerate(paths):
        steps = [node[path[0]]]
        for a, b in itertools.pairwise(path):
            steps += [node[b]] if a == b else [stop for _, stop in stops[a, b]]
        along, starts = steps_of(instance, "along", i), steps_of(instance, "leg_start", i)
        assert steps_of(instance, "node", i) == steps
        assert along == pytest.approx(along_of(split, steps))
        unsplit = itertools.compress(steps_of(whole, "along", i), steps_of(whole, "leg_start", i))
        assert [*itertools.compress(along, starts)] == [*unsplit]


@pytest.mark.parametrize("trips", [3, 45_000])
def test_visits_list_each_nodes_steps_in_order(trips):
    tables, graph = random_town(1, size=30)
    rng = np.random.default_rng(1)
    paths = [" ".join(random_path(graph, rng)) for _ in range(20)]
    rows = [trip(i, paths[i % 20]) for i in range(trips)]
    city = Instance(**tables, trips=rows, threads=2).data.content
    step = np.argsort(city.trips.node, kind="stable")
    owner = np.searchsorted(city.trips.start, step, "right") - 1
    along, length = city.trips.along[step], city.trips.along[city.trips.start[owner + 1] - 1]
    assert np.array_equal(city.visits.start, np.searchsorted(city.trips.node[step], range(31)))
    assert np.array_equal(city.visits.step, step)
    assert np.array_equal(city.visits.trip, owner)
    assert np.array_equal(city.visits.from_end, np.minimum(along, length - along))


@pytest.mark.parametrize("pairs", [0, 10, 70_000])
def test_friends_are_undirected_distinct_and_sorted(pairs):
    a, b = np.random.default_rng(pairs).integers(0, 300, (2, pairs), np.int32)
    a, b = a[a != b], b[a != b]
    graph = nx.empty_graph(300)
    graph.add_edges_from(zip(a.tolist(), b.tolist(), strict=True))
    start, friend = index_friends(a, b, 300)
    assert [part.tolist() for part in np.split(friend, start[1:-1])] == [
        sorted(graph[customer]) for customer in range(300)
    ]


def test_a_network_has_the_shortest_of_parallel_arcs_in_order():
    rng = np.random.default_rng(0)
    (tail, head), length = rng.integers(0, 12, (2, 150), np.int32), rng.uniform(0, 9, 150)
    longest_first = sorted(zip(length.tolist(), tail.tolist(), head.tolist(), strict=True))[::-1]
    shortest = {(a, b): metres for metres, a, b in longest_first if a != b}
    for arcs, turn in zip(build_network(13, tail, head, length), (1, -1), strict=True):
        found = list(zip(tails(arcs), arcs.head, arcs.length, strict=True))
        assert found == sorted((*ends[::turn], metres) for ends, metres in shortest.items())
