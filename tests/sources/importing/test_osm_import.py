import json
import sys

import numpy as np
import pytest

import mitlp_opt as mo
from mitlp_opt.results.notices import UNCHECKED_SITES
from mitlp_opt.sources.importing.ways import SPACING, TOLERANCE, Traits, Ways, roads_along
from tests.sources.importing.maps import arcs, degrees, paths, rows, write_osm

STREET = {"highway": "residential"}
CHARGER = {"amenity": "charging_station"}
SQUARE = {1: (0, 0), 2: (90, 0), 3: (90, 90), 4: (0, 90)}
RING = [([1, 2], STREET), ([2, 3], STREET), ([3, 4], STREET), ([4, 1], STREET)]


def trip(origin, destination):
    names = ("from_lon", "from_lat", "to_lon", "to_lat")
    return dict(zip(names, (*degrees(*origin), *degrees(*destination)), strict=True), depart="8:00")


@pytest.fixture
def imported(tmp_path):
    def run(nodes, ways, relations=(), name="town.osm.pbf", **options):
        path = write_osm(tmp_path / name, SQUARE | nodes, RING + ways, relations)
        return mo.import_city(path, **{"trips": [trip((0, 0), (90, 90))], **options})

    return run


def test_xml_gives_the_same_city_and_both_credit_the_map(imported, tmp_path):
    packed, plain = imported({}, []), imported({}, [], name="town.osm", travel="walk")
    assert packed.tables == imported({}, [], name="town.osm").tables
    assert arcs(packed)[1, 2] == pytest.approx(90, abs=0.1)
    document = json.loads(plain.write(tmp_path / "out").read_text())
    assert "© OpenStreetMap contributors, ODbL" in document["description"]
    assert (document["name"], document["model"]) == ("town", {"speed": 5})


def test_a_way_is_cut_where_nodes_are_missing_or_a_bollard_stands(imported):
    nodes = {5: (150, 0), 6: (150, 90), 7: (45, 45, {"barrier": "bollard"})}
    ways = [([2, 5, 99, 6, 3], STREET), ([1, 7, 3], STREET)]
    city = imported(nodes, ways)
    assert {(2, 5), (6, 3)} <= set(arcs(city))
    assert not {(5, 6), (1, 3), (7, 3)} & set(arcs(city))
    assert any("cut 1 way where the extract lacks nodes" in note for note in city.notes)
    assert paths(imported(nodes, ways, travel="walk")) == ["1 7 3"]


@pytest.mark.parametrize(
    ("tags", "stops"),
    [
        *(({"barrier": it}, "drive") for it in ("chain", "log", "debris", "yes", "rope")),
        *(({"barrier": it}, "drive walk") for it in ("fence", "wall")),
        *(({"barrier": it}, "") for it in ("gate", "toll_booth", "cattle_grid")),
        ({"barrier": "gate", "locked": "yes"}, "drive walk"),
        ({"barrier": "lift_gate", "locked": "yes", "foot": "yes"}, "drive"),
        ({"barrier": "bollard", "motor_vehicle": "yes"}, ""),
        ({"barrier": "bollard", "access": "unknown"}, "drive"),
    ],
)
def test_barriers_stop_those_who_cannot_pass(imported, tags, stops):
    for travel in ("drive", "walk"):
        city = imported({7: (45, 45, tags)}, [([1, 7, 3], STREET)], travel=travel)
        assert (paths(city)[0] in ("1 2 3", "1 4 3")) == (travel in stops)


@pytest.mark.parametrize("lines", [[[2, 7, 5]], [[2, 7], [7, 5]], [[7, 2], [7, 5]]])
def test_a_bollard_leaves_a_dead_end_on_each_side(imported, lines):
    nodes = {5: (890, 0), 7: (880, 0, {"barrier": "bollard"})}
    found = arcs(imported(nodes, [(it, STREET) for it in (*lines, [5, 3])]))
    assert found[2, 7] == found[7, 2] == pytest.approx(790, abs=0.3)
    assert found[5, -1] == found[-1, 5] == pytest.approx(10, abs=0.3)
    assert sum(7 in ends or -1 in ends for ends in found) == 4


