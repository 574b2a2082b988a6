"""One profile for each mode, whatever the source of the roads."""

import itertools

import networkx as nx
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from tests.sources.importing.maps import degrees, rows, write_osm

geopandas, shapely = pytest.importorskip("geopandas"), pytest.importorskip("shapely")
STREET = {"highway": "residential"}
SQUARE = {1: (0, 0), 2: (90, 0), 3: (90, 90), 4: (0, 90)}
RING = [([1, 2], STREET), ([2, 3], STREET), ([3, 4], STREET), ([4, 1], STREET)]
DIAGONAL = 90 * 2**0.5
ENDS = ("from_lon", "from_lat", "to_lon", "to_lat")


def lines(nodes, ways):
    return [shapely.LineString([degrees(*nodes[it]) for it in refs]) for refs, _ in ways]


def as_extract(nodes, ways, folder):
    return {"roads": write_osm(folder / "town.osm.pbf", nodes, ways)}


def as_columns(nodes, ways, folder):
    tags = [{"oneway": None} | tags for _, tags in ways]
    return {"roads": geopandas.GeoDataFrame(tags, geometry=lines(nodes, ways), crs=4326)}


def as_ogr(nodes, ways, folder):
    return {"roads": geopandas.read_file(as_extract(nodes, ways, folder)["roads"], layer="lines")}


def as_table(nodes, ways, folder):
    roads = [
        {"from": a, "to": b, "oneway": None} | tags
        for refs, tags in ways
        for a, b in itertools.pairwise(refs)
    ]
    places = [(name, *degrees(*xy)) for name, xy in nodes.items()]
    pd.DataFrame(roads).to_csv(folder / "roads.csv", index=False)
    return {
        "roads": folder / "roads.csv",
        "nodes": pd.DataFrame(places, columns=["id", "lon", "lat"]),
    }


def as_graph(nodes, ways, folder):
    """As OSMnx builds it when it is told to keep every tag."""
    graph = nx.MultiDiGraph(crs="EPSG:4326")
    for name, xy in nodes.items():
        graph.add_node(name, **dict(zip("xy", degrees(*xy), strict=True)))
    for osmid, (refs, tags) in enumerate(ways):
        oneway = tags.get("oneway") in ("yes", "-1") or tags.get("junction") == "roundabout"
        data = tags | {"osmid": osmid, "oneway": oneway}
        for a, b in itertools.pairwise(refs[:: -1 if tags.get("oneway") == "-1" else 1]):
            graph.add_edge(a, b, **data, reversed=False)
            if not oneway:
                graph.add_edge(b, a, **data, reversed=True)
    return {"roads": graph}


SOURCES = [as_extract, as_columns, as_ogr, as_table, as_graph]


def travels(given, journeys, **options):
    trips = [dict(zip(ENDS, (*degrees(*a), *degrees(*b)), strict=True)) for a, b in journeys]
    trips = [trip | {"customer": f"c{number:03}"} for number, trip in enumerate(trips)]
    routed = mo.import_city(**given, trips=trips, **options).instance().data.content.trips
    return routed.along[routed.start[1:] - 1]


def ways_across(given, travel):
    """Which ways the diagonal of the square can be used."""
    back, forward = travels(given, [((90, 90), (0, 0)), ((0, 0), (90, 90))], travel=travel) < 150
    return "<" * int(back) + ">" * int(forward)


