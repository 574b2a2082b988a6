import networkx as nx
import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.city.projection import LON_LAT, convert
from tests.sources.importing.maps import arcs, degrees, paths, rows

shapely = pytest.importorskip("shapely")
TRIPS = [{"from": 1, "to": 2, "depart": "8:00"}, {"from": 2, "to": 3, "depart": "8:00"}]


def osmnx_graph(crs=LON_LAT):
    """A U-shaped two-way road 1-2 with a longer twin, and one-way roads 2 to 3 to 1."""

    def placed(*points):
        return convert(np.array([degrees(*point) for point in points]), LON_LAT, crs)

    graph = nx.MultiDiGraph(crs=crs, created_with="OSMnx 2.0")
    for node, (x, y) in enumerate(placed((0, 0), (80, 0), (40, -30)).tolist(), 1):
        graph.add_node(node, x=x, y=y)
    line = shapely.LineString(placed((0, 0), (0, 60), (40, 59), (80, 60), (80, 0)))
    graph.add_edge(1, 2, length=400.0, geometry=line, oneway=False)
    graph.add_edge(2, 1, length=400.0, geometry=line.reverse(), oneway=False)
    graph.add_edge(1, 2, length=900.0)
    graph.add_edges_from([(2, 3), (3, 1)], length=50.0, oneway=True)
    return graph


@pytest.mark.parametrize("crs", [LON_LAT, "EPSG:32635", "EPSG:3857"])
def test_a_simplified_graph_keeps_its_bends_lengths_and_directions(crs):
    graph = osmnx_graph(crs)
    city = mo.import_city(graph, trips=TRIPS)
    assert paths(city) == ["1 1~2.1 1~2.3 2", "2 3"]
    found = arcs(city)
    assert found["1~2.1", "1~2.3"] == found["1~2.3", "1~2.1"] == pytest.approx(160, abs=0.2)
    assert (found["2", "3"], ("3", "2") in found, city.counts["nodes"]) == (50, False, 5)
    assert "OpenStreetMap" in city.header["description"]
    assert city.header.get("crs") == (None if crs == LON_LAT else crs)
    assert nx.utils.graphs_equal(graph, osmnx_graph(crs))


def test_graphml_as_osmnx_saves_it_gives_the_same_roads(tmp_path):
    graph = osmnx_graph()
    for data in [*graph.nodes.values(), *graph.edges.values()]:
        data.update({key: str(value) for key, value in data.items()})
    nx.write_graphml(graph, tmp_path / "town.graphml")
    city = mo.import_city(tmp_path / "town.graphml", trips=TRIPS)
    assert arcs(city) == pytest.approx(arcs(mo.import_city(osmnx_graph(), trips=TRIPS)))


def test_a_plain_undirected_graph_runs_both_ways():
    graph = nx.grid_2d_graph(3, 2)
    nx.set_node_attributes(graph, {(x, y): (100 * x, 100 * y) for x, y in graph}, "pos")
    nx.set_edge_attributes(graph, 150, "weight")
    trips = [{"from_x": 210, "from_y": 0, "to_x": 0, "to_y": 5, "depart": "8:00"}]
    city = mo.import_city(graph, trips=trips, crs="planar")
    assert paths(city) == ["(2, 0) (1, 0) (0, 0)"]
    assert {road["length"] for road in rows(city, "roads")} == {100}
    assert "OpenStreetMap" not in city.header["description"]
    weighed = mo.import_city(graph, trips=trips, columns={"roads": {"length": "weight"}})
    assert {road["length"] for road in rows(weighed, "roads")} == {150}


def test_bad_graphs_are_named(tmp_path):
    with pytest.raises(mo.InputError, match="nodes need the attributes x and y"):
        mo.import_city(nx.path_graph(4), trips=TRIPS)
    graph = osmnx_graph()
    graph.edges[2, 3, 0]["length"] = "far"
    with pytest.raises(mo.InputError, match="edges, row 4, column 'length': 'far'"):
        mo.import_city(graph, trips=TRIPS)
    (tmp_path / "town.graphml").write_text("<graphml")
    with pytest.raises(mo.InputError, match="cannot be read as GraphML"):
        mo.import_city(tmp_path / "town.graphml", trips=TRIPS)


