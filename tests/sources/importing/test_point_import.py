"""Points, and what goals and bays need of every other input."""

import json

import numpy as np
import pandas as pd
import pytest

import mitlp_opt as mo
from mitlp_opt.cli.main import main
from tests.sources.importing.maps import degrees, grid, rows, write_osm

VILLAGES = pd.DataFrame(
    {"Name": ["Aa", "Bb", "Cc"], "x": [10, 590, 990], "y": 0, "Population": [30, 2.5, 0]}
)
ENDS = {"from": "0_0", "to": "3_0"}


def imported(**inputs):
    return mo.import_city(**grid(), **inputs)


def test_villages_keep_their_names_and_counts_and_lose_their_total():
    total = pd.DataFrame([{"Name": "Total", "Population": 32.5}])
    city = imported(points=pd.concat([VILLAGES, total]), goal="median", k=1)
    kept = [(it["id"], it["node"], it["count"]) for it in rows(city, "points")]
    assert kept == [("Aa", "0_0", 30), ("Bb", "3_0", 2.5)]
    assert mo.solve(city.instance()).objective == 30 * 10 + 2.5 * 590


def test_a_polygon_is_a_point_inside_it():
    geopandas, shapely = pytest.importorskip("geopandas"), pytest.importorskip("shapely")
    areas = geopandas.GeoDataFrame({"POP20": [7]}, geometry=[shapely.box(300, 100, 500, 300)])
    with pytest.raises(mo.InputError, match='--columns points:count="POP20"'):
        imported(points=areas)
    (point,) = rows(imported(points=areas, columns={"points": {"count": "POP20"}}), "points")
    assert (point["x"], point["y"]) == (400, 200)
    assert (point["off_road"], point["count"]) == (False, 7)


def test_far_points_are_weighed_by_their_people():
    far = VILLAGES.assign(y=[0, 5000, 0])
    assert imported(points=far).left_out == {"points over 500 m from the roads": 1}
    with pytest.raises(mo.InputError, match="with 30 of 32 people"):
        imported(points=VILLAGES.assign(y=[5000, 0, 0]))
    with pytest.raises(mo.InputError, match="cannot go with --trips"):
        imported(points=VILLAGES, trips=[ENDS])


def test_times_dates_and_stays_survive_the_folder(tmp_path):
    times = ["2024-03-01T21:59:59.7Z", "2024-03-03T06:00:00Z"]
    options = {"timezone": "Europe/Helsinki", "window": 15}
    given = [{"depart": times[0], "stay": 20}, {"depart": times[1], "window": 0}]
    points = imported(points=[it | {"node": "0_0"} for it in given], **options)
    data = mo.load(points.write(tmp_path / "points")).data
    trips = imported(trips=[it | ENDS for it in given], **options)
    city = mo.load(trips.write(tmp_path / "trips")).data.content
    for times in (data.customers.departures, city.trips):
        assert [it.tolist() for it in (times.depart, times.day, times.window)] == [
            *([0, 480], [0, 1], [15, 0])
        ]
    for stay in (data.content.stay, city.stay):
        assert stay == pytest.approx([20, np.nan], nan_ok=True)


def test_flags_and_columns_of_bays_are_written_as_given():
    sites = [{"id": "s", "node": "1_0", "max_bays": 6, "open": "08:00-12:00"}]
    places = [{"name": "Depot", "x": 400, "y": 0, "Ports": 3, "capacity": 20}]
    flags = {"min_bays": 2, "max_bays": 4, "bay_cost": 1.5, "open": "07:00-22:00"}
    query = {"category": "Van", "goal": "coverage", "within": 300, "share": 0.5, "days": 3}
    city = imported(points=VILLAGES, sites=sites, facilities=places, stay=30, **flags, **query)
    assert city.header["categories"] == {"Van": flags | {"stay_mean": 30}}
    assert city.header["query"] == query
    assert rows(city, "sites") == sites
    existing = city.instance().data.existing.sites
    assert [*existing.ids, *existing.bays.bays, *existing.capacity] == ["Depot", 3, 20]


@pytest.mark.parametrize("goal", [{}, {"goal": "coverage", "within": 10}])
def test_a_flow_fills_its_hour_under_bays(goal):
    flows = [ENDS | {"flow": 6, "hour": 8}]
    sites = [{"id": "s", "node": "0_0"}]
    city = imported(flows=flows, sites=sites, category="Van", bays=1, stay=10, k=1, **goal)
    arrivals = np.sort(mo.solve(city.instance()).assignments["arrival"])
    assert np.diff(arrivals) == pytest.approx([10] * 5) and 480 <= arrivals[0] <= 490


def test_clinics_from_an_extract_and_a_table_in_two_commands(tmp_path, capsys):
    charger = {"amenity": "charging_station", "capacity": "4"}
    nodes = {
        1: (0, 0),
        2: (500, 0),
        3: (1000, 0),
        4: (250, 60),
        5: (250, 20),
        6: (260, 25, charger),
    }
    street = {"highway": "residential", "maxspeed": "30"}
    ways = [([1, 2], street), ([2, 3], street), ([2, 4, 5], street | {"tunnel": "yes"})]
    extract = write_osm(tmp_path / "town.osm.pbf", nodes, ways)
    villages = [(name, *degrees(x, 30), size) for name, x, size in (("a", 0, 9), ("b", 1000, 4))]
    table = tmp_path / "villages.csv"
    pd.DataFrame(villages, columns=["name", "lon", "lat", "population"]).to_csv(table, index=False)
    words = [extract, "--points", table, "--measure", "minutes", "--out", tmp_path / "c"]
    assert main(["import", *map(str, words)]) == 0
    capsys.readouterr()
    words = [tmp_path / "c" / "instance.json", "--goal", "median", "-k", 1, "--json"]
    assert main(["solve", *map(str, words)]) == 0
    result, stretches = json.loads(capsys.readouterr().out), 13 * 30 * 0.06 / 15
    assert result["objective"] == pytest.approx(4 * 2 + stretches, rel=0.01)

    city = mo.import_city(extract, points=table, facility_tags="amenity=charging_station")
    (place,) = rows(city, "facilities")
    assert (place["id"], place["bays"]) == ("node/6", 4)
