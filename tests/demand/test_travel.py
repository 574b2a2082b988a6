"""The travel of every pair, held against networkx on seeded directed towns."""

import itertools
import math

import networkx as nx
import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.core.control import Control
from mitlp_opt.demand.build import build_problem
from mitlp_opt.instance.query import Query
from tests.city.test_against_networkx import along_of, plain_leg_starts

SPEED = 25 * 1000 / 60  # the model's own, in metres a minute


def directed_town(random, nodes=24):
    """Round lengths make many ties. A ring keeps all but the last two nodes connected."""
    names = [f"n{i:02}" for i in range(nodes)]
    graph = nx.DiGraph()
    ring = random.permutation(names[:-2]).tolist()
    pairs = [*itertools.pairwise([*ring, ring[0]]), (ring[0], names[-2]), (names[-1], ring[1])]
    pairs += [random.choice(ring, 2, replace=False).tolist() for _ in range(2 * nodes)]
    is_round = random.random() < 0.5
    for a, b in pairs:
        length = 100.0 * random.integers(1, 5) if is_round else random.uniform(100, 500)
        graph.add_edge(a, b, weight=float(length))
    tables = {
        "length_unit": "m",
        "nodes": [{"id": name, "x": i % 5 * 10, "y": i // 5 * 10} for i, name in enumerate(names)],
        "roads": [
            {"from": a, "to": b, "length": length, "oneway": True}
            for a, b, length in graph.edges(data="weight")
        ],
        "sites": [{"id": name, "node": name} for name in names],
    }
    return tables, graph, ring


def distances_of(graph):
    known = dict(nx.all_pairs_dijkstra_path_length(graph))
    return lambda a, b: known[a].get(b, math.inf)


def wander(random, graph, ring):
    path = [str(random.choice(ring))]
    for _ in range(random.integers(0, 9)):
        path.append(str(random.choice([it for it in graph[path[-1]] if it in ring])))
    return path


def problem_of(instance, **query):
    return build_problem(instance.data, Query(**{"goal": "median", "k": 1} | query), Control())


def visits_of(problem):
    """(travel, arrival) by site and customer, once every way of asking has been seen to agree."""
    source, sites = problem.source, np.arange(len(problem.site_ids), dtype=np.int32)
    columns, _, stops = source.details(sites)
    outline = source.outline(Control())
    assert (outline.rest == -np.inf).all()
    for other in (source.values(sites), outline.columns):
        assert all(map(np.array_equal, columns, other))
    assert np.array_equal(columns.value, problem.goal.pair_values(stops.travel))
    assert source.floor <= columns.value.min(initial=0.0)
    site = np.repeat(sites, columns.lengths)
    for customer in range(0, len(problem.counts), 3):
        near = source.sites_near(np.array([customer], np.int32))
        assert set(site[columns.customer == customer]) <= set(near)
    pairs = zip(problem.site_ids[site], columns.customer.tolist(), strict=True)
    visits = dict(zip(pairs, zip(stops.travel, stops.arrival, strict=True), strict=True))
    assert len(visits) == len(site)
    return visits


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    rows = [found[key] for key in expected]
    np.testing.assert_allclose(rows, list(expected.values()), rtol=0, atol=1e-8)


def best_visit(visits, within):
    least = min(travel for travel, _ in visits)
    if least < math.inf and least <= (math.inf if within is None else within + 1e-6):
        return least, min(arrival for travel, arrival in visits if travel <= least + 1e-9)
    return None


@pytest.mark.parametrize("seed", range(12))
def test_a_trip_travels_the_least_detour_over_its_legs(seed):
    random = np.random.default_rng(seed)
    tables, graph, ring = directed_town(random)
    d, within = distances_of(graph), [None, 0, 400][seed % 3]
    trips = [
        (i % 9, int(random.integers(1300, 1320)), wander(random, graph, ring)) for i in range(20)
    ]
    rows = [
        {"customer": f"u{who}", "depart": f"{at // 60}:{at % 60:02}", "path": " ".join(path)}
        for who, at, path in trips
    ]
    expected = {}
    for site, customer in itertools.product(graph, range(9)):
        visits = []
        for _, depart, path in (trip for trip in trips if trip[0] == customer):
            along, starts = along_of(graph, path), plain_leg_starts(graph, path, 10)
            for first, last in itertools.pairwise([*starts, len(path) - 1]):
                a, b = path[first], path[last]
                arrival = depart + (along[first] + d(a, site)) / SPEED
                visits.append((d(a, site) + d(site, b) - d(a, b), arrival))
        if visit := best_visit(visits, within):
            expected[site, customer] = visit
    instance = mo.Instance(**tables, trips=rows, model={"reach": 20})
    assert_same(visits_of(problem_of(instance, within=within)), expected)