@pytest.mark.parametrize(
    ("tags", "forward", "back"),
    [
        ({}, 30, 30),
        ({"highway": "primary", "maxspeed": "signals"}, 60, 60),
        ({"maxspeed": "45"}, 45, 45),
        ({"maxspeed": "30 mph"}, 48.28, 48.28),
        ({"maxspeed": "DE:rural"}, 100, 100),
        ({"maxspeed": "RU:urban;80"}, 60, 60),
        ({"maxspeed": "FR:zone20"}, 20, 20),
        ({"maxspeed": "GB:zone20"}, 32.19, 32.19),
        ({"maxspeed:type": "GB:nsl_single"}, 96.56, 96.56),
        ({"maxspeed": "none"}, 130, 130),
        ({"maxspeed": "0"}, 30, 30),
        ({"maxspeed": "50", "maxspeed:backward": "70"}, 50, 70),
        ({"oneway": "-1", "maxspeed:forward": "20", "maxspeed:backward": "70"}, None, 70),
    ],
)
def test_speeds_come_from_limits_and_classes(imported, tags, forward, back):
    found = arcs(imported({}, [([1, 3], STREET | tags)], measure="minutes"), "speed")
    assert (found.get((1, 3)), found[3, 1]) == pytest.approx((forward, back), abs=0.01)


def test_routes_are_the_quickest_by_car_and_walkers_ignore_limits(imported):
    slow = [([1, 3], STREET | {"maxspeed": "10", "maxspeed:backward": "50"})]
    trips = [trip((0, 0), (90, 90)), trip((90, 90), (0, 0))]
    assert paths(imported({}, slow, trips=trips)) == ["1 3", "3 1"]
    there, back = paths(imported({}, slow, trips=trips, measure="minutes"))
    assert there in ("1 2 3", "1 4 3") and back == "3 1"
    walked = imported({}, slow, measure="minutes", travel="walk").instance().data.content
    assert walked.trips.along[-1] == pytest.approx(90 * 2**0.5 / 5000 * 60, rel=1e-3)


def test_a_charger_must_admit_cars_and_a_cafe_people(imported):
    rules = [{"motorcar": "no"}, {"access": "no", "motorcar": "yes"}, {"vehicle": "private"}, {}]
    nodes = {10 + i: (10 * i, 20, CHARGER | it) for i, it in enumerate(rules)}
    nodes |= {20 + i: (10 * i, 30, {"amenity": "cafe"} | it) for i, it in enumerate(rules)}
    city = imported(nodes, [], facility_tags="amenity=*")
    kept = [row["id"] for row in rows(city, "facilities")]
    assert kept == [f"node/{it}" for it in (11, 13, 20, 22, 23)]


def test_islands_and_one_way_dead_ends_are_left_out(imported):
    nodes = {10 + step: (-50 - 50 * step, 40 * (step % 2)) for step in range(20)}
    ways = [([1, *nodes], STREET), ([5, 6], STREET), ([3, 7], STREET | {"oneway": "yes"})]
    nodes |= {5: (300, 0), 6: (300, 50), 7: (150, 150)}
    city = imported(nodes, ways, trips=[trip((300, 0), (150, 150))])
    assert city.left_out == {"nodes on islands and one-way dead ends": 3}
    assert paths(city) == ["2 3"]


def test_nobody_starts_and_no_site_lies_in_a_tunnel(imported):
    ways = [([1, 5, 3], STREET | {"tunnel": "yes"})]
    city = imported({5: (60, 30)}, ways, trips=[trip((0, 0), (90, 90)), trip((60, 30), (90, 90))])
    assert paths(city) == ["1 5 3", "2 3"]
    assert [site["id"] for site in rows(city, "sites")] == [1, 2, 3, 4]


def test_the_nodes_that_are_left_as_candidates_are_called_unchecked(imported):
    city = imported({5: (60, 30)}, [([1, 5, 3], STREET | {"tunnel": "yes"})], category="VCS")
    result = mo.solve(city.instance(), 1)
    assert UNCHECKED_SITES in result.warnings and "bare_node" not in result.sites
    listed = city.instance().with_sites([{"id": "lot", "node": 1}])
    assert UNCHECKED_SITES not in mo.solve(listed, 1).warnings


