"""The travel of every pair, held against networkx on seeded directed towns."""

import itertools
import math

import networkx as nx
import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.core.control import Control
from mitlp_opt.demand.build import build_problem
from mitlp_opt.demand.travel import roads, source
from mitlp_opt.instance.query import Query
from tests.city.test_against_networkx import along_of, plain_leg_starts
from tests.instance.towns import street, trip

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
        for _, depart, path in (it for it in trips if it[0] == customer):
            along, starts = along_of(graph, path), plain_leg_starts(graph, path, 10)
            for first, last in itertools.pairwise([*starts, len(path) - 1]):
                a, b = path[first], path[last]
                arrival = depart + (along[first] + d(a, site)) / SPEED
                visits.append((d(a, site) + d(site, b) - d(a, b), arrival))
        if visit := best_visit(visits, within):
            expected[site, customer] = visit
    instance = mo.Instance(**tables, trips=rows, model={"reach": 20})
    assert_same(visits_of(problem_of(instance, within=within)), expected)


@pytest.mark.parametrize("seed", range(12))
def test_points_travel_to_a_site_or_the_site_to_them(seed, monkeypatch):
    random = np.random.default_rng(seed)
    tables, graph, _ = directed_town(random)
    d, within, outbound = distances_of(graph), [None, 300, 500][seed % 3], bool(seed % 2)
    monkeypatch.setattr(roads, "_SPARE_PAIRS", 10)
    if within == 500:
        monkeypatch.setattr(roads, "_SEARCHING_A_NODE", math.inf)
    homes = [*random.choice(sorted(graph), 30).tolist(), "n22", "n23"]
    points = [{"id": f"p{i:02}", "node": it, "depart": "23:59"} for i, it in enumerate(homes)]
    expected = {}
    for site, (customer, home) in itertools.product(graph, enumerate(homes)):
        travel = d(site, home) if outbound else d(home, site)
        if visit := best_visit([(travel, 1439 + travel / SPEED)], within):
            expected[site, customer] = visit
    instance = mo.Instance(**tables, points=points, model={"outbound": outbound})
    problem = problem_of(instance, within=within)
    assert isinstance(problem.source, roads.SearchedSource) == (within == 300)
    assert_same(visits_of(problem), expected)


@pytest.mark.parametrize("form", ["trips", "points", "outbound"])
@pytest.mark.parametrize("seed", range(3))
def test_minutes_with_zones_that_no_route_passes_and_existing_facilities(seed, form):
    random = np.random.default_rng(seed)
    tables, graph, ring = directed_town(random)
    zones = ["z0", "z1", "z2"]
    for zone in zones:  # passing one would be a short cut
        tables["nodes"].append({"id": zone, "x": 5, "y": 5, "through": False})
        for node in random.choice(ring, 3, replace=False).tolist():
            tables["roads"].append({"from": zone, "to": node, "length": 10.0})
            graph.add_edge(zone, node, weight=10.0)
            graph.add_edge(node, f"end {zone}", weight=10.0)
        graph.add_edge(zone, f"end {zone}", weight=0.0)
    for road in tables["roads"]:
        road["minutes"] = road["length"] / 100
    lengths = distances_of(graph)

    def d(a, b):
        return lengths(a, f"end {b}" if b in zones else b) / 100

    ends = [random.choice(zones + ring[:2], 2).tolist() for _ in range(10)]
    row = {"depart": "08:00"}
    if form == "trips":
        rows = [row | {"customer": i, "from": a, "to": b} for i, (a, b) in enumerate(ends)]
    else:
        rows = [row | {"id": i, "node": a} for i, (a, _) in enumerate(ends)]
    instance = mo.Instance(
        **tables,
        **{"trips" if form == "trips" else "points": rows},
        facilities=[{"id": "old", "node": ring[3]}],
        model={"measure": "minutes", "outbound": form == "outbound"},
    )
    expected, places = {}, {it["id"]: it["node"] for it in tables["sites"]} | {"old": ring[3]}
    for (site, s), (customer, (a, b)) in itertools.product(places.items(), enumerate(ends)):
        way = d(s, a) if form == "outbound" else d(a, s)
        travel = way + d(s, b) - d(a, b) if form == "trips" else way
        if visit := best_visit([(travel, 480 + way)], None):
            expected[site, customer] = visit
    assert_same(visits_of(problem_of(instance)), expected)


def test_a_customer_is_demand_on_each_date_and_the_earliest_visit_wins_a_tie():
    trips = [
        trip("u", "a b c", "2024-03-04 18:00"),
        trip("u", "c b a", "2024-03-04 09:00"),
        trip("u", "e", "2024-03-06 10:00"),
        trip("v", "d e", "2024-03-06 11:00"),
    ]
    instance = street(trips=trips, model={"speed": 6})
    problem = problem_of(instance, goal="coverage", within=200)
    assert (problem.customer_ids.tolist(), problem.headcount.days) == (["u", "u", "v"], 2)
    expected = {("a", 0): (0, 542), ("b", 0): (0, 541), ("c", 0): (0, 540), ("d", 0): (200, 541)}
    expected |= {("d", 1): (200, 3481), ("e", 1): (0, 3480)}
    expected |= {("c", 2): (200, 3541), ("d", 2): (0, 3540), ("e", 2): (0, 3541)}
    assert_same(visits_of(problem), expected)


@pytest.mark.parametrize("within", [None, 100])
def test_a_point_off_the_roads_has_no_pairs(within):
    xs = [0, 90_000, *[400] * 10]
    points = [{"id": f"p{i:02}", "x": x, "y": 0} for i, x in enumerate(xs)]
    visits = visits_of(problem_of(street(trips=None, points=points), within=within))
    assert {customer for _, customer in visits} == {0, *range(2, 12)}
    assert visits["d", 2][0] == 100


def test_a_table_is_taken_as_given_to_within_a_millionth():
    travel = [[1.0, 5.0000009, np.nan], [5.000002, 0.0, 2.5]]
    instance = mo.Instance.from_travel(travel, existing=[True, False], measure="minutes")
    visits = visits_of(problem_of(instance, goal="coverage", within=5, decay="linear"))
    found = {pair: travel for pair, (travel, _) in visits.items()}
    assert found == {("1", 0): 1.0, ("1", 1): 5.0000009, ("2", 1): 0.0, ("2", 2): 2.5}


@pytest.mark.parametrize("sampled", [2, 24])
def test_an_outline_that_is_too_large_keeps_the_best_pairs(sampled, monkeypatch):
    random = np.random.default_rng(0)
    tables, _, ring = directed_town(random)
    points = [{"id": i, "node": node} for i, node in enumerate(ring)]
    instance = mo.Instance(**tables, points=points)
    optimum = mo.solve(instance, 3, goal="median").objective
    monkeypatch.setattr(source, "_MOST_OUTLINE_PAIRS", 100)
    monkeypatch.setattr(source, "_SAMPLED_SITES", sampled)
    problem = problem_of(instance)
    columns, rest = problem.source.outline(Control())
    assert 50 < len(columns.value) <= 100
    whole = problem.values(np.arange(len(rest), dtype=np.int32))
    for site in range(len(rest)):
        pairs = dict(zip(*whole.column(site), strict=True))
        assert all(
            pairs.pop(who) == value for who, value in zip(*columns.column(site), strict=True)
        )
        assert rest[site] == max(pairs.values(), default=-np.inf)
    assert mo.solve(instance, 3, goal="median").objective == pytest.approx(optimum)
