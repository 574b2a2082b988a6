import itertools

import networkx as nx
import numpy as np
import pytest
from scipy.sparse import csr_array
from scipy.sparse.csgraph import dijkstra

import mitlp_opt as mo
from tests.instance.towns import journey, random_path, random_town, steps_of, street, trip

MINUTES = {"measure": "minutes"}


def timed_town(seed, measure, terminals):
    """A town with times, speeds or neither on its roads, and zones `z0`... that offer shortcuts."""
    tables, _ = random_town(seed, size=[4, 12, 40][seed % 3])
    rng, graph = np.random.default_rng(seed), nx.DiGraph()
    streets = [node["id"] for node in tables["nodes"]]
    for zone in (f"z{it}" for it in range(terminals)):
        tables["nodes"].append({"id": zone, "x": rng.uniform(0, 200), "y": 0, "through": "no"})
        for end in rng.choice(streets, 3).tolist():
            tables["roads"].append({"from": zone, "to": end, "length": rng.choice([0.0, 5.0])})
    for road in tables["roads"]:
        road["speed"] = rng.choice([None, 10, 50, 120])
        road["minutes"] = rng.choice([None, None, rng.uniform(0, 2)])
        cost = road["length"]
        if measure == "minutes":
            cost = road["minutes"] or cost / 1000 / (road["speed"] or 30) * 60
        ends = road["from"], road["to"]
        for a, b in [ends, ends[::-1]][: 1 if road.get("oneway") else 2]:
            if a != b and cost < graph.get_edge_data(a, b, {"weight": np.inf})["weight"]:
                graph.add_edge(a, b, weight=cost)
    return tables | {"model": {"measure": measure, "speed": 30}, "length_unit": "m"}, graph


def least(graph, source, target):
    allowed = graph.subgraph(it for it in graph if it[0] != "z" or it in (source, target))
    return nx.dijkstra_path_length(allowed, source, target)


@pytest.mark.parametrize("measure", ["metres", "minutes"])
@pytest.mark.parametrize("seed", range(9))
def test_routes_and_searches_agree_with_networkx(seed, measure):
    tables, graph = timed_town(seed, measure, terminals=3)
    ends = np.random.default_rng(seed).choice(sorted(graph), (8, 2)).tolist()
    ends += [["z0", "z1"], ["z2", "z2"]]
    data = mo.Instance(**tables, trips=[journey(i, *it) for i, it in enumerate(ends)]).data
    city, sites = data.content, list(data.sites.ids)
    assert sites == sorted(it for it in graph if it[0] != "z")
    start, head, length = city.network.forward
    far = dijkstra(csr_array((length, head, start), (len(city.xy),) * 2))
    for number, (a, b) in enumerate(ends):
        first, last = city.trips.start[number], city.trips.start[number + 1] - 1
        assert city.trips.along[last] == pytest.approx(least(graph, a, b), abs=1e-4)
        found = far[city.trips.node[first], city.site_node]
        found += far[city.site_node, city.trips.node[last]]
        expected = [least(graph, a, it) + least(graph, it, b) for it in sites[:6]]
        assert found[:6] == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(12))
def test_a_leg_is_all_but_a_quickest_road(seed):
    tables, graph = timed_town(seed, "minutes", terminals=0)
    path, slack = random_path(graph, np.random.default_rng(seed)), 10 / 500
    instance = mo.Instance(**tables, trips=[trip("u", path)])
    costs = [0 if a == b else graph[a][b]["weight"] for a, b in itertools.pairwise(path)]
    along = np.cumsum([0, *costs])
    assert steps_of(instance, "along") == pytest.approx(along)

    def excess(first, last):
        return along[last] - along[first] - least(graph, path[first], path[last])

    cuts = [*np.flatnonzero(steps_of(instance, "leg_start")), len(path) - 1]
    for first, last in itertools.pairwise(cuts):
        roads = sum(a != b for a, b in itertools.pairwise(path[first : last + 1]))
        assert roads <= 1 or excess(first, last) <= slack + 1e-4
        assert last == len(path) - 1 or excess(first, last + 1) > slack - 1e-4


