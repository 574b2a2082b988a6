import pytest

import mitlp_opt as mo
from tests.sources.importing.maps import degrees, write_osm

PARKING = {"amenity": "parking"}
HOME = [dict(zip(("lon", "lat"), degrees(0, 0), strict=True))]


@pytest.fixture
def extract(tmp_path):
    nodes = {x + 1: (200 * x, 0) for x in range(6)}
    nodes |= {
        11: (100, 20, PARKING | {"name": "Market", "capacity": "400", "access": "customers"}),
        12: (300, 20, PARKING | {"name": "Cellar", "parking": "underground"}),
        13: (400, 20, PARKING | {"name": "Staff", "access": "private"}),
        14: (500, 250, PARKING | {"name": "Meadow"}),
        15: (500, 900, PARKING | {"name": "Island"}),
        16: (900, 10, {"amenity": "parking;charging_station"}),
    }
    for first, x in ((21, 600), (31, 800)):
        corners = (x, 10), (x + 40, 10), (x + 40, 50), (x, 50)
        nodes |= dict(enumerate(corners, first))
    ways = [([*range(1, 7)], {"highway": "residential", "name": "High Street"})]
    ways += [([21, 22, 23, 24, 21], PARKING), ([31, 32, 33], {}), ([33, 34, 31], {})]
    halves = [("w", 3, "outer"), ("w", 4, "outer")]
    relations = [(halves, PARKING | {"type": "multipolygon", "name": "Station"})]
    return write_osm(tmp_path / "town.osm.pbf", nodes, ways, relations)


def sites_of(city):
    return {row["id"]: row for row in city.tables["sites"].to_pylist()}


def test_nodes_ways_and_multipolygons_become_named_candidates(extract):
    city = mo.import_city(extract, points=HOME, site_tags="amenity=parking")
    sites = sites_of(city)
    assert sites.keys() == {"node/11", "node/12", "node/14", "node/16", "way/2", "relation/1"}
    assert (sites["relation/1"]["lon"], sites["relation/1"]["lat"]) == pytest.approx(
        degrees(820, 30), abs=1e-6
    )
    assert [name for name, row in sites.items() if row["underground"]] == ["node/12"]
    told = " ".join((*city.warnings, *city.notes))
    for words in (
        "1 tagged place closed",
        "roads: Island",
        "line: Meadow",
        "1 tagged site under",
    ):
        assert words in told
    (site,) = mo.solve(city.instance(), 1, goal="median").rows("sites")
    assert (site["name"], site["street"], site["access"]) == ("Market", "High Street", "customers")
    assert site["capacity"] is None and int(site["spaces"]) == 400


def test_a_tag_is_narrowed_by_more(extract):
    city = mo.import_city(
        extract, points=HOME, site_tags="amenity=parking, name=*, parking!=underground"
    )
    assert {row["name"] for row in sites_of(city).values()} == {"Market", "Meadow", "Station"}


def test_they_join_the_users_own_sites_and_may_also_be_facilities(extract):
    own = [{"id": "mine", "node": 1, "spaces": 12, "rent": 3.5}]
    tags = {"site_tags": ["amenity=parking"], "facility_tags": "amenity=charging_station"}
    city = mo.import_city(extract, points=HOME, sites=own, **tags)
    result = mo.solve(city.instance(), 1, goal="median")
    assert len(sites_of(city)) == 7 and len(result.existing) == 1
    assert (result.sites["id"][0], result.sites["rent"][0]) == ("mine", 3.5)


@pytest.mark.parametrize(
    ("tag", "message"),
    [
        ("amenity=parkin", "find no place.* Did you mean 'parking'"),
        ("amenity=parking,name=Staff", "find no place that is open to the public"),
        ("amenity=parking,name=Island", "every place with a site tag is over 500 m"),
        ("parking", "A site tag is like"),
        ("parking!=underground", "A site tag is like"),
    ],
)
def test_a_tag_that_gives_no_candidate_is_an_error(extract, tag, message):
    with pytest.raises(mo.InputError, match=message):
        mo.import_city(extract, points=HOME, site_tags=tag)
