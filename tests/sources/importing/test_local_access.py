"""Roads for local traffic serve a route's ends and its stops, and are no way through."""

import itertools

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.core.control import Control
from mitlp_opt.demand.build import build_problem
from mitlp_opt.demand.travel import off_road
from mitlp_opt.demand.travel import roads as road_sources
from mitlp_opt.instance.query import Query
from tests.sources.importing.maps import grid, paths, rows, trace


class Town:
    """A grid with a place beside some of its roads, and the plain way to measure travel in it."""

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.given = given = grid(7, 6)
        roads, xy = given["roads"], given["nodes"].set_index("id")
        roads["oneway"] = rng.random(len(roads)) < 0.15
        roads["length"] = rng.uniform(200, 300, len(roads))
        roads["access"] = np.where(rng.random(len(roads)) < 0.35, "destination", "yes")
        self.places, graph = [], nx.DiGraph()
        for at, (a, b, oneway, length, access) in enumerate(roads.itertuples(index=False)):
            shares = np.sort(rng.uniform(0.05, 0.95, 2))
            names = [f"p{at:03}", f"s{at:03}"]
            for name, share in zip(names, shares, strict=True):
                self.places.append({"id": name, **(xy.loc[a] + share * (xy.loc[b] - xy.loc[a]))})
            steps = zip(itertools.pairwise([a, *names, b]), np.diff([0, *shares, 1]), strict=True)
            for ends, share in steps:
                for way in [ends] if oneway else [ends, ends[::-1]]:
                    graph.add_edge(*way, weight=share * length, is_local=access != "yes")
        public = nx.DiGraph([it[:2] for it in graph.edges(data="is_local") if not it[2]])
        self.reached = max(nx.strongly_connected_components(graph), key=len)
        main = max(nx.strongly_connected_components(public), key=lambda it: len(it & {*xy.index}))
        # A route is on local roads, then on the main network, and then on local roads again.
        self.stages = nx.DiGraph()
        for a, b, road in graph.edges(data=True):
            for stage in (1,) if a in main and b in main else (0, 2):
                # Only a road with a sign carries an area on across a public junction.
                leaves = 1 if a in main and not road["is_local"] else stage
                reaches = 1 if b in main and not road["is_local"] else stage
                if (stage == 0 and leaves == 1) or (stage == 2 and reaches == 1):
                    continue
                self.stages.add_edge((a, leaves), (b, reaches), weight=road["weight"])
        for node in main:
            nx.add_path(self.stages, [(node, stage) for stage in range(3)], weight=0)
        self.main, self.nodes = main, [it for it in xy.index if it in self.reached]
        self._from = {}

    def some(self, letter, count):
        found = [it for it in self.places if it["id"][0] == letter and it["id"] in self.reached]
        return [found[it] for it in np.sort(self.rng.choice(len(found), count, replace=False))]

    def travel(self, a, b):
        if a not in self._from:
            start = a, int(a in self.main)
            self._from[a] = nx.single_source_dijkstra_path_length(self.stages, start)
        stages = (1,) if b in self.main else (0, 2)
        return min(self._from[a].get((b, stage), np.inf) for stage in stages)


def travel_by_site(instance, **query):
    problem = build_problem(instance.data, Query(k=1, **query), Control())
    source, sites = problem.source, len(instance.data.sites.ids)
    columns, _, stops = source.details(np.arange(sites, dtype=np.int32))
    found = np.full((sites, len(instance.data.customers.ids)), np.inf)
    found[np.repeat(np.arange(sites), columns.lengths), columns.customer] = stops.travel
    assert stops.turn_off.max() < len(instance.data.content.xy)
    return found


@pytest.mark.parametrize("seed", range(4))
def test_points_reach_sites_by_any_exit_and_pass_through_no_area(seed, monkeypatch):
    town = Town(seed)
    points, sites = town.some("p", 45), town.some("s", 25)
    instance = mo.import_city(**town.given, points=points, sites=sites).instance()
    assert instance.data.content.access_only.any()
    for outbound, searches in itertools.product((False, True), repeat=2):
        monkeypatch.setattr(road_sources, "_searches_are_quicker", lambda *_, it=searches: it)
        way = -1 if outbound else 1
        least = [[town.travel(*(p["id"], s["id"])[::way]) for p in points] for s in sites]
        found = travel_by_site(instance.with_model(outbound=outbound), goal="median", within=1e5)
        assert found == pytest.approx(np.array(least), abs=0.01)
    monkeypatch.setattr(off_road, "_FEWEST_TO_GATHER", 1)
    found = travel_by_site(instance.with_model(outbound=True), goal="median", within=1e5)
    assert found == pytest.approx(np.array(least), abs=45.01)


