import itertools

import networkx as nx
import numpy as np
import pytest

import mitlp_opt as mo
from tests.sources.importing.maps import arcs, degrees, rows
from tests.support.public_data import public_data

geopandas, shapely = pytest.importorskip("geopandas"), pytest.importorskip("shapely")
# A street with a bend, one that crosses it at a shared point, and a one-way street between them.
LINES = [
    [(0, 0), (80, 0), (160, 0), (160, 60)],
    [(80, -50), (80, 0), (80, 60)],
    [(160, 60), (80, 60)],
]


def layer(lines=LINES, **columns):
    shapes = [line and shapely.LineString([degrees(*point) for point in line]) for line in lines]
    return geopandas.GeoDataFrame(columns, geometry=shapes, crs=4326)


def travel(roads, *journeys, **options):
    names = ("from_lon", "from_lat", "to_lon", "to_lat")
    trips = [dict(zip(names, (*degrees(*a), *degrees(*b)), strict=True)) for a, b in journeys]
    routed = mo.import_city(roads, trips=trips, **options).instance().data.content.trips
    return routed.along[routed.start[1:] - 1].tolist()


@pytest.mark.parametrize("form", ["frame", "a.geojson", "a.shp", "a.shp.zip", "a.parquet", "a.csv"])
def test_lines_are_joined_at_the_points_that_they_share(tmp_path, form):
    roads, path = layer(oneway=["no", None, "yes"], Shape_Leng=1.0), tmp_path / form
    if form == "a.csv":
        roads.to_wkt(rounding_precision=-1).to_csv(path, index=False)
    elif form == "a.parquet":
        roads.to_parquet(path)
    elif form != "frame":
        roads.to_crs(3067 if "shp" in form else 4326).to_file(path)
    journeys = ((0, 0), (80, -50)), ((160, 60), (80, 60)), ((80, 60), (160, 60))
    found = travel(roads if form == "frame" else path, *journeys)
    assert found == pytest.approx([130, 80, 200], abs=0.3)


def test_a_side_street_joins_between_points_and_a_bridge_does_not():
    side, bridge = [(40.004, 0.003), (40, 30)], [(120, -50), (120, 30)]
    lines = [*LINES, side, bridge, [(80, -50.004), (120, -50)]]
    found = travel(layer(lines), ((40, 30), (0, 0)), ((120, 30), (160, 0)))
    assert found == pytest.approx([70, 250], abs=0.3)


def test_attributes_reach_every_part_of_a_feature():
    roads = layer(oneway=[0, 0, -1], minutes=[11, None, None], maxspeed=[None, "6", None])
    parts = layer([LINES[0][:2], LINES[0][1:]]).geometry
    roads.loc[0, "geometry"] = shapely.MultiLineString(list(parts))
    journeys = ((0, 0), (80, -50)), ((80, 60), (160, 60)), ((160, 60), (80, 60))
    found = travel(roads, *journeys, measure="minutes")
    assert found == pytest.approx([4.5, 0.192, 7.6], rel=2e-3)


def test_footways_blanks_and_outlines_are_no_roads():
    roads = layer([*LINES, None], highway=["primary", "service", "footway", "service"])
    assert travel(roads, ((160, 60), (80, 60))) == pytest.approx([200], abs=0.3)
    assert travel(roads, ((160, 60), (80, 60)), travel="walk") == pytest.approx([80], abs=0.3)
    with pytest.raises(mo.InputError, match="must be the centrelines"):
        travel(layer().to_crs(3067).buffer(3).to_frame("geometry"), ((0, 0), (80, 0)))


def test_lines_name_their_ends_or_lend_their_length_to_listed_nodes():
    roads, trips = layer(u=["a", "c", "b"], v=["b", "d", "d"]), [{"from": "a", "to": "b"}]
    ends = {"a": (0, 0), "b": (160, 60), "c": (80, -50), "d": (80, 60)}
    nodes = [dict(zip(("lon", "lat"), degrees(*xy), strict=True), id=it) for it, xy in ends.items()]
    for given in (None, nodes):
        city = mo.import_city(roads, nodes=given, trips=trips)
        assert city.instance().data.content.trips.along[-1] == pytest.approx(220, abs=0.3)


def test_helsinki_as_a_shapefile_has_the_distances_of_its_source(tmp_path):
    osmium = pytest.importorskip("osmium")
    path = public_data("osm/helsinki.osm.pbf")
    trips = [{"from_lon": 24.94, "from_lat": 60.168, "to_lon": 24.95, "to_lat": 60.172}]
    source = mo.import_city(path, trips=trips, travel="bike")
    spot = {row["id"]: (row["lon"], row["lat"]) for row in rows(source, "nodes")}
    # Each road's line runs through the points of its way that the import thinned out.
    lines = {}
    for way in osmium.FileProcessor(path).with_locations():
        if way.is_way() and "highway" in way.tags:
            points = [(it.ref, (it.lon, it.lat)) for it in way.nodes if it.location.valid()]
            kept = [at for at, (node, _) in enumerate(points) if node in spot]
            for first, last in itertools.pairwise(kept):
                inner = [point for _, point in points[first + 1 : last]]
                lines[points[first][0], points[last][0]] = inner
                lines[points[last][0], points[first][0]] = inner[::-1]
    roads = rows(source, "roads")
    shapes = [
        shapely.LineString([spot[a], *lines.get((a, b), ()), spot[b]])
        for a, b in ((road["from"], road["to"]) for road in roads)
    ]
    oneway = ["yes" if road["oneway"] else "no" for road in roads]
    frame = geopandas.GeoDataFrame({"oneway": oneway}, geometry=shapes, crs=4326)
    frame.to_crs(3067).to_file(tmp_path / "streets.shp")
    city = mo.import_city(tmp_path / "streets.shp", trips=trips)

    def distances(imported, origins):
        name = {
            it["id"]: (round(it["lon"], 7), round(it["lat"], 7)) for it in rows(imported, "nodes")
        }
        graph = nx.DiGraph()
        graph.add_weighted_edges_from(
            (name[a], name[b], it) for (a, b), it in arcs(imported).items()
        )
        found = [nx.single_source_dijkstra_path_length(graph, origin) for origin in origins]
        return np.array([[row[point] for point in spot.values()] for row in found])

    origins = list(spot.values())[::40]
    assert np.abs(distances(city, origins) - distances(source, origins)).max() < 1