def test_the_clock_follows_the_roads_minutes_and_the_trips_own_times():
    ends = itertools.pairwise("abcde")
    roads = [{"from": a, "to": b, "minutes": it + 1} for it, (a, b) in enumerate(ends)]
    trips = [trip("u", "a b c d e"), trip("v", "a b c d e", arrive="07:20")]
    sites = [{"id": "s", "x": 150, "y": 0}]
    instance = street(roads=roads, trips=trips, sites=sites, model=MINUTES)
    city = instance.data.content
    assert steps_of(instance, "along", 1) == [0, 1, 2, 3, 6, 10]
    assert (10 / city.trips.speed).tolist() == [10, 20]
    assert city.pace(city.trips.speed).tolist() == [1, 1]
    in_metres = street(roads=roads, trips=trips).data.content
    assert in_metres.pace(in_metres.trips.speed)[1] == 20
    with pytest.raises(mo.InputError, match="measure is used in loading"):
        instance.with_model(measure="metres")
    with pytest.raises(mo.InputError, match="minutes"):
        mo.solve(instance, category="VCS", k=1)
    with pytest.raises(mo.InputError, match="Predictions are made in metres"):
        mo.learn(instance, category="VCS")


def test_speeds_are_checked_only_where_they_are_used():
    roads = [{"from": a, "to": b, "speed": 0} for a, b in itertools.pairwise("abcde")]
    assert steps_of(street(roads=roads), "along")[-1] == 400
    with pytest.raises(mo.InputError, match="row 1, column 'speed': 0 is not a speed"):
        street(roads=roads, model=MINUTES)


def with_zone(**changes):
    """The street, and a zone `z` beside it with free connectors to both ends."""
    nodes = [{"id": name, "x": 100 * i, "y": 0} for i, name in enumerate("abcde")]
    roads = [{"from": a, "to": b} for a, b in itertools.pairwise("abcde")]
    nodes.append({"id": "z", "x": 200, "y": 100, "through": False})
    roads += [{"from": "z", "to": end, "length": 0} for end in "ae"]
    return street(nodes=nodes, roads=roads, **changes)


def test_a_path_may_start_wait_and_end_at_a_terminal_but_not_pass_it():
    trips = [trip("u", "z z a b a z z"), trip("v", "z", times="07:00"), trip("w", "z z")]
    instance = with_zone(trips=trips)
    leave, arrive = instance.data.content.intake.terminals.ravel()
    nodes = steps_of(instance, "node")
    assert (nodes[:2], nodes[-2:]) == ([leave] * 2, [arrive] * 2)
    assert steps_of(instance, "node", 1) == steps_of(instance, "node", 2) == [leave, arrive]
    assert mo.score(instance, ["b"], category="VCS").served == 3
    with pytest.raises(mo.InputError, match="passes 'z', whose `through` is no"):
        with_zone(trips=[trip("u", "a z e")])


def test_no_site_lies_at_a_terminal_or_on_its_connectors():
    with pytest.raises(mo.InputError, match="'z' is a node whose `through` is no"):
        with_zone(sites=[{"id": "s", "node": "z"}])
    instance = with_zone(sites=[{"id": "s", "x": 190, "y": 95}])
    city = instance.data.content
    assert city.xy[city.site_node[0]].tolist() == pytest.approx([190, 0])
    found = mo.check(instance, category="VCS").to_dict()
    assert [found["sizes"][it] for it in ("nodes", "roads", "one_way_roads")] == [6, 6, 0]
    assert not found["islands"]


def test_directed_is_read_as_oneway():
    roads = [{"from": a, "to": b, "directed": "true"} for a, b in itertools.pairwise("abcdea")]
    assert steps_of(street(roads=roads, trips=[journey("u", "b", "a")]), "along")[-1] == 700
