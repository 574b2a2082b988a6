"""The stretch off the road, held against shapely and networkx, and against enumeration."""

import itertools
import json
import math

import networkx as nx
import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.core.control import Control
from mitlp_opt.demand.build import build_problem
from mitlp_opt.demand.travel import off_road, roads
from mitlp_opt.instance.query import Query
from mitlp_opt.methods import reduction
from mitlp_opt.methods.goals import plan_for

shapely = pytest.importorskip("shapely")


def spot(name, x, y, **others):
    return {"id": name, "x": float(x), "y": float(y), **others}


def long_street(length=2000, oneway=False, **tables):
    ends = [spot("a", 1000, 1000), spot("b", 1000 + length, 1000)]
    road = [{"from": "a", "to": "b", "oneway": oneway}]
    return mo.Instance(crs="planar", nodes=ends, roads=road, **tables)


def travel_in(instance, **query):
    return mo.solve(instance, 1, goal="median", **query).assignments["travel"].tolist()


def random_town(random, points, sites=7):
    """A ring, with dead ends. Roads cross, wind, and differ in speed."""
    xy = random.uniform(1000, 2500, (17, 2))
    pairs = {(a, (a + 1) % 9) for a in range(9)}
    pairs |= {(a, b) for a, b in random.integers(0, 9, (6, 2)).tolist() if 1 < b - a < 8}
    dead_ends = {(int(random.integers(0, a)), a) for a in range(9, len(xy))}
    town = {
        "nodes": [spot(f"n{at}", *it) for at, it in enumerate(xy)],
        "roads": [
            {"from": f"n{a}", "to": f"n{b}", "oneway": b < 9 and random.random() < 0.3}
            | {"length": math.dist(xy[a], xy[b]) * random.uniform(1, 1.4)}
            | {"speed": random.uniform(4, 60)}
            for a, b in sorted(pairs | dead_ends)
        ],
        "sites": [spot(f"s{at}", *random.uniform(1000, 2500, 2)) for at in range(sites)],
        "facilities": [spot(f"t{at}", *random.uniform(1000, 2500, 2)) for at in range(2)],
    }
    homes = [spot(f"p{at:04}", *random.uniform(1000, 2500, 2)) for at in range(points)]
    for home, site in zip(homes, (town["sites"][0], town["facilities"][0]) * 2, strict=False):
        home |= {"x": site["x"], "y": site["y"]}
    town["sites"][-1] = {"id": town["sites"][-1]["id"], "node": "n3"}
    for home in homes:
        home["count"] = int(random.integers(1, 9))
    if points:
        homes[-1] = {"id": homes[-1]["id"], "node": "n5", "count": 2}
        town["points"] = homes
    return town


def load(town, **model):
    return mo.Instance(**town, crs="planar", length_unit="m", model={"max_snap": 2000} | model)


class Reference:
    """Every site and point becomes a node of its nearest road."""

    def __init__(self, town, measure, off_road_speed=5):
        xy = {it["id"]: (it["x"], it["y"]) for it in town["nodes"]}
        lines = [shapely.LineString([xy[it["from"]], xy[it["to"]]]) for it in town["roads"]]
        cuts, self.graph, self.stretch = [[] for _ in lines], nx.DiGraph(), {}
        self.sites = town["sites"] + town["facilities"]
        for row in self.sites + town.get("points", []):
            name, self.stretch[row["id"]] = row["id"], 0
            node = row.get("node")
            if node is None:
                point = shapely.Point(row["x"], row["y"])
                road = int(shapely.distance(lines, point).argmin())
                share = lines[road].project(point, normalized=True)
                a_metre = 0.06 / off_road_speed if measure == "minutes" else 1
                self.stretch[name] = lines[road].distance(point) * a_metre
                node = {0: town["roads"][road]["from"], 1: town["roads"][road]["to"]}.get(share)
                if node is None:
                    cuts[road].append((share, node := (road, share)))
            self.graph.add_weighted_edges_from([(name, node, 0), (node, name, 0)])
        for road, on_it in zip(town["roads"], cuts, strict=True):
            cost = road["length"] * (0.06 / road["speed"] if measure == "minutes" else 1)
            steps = [(0, road["from"]), *sorted(set(on_it)), (1, road["to"])]
            for (before, a), (after, b) in itertools.pairwise(steps):
                for ends in [(a, b), (b, a)][: 2 - road["oneway"]]:
                    self.graph.add_edge(*ends, weight=cost * (after - before))

    def of_points(self, points, outbound):
        graph, rows = self.graph if outbound else self.graph.reverse(), []
        for site in self.sites:
            far = nx.single_source_dijkstra_path_length(graph, site["id"])
            rows.append(
                [
                    0
                    if "x" in it and (it["x"], it["y"]) == (site.get("x"), site.get("y"))
                    else far[it["id"]] + self.stretch[it["id"]] + self.stretch[site["id"]]
                    for it in points
                ]
            )
        return np.array(rows)


