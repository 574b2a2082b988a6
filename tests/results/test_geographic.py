import json
import sys

import numpy as np
import pyproj
import pytest

import mitlp_opt as mo
from tests.results.towns import EAST, NORTH, UTM, fig1_with, values

to_lon_lat = pyproj.Transformer.from_crs(UTM, "EPSG:4326", always_xy=True).transform


@pytest.fixture(scope="module")
def result():
    return mo.solve(fig1_with(on_earth=True, synthetic=True, description="© Someone"))


def written(result, path, table="sites"):
    result.write(path, table)
    return json.loads(path.read_text())


def test_sites_are_points_in_wgs_84_and_need_no_geopandas(result, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "geopandas", None)
    document = written(result, tmp_path / "sites.geojson")
    assert (document["type"], document["description"]) == ("FeatureCollection", "© Someone")
    assert "crs" not in document and document["result"]["objective"] == result.objective
    for rank, (feature, row) in enumerate(
        zip(document["features"], result.rows("sites"), strict=True), 1
    ):
        assert feature["properties"] == row | {"rank": rank, "data": "synthetic"}
        position = pytest.approx(to_lon_lat(row["x"], row["y"]), abs=1e-7)
        assert feature["geometry"] == {"type": "Point", "coordinates": position}
    with pytest.raises(mo.InputError, match=r"pip install .*\[geo\]"):
        result.to_geodataframe()


def test_an_assignment_is_the_trip_that_brings_the_customer(tmp_path):
    trips = [
        {"customer": "u1", "path": "g4 f4", "depart": "06:00"},
        {"customer": "u1", "path": "b2 b2 c2 d2", "depart": "07:00", "arrive": "07:10"},
        {"customer": "u2", "path": "d2", "depart": "23:59"},
    ]
    result = mo.score(fig1_with(on_earth=True, trips=trips), ["l2"])
    passing, staying = written(result, tmp_path / "trips.geojson", "assignments")["features"]
    line = [to_lon_lat(EAST + x, NORTH + 500) for x in (500, 1000, 1500)]
    assert np.array(passing["geometry"]["coordinates"]) == pytest.approx(np.array(line), abs=1e-7)
    assert staying["geometry"]["type"] == "Point"
    facts = [
        [each["properties"][key] for key in ("arrival", "stay", "detour")]
        for each in (passing, staying)
    ]
    assert facts == [["07:05:00", 110, 0], ["00:00:12", 95, 1000]]


@pytest.mark.parametrize(
    "ids",
    [
        ["007", "7", "1e3", "08"],
        ["2024-01-01", "2024-01-02", "2024/01/03", "2024-01-04T08:00:00"],
        ["12:30:00", "12:31:00", "12:32:00", "12:33:00"],
        ["2024-01-01", "NA", "true", "北京"],
    ],
)
def test_gdal_reads_ids_as_text_and_figures_as_numbers(tmp_path, ids):
    pyogrio = pytest.importorskip("pyogrio")
    result, path = mo.solve(fig1_with(ids, on_earth=True), 4), tmp_path / "sites.geojson"
    result.write(path)
    info = pyogrio.read_info(path)
    types = dict(zip(info["fields"], info["ogr_types"], strict=True))
    assert (info["crs"], info["geometry_type"]) == ("EPSG:4326", "Point")
    expected = {"id": "OFTString", "value": "OFTReal", "served": "OFTInteger", "x": "OFTReal"}
    assert expected.items() <= types.items()
    assert pyogrio.read_dataframe(path)["id"].tolist() == result.sites["id"].tolist()


def test_a_trip_over_the_180th_meridian_stays_short(tmp_path):
    city = mo.Instance(
        nodes=[
            {"id": "w", "lon": 179.999, "lat": -16.8},
            {"id": "e", "lon": -179.999, "lat": -16.8},
        ],
        roads=[{"from": "w", "to": "e"}],
        trips=[{"customer": "u", "path": "w e", "depart": "08:00"}],
    )
    result = mo.solve(city, 1, category="VCS")
    (trip,) = written(result, tmp_path / "trips.geojson", "assignments")["features"]
    assert [lon for lon, _ in trip["geometry"]["coordinates"]] == pytest.approx([179.999, 180.001])


def test_no_plan_is_an_empty_collection(tmp_path):
    result = mo.solve(fig1_with(on_earth=True), 1, serve_all=True)
    for table in ("sites", "assignments"):
        document = written(result, tmp_path / "none.geojson", table)
        assert (document["features"], document["result"]["status"]) == ([], "infeasible")


def test_geodataframes_hold_the_tables_and_their_shapes(result, fig1):
    pytest.importorskip("geopandas")
    sites, trips = (result.to_geodataframe(table).to_crs(UTM) for table in ("sites", "assignments"))
    assert sites[result.sites.columns].equals(result.sites) and set(sites["data"]) == {"synthetic"}
    assert sites.geometry.x.tolist() == pytest.approx(result.sites["x"].tolist(), abs=1e-3)
    assert trips.length.tolist() == pytest.approx([2000, 3000, 2000, 2500, 2500, 2500], abs=1e-2)
    planar = mo.solve(fig1).to_geodataframe()
    assert planar.crs is None and planar.geometry.x.tolist() == [1000, 2000]
    assert mo.solve(fig1, 1, serve_all=True).to_geodataframe("assignments").empty
    with pytest.raises(mo.InputError, match="no positions"):
        mo.solve(values(), 1).to_geodataframe()