def test_a_site_above_a_tunnel_joins_the_street_and_not_the_tunnel(imported):
    places = {"above": (55, 60), "beside": (80, 10)}
    sites = [
        dict(zip(("lon", "lat"), degrees(*xy), strict=True), id=it) for it, xy in places.items()
    ]
    city = imported({}, [([1, 3], STREET | {"tunnel": "yes"})], sites=sites, category="VCS")
    above, beside = ((it["lon"], it["lat"]) for it in rows(city, "sites"))
    assert above == pytest.approx(degrees(55, 90), abs=1e-6) and beside == degrees(80, 10)
    assert "moved 1 site to a street" in city.warnings[0] and "above (30 m)" in city.warnings[0]
    assert paths(city) == ["1 3"]
    assert mo.score(city.instance(), ["above"]).assignments["utility"][0] < 0  # off route


def test_thinned_roads_keep_their_length_and_shape():
    rng = np.random.default_rng(0)
    heading = np.cumsum(rng.normal(0, 0.1, 600))
    xy = np.cumsum(8 * np.column_stack([np.cos(heading), np.sin(heading)]), axis=0)
    point = np.append(np.arange(600), [300, 0]).astype(np.int32)
    roads = roads_along(
        Ways(np.array([0, 600, 602]), point, np.zeros(2, bool), np.full(2, np.nan)),
        xy,
        Traits.plain(2),
    )
    assert len(roads.tail) < 120 and 300 in roads.head[:-1]
    assert roads.length[:-1].sum() == pytest.approx(8 * 599)
    assert roads.length[:-1].max() <= SPACING
    for tail, head in zip(roads.tail[:-1], roads.head[:-1], strict=True):
        (east, north), offsets = xy[head] - xy[tail], xy[tail:head] - xy[tail]
        assert np.abs(offsets @ [north, -east]).max() / np.hypot(east, north) <= TOLERANCE


def test_facilities_are_found_as_nodes_ways_and_relations(imported):
    nodes = {
        5: (10, 20, CHARGER | {"brand": "Volt", "operator": "City"}),
        6: (20, 20, CHARGER | {"access": "private"}),
        7: (30, 20, {"amenity": "cafe;charging_station", "network": "Grid"}),
        8: (40, 20, {"amenity": "cafe"}),
        **{11: (0, 40), 12: (20, 40), 13: (20, 60), 14: (0, 60), 15: (60, 40), 16: (80, 60)},
    }
    ways = [([11, 12, 13, 14, 11], CHARGER | {"operator": "City"}), ([15, 16], {})]
    relations = [([("w", 6, "outer")], CHARGER), ([("w", 77, "outer")], CHARGER)]
    city = imported(
        nodes, ways, relations, facility_tags="amenity=charging_station", category="VCS"
    )
    found = {row["id"]: row for row in rows(city, "facilities")}
    brands = {name: row["brand"] for name, row in found.items()}
    assert brands == {"node/5": "Volt", "node/7": "Grid", "way/5": "City", "relation/1": None}
    for name, place in (("way/5", (10, 50)), ("relation/1", (70, 50))):
        assert (found[name]["lon"], found[name]["lat"]) == pytest.approx(degrees(*place), abs=1e-6)
    assert {row["category"] for row in found.values()} == {"VCS"}
    assert sum(city.left_out.values()) == 2


def test_a_misspelt_tag_names_the_nearest(imported):
    city = imported({5: (10, 20, CHARGER)}, [], facility_tags=["amenity=charging-station"])
    assert "facilities" not in city.tables
    assert "Did you mean 'charging_station'?" in city.warnings[0]


def test_bad_extracts_and_a_missing_extra_are_named(tmp_path, monkeypatch):
    trips = [trip((0, 0), (90, 90))]
    path = write_osm(tmp_path / "town.osm.pbf", SQUARE, [([1, 2], {"highway": "footway"})])
    with pytest.raises(mo.InputError, match="has no roads on which to drive"):
        mo.import_city(path, trips=trips)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(mo.InputError, match=r"town.osm.pbf\) cannot be read as OpenStreetMap"):
        mo.import_city(path, trips=trips)
    monkeypatch.setitem(sys.modules, "osmium", None)
    with pytest.raises(mo.InputError, match=r'pip install "\.\[osm\]"'):
        mo.import_city(path, trips=trips)
