"""An import keeps what the stretch off the road needs: the bends of roads, and their kinds."""

import json

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from tests.sources.importing.maps import degrees, write_osm
from tests.support.public_data import public_data

geopandas, shapely = pytest.importorskip("geopandas"), pytest.importorskip("shapely")

STREET = {"highway": "residential"}


def at(name, x, y):
    return dict(zip(("id", "lon", "lat"), (name, *degrees(x, y)), strict=True))


def travel_in(city, site):
    rows = mo.score(city, [site], goal="median").assignments
    return rows.sort_values("customer")["travel"].tolist()


@pytest.fixture
def town(tmp_path):
    """A street of two nodes, 3 km long, and a tunnel 200 m to its north."""
    nodes = {1: (0, 0), 2: (3000, 0), 3: (0, 200), 4: (3000, 200)}
    ways = [([1, 2], STREET), ([1, 3], STREET), ([2, 4], STREET)]
    return write_osm(
        tmp_path / "town.osm.pbf", nodes, [*ways, ([3, 4], STREET | {"tunnel": "yes"})]
    )


def test_places_above_a_tunnel_join_the_street_and_pay_the_whole_way_to_it(town, tmp_path):
    points = [at("p", 1500, 190), at("q", 1600, 220), at("r", 900, 180)]
    sites, facilities = [at("s", 1600, 220)], [at("f", 1000, 150)]
    mo.import_city(town, points=points, sites=sites, facilities=facilities).write(tmp_path / "c")
    city = mo.load(tmp_path / "c/instance.json")
    expected = [190 + 100 + 220, 0, 180 + 100 + 150]
    assert travel_in(city, "s") == pytest.approx(expected, rel=0.01)
    assert travel_in(city.with_sites(sites), "s") == pytest.approx(expected, rel=0.01)
    assert mo.check(city).site_snaps["worst"] == pytest.approx(220, rel=0.01)


def test_a_polygon_has_no_stretch_and_still_joins_at_the_nearest_place(town):
    def layer(name, x, y):
        shapes = [shapely.box(*degrees(x - 20, y - 20), *degrees(x + 20, y + 20))]
        shapes.append(shapely.Point(degrees(x, y - 100)))
        return geopandas.GeoDataFrame({"id": [name, f"{name}2"]}, geometry=shapes, crs=4326)

    tables = {"points": layer("p", 1500, -200), "sites": layer("s", 1600, -100)}
    imported = mo.import_city(town, **tables).instance()
    nodes, road = [at("a", 0, 0), at("b", 3000, 0)], [{"from": "a", "to": "b"}]
    for city in (imported, mo.Instance(nodes=nodes, roads=road, **tables)):
        assert travel_in(city, "s") == pytest.approx([100, 400], rel=0.01)
        assert travel_in(city, "s2") == pytest.approx([300, 600], rel=0.01)
    beside = mo.import_city(town, **tables, facilities=layer("f", 1450, -300)).instance()
    assert travel_in(beside, "s") == pytest.approx([50, 350], rel=0.01)


@pytest.mark.parametrize("source", ["lines", "graph", "extract"])
def test_a_curved_road_is_joined_within_50_metres_of_the_place_on_its_curve(source, tmp_path):
    angle = np.linspace(0, np.pi, 200)
    curve = 1500 * np.column_stack([np.cos(angle), np.sin(angle)])
    roads = line = shapely.LineString([degrees(*it) for it in curve])
    if source == "lines":
        roads = geopandas.GeoDataFrame(geometry=[line], crs=4326)
    elif source == "graph":
        roads = pytest.importorskip("networkx").MultiDiGraph(crs="EPSG:4326")
        for node, (x, y) in ((1, line.coords[0]), (2, line.coords[-1])):
            roads.add_node(node, x=x, y=y)
        roads.add_edge(1, 2, geometry=line, length=1500 * np.pi, **STREET)
        roads.add_edge(2, 1, geometry=line.reverse(), length=1500 * np.pi, **STREET)
    else:
        nodes = dict(enumerate(map(tuple, curve), 1))
        roads = write_osm(tmp_path / "bend.osm.pbf", nodes, [(list(nodes), STREET)])
    random = np.random.default_rng(0)
    turn, radius = random.uniform(0.1, 3, 60), random.uniform(1050, 1950, 60)
    xy = radius[:, None] * np.column_stack([np.cos(turn), np.sin(turn)])
    points = [at(f"p{number:02}", *it) for number, it in enumerate(xy)]
    city = mo.import_city(roads, points=points, sites=[at("s", 0, 1600)]).instance()
    expected = np.abs(radius - 1500) + 1500 * np.abs(turn - np.pi / 2) + 100
    assert travel_in(city, "s") == pytest.approx(expected, abs=50)


@pytest.mark.parametrize(("travel", "speed"), [("drive", 15), ("walk", 5)])
def test_an_import_has_the_speed_of_its_mode_even_if_it_did_not_write_it(
    town, tmp_path, travel, speed
):
    tables = {"points": [at("p", 1500, -300)], "sites": [at("s", 1500, 0)]}
    mo.import_city(town, **tables, travel=travel, measure="minutes").write(tmp_path / "c")
    file, expected = tmp_path / "c/instance.json", [300 * 0.06 / speed]
    assert travel_in(mo.load(file), "s") == pytest.approx(expected, rel=0.01)
    document = json.loads(file.read_text())
    del document["model"]["off_road_speed"]
    file.write_text(json.dumps(document))
    assert travel_in(mo.load(file), "s") == pytest.approx(expected, rel=0.01)


def test_in_porto_alegre_the_walk_to_the_road_takes_a_sixth_off_the_people_covered():
    hexagons = pd.read_csv(public_data("porto-alegre/hexagons.csv"))
    city = mo.import_city(
        public_data("porto-alegre/porto-alegre.osm.pbf"),
        points=hexagons[["id", "lon", "lat", "population"]].dropna(),
        travel="walk",
        measure="minutes",
    ).instance()
    question = {"goal": "coverage", "within": 10}
    old = mo.solve(city.with_model(off_road=False), 3, gap=0, **question)
    walked = mo.score(city, old.sites["id"].tolist(), **question)
    assert old.objective == pytest.approx(85_886, rel=0.01)
    assert walked.objective == pytest.approx(72_823, rel=0.02)
    assert walked.objective < mo.solve(city, 3, gap=0, **question).objective < old.objective
