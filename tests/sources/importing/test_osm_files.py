import gzip
import json

import pytest

import mitlp_opt as mo
from tests.sources.importing.maps import arcs, degrees, rows

pytest.importorskip("osmium")
CORNERS = {1: (0, 0), 2: (90, 0), 3: (90, 90), 4: (0, 90)}
SIDES = [(1, 2), (2, 3), (3, 4), (4, 1)]
STREET = '<tag k="highway" v="residential"/>'
CHARGER = '<tag k="amenity" v="charging_station"/>'
TRIPS = [{"from_lon": 24.935, "from_lat": 60.164, "to_lon": 24.9366, "to_lat": 60.1648}]


def place(x, y):
    return dict(zip(("lon", "lat"), degrees(x, y), strict=True))


def at(x, y):
    return 'lat="{lat:.7f}" lon="{lon:.7f}"'.format(**place(x, y))


def imported(path, *elements):
    text = "\n".join(['<?xml version="1.0"?>', '<osm version="0.6">', *elements, "</osm>"])
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())
    return import_file(path)


def import_file(path):
    return mo.import_city(path, trips=TRIPS, facility_tags="amenity=charging_station")


def square(sign=1):
    nodes = [f'<node id="{sign * node}" {at(*xy)}/>' for node, xy in CORNERS.items()]
    return nodes + [
        f'<way id="{sign * a}"><nd ref="{sign * a}"/><nd ref="{sign * b}"/>{STREET}</way>'
        for a, b in SIDES
    ]


def assert_square(city, chargers):
    assert list(arcs(city).values()) == pytest.approx([90] * 8, abs=0.1)
    found = rows(city, "facilities") if chargers else []
    assert [row["id"] for row in found] == list(chargers)
    for row in found:
        assert (row["lon"], row["lat"]) == pytest.approx(degrees(*chargers[row["id"]]), abs=1e-6)


def test_negative_ids_are_read(tmp_path):
    city = imported(
        tmp_path / "josm.osm",
        *square(-1),
        f'<node id="1" {at(500, 500)}/>',
        f'<node id="-9" {at(5, 5)}>{CHARGER}</node>',
        f'<relation id="-1"><member type="way" ref="-2" role=""/>{CHARGER}</relation>',
    )
    assert_square(city, {"node/-9": (5, 5), "relation/-1": (90, 45)})
    assert (-1, -2) in arcs(city)


@pytest.mark.parametrize("gone", ["action='delete'", 'visible="false"'])
@pytest.mark.parametrize("name", ["josm.osm", "josm.osm.gz", "josm.xml"])
def test_deleted_objects_are_not_there(tmp_path, gone, name):
    city = imported(
        tmp_path / name,
        *square(),
        f'<node id="8" {at(5, 5)} {gone}>{CHARGER}</node>',
        f'<node id="9" {at(7, 7)} action="modify">{CHARGER}</node>',
        f'<way id="9" {gone}><nd ref="1"/><nd ref="3"/>{STREET}</way>',
    )
    assert_square(city, {"node/9": (7, 7)})


@pytest.mark.parametrize("ref", ['ref="{}" ', ""])
def test_overpass_geometry_and_centres_are_read(tmp_path, ref):
    def points(*nodes):
        return "".join(f"<nd {ref.format(it)}{at(*CORNERS[it])}/>" for it in nodes)

    line = f"<nd {at(10, 10)}/><nd {at(30, 10)}/>"
    city = imported(
        tmp_path / "export.osm",
        *(f'<way id="{a}"><bounds minlat="1"/>{points(a, b)}{STREET}</way>' for a, b in SIDES),
        f'<way id="8"><center {at(40, 40)}/><nd ref="77"/>{CHARGER}</way>',
        f'<relation id="5"><member type="way" ref="9" role="">{line}</member>{CHARGER}</relation>',
    )
    assert_square(city, {"way/8": (40, 40), "relation/5": (20, 10)})


def test_overpass_json_is_read_unless_the_query_failed(tmp_path):
    street = {"type": "way", "tags": {"highway": "residential"}}
    ways = [
        street | {"id": ends[0], "nodes": ends, "geometry": [place(*CORNERS[it]) for it in ends]}
        for ends in SIDES
    ]
    charger = {"type": "node", "id": 2, **place(90, 0), "tags": {"amenity": "charging_station"}}
    path = tmp_path / "export.json"
    path.write_text(json.dumps({"version": 0.6, "elements": [*ways, charger]}))
    assert_square(import_file(path), {"node/2": (90, 0)})
    path.write_text(json.dumps({"elements": ways, "remark": "runtime error: Query timed out"}))
    with pytest.raises(mo.InputError, match="the query did not finish"):
        import_file(path)