@pytest.mark.parametrize("seed", range(4))
def test_trips_and_their_detours_use_an_area_only_at_an_end_or_a_stop(seed):
    town = Town(seed)
    ends = [town.rng.choice(town.nodes, 2, replace=False).tolist() for _ in range(40)]
    trips = [
        {"customer": f"c{at:02}", "from": a, "to": b, "depart": "8:00"}
        for at, (a, b) in enumerate(ends)
    ]
    sites = town.some("s", 25)
    city = mo.import_city(**town.given, trips=trips, sites=sites)
    tables = {it: city.tables[it] for it in ("nodes", "roads", "sites")}
    direct = np.array([town.travel(*it) for it in ends])
    by_site = [[town.travel(a, s["id"]) + town.travel(s["id"], b) for a, b in ends] for s in sites]
    for instance in (city.instance(), mo.Instance(**tables, trips=trips, crs="planar")):
        routed = instance.data.content.trips
        assert routed.along[routed.start[1:] - 1] == pytest.approx(direct, abs=0.01)
        assert routed.leg_start.sum() == len(ends)
        found = travel_by_site(instance, goal="median")
        assert found == pytest.approx((by_site - direct).clip(0), abs=0.01)

    # The paper's detour leaves the route at one node and rejoins it there or later.
    instance = city.instance().with_model(reach=5000)
    found, content = travel_by_site(instance, category="VCS"), instance.data.content
    named = [*town.given["nodes"].to_dict("records"), *sites]
    compared, name_at = 0, {(round(it["x"]), round(it["y"])): it["id"] for it in named}
    for trip, steps in enumerate(itertools.starmap(slice, itertools.pairwise(content.trips.start))):
        nodes = content.trips.node[steps]
        path = [name_at.get((round(x), round(y))) for x, y in content.xy[nodes]]
        if None in path or (content.access_only[nodes] & np.isin(path, [*town.main])).any():
            continue  # it has a node that the import added
        compared += 1
        passed = zip(path, content.trips.along[steps], strict=True)
        pairs = list(itertools.combinations_with_replacement(passed, 2))
        for site, detour in zip(sites, found[:, trip], strict=True):
            least = min(
                town.travel(a, site["id"]) + town.travel(site["id"], b) - (after - before)
                for (a, before), (b, after) in pairs
            )
            assert detour == pytest.approx(0 if site["id"] in path else max(least, 10), abs=0.01)
    assert compared >= 10


def test_a_street_with_one_exit_needs_no_mark_and_one_with_two_is_stored_once():
    town, point = grid(3, 3), [{"x": 200, "y": 190}]
    spokes = town["roads"].index[(town["roads"] == "1_1").any(axis=1)]

    def imported(local, closed):
        access = pd.Series("yes", town["roads"].index)
        access[local], access[closed] = "destination", "no"
        return mo.import_city(**town | {"roads": town["roads"].assign(access=access)}, points=point)

    assert "access_only" not in imported(spokes[:1], spokes[1:]).tables["nodes"].column_names
    city = imported(spokes, [])
    assert [it["id"] for it in rows(city, "nodes") if it["access_only"]] == ["1_1"]
    assert len(rows(city, "roads")) == len(town["roads"])


@pytest.fixture
def local_row():
    """Two local roads in a row, which cross a public street at `2_1`."""
    town = grid(5, 3)
    ends = town["roads"]["from"] + " " + town["roads"]["to"]
    town["roads"]["access"] = np.where(ends.isin(["1_1 2_1", "2_1 3_1"]), "destination", "yes")
    return town


def test_a_point_is_beside_its_site_on_a_local_road(local_row):
    point, site = {"x": 285, "y": 200}, {"id": "s", "x": 315, "y": 200}
    instance = mo.import_city(**local_row, points=[point], sites=[site]).instance()
    assert travel_by_site(instance, goal="median") == pytest.approx(30)


def test_a_given_path_may_pass_through_and_a_route_goes_round(local_row):
    routes = [{"path": it} for it in ("0_1 1_1 2_1 3_1", "2_1 1_1", "0_0 1_0")]
    routes.append({"from": "1_1", "to": "2_1"})
    trips = [{"customer": f"c{at}", "depart": "8:00"} | it for at, it in enumerate(routes)]
    routed = mo.import_city(**local_row, trips=trips).instance().data.content.trips
    assert routed.along[routed.start[1:] - 1] == pytest.approx([600, 200, 200, 600])


def test_a_trip_that_was_seen_to_pass_through_keeps_its_way(local_row):
    pytest.importorskip("fastmm")
    city = mo.import_city(**local_row, traces=trace([(5, 200), (795, 200)]))
    assert {"0_1", "1_1", "3_1", "4_1"} <= set(paths(city)[0].split())
    assert city.instance().data.content.trips.along[-1] == pytest.approx(800)