def matrix_of(instance, **query):
    """Travel and arrival, by site and customer."""
    problem = build_problem(instance.data, Query(**{"goal": "median", "k": 1} | query), Control())
    sites = np.arange(len(problem.site_ids), dtype=np.int32)
    columns, _, stops = problem.source.details(sites)
    found = np.full((2, len(sites), len(problem.counts)), np.inf)
    found[:, sites.repeat(columns.lengths), columns.customer] = stops.travel, stops.arrival
    assert np.isfinite(found[0]).sum() == len(columns.customer)  # no pair is listed twice
    assert problem.values(sites).value.min(initial=0) >= problem.source.floor
    for customer in np.arange(min(6, len(problem.counts)), dtype=np.int32):
        near = problem.source.sites_near(np.array([customer]))
        assert set(near) >= set(np.flatnonzero(found[0, :, customer] < np.inf))
    return found


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("searches", [False, True])
def test_points_have_the_travel_of_joining_at_the_nearest_place(seed, searches, monkeypatch):
    monkeypatch.setattr(roads, "_searches_are_quicker", lambda *_: searches)
    town, outbound = random_town(np.random.default_rng(seed), 60), seed % 2 == 1
    measure, within = [("metres", 900), ("minutes", 6), ("metres", 40)][seed % 3]
    instance = load(town, measure=measure, outbound=outbound, off_road_speed=9)
    expected = Reference(town, measure, 9).of_points(town["points"], outbound)
    assert matrix_of(instance, within=1e6)[0] == pytest.approx(expected, abs=1e-6)
    expected[expected > within] = np.inf
    assert matrix_of(instance, within=within)[0] == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_a_detour_pays_the_stretch_twice_and_arrives_after_it_once(seed):
    town = random_town(np.random.default_rng(seed), 0)
    ends = [(f"n{at}", f"n{(at + 4) % 9}") for at in range(9)]
    trips = [{"customer": a, "from": a, "to": b, "depart": "08:00"} for a, b in ends]
    travel, arrival = matrix_of(load(town | {"trips": trips}, measure="minutes"))
    reference = Reference(town, "minutes")
    d = dict(nx.all_pairs_dijkstra_path_length(reference.graph))
    for row, site in enumerate(it["id"] for it in reference.sites):
        stretch = reference.stretch[site]
        detours = [d[a][site] + 2 * stretch + d[site][b] - d[a][b] for a, b in ends]
        assert travel[row] == pytest.approx(detours, abs=1e-6)
        assert arrival[row] == pytest.approx([480 + d[a][site] + stretch for a, _ in ends])


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("goal", ["median", "center"])
def test_gathered_points_stay_within_45_metres(seed, goal, monkeypatch):
    monkeypatch.setattr(off_road, "_FEWEST_TO_GATHER", 0)
    town, outbound = random_town(np.random.default_rng(seed), 1500), seed % 2 == 1
    measure, a_metre = ("minutes", 0.06 / 15) if seed > 2 else ("metres", 1)
    instance = load(town, measure=measure, outbound=outbound, off_road_speed=15)
    expected = Reference(town, measure, 15).of_points(town["points"], outbound)
    error = np.abs(matrix_of(instance, goal=goal)[0] - expected) / a_metre
    assert 20 < error.max() <= 45 + 1e-6
    assert error[expected == 0].max() == 0 and error[:, -1].max() < 1e-6  # the last names a node


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("goal", ["median", "center", "coverage", "linear", "capped"])
def test_merged_and_capped_problems_reach_the_optimum_of_enumeration(seed, goal, monkeypatch):
    monkeypatch.setattr(off_road, "_FEWEST_TO_GATHER", 0)
    monkeypatch.setattr(roads, "_MOST_LEFT_BY_MERGING", 1)
    monkeypatch.setattr(reduction, "_FEWEST_TO_MERGE", 0)
    if goal == "capped":
        monkeypatch.setattr(reduction, "_FEWEST_TO_CAP", 0)
        monkeypatch.setattr(reduction, "_SAMPLED_PAIRS", 100)
    town = random_town(np.random.default_rng(seed), 600)
    instance, counts = load(town), np.array([it["count"] for it in town["points"]])
    query, worth = {
        "center": ({"goal": "center"}, lambda it: -it.max()),
        "coverage": ({"goal": "coverage", "within": 600}, lambda it: counts @ (it <= 600)),
        "linear": (
            {"goal": "coverage", "within": 600, "decay": "linear"},
            lambda it: counts @ (1 - it / 600).clip(0),
        ),
    }.get(goal, ({"goal": "median"}, lambda it: -counts @ it))
    problem = build_problem(instance.data, Query(k=2, **query), Control())
    smaller, shared_out = reduction.merge_alike(problem, Control())
    assert len(smaller.counts) < len(counts)
    sites = np.array([1, 2, 7, 8], np.int32)
    rows, own = (shared_out(plan_for(smaller, sites, 1)), plan_for(problem, sites, 1))
    assert np.sort(rows.assignment.value) == pytest.approx(np.sort(own.assignment.value))
    travel = matrix_of(instance, **query)[0]
    best = max(worth(travel[[*it, 7, 8]].min(0)) for it in itertools.combinations(range(7), 2))
    result = mo.solve(instance, 2, gap=0, **query)
    assert result.status == "optimal"
    assert (result.objective, result.bound) == pytest.approx((abs(best),) * 2, rel=1e-9)