def test_a_trip_does_not_start_in_a_tunnel():
    graph = osmnx_graph()
    (lon, lat), (to_lon, to_lat) = degrees(0, 55), degrees(80, 0)
    trips = [
        {"from_lon": lon, "from_lat": lat, "to_lon": to_lon, "to_lat": to_lat, "depart": "8:00"}
    ]
    assert paths(mo.import_city(graph, trips=trips)) == ["1~2.1 1~2.3 2"]
    graph.edges[1, 2, 0]["tunnel"] = graph.edges[2, 1, 0]["tunnel"] = "yes"
    assert paths(mo.import_city(graph, trips=trips)) == ["1 1~2.1 1~2.3 2"]


def as_saved(graph, folder):
    """Through GraphML, in which OSMnx writes every attribute, lists too, as text."""
    for data in [graph.graph, *graph.nodes.values(), *graph.edges.values()]:
        data.update({key: str(value) for key, value in data.items()})
    nx.write_graphml(graph, folder / "town.graphml")
    return folder / "town.graphml"


@pytest.mark.parametrize("is_saved", [False, True])
@pytest.mark.parametrize(
    ("tags", "candidates", "start"),
    [
        ({"osmid": [7, 8], "bridge": "yes"}, "1 2 3 4", "3~4.1"),
        ({"osmid": [7, 8], "tunnel": "yes"}, "1 2 3 4", "3"),
        ({"osmid": 7, "bridge": "yes"}, "1 2 3", "3"),
        ({"osmid": [7, 8], "highway": ["motorway_link", "motorway"]}, "1 2 3", "3"),
    ],
)
def test_a_joined_edge_keeps_its_ends_unless_it_is_a_motorway(
    tmp_path, tags, candidates, start, is_saved
):
    graph = osmnx_graph()
    line = shapely.LineString([degrees(40, -30), degrees(140, -400), degrees(40, -2000)])
    graph.add_node(4, x=line.coords[-1][0], y=line.coords[-1][1])
    graph.add_edge(3, 4, geometry=line, **tags)
    graph.add_edge(4, 3, geometry=line.reverse(), **tags)
    ends = (*degrees(140, -390), *degrees(0, 0))
    trips = [dict(zip(("from_lon", "from_lat", "to_lon", "to_lat"), ends, strict=True))]
    city = mo.import_city(as_saved(graph, tmp_path) if is_saved else graph, trips=trips)
    assert [it for it in city.instance().data.sites.ids if it[:2] != "1~"] == candidates.split()
    assert paths(city)[0].split()[0] == start


@pytest.mark.parametrize("is_saved", [False, True])
def test_times_and_speeds_follow_each_direction_of_an_edge(tmp_path, is_saved):
    graph = osmnx_graph()
    graph.edges[1, 2, 0].update(travel_time=120, speed_kph=99)
    graph.edges[2, 1, 0].update(speed_kph=48, maxspeed="90")
    graph.edges[1, 2, 1].update(travel_time=600)
    graph.edges[2, 3, 0].update(maxspeed=["20 mph", "40 mph"])
    graph.edges[3, 1, 0].update(maxspeed="1 mph", highway="primary")
    trips = [{"from": a, "to": b} for a, b in ((1, 2), (2, 1), (2, 3), (3, 1))]
    source = as_saved(graph, tmp_path) if is_saved else graph
    routed = mo.import_city(source, trips=trips, measure="minutes").instance().data.content.trips
    expected = [2, 0.5, 3 / 48.28, 3 / 1.60934]
    assert routed.along[routed.start[1:] - 1] == pytest.approx(expected, rel=1e-4)


def test_a_graph_in_feet_needs_its_unit():
    graph = nx.grid_2d_graph(3, 2)
    nx.set_node_attributes(graph, {(x, y): (100 * x, 100 * y) for x, y in graph}, "pos")
    nx.set_edge_attributes(graph, 450, "length")
    given = {"trips": [{"from": "(0, 0)", "to": "(1, 0)"}], "crs": "planar"}
    with pytest.raises(mo.InputError, match=r"seem to be in feet.*--length-unit ft"):
        mo.import_city(graph, **given)
    found = arcs(mo.import_city(graph, length_unit="ft", **given))
    assert found["(0, 0)", "(1, 0)"] == pytest.approx(137.16)