# The ways in which cars, walkers and cyclists may use a residential street with these tags.
PASSAGES = [
    ({}, "<>", "<>", "<>"),
    ({"oneway": "yes"}, ">", "<>", ">"),
    ({"oneway": "-1"}, "<", "<>", "<"),
    ({"oneway": "reversible"}, "", "<>", ""),
    ({"oneway": "alternating"}, "<>", "<>", "<>"),
    ({"oneway": "yes", "oneway:motor_vehicle": "no"}, "<>", "<>", ">"),
    ({"oneway": "yes", "oneway:bicycle": "no"}, ">", "<>", "<>"),
    ({"oneway": "yes", "cycleway:left": "opposite_lane"}, ">", "<>", "<>"),
    ({"oneway:foot": "yes"}, "<>", ">", "<>"),
    ({"junction": "roundabout"}, ">", "<>", ">"),
    ({"highway": "motorway"}, ">", "", ""),
    ({"highway": "motorway", "oneway": "no"}, "<>", "", ""),
    ({"highway": "trunk", "motorroad": "yes"}, "<>", "", ""),
    ({"highway": "footway"}, "", "<>", ""),
    ({"highway": "steps"}, "", "<>", ""),
    ({"highway": "pedestrian", "bicycle": "yes"}, "", "<>", "<>"),
    ({"highway": "cycleway"}, "", "", "<>"),
    ({"highway": "cycleway", "foot": "designated"}, "", "<>", "<>"),
    ({"highway": "track"}, "", "<>", "<>"),
    ({"highway": "track", "motor_vehicle": "yes"}, "<>", "<>", "<>"),
    ({"highway": "construction"}, "", "", ""),
    ({"highway": "service", "service": "parking_aisle"}, "", "<>", "<>"),
    ({"area": "yes"}, "", "<>", "<>"),
    ({"access": "private"}, "", "", ""),
    ({"access": "no", "foot": "yes"}, "", "<>", ""),
    *(({"access": it}, "", "<>", "<>") for it in ("residents", "destination", "customers")),
    ({"bicycle": "use_sidepath"}, "<>", "<>", ""),
    ({"smoothness": "impassable"}, "", "<>", "<>"),
    ({"impassable": "yes"}, "", "", ""),
    ({"vehicle": "no", "motorcar": "permissive", "foot": "no"}, "<>", "", ""),
    ({"motor_vehicle": "agricultural;forestry"}, "", "<>", "<>"),
    ({"motor_vehicle:backward": "no"}, ">", "<>", "<>"),
    ({"motor_vehicle:backward": "destination"}, ">", "<>", "<>"),
    ({"vehicle:forward": "private", "foot:backward": "no"}, "<", ">", "<"),
    ({"access:backward": "no", "motorcar": "yes"}, "<>", ">", ">"),
    ({"motor_vehicle": "no", "motor_vehicle:forward": "yes"}, ">", "<>", "<>"),
    ({"oneway": "yes", "motorcar:forward": "no"}, "", "<>", ">"),
]


@pytest.mark.parametrize("source", SOURCES)
def test_tags_decide_who_may_use_a_road_and_which_way(tmp_path, source):
    # OSMnx itself makes these two-way, and keeps no sign of it.
    lost = [{"oneway": "reversible"}, {"highway": "motorway"}] if source is as_graph else []
    cases = [case for case in PASSAGES if case[0] not in lost]
    nodes, ways, journeys = {}, [], []
    for number, (tags, *_) in enumerate(cases):  # a row of squares, each with one as its diagonal
        first = 4 * number
        nodes |= {first + it: (x + 200 * number, y) for it, (x, y) in SQUARE.items()}
        square = [*RING, ([1, 3], STREET | tags), *([([-2, 1], STREET)] if number else [])]
        ways += [([first + it for it in refs], kind) for refs, kind in square]
        journeys += [(nodes[first + 3], nodes[first + 1]), (nodes[first + 1], nodes[first + 3])]
    given = source(nodes, ways, tmp_path)
    found = [
        ["<" * back + ">" * forward for back, forward in (it < 150).reshape(-1, 2).tolist()]
        for it in (travels(given, journeys, travel=it) for it in ("drive", "walk", "bike"))
    ]
    assert list(zip([tags for tags, *_ in cases], *found, strict=True)) == cases


@pytest.mark.parametrize(
    ("tags", "options", "forward", "back"),
    [
        ({"highway": "trunk", "surface": "mud"}, {}, 10, 10),
        ({"maxspeed": "90", "smoothness": "very_bad"}, {}, 20, 20),
        ({"maxspeed": "30 mph", "maxspeed:backward": "70"}, {}, 48.28, 70),
        ({"maxspeed": "90", "maxspeed:backward": "20"}, {"speed": 40}, 40, 20),
        ({"maxspeed": "50", "oneway": "yes"}, {"travel": "walk"}, 5, 5),
        ({"maxspeed": "50"}, {"travel": "walk", "speed": 3.5}, 3.5, 3.5),
        ({"surface": "sand"}, {"travel": "walk"}, 2.5, 2.5),
        ({"maxspeed": "50", "oneway": "yes"}, {"travel": "bike"}, 15, 4),
        ({"maxspeed": "20"}, {"travel": "bike", "speed": 25}, 20, 20),
        ({"highway": "track"}, {"travel": "bike"}, 12, 12),
        ({"highway": "steps"}, {"travel": "bike"}, 2, 2),
        ({"bicycle": "dismount"}, {"travel": "bike"}, 4, 4),
    ],
)
def test_every_source_gives_the_same_speeds(tmp_path, tags, options, forward, back):
    journeys = [((0, 0), (90, 90)), ((90, 90), (0, 0))]
    for source in SOURCES:
        given = source({1: (0, 0), 3: (90, 90)}, [([1, 3], STREET | tags)], tmp_path)
        found = DIAGONAL * 0.06 / travels(given, journeys, measure="minutes", **options)
        assert found == pytest.approx([forward, back], rel=2e-3), source.__name__