def test_a_point_and_a_site_either_side_of_a_road_are_the_two_stretches_apart():
    tables = {"points": [spot("p", 1000, 1445)], "sites": [spot("s", 1000, 555)]}
    assert travel_in(long_street(**tables)) == [890]
    assert travel_in(long_street(**tables).with_model(off_road=False)) == [0]
    in_minutes = long_street(**tables, model={"measure": "minutes"})
    assert travel_in(in_minutes) == pytest.approx([890 * 0.06 / 5])
    assert travel_in(in_minutes.with_model(off_road_speed=15)) == pytest.approx([890 * 0.06 / 15])


@pytest.mark.parametrize("length", [950, 20_000])
def test_a_point_halfway_along_a_street_of_two_nodes_is_beside_its_site(length):
    middle = 1000 + length / 2
    tables = {"points": [spot("p", middle, 1000)], "sites": [spot("s", middle + 6, 1000)]}
    assert travel_in(long_street(length, **tables)) == pytest.approx([6])
    assert travel_in(long_street(length, oneway=True, **tables)) == pytest.approx([6])
    against = long_street(length, oneway=True, **tables, model={"outbound": True})
    assert mo.solve(against, 1, goal="median").status == "infeasible"


@pytest.mark.parametrize("model", [{}, {"off_road": False}])
def test_a_site_at_a_points_own_position_is_0_away(model):
    points = [spot("p", 1300, 1200), spot("q", 1300.1, 1200), spot("r", 1300, 800)]
    found = travel_in(long_street(points=points, sites=points[:1], model=model))
    assert found == pytest.approx([0, 0, 300 if model else 400])


def test_a_row_with_a_node_or_with_off_road_no_has_no_stretch():
    points = [spot("p", 1000, 1200, node="a"), spot("q", 1000, 1300, off_road="no")]
    assert travel_in(long_street(points=points, sites=[spot("s", 1100, 1040)])) == [140, 140]
    for site in (spot("s", 3000, 1040, node="b"), spot("s", 3000, 1040, off_road="no")):
        assert travel_in(long_street(points=points, sites=[site])) == [2000, 2000]
        beside = long_street(points=points[:1], sites=[spot("t", 3000, 1400)], facilities=[site])
        assert travel_in(beside) == [2000]


def test_a_road_that_is_no_roadside_is_passed_over():
    nodes = [spot("a", 1000, 1000), spot("b", 3000, 1000), spot("c", 3000, 1300)]
    tunnel = {"from": "a", "to": "b", "roadside": "no"}
    instance = mo.Instance(
        crs="planar",
        nodes=[*nodes, spot("d", 1000, 1300)],
        roads=[tunnel, {"from": "b", "to": "c"}, {"from": "c", "to": "d"}],
        points=[spot("p", 2000, 1010)],
        sites=[spot("s", 2100, 1020)],
    )
    assert travel_in(instance) == pytest.approx([290 + 100 + 280])
    beside = instance.with_facilities([spot("f", 1950, 1050)])
    assert travel_in(beside) == pytest.approx([290 + 50 + 250])


def test_a_point_arrives_after_its_stretch_and_so_may_find_the_bay_taken():
    points = [spot("far", 1500, 1450, depart="08:00"), spot("near", 1500, 1000, depart="08:05")]
    instance = long_street(
        points=[it | {"stay": 4} for it in points],
        sites=[spot("s", 1500, 950, bays=1)],
        model={"measure": "minutes", "speed": 600},
    )
    assert mo.solve(instance, 1, goal="coverage", within=10).served == 1
    assert mo.solve(instance.with_model(off_road=False), 1, goal="coverage", within=10).served == 2


def test_changed_copies_and_prepared_cities_have_the_travel_of_a_fresh_load(tmp_path):
    town, other = (random_town(np.random.default_rng(seed), 40) for seed in (1, 2))
    changed = town | {name: other[name] for name in ("sites", "facilities")}
    expected = Reference(changed, "metres").of_points(town["points"], False)
    copy = load(town).with_sites(other["sites"]).with_facilities(other["facilities"])
    assert matrix_of(copy)[0] == pytest.approx(expected, abs=1e-6)
    file, keys = tmp_path / "town.json", {"format": 1, "crs": "planar", "length_unit": "m"}
    keys["model"] = {"max_snap": 2000}
    file.write_text(json.dumps(keys | town))
    mo.prepare(file)
    assert matrix_of(mo.load(file))[0] == pytest.approx(matrix_of(load(town))[0])
    file.write_text(json.dumps(keys | changed))
    assert matrix_of(mo.load(file))[0] == pytest.approx(expected, abs=1e-6)


def test_check_and_explain_count_the_stretch():
    tables = {"points": [spot("p", 2000, 1300)], "sites": [spot("s", 2000, 900)]}
    instance = long_street(**tables, model={"measure": "minutes"})
    audit = mo.check(instance, 1, goal="coverage", within=4)
    assert (audit.point_snaps["worst"], audit.site_snaps["worst"]) == (300, 100)
    assert "counts as travel for each, at 5 km/h" in " ".join(audit.summary["snapping"])
    assert audit.unreachable["customer"].tolist() == ["p"]
    explained = mo.explain(instance, k=1, at=[(2010, 900)], goal="median")
    assert explained.customers["travel"].tolist() == pytest.approx([400 * 0.06 / 5])