@pytest.mark.parametrize("source", [as_columns, as_table, as_graph])
@pytest.mark.parametrize(
    ("own", "speeds"),
    [
        ({"speed_kph": 50}, [50, 5, 15]),
        ({"speed_kph": 50, "travel_time": DIAGONAL * 3.6 / 50}, [50, 5, 15]),
        ({"free_speed": 50}, [50, 5, 15]),
        ({"minutes": DIAGONAL * 0.06 / 18}, [18, 5, 18]),
        ({"speed": 4}, [4, 4, 4]),
    ],
)
def test_a_tables_speeds_are_taken_only_by_those_who_can_go_so_fast(tmp_path, source, own, speeds):
    given = source({1: (0, 0), 3: (90, 90)}, [([1, 3], own)], tmp_path)
    for travel, speed in zip(("drive", "walk", "bike"), speeds, strict=True):
        minutes = travels(given, [((0, 0), (90, 90))], travel=travel, measure="minutes")
        assert DIAGONAL * 0.06 / minutes == pytest.approx([speed], rel=2e-3)


@pytest.mark.parametrize("directed", [{}, {"directed": True}])
def test_walkers_keep_their_own_time_up_and_down_a_hill(tmp_path, directed):
    ways = [([1, 3], {"minutes": 4} | directed), ([3, 1], {"minutes": 2} | directed)]
    given = as_table({1: (0, 0), 3: (90, 90)}, ways, tmp_path)
    journeys = [((0, 0), (90, 90)), ((90, 90), (0, 0))]
    assert travels(given, journeys, travel="walk", measure="minutes").tolist() == [4, 2]


@pytest.mark.parametrize("form", ["graph", "frame", "text"])
@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        ({"highway": ["residential", "steps"]}, ["", "<>", ""]),
        ({"highway": ["service", "residential"], "maxspeed": ["30 mph", "20 mph"]}, ["<>"] * 3),
        ({"highway": ["motorway_link", "primary"]}, ["<>", "", ""]),
        ({"access": ["yes", "no"]}, ["", "", ""]),
        ({"highway": None, "building": "yes"}, ["", "", ""]),
    ],
)
def test_a_joined_edge_is_open_where_all_its_parts_are(tmp_path, form, tags, expected):
    ways = [(refs, it | {"osmid": 1}) for refs, it in [*RING, ([1, 3], STREET | tags)]]
    source = {"graph": as_graph, "frame": as_columns, "text": as_table}[form]
    given = source(SQUARE, [(refs, it | {"oneway": False}) for refs, it in ways], tmp_path)
    assert [ways_across(given, travel) for travel in ("drive", "walk", "bike")] == expected


@pytest.mark.parametrize(
    ("fclass", "oneway", "expected"),
    [
        *((it, "B", ["", "<>", "<>"]) for it in ("track", "track_grade5", "path")),
        ("pedestrian", "B", ["", "<>", ""]),
        ("unknown", "F", [">", "<>", ">"]),
        ("primary", "T", ["<", "<>", "<"]),
    ],
)
def test_geofabriks_classes_and_directions(tmp_path, fclass, oneway, expected):
    usual = {"osm_id": "1", "fclass": "residential", "oneway": "B", "maxspeed": 0, "bridge": "F"}
    ways = [
        *((it, usual) for it, _ in RING),
        ([1, 3], usual | {"fclass": fclass, "oneway": oneway}),
    ]
    given = as_columns(SQUARE, ways, tmp_path)
    assert [ways_across(given, travel) for travel in ("drive", "walk", "bike")] == expected


def test_rivers_in_a_layer_are_no_roads_but_a_users_own_classes_are(tmp_path):
    given = as_ogr(SQUARE, [*RING, ([1, 3], {"waterway": "stream"})], tmp_path)
    assert ways_across(given, "walk") == ""
    own = [(it, {"osm_id": 1, "highway": "Local road"}) for it, _ in [*RING, ([1, 3], {})]]
    assert ways_across(as_columns(SQUARE, own, tmp_path), "drive") == "<>"


@pytest.mark.parametrize("header", ["type", "class", "road_type"])
def test_classes_are_found_under_other_headers(tmp_path, header):
    ways = [*((it, {header: "residential"}) for it, _ in RING), ([1, 3], {header: "steps"})]
    given = as_columns(SQUARE, ways, tmp_path)
    assert [ways_across(given, travel) for travel in ("drive", "walk")] == ["", "<>"]


def gmns(folder, diagonal, **ring):
    """The square as link.csv and node.csv, with each side listed both ways."""
    sides = [ends for (a, b), _ in RING for ends in ((a, b), (b, a))]
    usual = {"directed": True, "dir_flag": 1, "length": None, "allowed_uses": "ALL"} | ring
    links = [{"from_node_id": a, "to_node_id": b} | usual for a, b in sides]
    links.append({"from_node_id": 1, "to_node_id": 3} | usual | diagonal)
    pd.DataFrame(links).to_csv(folder / "link.csv", index=False)
    nodes = [(name, *degrees(*xy)) for name, xy in SQUARE.items()]
    nodes = pd.DataFrame(nodes, columns=["node_id", "x_coord", "y_coord"])
    return {"roads": folder / "link.csv", "nodes": nodes}


@pytest.mark.parametrize(
    ("link", "expected"),
    [
        ({"allowed_uses": "WALK, BIKE"}, ["", "<>", ">"]),
        ({"allowed_uses": "auto"}, [">", "", ""]),
        ({"allowed_uses": "auto;bike;walk", "length": "NaN"}, [">", "<>", ">"]),
        ({"allowed_uses": "bus, hov3+"}, ["", "", ""]),
        ({"allowed_uses": None, "directed": False}, ["<>", "<>", "<>"]),
        ({"allowed_uses": None, "facility_type": "SIDEWALK"}, ["", "<>", ""]),
        ({"allowed_uses": None, "facility_type": "freeway"}, [">", "", ""]),
    ],
)
def test_gmns_says_who_may_use_a_link_and_blank_lengths_are_measured(tmp_path, link, expected):
    given = gmns(tmp_path, link)
    assert [ways_across(given, travel) for travel in ("drive", "walk", "bike")] == expected
    assert travels(given, [((0, 0), (90, 0))]) == pytest.approx([90], abs=0.1)


def test_a_use_of_the_networks_own_is_asked_about(tmp_path):
    given = gmns(tmp_path, {"allowed_uses": "walk, motorised"})
    assert ways_across(given, "walk") == "<>"
    with pytest.raises(mo.InputError, match=r"may or may not admit cars.*roads:allowed_uses="):
        ways_across(given, "drive")
    assert ways_across(given | {"columns": {"roads": {"allowed_uses": ""}}}, "drive") == ">"


def test_an_all_blank_direction_is_as_no_column(tmp_path):
    given = gmns(tmp_path, {}, directed=None)
    with pytest.raises(mo.InputError, match=r"1 in one only.*--directed"):
        ways_across(given, "drive")
    assert ways_across(given | {"directed": True}, "drive") == ">"


@pytest.mark.parametrize("source", SOURCES)
@pytest.mark.parametrize("oneway", ["no", "yes"])
def test_a_residents_street_leads_to_its_houses_and_is_no_short_cut(tmp_path, source, oneway):
    nodes = SQUARE | {5: (20, 40), 6: (70, 60), 7: (20, 70)}
    local = STREET | {"access": "residents", "oneway": oneway}
    given = source(nodes, [*RING, ([1, 5, 6, 3], local), ([5, 7], STREET)], tmp_path)
    journeys = [(1, 3), (1, 7), (7, 1), (6, 3), (7, 6)]
    found = travels(given, [(nodes[a], nodes[b]) for a, b in journeys])
    back = 74.7 if oneway == "no" else 83.9 + 36.1 + 180
    assert found == pytest.approx([180, 74.7, back, 36.1, 83.9], abs=0.3)


def test_a_graphs_barrier_stops_cars_and_its_footways_nodes_are_no_candidates(tmp_path):
    nodes = SQUARE | {5: (45, 45), 6: (-50, 0)}
    given = as_graph(nodes, [*RING, ([1, 5, 3], STREET), ([1, 6], {"highway": "steps"})], tmp_path)
    given["roads"].nodes[5]["barrier"] = "bollard"
    assert [ways_across(given, travel) for travel in ("drive", "bike")] == ["", "<>"]
    city = mo.import_city(**given, trips=[{"from": 1, "to": 3}])
    assert "6" not in [node["id"] for node in rows(city, "nodes")]


def test_the_command_takes_a_mode_and_a_speed(tmp_path):
    path = as_extract(SQUARE, RING, tmp_path)["roads"]
    pd.DataFrame([degrees(0, 0)], columns=["lon", "lat"]).to_csv(tmp_path / "p.csv", index=False)
    words = ["import", path, "--points", tmp_path / "p.csv", "--out", tmp_path / "city"]
    assert not main([*map(str, words), "--travel", "bike", "--speed", "18"])
    assert mo.load(tmp_path / "city" / "instance.json").data.settings.speed == 18
    for options, speed in (({}, 15), ({"travel": "bike"}, 5), ({"travel": "walk", "speed": 3}, 3)):
        city = mo.import_city(path, points=tmp_path / "p.csv", measure="minutes", **options)
        assert city.instance().data.settings.off_road_speed == speed
    with pytest.raises(mo.InputError, match="speed"):
        mo.import_city(path, points=tmp_path / "p.csv", speed=0)


def test_a_column_of_directions_can_be_made_to_bind_walkers(tmp_path):
    columns = {"roads": {"oneway:foot": "directed", "oneway": ""}}
    assert ways_across(gmns(tmp_path, {}) | {"columns": columns}, "walk") == ">"
